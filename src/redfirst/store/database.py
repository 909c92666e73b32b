"""The store's file: loaded whole, and saved in one transaction."""

import json
import os
import sqlite3
import struct
import zlib
from contextlib import closing, nullcontext, suppress
from itertools import count
from pathlib import Path, PurePath
from typing import NamedTuple

from redfirst.core.model.environment import Environment
from redfirst.core.model.findings import Ending
from redfirst.core.model.merge import absorb
from redfirst.core.model.state import ProjectState
from redfirst.errors import UserError
from redfirst.store import rows, schema, shelf

SECONDS_TO_WAIT_FOR_READING = 3
SECONDS_TO_WAIT_FOR_WRITING = 10
SECONDS_TO_WAIT_FOR_MARKING = 0.2
HEADER_BYTES = 100
FOLDER = ".redfirst"


class StoreError(UserError):
    """The store cannot be used now. It is left as it is."""


class DamagedStoreError(StoreError):
    def __init__(self, path: Path, cause: Exception) -> None:
        self.what = f"{path} is damaged ({cause})"
        super().__init__(f"{self.what}; the next test run sets it aside and starts a new store")


class _Loaded(NamedTuple):
    version: object
    writer: str | None
    environments: list[Environment]
    state: ProjectState


_read_ahead: dict[Path, _Loaded] = {}


def address(path: PurePath, mode: str) -> str:
    """`as_uri` would make a host of a UNC path's server, and SQLite refuses any host."""
    escaped = path.as_posix().replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return f"file:///{escaped.removeprefix('/')}?mode={mode}"


