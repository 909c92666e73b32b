"""Which code depends on an edit without running it: through constants, data, imports and caches."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap

from redfirst.core.model.code import WHOLE_FILE, FileVersion, Unit
from redfirst.core.model.edit import Edit

DECAY = 0.5
DEEPEST = 5
NEAR = 2
MAX_LINKS = 2000
# Searching the packed files is cheaper than unpacking them all only while the questions are few.
MAX_SEARCHES = 30
CACHE = re.compile(r"(cache[sd]?|cached_?(property|method)|memo|memoi[sz]e\w*)$", re.IGNORECASE)


class Link(NamedTuple):
    """A unit that depends on an edit."""

    id: int
    name: str
    weight: float
    firm: bool
    """False where running the unit without running the edit is the likelier story."""


class Node(NamedTuple):
    source: FileVersion
    unit: Unit
    id: int


class Mentions:
    """Who mentions whom in the present source. It unpacks only the files that a question needs."""

    def __init__(self, files: Mapping[str, FileVersion]) -> None:
        self._files = files
        self._nodes: dict[str, list[Node]] = {}
        self._uses: dict[str, dict[str, list[Node]]] = {}
        self._anywhere: dict[str, list[Node]] = {}
        self._by_ending: dict[str, list[Node]] = {}
        self._by_name: dict[str, list[Node]] = {}
        self._searched: set[str] = set()

    def nodes(self, path: str) -> list[Node]:
        if path not in self._nodes:
            source = self._files.get(path)
            found = [Node(source, unit, ids[0]) for unit, ids in source.numbered()] if source else []
            self._nodes[path], self._uses[path] = found, {}
            for node in found:
                self._by_name.setdefault(node.unit.name, []).append(node)
                if "." in node.unit.symbol:
                    self._by_ending.setdefault(node.unit.symbol.rpartition(".")[2], []).append(node)
                for use in node.unit.uses:
                    (self._anywhere if use.startswith(".") else self._uses[path]).setdefault(use, []).append(node)
        return self._nodes[path]

    def users(self, path: str, symbol: str) -> list[Node]:
        nodes = self.nodes(path)
        if symbol == WHOLE_FILE:
            return [node for node in nodes if not _is_alias(node.unit)]
        token = "." + symbol.rpartition(".")[2]
        self._unpack(token)
        return [*self._uses[path].get(symbol, ()), *self._anywhere.get(token, ())]

    def namesakes(self, symbol: str) -> list[Node]:
        """The methods that a method of this name may override."""
        ending = symbol.rpartition(".")[2]
        self._unpack(f".{ending}")
        return self._by_ending.get(ending, [])

    def named(self, name: str) -> list[Node]:
        self._unpack(name)
        return self._by_name.get(name, [])

    def _unpack(self, text: str) -> None:
        if len(self._searched) <= MAX_SEARCHES and text not in self._searched:
            self._searched.add(text)
            for path, source in self._files.items():
                if path not in self._nodes and (len(self._searched) > MAX_SEARCHES or source.may_hold(text)):
                    self.nodes(path)


def links(edit: Edit, mentions: Mentions, readers: Sequence[str], seen: AbstractBitMap, hidden: bool) -> list[Link]:
    """Follow mentions upward from an edit to the units that tests are seen to run.

    `seen` is what the tests that do not run the edit run. A unit outside it tells those tests
    nothing, so the search goes on through it. `hidden` says that the edit's effect outlives its
    running, as that of code run at import does.
    """
    runs_in_tests = edit.kind == "function" and edit.status != "added" and not hidden
    starts = [node for name in readers for node in mentions.named(name)]
    if edit.symbol:
        starts += mentions.users(edit.path, edit.symbol)
    queue = deque((node, 1.0, not runs_in_tests, 1) for node in starts)
    if edit.status == "added" and edit.kind == "function" and "." in edit.symbol:
        overridden = [node for node in mentions.namesakes(edit.symbol) if node.id != edit.id and node.id in seen]
        owner = edit.symbol.rpartition(".")[0]
        queue.extendleft((node, 1.0, True, DEEPEST) for node in overridden)
        queue.extend((n, 1.0, bool(overridden), 1) for n in mentions.nodes(edit.path) if n.unit.symbol == owner)
    found: list[Link] = []
    visited = BitMap([edit.id])
    while queue and len(visited) < MAX_LINKS:
        node, weight, firm, depth = queue.popleft()
        if node.id in visited:
            continue
        visited.add(node.id)
        unit = node.unit
        # Names are matched loosely, so far from the edit a function that other tests run is more likely a namesake's.
        caches = unit.kind == "function" and (depth <= NEAR or node.id not in seen) and _caches(unit)
        found.append(Link(node.id, unit.name, weight, firm or caches))
        if depth < DEEPEST and (unit.kind != "function" or node.id not in seen):
            users = mentions.users(node.source.path, unit.symbol) if unit.symbol else []
            if _is_alias(unit):
                queue.extendleft((user, weight, firm, depth) for user in users)
            else:
                queue.extend((user, weight * DECAY, firm or caches, depth + 1) for user in users)
    return found


def _is_alias(unit: Unit) -> bool:
    """An import passes a name on and adds no distance."""
    return unit.kind == "definition" and len(unit.uses) == 1 and unit.uses[0].startswith(".")


def _caches(unit: Unit) -> bool:
    return any(map(CACHE.search, unit.uses))
