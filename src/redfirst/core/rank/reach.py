"""Which code is likeliest to depend on an edit without running it: through constants, tables, inputs and caches."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap

from redfirst.core.change.mentions import Mentions, Node
from redfirst.core.model.code import NOTHING, OUTSIDE, WHOLE_FILE
from redfirst.core.model.edit import Edit

DECAY = 0.5
LEAST_WEIGHT = 1 / 64
# The callers of edited code are searched this far up for one that keeps the result.
MAX_CACHE_DEPTH = 5
CODE = ("function", "definition")


class Link(NamedTuple):
    """A unit that depends on an edit."""

    id: int
    name: str
    weight: float


class Coverage(NamedTuple):
    """What runs with some units, and what runs without them."""

    without_them: AbstractBitMap
    """All that the tests which run none of them run."""
    with_them: AbstractBitMap | None
    """All that ran in the same test or import as one of them, if that is known."""


class Reach(NamedTuple):
    """What an edit is linked to, and which tests it affects besides."""

    links: Sequence[Link] = ()
    declared: frozenset[str] = frozenset()
    """The tests that the setting `depends` ties to it."""
    indirect: AbstractBitMap = NOTHING
    """The numbers of the tests that it affects although their own records do not hold it."""
    is_observed: bool = False
    """Some of those were seen to use what it changes."""


class Walk:
    """Follows mentions outward from one edit, nearest first.

    An effect *lasts* if it outlives the running of the edited code: the value of a constant, or what a function did
    at import. It passes through definitions and ends in the functions that tests run.
    """

    def __init__(self, mentions: Mentions, imported: AbstractBitMap) -> None:
        """`imported` are the blocks that ran while modules were loaded."""
        self._mentions = mentions
        self._imported = imported
        self._readers = mentions.readers

    def links(self, edit: Edit, key: str, steps: int, coverage: Callable[[BitMap], Coverage] | None) -> list[Link]:
        """`key` is the edited input's. After this many `steps` the nearest links have been found, and it stops.

        With no `coverage`, it does not search for caches.
        """
        self._steps = steps
        self._heap: list[tuple[float, int, Node, bool]] = []
        self._order = count()
        self._links: dict[int, Link] = {}
        self._followed = BitMap()
        self._ends: list[tuple[Node, float]] = []
        own = self._mentions.at(key, edit.symbol) if edit.status != "deleted" and not edit.unread else None
        self._start(edit, key, own)
        self._spread()
        if self._ends and coverage:
            self._find_caches(coverage(BitMap(node.id for node, _ in self._ends)))
            self._spread()
        self._links.pop(edit.id, None)
        return list(self._links.values())

    def _start(self, edit: Edit, key: str, own: Node | None) -> None:
        mentions = self._mentions
        if edit.kind not in CODE:
            self._input(key, own, 1.0)
        elif edit.unread:
            return
        elif edit.kind == "definition":
            self._definition(edit, own)
        elif edit.status == "added":
            self._added_function(edit)
        elif edit.status == "deleted":
            self._push_all(mentions.users(key, edit.symbol), 1.0)
        elif own:
            self._ends.append((own, 1.0))
            if any(block in self._imported for block in edit.blocks.old or [edit.id]):
                self._results_of(own, 1.0)
        is_import = own is not None and bool(own.unit.target)
        if edit.extent.has_side_effects or (edit.kind != "function" and (edit.status == "changed" or not is_import)):
            smallest = min(map(len, edit.mentions.entries), default=0) or 1
            for uses in edit.mentions.entries:
                for node, weight in mentions.named_by(key, uses):
                    self._named(node, weight * smallest / len(uses))

    def _definition(self, edit: Edit, own: Node | None) -> None:
        mentions, path = self._mentions, edit.path
        is_import = own.unit.target if own else False
        # All of a file depends on its unnamed top-level code, but what the changed statement names is likelier.
        self._users(edit, path, edit.symbol, DECAY**2 if edit.symbol == WHOLE_FILE and edit.mentions.entries else 1.0)
        if is_import and (top := mentions.at(path, WHOLE_FILE)):
            self._link(top, DECAY)  # A test that loads the file itself, as in a child process, runs the import.
        if mentions.is_read_from_outside(path) and (not is_import or edit.status == "changed"):
            self._loaded_by_name(path, 1.0)
            if own and not edit.mentions.entries and edit.status == "added":
                self._push_all((node for node, _ in mentions.sharing_strings(own.unit.uses)), DECAY)

    def _added_function(self, edit: Edit) -> None:
        mentions = self._mentions
        self._push_all(mentions.callers_of_new(edit), 1.0)
        owner = mentions.at(edit.path, edit.symbol.rpartition(".")[0]) if "." in edit.symbol else None
        if owner:
            overridden = mentions.overridden(edit.path, edit.symbol)
            for node in overridden:
                self._link(node, 1.0)
            if overridden or mentions.is_called_unnamed(edit.path, edit.symbol):
                self._push(owner, 1.0)

    def _named(self, node: Node, weight: float) -> None:
        """A changed entry belongs to the tests that ran what it names, and to the users of what that filled."""
        if node.unit.kind == "function":
            self._link(node, weight)
            if node.id in self._imported:
                filled = self._mentions.users(node.source.path, node.unit.symbol)
                home = (user for user in filled if user.source is node.source and user.unit.kind == "definition")
                self._push_all((user for user in home if user.unit.symbol != WHOLE_FILE), weight * DECAY)
        else:
            self._push(node, weight * DECAY, is_changed=False)

    def _spread(self) -> None:
        mentions = self._mentions
        while self._heap and self._steps >= 0:
            negative, _, node, is_changed = heapq.heappop(self._heap)
            if node.id in self._followed:
                continue
            self._followed.add(node.id)
            weight, unit, path = -negative, node.unit, node.source.path
            self._link(node, weight)
            if unit.kind == "function":
                self._ends.append((node, weight))
                if node.id in self._imported and is_changed:
                    self._results_of(node, weight * DECAY)
                if "wrapped by a cache" in unit.traits:
                    self._push_all(mentions.users(path, unit.symbol), weight * DECAY)
            elif unit.kind != "definition":
                self._input(path, node, weight)
            else:
                # An import only passes a name on, and so adds no distance.
                self._users(node, path, unit.symbol, weight if unit.target else weight * DECAY, is_changed)
                if is_changed and not unit.target and mentions.is_read_from_outside(path):
                    self._loaded_by_name(path, weight * DECAY)

    def _users(self, used: Node | Edit, path: str, symbol: str, weight: float, is_changed: bool = True) -> None:
        for user in self._mentions.users(path, symbol):
            self._push(user, weight, is_changed)
            if user.unit.parts and is_changed:
                self._through_entries(user, used, weight)

    def _through_entries(self, user: Node, used: Node | Edit, weight: float) -> bool:
        """A table leads to what it holds by the strings beside it, as a route does by its path."""
        entries = self._mentions.entries_naming(user, used)
        if entries:
            for node, share in self._mentions.sharing_strings(min(entries, key=len)):
                if node.unit.kind == "function":
                    self._link(node, weight * share)
        return bool(entries)

    def _results_of(self, function: Node, weight: float) -> None:
        """What a function computed at import stays in the definitions and decorated functions that called it."""
        queue, visited = [(function, weight)], {function.id}
        for called, weight in queue:
            for user in self._mentions.users(called.source.path, called.unit.symbol):
                self._steps -= 1
                if user.source is called.source and called.unit.symbol.startswith(f"{user.unit.symbol}."):
                    if user.id not in visited:  # A constructor is called by the name of its class.
                        visited.add(user.id)
                        queue.append((user, weight))
                elif user.unit.kind != "function" and not user.unit.target:
                    self._push(user, weight)
                elif user.unit.parts and self._through_entries(user, called, weight):
                    self._push(user, weight, is_changed=False)
                elif user.id not in visited and (user.unit.target or user.id in self._imported) and self._steps >= 0:
                    visited.add(user.id)
                    queue.append((user, weight if user.unit.target else weight * DECAY))

    def _loaded_by_name(self, path: str, weight: float) -> None:
        if top := self._mentions.at(path, WHOLE_FILE):
            self._link(top, weight * DECAY)
        for name in self._readers(path):
            for reader in self._mentions.named(name) if name != OUTSIDE else ():
                self._link(reader, weight * DECAY)

    def _input(self, key: str, node: Node | None, weight: float) -> None:
        """What was read once and kept belongs to the tests that run its reader, or code that names it."""
        mentions, readers = self._mentions, self._readers(key)
        namers = list(mentions.input_users(node)) if node else []
        self._push_all(namers, weight)
        for reader in (reader for name in readers if name != OUTSIDE for reader in mentions.named(name)):
            self._push(reader, weight)
            if OUTSIDE in readers and not namers and not reader.source.under_test:
                for neighbour in mentions.nodes(reader.source.path):
                    self._link(neighbour, weight * DECAY**2)

    def _find_caches(self, coverage: Coverage) -> None:
        """Search upward from the functions reached so far for code that keeps their results for later tests."""
        mentions = self._mentions
        queue = [(node, weight, 0) for node, weight in self._ends]
        visited = BitMap(node.id for node, _ in self._ends)
        for node, weight, depth in queue:
            if node.id in coverage.without_them or depth >= MAX_CACHE_DEPTH or self._steps < 0:
                continue
            is_cached = "wrapped by a cache" in node.unit.traits or (depth > 0 and mentions.keeps(node.unit))
            for user in mentions.users(node.source.path, node.unit.symbol):
                self._steps -= 1
                never_ran_with_it = (
                    coverage.with_them and user.unit.kind == "function" and user.id not in coverage.with_them
                )
                if never_ran_with_it and not mentions.surely_uses(user, node.source.path, node.unit.symbol):
                    continue  # It calls something else of the same name.
                if is_cached:
                    self._push(user, weight * DECAY)
                if user.id not in visited and (user.unit.kind == "function" or user.unit.target):
                    visited.add(user.id)
                    if mentions.keeps(user.unit):
                        self._link(user, weight)
                    step = 0 if user.unit.target else 1
                    queue.append((user, weight * DECAY**step, depth + step))

    def _push_all(self, nodes: Iterable[Node], weight: float) -> None:
        for node in nodes:
            self._push(node, weight)

    def _push(self, node: Node, weight: float, is_changed: bool = True) -> None:
        """`is_changed` is false where the unit is only named by the edit, and has not changed through it."""
        self._steps -= 1
        if node.id not in self._followed and (is_changed or weight > 4 * LEAST_WEIGHT):
            heapq.heappush(self._heap, (-max(weight, LEAST_WEIGHT), next(self._order), node, is_changed))

    def _link(self, node: Node, weight: float) -> None:
        known = self._links.get(node.id)
        if known is None or weight > known.weight:
            self._links[node.id] = Link(node.id, node.unit.name, max(weight, LEAST_WEIGHT))
