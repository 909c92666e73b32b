"""The environments other than the one that ran last. Each is kept as a small store inside the store."""

import json
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from redfirst.core.model.environment import Environment
from redfirst.store import codecs, schema

MAX_SHELVED = 15
MAX_BYTES = 1 << 30
STATE_TABLES = ("meta", "sources", "snapshots", "test_files", "steps", "graphs")


def listed(connection: sqlite3.Connection) -> dict[Environment, int]:
    """The latest first, each with its row."""
    found = connection.execute("SELECT environment, rowid FROM shelf ORDER BY rowid DESC")
    return {codecs.decode_environment(json.loads(text)): row for text, row in found}


def put(connection: sqlite3.Connection, environment: Environment) -> None:
    """Shelve a copy of the present state."""
    with _scratch(b"") as (copy, file):
        schema.bring_up_to_date(copy, 0)
        _copy(connection, copy)
        copy.execute("DELETE FROM meta WHERE key = 'started'")  # That is the run which takes its place.
        copy.commit()
        connection.execute(
            "INSERT INTO shelf VALUES (?,?)", (json.dumps(environment), zlib.compress(file.read_bytes(), 1))
        )


def take(connection: sqlite3.Connection, row: int) -> None:
    """Put a shelved state in place of the present one."""
    with opened(connection, row) as shelved:
        clear(connection)
        _copy(shelved, connection)
    connection.execute("DELETE FROM shelf WHERE rowid = ?", [row])


def trim(connection: sqlite3.Connection) -> None:
    kept = "SELECT rowid FROM shelf ORDER BY rowid DESC LIMIT ?"
    connection.execute(f"DELETE FROM shelf WHERE rowid NOT IN ({kept})", [MAX_SHELVED])


def clear(connection: sqlite3.Connection) -> None:
    """Remove the present state."""
    for table in STATE_TABLES:
        connection.execute(f"DELETE FROM {table}")


@contextmanager
def opened(connection: sqlite3.Connection, row: int) -> Iterator[sqlite3.Connection]:
    (packed,) = connection.execute("SELECT store FROM shelf WHERE rowid = ?", [row]).fetchone()
    with _scratch(zlib.decompressobj().decompress(packed, MAX_BYTES)) as (shelved, _):
        schema.bring_up_to_date(shelved, shelved.execute("PRAGMA user_version").fetchone()[0])
        yield shelved


@contextmanager
def _scratch(content: bytes) -> Iterator[tuple[sqlite3.Connection, Path]]:
    """A file serves, since not every build of SQLite can turn bytes into a database."""
    with tempfile.TemporaryDirectory(prefix="redfirst-") as folder:
        file = Path(folder, "store.db")
        file.write_bytes(content)
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            yield connection, file


def _copy(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    for table in STATE_TABLES:
        found = source.execute(f"SELECT * FROM {table}")
        target.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(found.description))})", found)
