"""Between the records and the store's rows, of which each holds the tests of one file."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from pyroaring import FrozenBitMap

from redfirst.core.model.records import ChangingRecords, Summary
from redfirst.core.model.suite import NO_PLACEMENT, Placement, Record
from redfirst.store import codecs

_bitmap = FrozenBitMap.deserialize


class _Packed:
    """Rows as they were read. The file itself may have been written again by the time that one is needed."""

    def __init__(self, snapshots: Collection[int]) -> None:
        self.rows: dict[str, tuple[bytes, bytes]] = {}
        self._snapshots = frozenset(snapshots)

    def __call__(self, summary: Summary) -> Iterator[Record]:
        """A row is not written again just because its tests were carried forward, or a snapshot was dropped."""
        for fields in _fields(*self.rows[summary.module]):
            fields[6:8] = summary.ran_at, fields[7] if fields[7] in self._snapshots else None
            yield Record._make(fields)


def read(
    connection: sqlite3.Connection, order: Sequence[int], ran_at: Mapping[str, int], snapshots: Collection[int]
) -> ChangingRecords:
    tests: dict[int, Record] = {}
    summaries, packed = [], _Packed(snapshots)
    for key, numbers, checksum, summary, ran, fields, bitmaps in connection.execute("SELECT * FROM test_files"):
        module = json.loads(key)
        if checksum != zlib.crc32(bitmaps, zlib.crc32(fields)):
            raise ValueError(f"the records of {module} fail their checksum")
        if summary is None:
            tests.update((record.number, record) for record in map(Record._make, _fields(fields, bitmaps)))
        else:
            passed_at, *rest = json.loads(summary)
            summaries.append(Summary(module, _bitmap(numbers), _bitmap(ran), ran_at[module], dict(passed_at), *rest))
            packed.rows[module] = fields, bitmaps
    if FrozenBitMap(tests).union(*(summary.numbers for summary in summaries)) != FrozenBitMap(order):
        raise ValueError("its order has other tests than its rows")
    moments = {summary.ran_at for summary in summaries}
    if moments.union(*{(t.ran_at, t.passed_at, t.failing_since) for t in tests.values()}) - {None, *snapshots}:
        raise ValueError("it refers to rows that are missing")
    return ChangingRecords(map(tests.__getitem__, filter(tests.__contains__, order)), summaries, packed, order)


def write(connection: sqlite3.Connection, records: ChangingRecords, touched: Collection[str]) -> dict[str, int | None]:
    """Write the files that have a touched test or other tests. Returns the snapshot for the summary of each file."""
    records.unpack({test.placement.module for test in records.unpacked})
    by_module: dict[str, list[Record]] = {}
    for test in records.unpacked:
        by_module.setdefault(test.placement.module, []).append(test)
    ran_at: dict[str, int | None] = {summary.module: summary.ran_at for summary in records.summaries}
    stored = {json.loads(key): numbers for key, numbers in connection.execute("SELECT module, numbers FROM test_files")}
    for module, tests in by_module.items():
        ran_at[module], numbers = tests[0].ran_at, FrozenBitMap(test.number for test in tests)
        if module not in stored or _bitmap(stored[module]) != numbers or any(test.name in touched for test in tests):
            row = json.dumps(module), numbers.serialize(), *_row(tests)
            connection.execute("REPLACE INTO test_files VALUES (?,?,?,?,?,?,?)", row)
    gone = [(json.dumps(module),) for module in stored.keys() - ran_at.keys()]
    connection.executemany("DELETE FROM test_files WHERE module = ?", gone)
    return ran_at


def _fields(text: bytes, bitmaps: bytes) -> Iterator[list[Any]]:
    """Those of each `Record`."""
    encoded, tests = json.loads(text)
    placements = [NO_PLACEMENT if place is None else codecs.PLACEMENT.decode(place) for place in encoded]
    end = 0
    for fields in tests:
        for index in (2, 3):
            if size := fields[index]:
                end += size
                fields[index] = _bitmap(bitmaps[end - size : end])
        fields[10] = fields[10] and codecs.FAILURE.decode(fields[10])
        fields[11] = placements[fields[11]]
        yield fields


def _row(tests: Sequence[Record]) -> tuple[Any, ...]:
    placements: list[Placement] = []
    rows, bitmaps = [], []
    for test in tests:
        if not placements or test.placement != placements[-1]:  # The cases of a function stand together.
            placements.append(test.placement)
        own = [b"" if bitmap is None else bitmap.serialize() for bitmap in (test.passing, test.failing)]
        bitmaps += own
        failure = test.failure and codecs.FAILURE.encode(test.failure)
        sizes = len(own[0]) or None, len(own[1]) or None
        moments = test.ran_at, test.passed_at, test.failing_since, test.stamp
        rest = failure, len(placements) - 1, test.incomplete
        rows.append((test.name, test.number, *sizes, test.duration, test.history, *moments, *rest))
    encoded = [None if place is NO_PLACEMENT else codecs.PLACEMENT.encode(place) for place in placements]
    fields, joined = json.dumps([encoded, rows], separators=(",", ":")).encode(), b"".join(bitmaps)
    summary = Summary.of(tests)
    facts = summary and json.dumps([list(summary.passed_at.items()), summary.paths, summary.scopes])
    return zlib.crc32(joined, zlib.crc32(fields)), facts, summary and summary.ran.serialize(), fields, joined
