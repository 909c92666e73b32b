"""The user's cache. It holds code that we run, so nothing in it counts that someone else could have written."""

import os
import stat
from pathlib import Path

from redfirst.errors import UserError

ROOT = 0


def user_id() -> int | None:
    """None on Windows."""
    return os.geteuid() if hasattr(os, "geteuid") else None


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "redfirst")


def is_trusted(path: Path) -> bool:
    """Whether only this user or root can have written a file of the cache, or any folder on the way to it."""
    top = cache_folder()
    steps = [step for step in (path, *path.parents) if step.is_relative_to(top) and step.exists()]
    return user_id() is None or all(map(_is_private, steps))


def check_trusted(path: Path) -> None:
    if not is_trusted(path):
        raise UserError(
            f"another user could have written {path}, so it is not run; "
            f"delete {cache_folder()}, or set XDG_CACHE_HOME to a folder of your own"
        )


def make_cache() -> Path:
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    check_trusted(cache_folder())
    return cache_folder()


def _is_private(path: Path) -> bool:
    found = path.stat()
    return found.st_uid in (user_id(), ROOT) and not (found.st_mode & stat.S_IWOTH or _is_open_to_group(found))


def _is_open_to_group(found: os.stat_result) -> bool:
    """Many systems give each user a group of the same number, and let that group write."""
    return bool(found.st_mode & stat.S_IWGRP) and found.st_gid not in (found.st_uid, os.getegid())
