"""Python trusts bytecode whose source has the same size and the same second, so it can miss a quick edit.

A pass on that bytecode would be credited to the edited source. So a recording first removes all that may be stale.
"""

import os
import sys
from contextlib import suppress
from importlib.util import cache_from_source

from redfirst.languages.python.project import Project


def remove_stale_bytecode(project: Project) -> None:
    """Remove each .pyc, Python's or pytest's, that is older than the last change to its source."""
    folders: dict[str, set[str]] = {}
    for path in project.paths:
        if path.endswith(".py"):
            folder, _, name = path.removesuffix(".py").rpartition("/")
            folders.setdefault(folder, set()).add(name)
    tag = f".{sys.implementation.cache_tag}"
    for folder, names in folders.items():
        home = project.filename(folder)
        with suppress(OSError), os.scandir(os.path.dirname(cache_from_source(os.path.join(home, "a.py")))) as entries:
            for entry in entries:
                name = entry.name.partition(tag)[0]
                if name in names and entry.name.endswith(".pyc"):
                    with suppress(OSError):
                        if _may_be_stale(entry, os.stat(os.path.join(home, f"{name}.py"))):
                            os.unlink(entry)


def remove_bytecode(source: str) -> None:
    """Remove each .pyc of a file that is known to have changed."""
    folder, prefix = os.path.dirname(cache_from_source(source)), os.path.basename(source).removesuffix("py")
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(prefix) and name.endswith(".pyc"):
                os.unlink(os.path.join(folder, name))


def _may_be_stale(bytecode: os.DirEntry[str], source: os.stat_result) -> bool:
    # Tools can put the time of modification back, but not the time of change.
    if max(source.st_mtime_ns, source.st_ctime_ns) < bytecode.stat().st_mtime_ns:
        return False
    with open(bytecode, "rb") as file:
        return file.read(8)[4:] == bytes(4)  # These flags are set if it is checked by a hash, and not by time.
