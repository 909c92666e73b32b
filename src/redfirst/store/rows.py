"""Between the ledger and the store's rows."""

import json
import sqlite3
import struct
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.change import Edit
from redfirst.core.code import Source
from redfirst.core.findings import Cause, LastRun, Suspect
from redfirst.core.ledger import Ledger
from redfirst.core.suite import UNLISTED, Failure, Listing, Record

_bitmap = FrozenBitMap.deserialize


def read(connection: sqlite3.Connection) -> Ledger:
    """Raises ValueError, LookupError or TypeError where the rows do not make sense."""
    meta = dict(connection.execute("SELECT key, value FROM meta"))
    state = json.loads(meta["state"])
    tests = {row[0]: _record(*row) for row in connection.execute("SELECT * FROM tests")}
    ledger = Ledger(
        runner=state["runner"],
        records={tests[number].name: tests[number] for number in _integers(meta["order"])},
        sources={row[0]: _source(*row) for row in connection.execute("SELECT * FROM sources")},
        snapshots={number: _bitmap(blob) for number, blob in connection.execute("SELECT * FROM snapshots")},
        latest=state["latest"],
        imported=_bitmap(meta["imported"]),
        prices=state["prices"],
        notes=state["notes"],
        last_run=_last_run(meta["last_run"]) if meta["last_run"] else None,
        counters=Counter(state["counters"]),
    )
    moments = {ledger.latest}.union(*{(t.snapshot, t.baseline, t.broken) for t in tests.values()})
    members = BitMap().union(*ledger.snapshots.values())
    if moments - {None, *ledger.snapshots} or members - BitMap(ledger.sources):
        raise ValueError("it refers to rows that are missing")
    return ledger


def write(connection: sqlite3.Connection, ledger: Ledger, writer: str) -> None:
    """Write what was touched and delete what is gone."""
    order = [record.number for record in ledger.records.values()]
    for table, kept in (("tests", set(order)), ("sources", ledger.sources), ("snapshots", ())):
        gone = [row for row in connection.execute(f"SELECT number FROM {table}") if row[0] not in kept]
        connection.executemany(f"DELETE FROM {table} WHERE number = ?", gone)
    touched = (record for name, record in ledger.records.items() if name in ledger.touched_tests)
    connection.executemany("REPLACE INTO tests VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", map(_test_row, touched))
    sources = (source for number, source in ledger.sources.items() if number in ledger.touched_sources)
    connection.executemany("REPLACE INTO sources VALUES (?,?,?,?,?,?,?,?,?,?)", map(_source_row, sources))
    snapshots = [(number, members.serialize()) for number, members in ledger.snapshots.items()]
    connection.executemany("INSERT INTO snapshots VALUES (?,?)", snapshots)
    state = {key: getattr(ledger, key) for key in ("runner", "latest", "prices", "notes", "counters")}
    meta = {
        "state": json.dumps(state, sort_keys=True),
        "writer": writer,
        "order": _packed(order),
        "imported": ledger.imported.serialize(),
        "last_run": ledger.last_run and zlib.compress(json.dumps(vars(ledger.last_run)).encode(), 1),
    }
    connection.executemany("REPLACE INTO meta VALUES (?,?)", meta.items())


def _record(
    number: int,
    name: str,
    passing: bytes | None,
    failing: bytes | None,
    duration: float | None,
    history: str,
    snapshot: int | None,
    baseline: int | None,
    broken: int | None,
    stamp: float,
    failure: str | None,
    listing: str | None,
) -> Record:
    return Record(
        name,
        number,
        None if passing is None else _bitmap(passing),
        None if failing is None else _bitmap(failing),
        duration,
        history,
        snapshot,
        baseline,
        broken,
        stamp,
        None if failure is None else Failure(*json.loads(failure)),
        UNLISTED if listing is None else _listing(listing),
    )


@lru_cache(maxsize=256)  # The cases of a test function stand together, and share their listing.
def _listing(text: str) -> Listing:
    return Listing(*json.loads(text))


def _test_row(record: Record) -> tuple[Any, ...]:
    return (
        record.number,
        record.name.encode(errors="backslashreplace").decode(),  # SQLite refuses lone surrogates.
        None if record.passing is None else record.passing.serialize(),
        None if record.failing is None else record.failing.serialize(),
        record.duration,
        record.history,
        record.snapshot,
        record.baseline,
        record.broken,
        record.stamp,
        None if record.failure is None else json.dumps(record.failure),
        None if record.listing is UNLISTED else json.dumps(record.listing),
    )


def _source(
    number: int,
    path: str,
    digest: str,
    under_test: int,
    outline: bytes | None,
    ids: bytes,
    functions: bytes,
    blocks: bytes,
    readers: str,
    checksum: int,
) -> Source:
    if checksum != zlib.crc32(ids, zlib.crc32(outline or b"")):
        raise ValueError(f"the outline of {path} fails its checksum")
    bitmaps = _bitmap(functions), _bitmap(blocks)
    return Source(number, path, digest, bool(under_test), outline, _integers(ids), *bitmaps, json.loads(readers))


def _source_row(source: Source) -> tuple[Any, ...]:
    ids = _packed(source.ids)
    return (
        source.number,
        source.path.encode(errors="backslashreplace").decode(),
        source.digest,
        source.under_test,
        source.outline,
        ids,
        source.functions.serialize(),
        source.blocks.serialize(),
        json.dumps(source.readers),
        zlib.crc32(ids, zlib.crc32(source.outline or b"")),
    )


def _last_run(blob: bytes) -> LastRun:
    run = LastRun(**json.loads(zlib.decompress(blob)))
    run.edits = [Edit(*row) for row in run.edits]
    causes = [Cause(*row) for row in run.causes]
    run.causes = [cause._replace(suspects=[Suspect(*row) for row in cause.suspects]) for cause in causes]
    return run


def _integers(blob: bytes) -> Sequence[int]:
    return struct.unpack(f"<{len(blob) // 4}I", blob)


def _packed(integers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(integers)}I", *integers)
