"""Cleans the folder of a store of format 1 or 2, which could hold secrets and compiled code."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from redfirst.engine import folders, kept_source, source_history
from redfirst.engine.folders import KEPT_TEXTS, PROOFS

MOST_SECONDS_APART = 5


def clean(root: Path, store: Path) -> None:
    """A store with no name file is such a one. What cannot be removed stays, and is not used."""
    if os.path.lexists(folders.name_file(store)) or not store.is_file():
        return
    private, shared = folders.private(store, may_begin=True), folders.shared(store)
    with suppress(OSError):
        shutil.rmtree(f"{store}.cache", ignore_errors=True)
        for path in (Path(f"{store}.cache"), Path(f"{store}.digests")):
            path.unlink(missing_ok=True)
    with suppress(OSError, sqlite3.Error):
        if os.path.lexists(shared):
            (folders.made(shared) / "command.json").unlink(missing_ok=True)
        if (shared / PROOFS).is_file():
            shutil.move(shared / PROOFS, private / PROOFS) if private else (shared / PROOFS).unlink()
        if (shared / KEPT_TEXTS).is_file():
            _divide(root, shared / KEPT_TEXTS, private)


def _divide(root: Path, shared: Path, private: Path | None) -> None:
    changed_at = shared.stat().st_ctime
    with closing(sqlite3.connect(shared)) as connection:
        (written_at,) = connection.execute("SELECT max(seen) FROM kept").fetchone()
        # Nobody can set a file's ctime. So if it is that of the last write, the file was not brought from elsewhere.
        if private and isinstance(written_at, float) and abs(changed_at - written_at) < MOST_SECONDS_APART:
            shutil.copyfile(shared, private / KEPT_TEXTS)
        keys = [os.fsdecode(key) for (key,) in connection.execute("SELECT DISTINCT path FROM kept")]
        paths = {key: kept_source.file_of(key) or key for key in keys}
        standings = source_history.standings(root, set(paths.values()))
        untracked = [[os.fsencode(key)] for key, path in paths.items() if standings[path] != "tracked"]
        connection.executemany("UPDATE kept SET text = NULL WHERE path = ?", untracked)
        connection.commit()
        connection.execute("VACUUM")
