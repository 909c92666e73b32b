"""Where things are kept. Teams share what is beside a store, so all that is private or executed is elsewhere."""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from redfirst.errors import UserError
from redfirst.languages.python.real import Real
from redfirst.store.database import make_folder
from redfirst.user_cache import check_trusted, make_cache

MAX_PRIVATE_FOLDERS = 256
MAX_UNUSED_SECONDS = 30 * 24 * 3600
KEPT_TEXTS, PROOFS = "kept.db", "proofs.json"


def journal(store: Path) -> Path:
    return Path(f"{store}.run", "journal")


def shared(store: Path) -> Path:
    """The folder for the text of files that git tracks, and for proofs."""
    return Path(f"{store}.source")


def name_file(store: Path) -> Path:
    """It holds a random name, by which a store finds its private folder again after a move."""
    return Path(f"{store}.run", "name")


def own_paths(store: Path) -> list[str]:
    return [*map(str, (store, journal(store).parent, shared(store))), f"{store}-journal"]


def made(folder: Path) -> Path:
    """Make a folder beside a store, or raise OSError. Links are removed: a stranger's could lead us to any file."""
    make_folder(folder)
    for path in [folder, *(folder.iterdir() if folder.is_dir() and not folder.is_symlink() else ())]:
        if path.is_symlink():
            path.unlink()
    if not folder.is_dir():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n", "utf-8")
    return folder


def private(store: Path, may_begin: bool = False) -> Path | None:
    """The store's folder in the user's cache. None if it has none yet, or if the cache cannot be used."""
    with suppress(OSError, UserError):
        if may_begin and not os.path.lexists(name_file(store)):
            made(name_file(store).parent)
            with suppress(FileExistsError), name_file(store).open("xb") as file:
                file.write(os.urandom(16).hex().encode())
        with name_file(store).open("rb") as file:
            name = re.fullmatch(rb"[0-9a-f]{32}", file.read(33).strip())
        if name:
            return _opened("stores", f"{name[0].decode()}-{_digest(store)}", takes_from=name[0].decode())
    return None


def compiled(root: Path) -> Path | None:
    """The folder in the user's cache for the analysis of a project's modules. Its entries are named by content."""
    with suppress(OSError, UserError):
        return _opened("compiled", _digest(root))
    return None


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]


def _opened(kind: str, name: str, takes_from: str | None = None) -> Path:
    folder = make_cache() / kind / name
    if not folder.is_dir():
        folder.parent.mkdir(0o700, exist_ok=True)
        others = sorted(folder.parent.iterdir(), key=_last_use, reverse=True)
        folder.mkdir(0o700, exist_ok=True)
        # A store that has been copied or moved takes along what was kept for it.
        for earlier in [other for other in others if takes_from and other.name.startswith(takes_from)][:1]:
            with suppress(OSError):
                shutil.copytree(earlier, folder, dirs_exist_ok=True)
        for rank, other in enumerate(others):
            if rank >= MAX_PRIVATE_FOLDERS or Real.now() - _last_use(other) > MAX_UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    check_trusted(folder)
    os.utime(folder)
    return folder


def _last_use(folder: Path) -> float:
    with suppress(OSError):
        return folder.stat().st_mtime
    return 0.0
