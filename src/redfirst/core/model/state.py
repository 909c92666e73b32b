"""The store's content, in memory: records, the versions of files, and snapshots of the project."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.align import align
from redfirst.core.model.code import NOTHING, FileVersion, Unit, pack
from redfirst.core.model.environment import Environment
from redfirst.core.model.findings import LastRun
from redfirst.core.model.records import ChangingRecords
from redfirst.core.model.steps import Step
from redfirst.core.model.suite import Record, RecordedSuite
from redfirst.core.model.values import StoredValues
from redfirst.core.model.view import Notes

# Tests that last ran against an older snapshot than these count as never run.
MAX_SNAPSHOTS = 24
MAX_PASSES = 8


@dataclass(eq=False)
class ProjectState:
    runner: str = ""
    """The name of the runner that fills it."""
    environment: Environment = field(default_factory=Environment)
    records: ChangingRecords = field(default_factory=ChangingRecords)
    file_versions: dict[int, FileVersion] = field(default_factory=dict)
    snapshots: dict[int, FrozenBitMap] = field(default_factory=dict)
    """Each is the numbers of the sources that made up the project at one time."""
    latest: int | None = None
    imported: FrozenBitMap = NOTHING
    """The blocks that ran while modules were loaded."""
    steps: dict[tuple[str, str], Step] = field(default_factory=dict)
    """By their keys."""
    values: dict[int, StoredValues] = field(default_factory=dict)
    """What the imports left, for the snapshots at which that is known."""
    left_out: FrozenBitMap = NOTHING
    """The numbers of the tests that `--affected` has left out since they last ran."""
    setup_seconds: dict[str, float] = field(default_factory=dict)
    """Seconds to set up and tear down each scope."""
    passes: dict[int, FrozenBitMap] = field(default_factory=dict)
    """For the last few snapshots, oldest first, the numbers of the tests that are known to pass on each."""
    notes: Notes = field(default_factory=Notes)
    last_run: LastRun | None = None
    counters: Counter[str] = field(default_factory=Counter)
    """The last number given to a test, a source, a snapshot and a block. None is used twice."""
    touched_tests: set[str] = field(default_factory=set)
    touched_sources: set[int] = field(default_factory=set)
    """What a save must write."""
    _by_path: dict[str, dict[str, FileVersion]] = field(default_factory=dict)

    def record(self, name: str) -> Record:
        """The test's record. A new test gets an empty one with the next number."""
        if name not in self.records:
            self.put(Record(name, self._next("test")))
        return self.records[name]

    def put(self, record: Record) -> None:
        self.records.put(record)
        self.touched_tests.add(record.name)

    def version(self, path: str, digest: str) -> FileVersion:
        """This version of a file, made without an outline if it is new."""
        versions = self.versions(path)
        if digest not in versions:
            source = versions[digest] = FileVersion(self._next("source"), path, digest)
            self.file_versions[source.number] = source
            self.touched_sources.add(source.number)
        return versions[digest]

    def versions(self, path: str) -> dict[str, FileVersion]:
        if not self._by_path:
            for source in self.file_versions.values():
                self._by_path.setdefault(source.path, {})[source.digest] = source
        return self._by_path.setdefault(path, {})

    def set_units(self, source: FileVersion, units: Sequence[Unit]) -> None:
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

    def add_readers(self, source: FileVersion, readers: Iterable[str]) -> None:
        if new := set(readers).difference(source.readers):
            source.readers = sorted(new.union(source.readers))
            self.touched_sources.add(source.number)

    def snapshot(self, sources: Iterable[FileVersion]) -> int:
        """The number of the snapshot that holds just these sources."""
        members = FrozenBitMap(source.number for source in sources)
        number = next((number for number, other in self.snapshots.items() if other == members), None)
        if number is None:
            number = self._next("snapshot")
            self.snapshots[number] = members
        return number

    def fill_in(self, snapshot: int, sources: Iterable[FileVersion]) -> None:
        """Give a partial snapshot the inputs that it never listed, so that they are not taken for additions."""
        if snapshot in self.snapshots:
            listed = self.files(snapshot)
            for source in sources:
                is_code = any(unit.kind in ("function", "definition") for unit in source.units[:1])
                vaguer = "", source.digest.partition("#")[0]  # A package may be known by its version alone.
                if listed[source.path].digest in vaguer if source.path in listed else not is_code:
                    listed[source.path] = source
            self.snapshots[snapshot] = FrozenBitMap(source.number for source in listed.values())

    def files(self, snapshot: int | None) -> dict[str, FileVersion]:
        members = NOTHING if snapshot is None else self.snapshots[snapshot]
        return {self.file_versions[number].path: self.file_versions[number] for number in members}

    def suite(self, tests: Sequence[Record] | None = None) -> RecordedSuite:
        """These tests, or all, with the ids of the code under test in any version that is kept."""
        sources = [source for source in self.file_versions.values() if source.under_test]
        return RecordedSuite(
            list(self.records.values()) if tests is None else tests,
            FrozenBitMap(BitMap().union(*(source.functions for source in sources))),
            FrozenBitMap(BitMap().union(*(source.blocks for source in sources))),
        )

    def locate(self, function: int) -> tuple[str, str, int] | None:
        """The name, path and line of a function, in the newest version that has it."""
        for source in reversed(self.file_versions.values()):
            if function in source.functions:
                return next((u.name, source.path, u.line) for u, ids in source.numbered() if ids[0] == function)
        return None

    def prune(self) -> None:
        """Drop what no record needs, so that the store levels off."""
        last_used: dict[int | None, float] = {}
        for record in self.records.unpacked:
            for number in (record.ran_at, record.passed_at, record.failing_since):
                if last_used.get(number, -1) < record.stamp:
                    last_used[number] = record.stamp
        for summary in self.records.summaries:
            for number, stamp in [*summary.passed_at.items(), (summary.ran_at, max(summary.passed_at.values()))]:
                last_used[number] = max(stamp, last_used.get(number, stamp))
        self.passes = dict(list(self.passes.items())[-MAX_PASSES:])
        run = self.last_run or LastRun()
        last_used.update(
            dict.fromkeys(
                [*self.passes, self.latest, self.notes.untested_since, run.before, run.snapshot], float("inf")
            )
        )
        used = sorted(self.snapshots.keys() & last_used, key=lambda n: (last_used[n], n), reverse=True)
        self.snapshots = {number: self.snapshots[number] for number in sorted(used[:MAX_SNAPSHOTS])}
        if last_used.keys() - self.snapshots.keys() - {None}:
            self.records.unpack(each.module for each in self.records.summaries if each.ran_at not in self.snapshots)
            for record in self.records.unpacked:
                moments = {name: getattr(record, name) for name in ("ran_at", "passed_at", "failing_since")}
                if lost := [name for name, number in moments.items() if number and number not in self.snapshots]:
                    self.put(record._replace(**dict.fromkeys(lost)))  # type: ignore[arg-type]
        needed = BitMap().union(*self.snapshots.values())
        self.file_versions = {number: source for number, source in self.file_versions.items() if number in needed}
        self._by_path.clear()
        tests, summaries = self.records.unpacked, self.records.summaries
        compared = {self.latest, *(t.passed_at if t.is_failing else None for t in tests), *self.records.snapshots()}
        self.values = {n: values for n, values in self.values.items() if n in compared and n in self.snapshots}
        self._prune_steps()
        scopes = {scope for test in tests for scope in test.placement.scopes}.union(*(s.scopes for s in summaries))
        self.setup_seconds = {scope: price for scope, price in self.setup_seconds.items() if scope in scopes}

    def _prune_steps(self) -> None:
        paths = {source.path for source in self.file_versions.values()}
        self.steps = {key: step for key, step in self.steps.items() if key[1].partition("::")[0] in paths or not key[1]}

    def _next(self, counter: str) -> int:
        self.counters[counter] += 1
        return self.counters[counter]
