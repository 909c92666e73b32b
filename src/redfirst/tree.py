"""The one walk over a folder's files, and the folders that are no part of any project.

The tests' child processes load this module, so it imports little.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

MAX_FILES = 500_000
INSTALLED = ("site-packages", "dist-packages")
FOREIGN = frozenset(("__pycache__", "node_modules", *INSTALLED))
BUILD_OUTPUT = frozenset(("build", "dist", "htmlcov"))


def walk(
    top: str | os.PathLike[str], enters: Callable[[os.DirEntry[str]], bool] = lambda entry: not entry.is_symlink()
) -> Iterator[os.DirEntry[str]]:
    """Every entry below `top`, by name, with each folder before its content.

    `enters` is asked about each folder and each link to one, after it was yielded. An unreadable folder is empty.
    """
    pending = [os.fspath(top)]
    while pending:
        try:
            entries = sorted(os.scandir(pending.pop()), key=lambda entry: entry.name)
        except OSError:
            continue
        folders = []
        for entry in entries:
            yield entry
            if is_folder(entry) and enters(entry):
                folders.append(entry.path)
        pending += reversed(folders)


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads in a circle, or into a folder that we may not read.
        return False


def is_foreign(name: str) -> bool:
    """Whether a folder of this name belongs to some tool, and not to the project."""
    return name in FOREIGN or name.startswith(".") or name.endswith((".egg-info", ".dist-info"))


def is_environment(folder: str | os.PathLike[str]) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def is_build_output(folder: str) -> bool:
    """For a folder at the top of a Python project."""
    return os.path.basename(folder) in BUILD_OUTPUT and not os.path.exists(os.path.join(folder, "__init__.py"))


def repository_of(folder: str) -> str | None:
    """The top of the git repository that holds a folder."""
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder
