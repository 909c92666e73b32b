"""The way up from each older format. A migration works on rows and JSON alone, since the model's types move on."""

import json
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from pyroaring import BitMap

# Format 1 stored these values as lists, with their parts in this order.
FAILURE_1 = "message site frames fixture error"
PLACEMENT_1 = "module class unit scopes together tier after"
SUSPECT_1 = "name path line status failing passing direct"
CAUSE_1 = "read_first most_specific tests suspects message basis unexplained site"
EDIT_1 = (
    "name id status kind path line lines steps old_blocks new_blocks under_test symbol version moved block_lines "
    "dropped kept_blocks first_line swaps copy_of"
)
ENVIRONMENT_1 = {"environments": "packages", "jdk": "jdk", "libraries": "libraries", "class file versions": "target"}
COLUMNS_1 = {"snapshot": "ran_at", "baseline": "passed_at", "broken": "failing_since", "listing": "placement"}


def _from_1(connection: sqlite3.Connection) -> None:
    for old, new in COLUMNS_1.items():
        connection.execute(f"ALTER TABLE tests RENAME COLUMN {old} TO {new}")
    for column, keys in (("failure", FAILURE_1), ("placement", PLACEMENT_1)):
        rows = connection.execute(f"SELECT {column}, number FROM tests WHERE {column} IS NOT NULL").fetchall()
        keyed = [(json.dumps(_keyed(keys, json.loads(text))), number) for text, number in rows]
        connection.executemany(f"UPDATE tests SET {column} = ? WHERE number = ?", keyed)
    meta = dict(connection.execute("SELECT key, value FROM meta"))
    state = json.loads(meta["state"])
    notes = state["notes"]
    state["setup_seconds"] = state.pop("prices")
    state["notes"] = {
        "source": notes.get("source", []),
        "splits": notes.get("shards", {}),
        "dormant": notes.get("tests that the build does not run", {}),
        "environment": {
            f"{new}:{key}": str(value)
            for old, new in ENVIRONMENT_1.items()
            for key, value in notes.get(old, {}).items()
        },
    }
    meta["state"] = json.dumps(state)
    if meta["last_run"]:
        run = json.loads(zlib.decompress(meta["last_run"]))
        run["edits"] = [_keyed(EDIT_1, edit) for edit in run["edits"]]
        run["causes"] = [_keyed(CAUSE_1, cause) for cause in run["causes"]]
        for cause in run["causes"]:
            cause["suspects"] = [_keyed(SUSPECT_1, suspect) for suspect in cause["suspects"]]
        indexes: dict[str, int] = {}
        run["reason_of"] = {test: indexes.setdefault(text, len(indexes)) for test, text in run["reasons"].items()}
        run["reasons"] = [{"why": "as stored", "edit": text} for text in indexes]
        meta["last_run"] = zlib.compress(json.dumps(run).encode(), 1)
    connection.executemany("REPLACE INTO meta VALUES (?,?)", meta.items())


def _from_2(connection: sqlite3.Connection) -> None:
    connection.execute("ALTER TABLE tests ADD COLUMN incomplete INTEGER NOT NULL DEFAULT 0")


def _from_3(connection: sqlite3.Connection) -> None:
    """Earlier records and snapshots lack some inputs, so each test must run once before it can be left out."""
    connection.execute("CREATE TABLE steps (kind, name, ran, users, fillers, names, is_for_all)")
    connection.execute("CREATE TABLE graphs (checksum INTEGER PRIMARY KEY, graph)")
    connection.execute("UPDATE tests SET incomplete = 1")
    state = json.loads(connection.execute("SELECT value FROM meta WHERE key = 'state'").fetchone()[0])
    state["passes"], state["notes"]["settled"] = [], []
    state["notes"]["partial_snapshots"] = [number for (number,) in connection.execute("SELECT number FROM snapshots")]
    connection.execute("UPDATE meta SET value = ? WHERE key = 'state'", [json.dumps(state)])


def _from_4(connection: sqlite3.Connection) -> None:
    """All tests go into one row, which the next save divides among their files. A JVM's records lack some inputs."""
    state = json.loads(connection.execute("SELECT value FROM meta WHERE key = 'state'").fetchone()[0])
    connection.execute("UPDATE tests SET incomplete = 1 WHERE ?", [state["runner"] == "jvm"])
    columns = "name, number, passing, failing, duration, history, ran_at, passed_at, failing_since, stamp"
    placements: dict[str, int] = {}
    tests, bitmaps = [], list[bytes]()
    for row in connection.execute(f"SELECT {columns}, failure, placement, incomplete FROM tests"):
        failure, placement, incomplete = row[10:]
        bitmaps += filter(None, row[2:4])
        sizes = (bitmap and len(bitmap) for bitmap in row[2:4])
        index = placements.setdefault(placement or "null", len(placements))
        tests.append([*row[:2], *sizes, *row[4:10], failure and json.loads(failure), index, bool(incomplete)])
    fields, joined = json.dumps([list(map(json.loads, placements)), tests]).encode(), b"".join(bitmaps)
    connection.execute("DROP TABLE tests")
    connection.execute(
        "CREATE TABLE test_files (module TEXT PRIMARY KEY, numbers, checksum, summary, ran, fields, bitmaps)"
    )
    packed = BitMap(test[1] for test in tests).serialize(), zlib.crc32(joined, zlib.crc32(fields)), fields, joined
    connection.execute("""INSERT INTO test_files VALUES ('""', ?, ?, NULL, NULL, ?, ?)""", packed)


def _from_5(connection: sqlite3.Connection) -> None:
    connection.execute("CREATE TABLE shelf (environment, store)")


def _keyed(keys: str, values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(keys.split(), values, strict=True))


MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {
    1: _from_1,
    2: _from_2,
    3: _from_3,
    4: _from_4,
    5: _from_5,
}
"""What takes a store from each format to the next."""
