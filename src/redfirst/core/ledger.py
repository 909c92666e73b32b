"""The store's content, in memory: records, the versions of files, and snapshots of the project."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.change import Edit, align, diff, mark_copies, mark_moves
from redfirst.core.code import NOTHING, Source, Unit, pack
from redfirst.core.findings import LastRun
from redfirst.core.suite import Record, Suite

# Tests that last ran against an older snapshot than these count as never run.
MOST_SNAPSHOTS = 24
# The sources of an imported matrix, which are no files.
IMPORTED_PATHS = "matrix:"


@dataclass(eq=False)
class Ledger:
    runner: str = ""
    """What fills it: `pytest`, `jvm` or `imported`."""
    records: dict[str, Record] = field(default_factory=dict)
    """By name, in the suite's own order."""
    sources: dict[int, Source] = field(default_factory=dict)
    snapshots: dict[int, FrozenBitMap] = field(default_factory=dict)
    """Each is the numbers of the sources that made up the project at one time."""
    latest: int | None = None
    imported: FrozenBitMap = NOTHING
    """The blocks that ran while modules were loaded, outside any test."""
    prices: dict[str, float] = field(default_factory=dict)
    """Seconds to set up and tear down each scope."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Small JSON values that adapters keep between runs. Never secrets."""
    last_run: LastRun | None = None
    counters: Counter[str] = field(default_factory=Counter)
    """The last number given to a test, a source, a snapshot and a block. None is used twice."""
    touched_tests: set[str] = field(default_factory=set)
    touched_sources: set[int] = field(default_factory=set)
    """What a save must write."""
    _by_path: dict[str, dict[str, Source]] = field(default_factory=dict)
    _diffs: dict[tuple[Source | None, Source | None], list[Edit]] = field(default_factory=dict)

    def record(self, name: str) -> Record:
        """The record to write to, made if the test is new."""
        self.touched_tests.add(name)
        record = self.records.get(name)
        if record is None:
            record = self.records[name] = Record(name, self._next("test"))
        return record

    def arrange(self, names: Sequence[str]) -> None:
        """Adopt the order of `names`, which may be part of the suite, as the suite's own."""
        listed = dict.fromkeys(name for name in names if name in self.records)
        if len(listed) < len(self.records):
            slots = iter(listed)
            listed = dict.fromkeys(next(slots) if name in listed else name for name in self.records)
        self.records = {name: self.records[name] for name in listed}

    def source(self, path: str, digest: str) -> Source:
        """This version of a file, made without an outline if it is new."""
        versions = self.versions(path)
        if digest not in versions:
            source = versions[digest] = Source(self._next("source"), path, digest)
            self.sources[source.number] = source
            self.touched_sources.add(source.number)
        return versions[digest]

    def versions(self, path: str) -> dict[str, Source]:
        if not self._by_path:
            for source in self.sources.values():
                self._by_path.setdefault(source.path, {})[source.digest] = source
        return self._by_path.setdefault(path, {})

    def describe(self, source: Source, units: Sequence[Unit]) -> None:
        """Give a source its units. Blocks keep the ids that they have in other versions, where they align."""
        known: dict[str, dict[int, tuple[Unit, Sequence[int]]]] = {}
        for other in self.versions(source.path).values():
            for unit, ids in other.numbered():
                known.setdefault(unit.name, {})[unit.version] = (unit, ids)
        every, functions, blocks = array("I"), BitMap(), BitMap()
        for unit in units:
            kept: dict[int, int] = {}
            if versions := known.get(unit.name):
                old, old_ids = versions.get(unit.version) or next(reversed(versions.values()))
                kept[0] = old_ids[0]
                for equal, before, after in align(old.blocks[1:], unit.blocks[1:]):
                    if equal:
                        kept.update((j + 1, old_ids[i + 1]) for i, j in zip(before, after, strict=True))
            ids = [kept.get(index) or self._next("block") for index in range(len(unit.blocks))]
            every.extend(ids)
            if unit.kind == "function":
                functions.add(ids[0])
                blocks.update(ids)
        source.outline, source.ids = pack(units), every
        source.functions, source.blocks = FrozenBitMap(functions), FrozenBitMap(blocks)
        self.touched_sources.add(source.number)
        self._diffs.clear()

    def add_readers(self, source: Source, readers: Iterable[str]) -> None:
        if new := set(readers).difference(source.readers):
            source.readers = sorted(new.union(source.readers))
            self.touched_sources.add(source.number)

    def snapshot(self, sources: Iterable[Source]) -> int:
        """The number of the snapshot that holds just these sources."""
        members = FrozenBitMap(source.number for source in sources)
        number = next((number for number, other in self.snapshots.items() if other == members), None)
        if number is None:
            number = self._next("snapshot")
            self.snapshots[number] = members
        return number

    def files(self, snapshot: int | None) -> dict[str, Source]:
        members = NOTHING if snapshot is None else self.snapshots[snapshot]
        return {self.sources[number].path: self.sources[number] for number in members}

    def edits(self, old: int, new: int) -> list[Edit]:
        """The changed, added and deleted units between two snapshots."""
        before, after = self.snapshots[old], self.snapshots[new]
        gone = {self.sources[number].path: self.sources[number] for number in before - after}
        come = {self.sources[number].path: self.sources[number] for number in after - before}
        edits = []
        for path in sorted(gone.keys() | come.keys()):
            pair = gone.get(path), come.get(path)
            if pair not in self._diffs:
                self._diffs[pair] = diff(*pair)
            edits += self._diffs[pair]
        return mark_copies(mark_moves(edits))

    def suite(self, tests: Sequence[Record] | None = None) -> Suite:
        """These tests, or all, with the ids of the code under test in any version that is kept."""
        sources = [source for source in self.sources.values() if source.under_test]
        return Suite(
            list(self.records.values()) if tests is None else tests,
            FrozenBitMap(BitMap().union(*(source.functions for source in sources))),
            FrozenBitMap(BitMap().union(*(source.blocks for source in sources))),
        )

    def locate(self, function: int) -> tuple[str, str, int] | None:
        """The name, path and line of a function, in the newest version that has it."""
        for source in reversed(self.sources.values()):
            if function in source.functions:
                return next((u.name, source.path, u.line) for u, ids in source.numbered() if ids[0] == function)
        return None

    def prune(self) -> None:
        """Drop what no record needs, so that the store levels off."""
        last_used: dict[int | None, float] = {}
        for record in self.records.values():
            for number in (record.snapshot, record.baseline, record.broken):
                if last_used.get(number, -1) < record.stamp:
                    last_used[number] = record.stamp
        last_used[self.latest] = float("inf")
        used = sorted(self.snapshots.keys() & last_used, key=lambda n: (last_used[n], n), reverse=True)
        self.snapshots = {number: self.snapshots[number] for number in sorted(used[:MOST_SNAPSHOTS])}
        if last_used.keys() - self.snapshots.keys() - {None}:
            for record in self.records.values():
                for moment in ("snapshot", "baseline", "broken"):
                    if getattr(record, moment) not in (None, *self.snapshots):
                        setattr(self.record(record.name), moment, None)
        needed = BitMap().union(*self.snapshots.values())
        self.sources = {number: source for number, source in self.sources.items() if number in needed}
        self._by_path.clear()
        scopes = {scope for record in self.records.values() for scope in record.listing.scopes}
        self.prices = {scope: price for scope, price in self.prices.items() if scope in scopes}

    def _next(self, counter: str) -> int:
        self.counters[counter] += 1
        return self.counters[counter]
