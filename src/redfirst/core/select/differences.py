"""Where two graphs of values differ. Both are walked side by side from their roots, so no object needs a name."""

from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum
from itertools import accumulate
from typing import NamedTuple

from redfirst.core.model.values import BAGS, GLOBAL_ROOT, MODULE_ROOT, ORDER_BITS, Node, Sort, Values
from redfirst.core.select.matching import Matcher

ROOT = 0
UNREADABLE, LIBRARY = Sort.UNREADABLE, Sort.LIBRARY  # An enum's attributes are slow to load.
# Which of these one has matters, and not only what it holds.
WITH_IDENTITY = {Sort.OBJECT, Sort.LIBRARY_OBJECT, Sort.MUTABLE_BAG}


class Kind(StrEnum):
    SHAPE = "shape"
    """Something came or went. The other kinds may also be chance, as the time of day is."""
    PLAIN = "plain"
    """An attribute has another plain value."""
    ITEMS = "items"
    """Some of a container's plain values differ."""
    ORDER = "order"
    """The items are the same, or an object is another one that looks the same."""
    UNREADABLE = "unreadable"


# One random item must not hide a change to the others, so `ITEMS` is not among these.
MAY_BE_UNSTEADY = (Kind.PLAIN, Kind.ORDER)


class Difference(NamedTuple):
    node: int
    """In the new graph."""
    label: str
    """The edge of that node which differs, or which only one of the graphs has."""
    kind: Kind
    is_import: bool = False
    """The edge leads to a module, or to a library's class or function."""
    leaves: tuple[int, int] | None = None
    """The old and the new fingerprint of a plain value."""