def make_folder(store: Path) -> None:
    folder = store.parent
    folder.mkdir(parents=True, exist_ok=True)
    if folder.name == FOLDER and not os.path.lexists(folder / ".gitignore"):
        (folder / ".gitignore").write_text("*\n", "utf-8")


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.environments: list[Environment] = []
        """Those that it held at the last `load`, the latest first."""
        self.origin: Environment | None = None
        """The one whose state that gave."""
        self._writer: str | None = None
        self._loaded_version: object = None

    @property
    def has_changed(self) -> bool:
        """Whether anyone has written since `load`."""
        return self._version() != self._loaded_version

    def load(self, near: Environment | None = None) -> ProjectState:
        """The state of the nearest environment, or else of the latest. It is empty if there is no file."""
        self._loaded_version = self._version()
        ahead = _read_ahead.pop(self.path, None)
        is_current = ahead and ahead.version == self._loaded_version
        if (
            ahead
            and is_current
            and (near is None or near.nearest(ahead.environments) in (None, ahead.state.environment))
        ):
            self._writer, self.environments, self.origin = ahead.writer, ahead.environments, ahead.state.environment
            return ahead.state
        try:
            if not self.path.exists():
                if self.path.is_symlink():  # In a stranger's folder, it could make us create any file.
                    raise StoreError(f"{self.path} is a link to nothing; remove it, or name another file with --store")
                return ProjectState()
            with closing(self._connect("rw", SECONDS_TO_WAIT_FOR_READING)) as connection:
                connection.execute("BEGIN")
                found = self._format(connection)
                if not found:
                    return ProjectState()
                if found == schema.FORMAT:
                    return self._read(connection, near)
                # Migrate a copy, so that reading never writes.
                with closing(sqlite3.connect(":memory:")) as copy:
                    connection.backup(copy)
                    schema.bring_up_to_date(copy, found)
                    return self._read(copy, near)
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error, "read") from error
        except (ValueError, LookupError, TypeError, struct.error, zlib.error) as error:
            raise DamagedStoreError(self.path, error) from error

    def read_ahead(self) -> ProjectState:
        """Load now, for the next `load` of this process or of a fork, which uses it if nobody has written since."""
        _read_ahead.clear()
        version, state = self._version(), self.load()
        if version:
            _read_ahead[self.path] = _Loaded(version, self._writer, self.environments, state)
        return state

    def _version(self) -> tuple[int, int, bytes] | None:
        """SQLite counts the transactions in the file's header."""
        with suppress(OSError), self.path.open("rb") as file:
            found = os.fstat(file.fileno())
            return found.st_ino, found.st_mtime_ns, file.read(HEADER_BYTES)
        return None

    def save(self, state: ProjectState) -> None:
        """Write the state. If another process has written since `load`, keep the later record of each test."""
        try:
            make_folder(self.path)
            with closing(self._connect("rwc", SECONDS_TO_WAIT_FOR_WRITING)) as connection:
                if not self.path.stat().st_size:
                    connection.execute("PRAGMA auto_vacuum = FULL")
                connection.execute("PRAGMA secure_delete = FAST")  # An old message may have held a secret.
                connection.execute("BEGIN IMMEDIATE")
                found = self._format(connection)
                schema.bring_up_to_date(connection, found)
                found = found and self._switch(connection, state.environment)
                overtaken = self._last_writer(connection) != self._writer
                if overtaken and found:
                    mine, state = state, rows.read(connection)
                    absorb(state, mine, sorted(mine.touched_tests))
                elif not found:
                    state.touched_tests, state.touched_sources = set(state.records), set(state.file_versions)
                state.prune()
                writer = os.urandom(8).hex()
                rows.write(connection, state, writer)
                connection.execute("COMMIT")
                if not (overtaken and found):
                    self._writer = writer
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error, "write") from error
        except (ValueError, LookupError, TypeError, zlib.error) as error:
            raise DamagedStoreError(self.path, error) from error

    def _switch(self, connection: sqlite3.Connection, wanted: Environment) -> bool:
        """Make the tables those of this environment. False if they are then empty."""
        present = rows.environment(connection)
        is_taken_over = not present.interpreter and (present == self.origin or present.runner == wanted.runner)
        if present == wanted or not wanted.interpreter or is_taken_over:
            return True
        row = shelf.listed(connection).get(wanted)
        shelf.put(connection, present)
        goes_on = row is None and present == self.origin and self._last_writer(connection) == self._writer
        if row is not None:
            shelf.take(connection, row)
        elif not goes_on:
            shelf.clear(connection)
        shelf.trim(connection)
        return goes_on or row is not None

    def begin_anew(self) -> ProjectState:
        """An empty state, for an environment that can use nothing of the others."""
        self._writer = self.origin = None
        return ProjectState()

    def mark_started(self, stamp: float, ending: Ending) -> None:
        """Note that a run has begun, so that the one before it is not taken for the last if this one never saves."""
        with suppress(sqlite3.Error), closing(self._connect("rw", SECONDS_TO_WAIT_FOR_MARKING)) as connection:
            connection.execute("REPLACE INTO meta VALUES ('started', ?)", [json.dumps([stamp, ending])])

    def set_aside(self) -> Path:
        """Rename a damaged store, so that a new one can start and nothing is lost."""
        names = (self.path.with_name(f"{self.path.name}.damaged{f'-{n}' if n else ''}") for n in count())
        aside = next(name for name in names if not name.exists())
        self.path.rename(aside)
        self._writer = None
        return aside

    def _read(self, connection: sqlite3.Connection, near: Environment | None) -> ProjectState:
        shelved = shelf.listed(connection)
        self.environments = [rows.environment(connection), *shelved]
        self.origin = (near and near.nearest(self.environments)) or self.environments[0]
        with (
            shelf.opened(connection, shelved[self.origin]) if self.origin in shelved else nullcontext(connection) as own
        ):
            self._writer = self._last_writer(own)
            return rows.read(own)

    def _connect(self, mode: str, timeout: float) -> sqlite3.Connection:
        return sqlite3.connect(address(self.path.absolute(), mode), timeout=timeout, isolation_level=None, uri=True)

    def _format(self, connection: sqlite3.Connection) -> int:
        """The file's format number, or 0 for an empty file."""
        connection.execute("PRAGMA cache_size = 64")  # Each page is needed once, and we share the tests' memory.
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > schema.FORMAT and application == schema.APPLICATION_ID:
            raise StoreError(
                f"{self.path} has format {found}, newer than this release's format {schema.FORMAT}, and is left "
                "untouched; upgrade redfirst or name another file with --store"
            )
        if application == schema.APPLICATION_ID and found > 0:
            return int(found)
        if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise StoreError(f"{self.path} is another program's database; name another file with --store")
        return 0

    @staticmethod
    def _last_writer(connection: sqlite3.Connection) -> str | None:
        row = connection.execute("SELECT value FROM meta WHERE key = 'writer'").fetchone()
        return row and str(row[0])

    def _explained(self, error: sqlite3.Error | OSError, action: str) -> StoreError:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if isinstance(error, sqlite3.Error):
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                return DamagedStoreError(self.path, error)
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                return StoreError(f"cannot {action} {self.path}: it is locked; end the process that holds it")
        return StoreError(f"cannot {action} {self.path} ({error}); check the folder's permissions and free space")
