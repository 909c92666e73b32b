"""The text of the file versions that the store knows, kept so that edits can be shown and undone.

There are two copies. The one in the user's cache has all that may be kept. The one beside the store has only what git
tracks, and may have come from anyone, so its texts are shown but never run unless the repository has them too.
"""

import os
import shutil
import sqlite3
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from redfirst import git
from redfirst.core.model import keys
from redfirst.core.model.code import FileVersion
from redfirst.engine import folders, source_history
from redfirst.engine.folders import KEPT_TEXTS
from redfirst.engine.source_history import Standing
from redfirst.engine.workspace import Workspace
from redfirst.languages.python.real import Real
from redfirst.store.database import address

MAX_FILE_BYTES = 2 << 20
MAX_UNUSED_SECONDS = 3600
SECONDS_TO_WAIT = 2
ROW_BYTES = 150
SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS kept (
        path BLOB, digest TEXT,
        seen REAL,  -- When it last became the present version of its path.
        text BLOB,  -- Compressed. NULL if it is private or too large, or had to make room.
        PRIMARY KEY (path, digest)
    );
    CREATE TABLE IF NOT EXISTS programs (path BLOB PRIMARY KEY);  -- The files that have been executable.
"""


def file_of(key: str) -> str | None:
    """The path of the file that a key of `Workspace.files` stands for, if there is one."""
    path = keys.CONFIG.name_in(key)
    return path if keys.is_file(path) and not path.startswith("/") else None


def version_of(path: str, files: Mapping[str, FileVersion]) -> FileVersion | None:
    return files.get(path) or files.get(keys.CONFIG.key(path))


def keep(workspace: Workspace) -> None:
    """Keep the text of the present files. Trouble costs a notice, never an exception."""
    if not workspace.writable or not workspace.store_path.exists():
        return
    store, known = workspace.store_path, dict[str, Standing]()
    private = folders.private(store, may_begin=True)
    if not workspace.settings.keep_source:
        shutil.rmtree(folders.shared(store), ignore_errors=True)
        if private:
            (private / KEPT_TEXTS).unlink(missing_ok=True)
        return
    for is_shared in (True, False) if private else (True,):
        file = (private if private and not is_shared else folders.shared(store)) / KEPT_TEXTS
        try:
            if is_shared:
                folders.made(file.parent)
            with closing(connected(file)) as connection, connection:
                _add_new(connection, workspace, known, is_shared)
        except Exception as error:
            if getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                file.unlink(missing_ok=True)  # The next run begins anew.
            workspace.notify(f"this run's source was not kept ({error}), so proofs may have to rely on git")


def connected(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=SECONDS_TO_WAIT)
    connection.executescript(SCHEMA)
    return connection


def _add_new(connection: sqlite3.Connection, workspace: Workspace, known: dict[str, Standing], is_shared: bool) -> None:
    rows = connection.execute("SELECT path, digest, length(text) FROM kept ORDER BY seen").fetchall()
    sizes = {(os.fsdecode(path), digest): size or 0 for path, digest, size in rows}
    newest = dict(sizes.keys())
    changed = [v for path, v in workspace.files.items() if v.digest and file_of(path) and newest.get(path) != v.digest]
    budget, now = int(workspace.settings.keep_source * 1e6), Real.now()
    if not changed and sum(sizes.values()) <= budget:
        return
    known |= source_history.standings(workspace.root, {file_of(v.path) or "" for v in changed} - known.keys())
    room = budget
    # If not all fits, the files that tests are known to load come first.
    for version in sorted(changed, key=lambda version: version.outline is None):
        key = os.fsencode(version.path), version.digest
        if sizes.get((version.path, version.digest)):
            connection.execute("UPDATE kept SET seen = ? WHERE path = ? AND digest = ?", (now, *key))
            continue
        packed = None
        with suppress(OSError):
            standing = known[path := file_of(version.path) or ""]
            is_wanted = standing == "tracked" if is_shared else standing != "private"
            if os.stat(workspace.root / path).st_mode & stat.S_IXUSR:
                connection.execute("INSERT OR IGNORE INTO programs VALUES (?)", key[:1])
            if is_wanted and room > 0 and (text := _read(workspace, version.path)) is not None:
                if not _is_as_run(workspace, version, text):
                    continue
                packed = zlib.compress(text, 1)
                room -= len(packed)
        connection.execute("INSERT OR REPLACE INTO kept VALUES (?, ?, ?, ?)", (*key, now, packed))
    _make_room(connection, workspace, budget, now)


def text_as_run(workspace: Workspace, version: FileVersion) -> bytes | None:
    """The file on disk, if it is still this version."""
    with suppress(OSError):
        text = _read(workspace, version.path)
        return text if text is not None and _is_as_run(workspace, version, text) else None
    return None


def _read(workspace: Workspace, key: str) -> bytes | None:
    file = workspace.root / keys.CONFIG.name_in(key)
    is_plain = file.is_file() and not file.is_symlink()
    return file.read_bytes() if is_plain and file.stat().st_size <= MAX_FILE_BYTES else None


def _is_as_run(workspace: Workspace, version: FileVersion, text: bytes) -> bool:
    """Whether this is the text that the tests ran against, and not one that was saved while they ran."""
    matches = source_history.has_digest(text, version.digest)
    if matches is not None:
        return matches
    run = workspace.state.last_run
    return run is not None and (workspace.root / keys.CONFIG.name_in(version.path)).stat().st_mtime <= run.stamp


def _make_room(connection: sqlite3.Connection, workspace: Workspace, budget: int, now: float) -> None:
    """Drop the versions that the store has long forgotten, and then the least useful until the rest fits."""
    known = {(version.path, version.digest): version for version in workspace.state.file_versions.values()}
    rows = connection.execute("SELECT rowid, path, digest, seen, length(text) FROM kept ORDER BY seen").fetchall()
    last_two: dict[bytes, list[int]] = {}
    for row, path, *_ in rows:
        last_two[path] = [*last_two.get(path, ())[-1:], row]
    ranked = []
    for row, path, digest, seen, size in rows:
        version = known.get((os.fsdecode(path), digest))
        # The version before the present one tells which lines the last change touched.
        is_previous = row in last_two[path] and os.fsdecode(path) in workspace.files
        if not version and not is_previous and now - seen > MAX_UNUSED_SECONDS:
            connection.execute("DELETE FROM kept WHERE rowid = ?", (row,))
        else:
            ranked.append((version is None, not version or version.outline is None, size or 0, row))
    for is_forgotten, _, size, row in sorted(ranked):
        budget -= size + ROW_BYTES
        if budget < 0 and (size or is_forgotten):
            action = "DELETE FROM kept" if is_forgotten else "UPDATE kept SET text = NULL"
            connection.execute(f"{action} WHERE rowid = ?", (row,))


class KeptSource:
    """Reads what was kept. Whatever is missing or damaged reads as None."""

    def __init__(self, root: Path, shared: sqlite3.Connection | None, private: sqlite3.Connection | None) -> None:
        self._root, self._shared, self._private = root, shared, private

    def text(self, version: FileVersion) -> bytes | None:
        return self._first("digest = ?", version, self._shared, self._private)

    def text_before(self, version: FileVersion) -> bytes | None:
        """The text that the file had in the last run before it had this one."""
        return self._first("digest != ? ORDER BY seen DESC", version, self._shared, self._private)

    def text_to_run(self, version: FileVersion) -> bytes | None:
        if (text := self._first("digest = ?", version, self._private)) is not None:
            return text
        text = self._first("digest = ?", version, self._shared)
        return text if text is not None and git.has_text(self._root, file_of(version.path) or "", text) else None

    def was_program(self, path: str) -> bool:
        question = "SELECT 1 FROM programs WHERE path = ?", [os.fsencode(path)]
        with suppress(sqlite3.Error):
            if self._private and self._private.execute(*question).fetchone():
                return True
        return git.is_program(self._root, path)

    def _first(self, condition: str, version: FileVersion, *copies: sqlite3.Connection | None) -> bytes | None:
        question = f"SELECT text FROM kept WHERE path = ? AND {condition}", (os.fsencode(version.path), version.digest)
        for connection in filter(None, copies):
            with suppress(sqlite3.Error, zlib.error, TypeError):
                return zlib.decompressobj().decompress(connection.execute(*question).fetchone()[0], MAX_FILE_BYTES)
        return None


@contextmanager
def opened(workspace: Workspace) -> Iterator[KeptSource]:
    with ExitStack() as stack:

        def reading(folder: Path | None) -> sqlite3.Connection | None:
            with suppress(sqlite3.Error):
                if folder:
                    place = address((folder / KEPT_TEXTS).absolute(), "ro")
                    return stack.enter_context(closing(sqlite3.connect(place, timeout=SECONDS_TO_WAIT, uri=True)))
            return None

        store = workspace.store_path
        yield KeptSource(workspace.root, reading(folders.shared(store)), reading(folders.private(store)))
