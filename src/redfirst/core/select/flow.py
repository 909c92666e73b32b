"""Who can read each part of a graph of values.

A test gets at a value only along edges, and follows an edge only if it ran code that loads the edge's name, or that may
load any name. It *takes* a value that it may do anything with, and *passes* one of which it only loads an attribute.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property

from pyroaring import AbstractBitMap, BitMap

from redfirst.core.model import signs
from redfirst.core.model.code import NOTHING, FileVersion
from redfirst.core.model.libraries import Libraries
from redfirst.core.model.values import (
    CAPTURED,
    DESCRIPTIONS,
    GLOBAL_ROOT,
    HELD_ROOT,
    ORIGINS,
    SHARED_ROOT,
    SUBCLASSES,
    TEST_ROOT,
    Node,
    Sort,
    Values,
)
from redfirst.core.select.differences import ROOT, Difference, Kind
from redfirst.core.select.loads import TAKEN, Loads, module_word
from redfirst.core.select.readers import Readers

CLASSES = (Sort.CLASS, Sort.WATCHED_CLASS)
PASSABLE = (Sort.MODULE, Sort.OBJECT, Sort.LIBRARY_OBJECT)
# Python reads these of a class with no lookup that a recorder could see.
UNSEEN_ATTRIBUTES = (*ORIGINS, *DESCRIPTIONS, "__abstractmethods__", "__subclasshook__", "__module__")
READING_GLOBALS = ("globals", "eval", "exec")
READING_NAMESPACES = ("__dict__", "vars", "dir")

Crossing = Iterator[tuple[str, AbstractBitMap]]
"""Those that follow an edge, by the attribute that they load next."""


class Flow:
    def __init__(
        self,
        values: Values,
        wanted: Iterable[int],
        files: Mapping[str, FileVersion],
        readers: Readers,
        loads: Loads,
        libraries: Libraries,
    ) -> None:
        """Only the ways to the `wanted` nodes are followed."""
        used = loads.imported_modules() | {node.name for node in values.nodes if node.sort == Sort.LIBRARY}
        self._nodes, self._holders = values.nodes, values.holders
        self._files, self._readers, self._loads = files, readers, loads
        self._is_spelled = libraries.vocabulary(used)
        self._libraries_read_annotations = cache(lambda: libraries.read_annotations(used))
        self._edges = _edges_leading_to(wanted, values)
        self._took: defaultdict[int, BitMap] = defaultdict(BitMap)
        self._passed: defaultdict[tuple[int, str], BitMap] = defaultdict(BitMap)
        """By node, and by the attribute that they load of it."""
        self._importers: dict[int, BitMap] = {}
        """For each module, those that may load any attribute that they name."""
        self._ran: dict[str, BitMap] = {}
        self._has_library_roots = False
        self._steps = BitMap(readers.steps)
        self._imports = readers.of_kind("import")
        self._fills = readers.of_kind("fill")
        self._unwatched = readers.with_behaviour(signs.UNWATCHED) | self._imports
        # Where no recorder saw what they reflect on, it may be anything.
        self._inspecting = self._unwatched & loads.of_sign(signs.INSPECTION)
        inspecting = self._unwatched if any(map(libraries.is_installed, used)) else self._inspecting
        self._computing = loads.of_sign(signs.ANY_NAME) | (loads.of_sign(signs.COMPUTED_NAME) & self._unwatched)
        self._listers = self._computing | readers.with_behaviour(signs.LISTS.key(signs.ANYTHING)) | inspecting
        self._seen_describing = (
            readers.with_behaviour(signs.DESCRIBES.key(signs.ANYTHING)) | self._inspecting | self._imports
        )
        self._asking_kind = self._unwatched & loads.of_sign(signs.KIND_OF_FUNCTION)
        self._describers = self._seen_describing | inspecting
        for index in self._edges:
            self._start(index, self._nodes[index])
        self._spread()

    def add_libraries(self) -> None:
        """Also follow the ways that begin in what libraries hold."""
        self._has_library_roots = True
        for index in self._edges:
            node = self._nodes[index]
            for number in self._readers.step("loader", node.name) if node.sort == Sort.MODULE else ():
                step = self._readers.steps[number]
                self._took[index].update(self._readers.tests if step.is_for_all else self._readers.entering(step.users))
        self._spread()

    def readers_of(self, difference: Difference) -> BitMap:
        crossing = self._crossing(
            difference.node, difference.label, difference.is_import, difference.kind == Kind.SHAPE
        )
        return BitMap().union(*(found for _, found in crossing))

    def bystanders_of(self, difference: Difference) -> BitMap:
        """The imports that may get at a module's global, but would have to name it in order to set it."""
        node, label = self._nodes[difference.node], difference.label
        if node.sort != Sort.MODULE:
            return BitMap()
        return self._imports - self._readers.step("import", node.name) - self._computing - self._loads.of_words([label])

    def _start(self, index: int, node: Node) -> None:
        if node.sort == Sort.MODULE:
            took, passed = self._loads.importing(module_word(node.name))
            own = (found for name in READING_GLOBALS for found in self._loads.of_global(node.name, name).values())
            self._took[index] = took.union(self._finders & self._computing, *own)
            self._importers[index] = passed | self._finders
        elif node.sort == Sort.WATCHED_CLASS:
            self._took[index] = self._running(node.name) - self._fills

    def _spread(self) -> None:
        """In sweeps from the roots outward, so that a node has gathered its readers before it passes them on."""
        pending = set(self._edges)
        order = sorted(index for index in pending if self._edges[index])
        while pending.intersection(order):
            for index in filter(pending.__contains__, order):
                pending.remove(index)
                pending.update([target for label, target in self._edges[index] if self._pass_on(index, label, target)])

    def _pass_on(self, index: int, label: str, target: int) -> bool:
        """Whether the target gains a reader along this edge."""
        child, has_gained = self._nodes[target], False
        for following, found in self._crossing(index, label, child.sort in (Sort.LIBRARY, Sort.MODULE), False):
            if found:
                passes = child.sort in PASSABLE and following in child.edges
                known = self._passed[target, following] if passes else self._took[target]
                if not found.issubset(known):
                    known.update(found)
                    has_gained = True
        return has_gained

    def _crossing(self, index: int, label: str, is_import: bool, has_come_or_gone: bool) -> Crossing:
        node, took, passed = self._nodes[index], self._took[index], self._passed.get((index, label), NOTHING)
        yield TAKEN, self._reflecting_on(node, label)
        if index == ROOT:
            yield TAKEN, self._readers_of_root(label)
        elif label == SUBCLASSES:
            yield from self._loads.of_attribute(label).items()
            yield TAKEN, took & self._readers.with_behaviour(signs.FINDS_SUBCLASSES)
        elif node.sort == Sort.MODULE:
            yield from self._loads.of_global(node.name, label).items()
            yield TAKEN, self._readers.with_behaviour(signs.UNPICKLES.key(f"{node.name} {label}"))
            yield from self._by_name(took | passed | self._importers[index], label)
            if is_import:  # To import a module is not yet to use it.
                yield TAKEN, took & self._unwatched & (self._computing | (self._inspecting - self._imports))
            else:
                yield TAKEN, self._readers.step("import", node.name) | self._unnamed(took, label)
        elif node.sort in CLASSES:
            is_unseen = label in UNSEEN_ATTRIBUTES or (has_come_or_gone and _is_special(label))
            met = self._running(node.name) if node.sort == Sort.WATCHED_CLASS else NOTHING
            if node.sort == Sort.WATCHED_CLASS and not is_unseen and not self._readers.step("unwatched", node.name):
                took = (took & self._reading_unseen) | (met - self._fills)
            yield TAKEN, self._readers.step("import", node.name.partition("::")[0])
            # A step may have been handed an instance, and then its record does not show the class.
            yield from self._by_name(took | met | (self._steps & self._unwatched), label)
            # A fill's record has all the classes of its whole test, so there a meeting alone shows little.
            yield TAKEN, self._unnamed(took | (met & self._listers), label)
        elif node.sort == Sort.FUNCTION and node.name and label in CAPTURED:
            ran = self._running(node.name)
            yield from self._by_name(took, label)
            yield TAKEN, (took & self._describers) | (ran if label == "__defaults__" else took & ran)
        elif node.sort == Sort.LIBRARY_OBJECT or label in DESCRIPTIONS:
            yield from self._by_name(took | passed, label)
            yield from self._by_name(took, "__code__") if label == "__signature__" else ()
            yield TAKEN, self._unnamed(took, label)
        else:
            yield from self._by_name(passed, label)
            yield TAKEN, took

    def _reflecting_on(self, node: Node, label: str) -> AbstractBitMap:
        """Those that were seen to list a namespace, or to have a library read the descriptions of something in it."""
        if not node.name:
            return NOTHING
        path, _, name = node.name.partition("::")
        if label in DESCRIPTIONS or label == "__defaults__":
            parts = name.partition(".<locals>")[0].split(".")
            owners = [path, *(".".join(parts[:length]) for length in range(1, len(parts) + 1))]
            return BitMap().union(*(self._readers.with_behaviour(signs.DESCRIBES.key(owner)) for owner in owners))
        is_namespace = node.sort == Sort.MODULE or node.sort in CLASSES
        return self._readers.with_behaviour(signs.LISTS.key(name or path)) if is_namespace else NOTHING

    def _by_name(self, holders: AbstractBitMap, label: str) -> Crossing:
        if holders:
            yield from ((following, found & holders) for following, found in self._loads.of_attribute(label).items())

    def _unnamed(self, took: AbstractBitMap, label: str) -> AbstractBitMap:
        """Those that may read an attribute although no code of the project that they ran names it."""
        if label == "__annotations__" and took and not self._libraries_read_annotations():
            return took & self._seen_describing
        if label in DESCRIPTIONS:
            return took & (self._describers | self._asking_kind if label == "__signature__" else self._describers)
        if not took or _is_special(label) or signs.text_mark(label) in self._loads.strings_at_import:
            return took
        return took if took.issubset(self._listers) or self._is_spelled(label) else took & self._listers

    def _readers_of_root(self, label: str) -> AbstractBitMap:
        name = label.partition(":")[2]
        if label.startswith(TEST_ROOT):
            steps = (self._readers.step(kind, name.partition("::")[0]) for kind in ("import", "collection"))
            return BitMap(self._cases.get(name, NOTHING)).union(*steps)
        if not self._has_library_roots:
            return NOTHING
        if label.startswith(SHARED_ROOT):
            return self._readers.tests | self._readers.step("import", name)
        if not label.startswith((GLOBAL_ROOT, HELD_ROOT)):
            return NOTHING
        parts = [self._files.get(signs.ENTERED_HOLDER.key(module)) for module in self._holders.get(label, ())]
        if not parts or None in parts:
            return self._readers.tests
        return self._readers.entering(BitMap(part.ids[0] for part in parts if part))

    def _running(self, unit: str) -> BitMap:
        """Those that ran a function, or met a class."""
        if unit not in self._ran:
            file = self._files.get(unit.partition("::")[0])
            first = file.first_blocks().get(unit) if file else None
            self._ran[unit] = self._readers.running(BitMap([first])) if first else self._steps | self._readers.tests
        return self._ran[unit]

    @cached_property
    def _finders(self) -> BitMap:
        return self._loads.of_sign(signs.ANY_MODULE)

    @cached_property
    def _reading_unseen(self) -> BitMap:
        return self._unwatched | self._fills | self._loads.of_words(READING_NAMESPACES)

    @cached_property
    def _cases(self) -> dict[str, BitMap]:
        cases: defaultdict[str, BitMap] = defaultdict(BitMap)
        for test in self._readers.records:
            cases[test.name.partition("[")[0]].add(test.number)
        return dict(cases)


def _is_special(label: str) -> bool:
    return label.startswith("__") and label.endswith("__")


def _edges_leading_to(wanted: Iterable[int], values: Values) -> dict[int, list[tuple[str, int]]]:
    """For the wanted nodes and all from which one can be reached, the edges on the way."""
    parents: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
    for index, node in enumerate(values.nodes):
        for label, target in node.edges.items():
            if target > 0:
                parents[target].append((index, label))
    edges: dict[int, list[tuple[str, int]]] = {index: [] for index in wanted}
    for target in (queue := list(edges)):
        for parent, label in parents[target]:
            if parent not in edges:
                edges[parent] = []
                queue.append(parent)
            edges[parent].append((label, target))
    return edges