class Comparison:
    def __init__(self, old: Values, new: Values, changed_libraries: Collection[str]) -> None:
        self._old, self._new = old.nodes, new.nodes
        self._makers, self._matcher = new.makers, Matcher(old.nodes, new.nodes)
        self._changed_libraries = changed_libraries
        self._pairs = [(ROOT, ROOT), *_classes_by_name(old, new)]
        self._seen = set(self._pairs)
        self._new_partners: dict[int, int] = {}
        self._old_partners: dict[int, int] = {}
        self._parents = {index: (ROOT, "") for _, index in self._pairs}
        self.differences: list[Difference] = []
        for pair in self._pairs:
            self._compare(*pair)

    def trail(self, difference: Difference) -> Iterator[str]:
        """The labels and names on a way from a root to the difference, last first."""
        node, label = difference.node, difference.label
        while node != ROOT:
            yield from (label, self._new[node].name)
            node, label = self._parents[node]
        yield label

    def maker_of(self, difference: Difference) -> str:
        """The path of the module that made what differs. It is empty if a library did."""
        target = self._new[difference.node].edges.get(difference.label, ROOT)
        return self._new[self._makers[target if target > ROOT else difference.node]].name

    def attribute_of(self, difference: Difference) -> tuple[str, str]:
        """The last ordinary attribute on the way to a difference, after a name for that kind of place."""
        node, label, words = difference.node, difference.label, [difference.kind.value]
        while True:
            holder = self._new[node]
            if node == ROOT or holder.sort not in BAGS:
                owner = _at(self._new, holder.edges.get("__class__", -1)) if not holder.name else None
                words += [f"{(owner or holder).name}#{(owner or holder).shape:x}", label]
                if node == ROOT or not label.startswith("__"):
                    return " ".join(words), label
            node, label = self._parents[node]

    def _compare(self, old: int, new: int) -> None:
        before, after = self._old[old].edges, self._new[new].edges
        if before.keys() != after.keys():
            self._note_unpaired_edges(old, new)
        elif len(after) > 1 and new != ROOT and self._new[new].sort in BAGS:
            before, moved = self._matcher.matched(before, after)
            if moved:
                self.differences.append(Difference(new, moved, Kind.ORDER))
        for label, second in after.items():
            first = before.get(label)
            if first is None:
                continue
            if first >= 0 or second >= 0:
                self._compare_targets(new, label, first, second)
            elif first != second:  # A negative edge is the fingerprint of a plain value.
                self.differences.append(Difference(new, label, Kind.PLAIN, leaves=(first, second)))

    def _note_unpaired_edges(self, old: int, new: int) -> None:
        before, after = self._old[old].edges, self._new[new].edges
        for label in after.keys() ^ before.keys():
            # A module or a library's object that only one graph has shows in the edges that lead to it.
            if new != ROOT or not label.startswith((MODULE_ROOT, GLOBAL_ROOT)):
                target = _at(self._new, after[label]) if label in after else _at(self._old, before[label])
                self.differences.append(Difference(new, label, Kind.SHAPE, _is_import(target)))

    def _compare_targets(self, holder: int, label: str, first: int, second: int) -> None:
        """Compare what an edge leads to in the two graphs. If those are alike, their own edges are compared later."""
        one, other, found = _at(self._old, first), _at(self._new, second), self.differences.append
        if not (one and other and self._are_alike(one, other)):
            is_other_member = one and other and one.sort == other.sort == Sort.OBJECT
            kind = Kind.PLAIN if is_other_member else Kind.SHAPE
            found(Difference(holder, label, kind, _is_import(one) and _is_import(other)))
        elif other.sort in WITH_IDENTITY and not self._pair_up(first, second):
            found(Difference(holder, label, Kind.ORDER))
        else:
            if one.content != other.content:
                is_same = one.content >> ORDER_BITS == other.content >> ORDER_BITS
                found(Difference(holder, label, Kind.ORDER if is_same else Kind.ITEMS))
            elif other.sort == UNREADABLE:
                found(Difference(holder, label, Kind.UNREADABLE))
            if (pair := (first, second)) not in self._seen:
                self._seen.add(pair)
                self._parents.setdefault(second, (holder, label))
                self._pairs.append(pair)

    def _pair_up(self, old: int, new: int) -> bool:
        """False if either object was already met with another partner."""
        return self._new_partners.setdefault(old, new) == new and self._old_partners.setdefault(new, old) == old

    def _are_alike(self, one: Node, other: Node) -> bool:
        sort = other.sort
        is_changed_library = sort == LIBRARY and other.name in self._changed_libraries
        return one.sort == sort and one.shape == other.shape and one.name == other.name and not is_changed_library


def _at(nodes: Sequence[Node], edge: int) -> Node | None:
    return nodes[edge] if edge >= 0 else None


def _is_import(node: Node | None) -> bool:
    return node is not None and node.sort in (Sort.LIBRARY, Sort.MODULE)


def _classes_by_name(old: Values, new: Values) -> list[tuple[int, int]]:
    """A test may have met a class by a way that the two graphs do not share."""
    before, after = ({n.name: i for i, n in enumerate(v.nodes) if n.sort == Sort.WATCHED_CLASS} for v in (old, new))
    return [(before[name], index) for name, index in after.items() if name in before]


def moved_imports(old: Values, new: Values) -> list[str]:
    """The paths of the modules that are now imported on the other side of some other module."""
    before, after = ([label for label in v.nodes[ROOT].edges if label.startswith(MODULE_ROOT)] for v in (old, new))
    places = {label: place for place, label in enumerate(before)}
    now = [places[label] for label in after if label in places]
    latest, earliest = accumulate(now, max), reversed(list(accumulate(reversed(now), min)))
    moved = (place for place, high, low in zip(now, latest, earliest, strict=True) if high != low)
    return [before[place].removeprefix(MODULE_ROOT) for place in moved]


def unsteady_places(first: Values, second: Values) -> set[str]:
    """The kinds of place at which two imports of the same code have left other values."""
    comparison = Comparison(first, second, ())
    return {comparison.attribute_of(found)[0] for found in comparison.differences if found.kind in MAY_BE_UNSTEADY}
