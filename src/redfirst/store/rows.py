"""Between the state and the store's rows."""

import json
import sqlite3
import struct
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model.code import FileVersion
from redfirst.core.model.environment import Environment
from redfirst.core.model.findings import Ending, LastRun
from redfirst.core.model.state import ProjectState
from redfirst.core.model.steps import Step
from redfirst.core.model.values import StoredValues
from redfirst.store import codecs, records

_bitmap = FrozenBitMap.deserialize


def read(connection: sqlite3.Connection) -> ProjectState:
    """Raises ValueError, LookupError or TypeError where the rows do not make sense."""
    meta = dict(connection.execute("SELECT key, value FROM meta"))
    facts = json.loads(meta["state"])
    snapshots = {number: _bitmap(blob) for number, blob in connection.execute("SELECT * FROM snapshots")}
    steps = [_step(*row) for row in connection.execute("SELECT * FROM steps")]
    graphs = {zlib.crc32(graph): graph for (graph,) in connection.execute("SELECT graph FROM graphs")}
    state = ProjectState(
        runner=facts["runner"],
        environment=environment(connection),
        records=records.read(connection, _integers(meta["order"]), facts.get("ran_at", {}), snapshots),
        file_versions={row[0]: _source(*row) for row in connection.execute("SELECT * FROM sources")},
        snapshots=snapshots,
        latest=facts["latest"],
        imported=_bitmap(meta["imported"]),
        steps={step.key: step for step in steps},
        values={number: StoredValues(scope, graphs[checksum]) for number, scope, checksum in facts.get("values", ())},
        left_out=_bitmap(bytes.fromhex(facts["left_out"])) if "left_out" in facts else FrozenBitMap(),
        setup_seconds=facts["setup_seconds"],
        passes={number: _bitmap(bytes.fromhex(tests)) for number, tests in facts.get("passes", ())},
        notes=codecs.NOTES.decode(facts["notes"]),
        last_run=codecs.decode_run(json.loads(zlib.decompress(meta["last_run"]))) if meta["last_run"] else None,
        counters=Counter(facts["counters"]),
    )
    if started := json.loads(meta.get("started") or "null"):
        state.last_run = _unfinished(state.last_run or LastRun(), *started)
    members = BitMap().union(*state.snapshots.values())
    if state.latest not in {None, *snapshots} or members - BitMap(state.file_versions):
        raise ValueError("it refers to rows that are missing")
    return state


def environment(connection: sqlite3.Connection) -> Environment:
    if row := connection.execute("SELECT value FROM meta WHERE key = 'environment'").fetchone():
        return codecs.decode_environment(json.loads(row[0]))
    return Environment(
        json.loads(connection.execute("SELECT value FROM meta WHERE key = 'state'").fetchone()[0])["runner"]
    )


def _unfinished(last: LastRun, stamp: float, ending: Ending) -> LastRun:
    """A run that began after the last saved one, and saved nothing, is the last run."""
    if stamp <= last.stamp:
        return last
    standing = [cause._replace(new=False) for cause in last.failures]
    return LastRun(stamp, last.order, causes=standing, waiting=last.waiting, ending=ending)


def write(connection: sqlite3.Connection, state: ProjectState, writer: str) -> None:
    """Write what was touched and delete what is gone."""
    for table, kept in (("sources", state.file_versions), ("snapshots", ())):
        gone = [row for row in connection.execute(f"SELECT number FROM {table}") if row[0] not in kept]
        connection.executemany(f"DELETE FROM {table} WHERE number = ?", gone)
    sources = (source for number, source in state.file_versions.items() if number in state.touched_sources)
    connection.executemany("REPLACE INTO sources VALUES (?,?,?,?,?,?,?,?,?,?)", map(_source_row, sources))
    snapshots = [(number, members.serialize()) for number, members in state.snapshots.items()]
    connection.executemany("INSERT INTO snapshots VALUES (?,?)", snapshots)
    stored = {row[1:]: row[:1] for row in connection.execute("SELECT rowid, * FROM steps")}
    steps = [row for row in map(_step_row, state.steps.values()) if not stored.pop(row, None)]
    connection.executemany("DELETE FROM steps WHERE rowid = ?", stored.values())
    connection.executemany("INSERT INTO steps VALUES (?,?,?,?,?,?,?)", steps)
    graphs = {zlib.crc32(values.packed): values.packed for values in state.values.values()}
    known = {checksum for (checksum,) in connection.execute("SELECT checksum FROM graphs")}
    connection.executemany("DELETE FROM graphs WHERE checksum = ?", [(number,) for number in known - graphs.keys()])
    connection.executemany("INSERT INTO graphs VALUES (?,?)", [pair for pair in graphs.items() if pair[0] not in known])
    facts = {
        "values": [(number, values.scope, zlib.crc32(values.packed)) for number, values in state.values.items()],
        "left_out": state.left_out.serialize().hex(),
        "ran_at": records.write(connection, state.records, state.touched_tests),
        "runner": state.runner,
        "latest": state.latest,
        "setup_seconds": state.setup_seconds,
        "passes": [(number, tests.serialize().hex()) for number, tests in state.passes.items()],
        "notes": codecs.NOTES.encode(state.notes),
        "counters": state.counters,
    }
    meta = {
        "state": json.dumps(facts, sort_keys=True),
        "environment": json.dumps(state.environment._replace(runner=state.runner)),
        "writer": writer,
        "order": _packed(state.records.numbers()),
        "imported": state.imported.serialize(),
        "last_run": state.last_run and zlib.compress(json.dumps(codecs.encode_run(state.last_run)).encode(), 1),
    }
    connection.executemany("REPLACE INTO meta VALUES (?,?)", meta.items())


def _step(kind: Any, name: str, ran: bytes, users: bytes, fillers: bytes, names: str, is_for_all: int) -> Step:
    return Step(kind, name, _bitmap(ran), _bitmap(users), _bitmap(fillers), names.split(), bool(is_for_all))


def _step_row(step: Step) -> tuple[Any, ...]:
    blocks = (bitmap.serialize() for bitmap in (step.ran, step.users, step.fillers))
    name, names = (text.encode(errors="backslashreplace").decode() for text in (step.name, " ".join(step.names)))
    return step.kind, name, *blocks, names, step.is_for_all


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
) -> FileVersion:
    if checksum != zlib.crc32(ids, zlib.crc32(outline or b"")):
        raise ValueError(f"the outline of {path} fails its checksum")
    return FileVersion(
        number=number,
        path=path,
        digest=digest,
        under_test=bool(under_test),
        outline=outline,
        ids=_integers(ids),
        functions=_bitmap(functions),
        blocks=_bitmap(blocks),
        readers=() if readers == "[]" else json.loads(readers),
    )


def _source_row(source: FileVersion) -> tuple[Any, ...]:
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


def _integers(blob: bytes) -> Sequence[int]:
    return struct.unpack(f"<{len(blob) // 4}I", blob)


def _packed(integers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(integers)}I", *integers)
