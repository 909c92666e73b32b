"""The project's files, and which of them a filename means."""

from __future__ import annotations

import os
import sys
import time

from redfirst.errors import UserError
from redfirst.languages.python.real import Real, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_FILES = 500_000
SKIPPED_FOLDERS = frozenset(("__pycache__", "node_modules", "site-packages", "dist-packages"))
SKIPPED_AT_TOP = frozenset(("build", "dist", "htmlcov"))
ENVIRONMENT_MARKS = frozenset(("pyvenv.cfg", "conda-meta"))
INSTALLED = ("/site-packages/", "/dist-packages/")
OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


class Project:
    """Paths are relative to the root, with forward slashes. Files made after the scan are not the project's.

    Source outside the root, such as a sibling in a monorepo or an editable install, joins as it is first used.
    """

    def __init__(self, root: str, paths: list[str], is_excluded: Callable[[str], bool] = lambda _: False) -> None:
        self.root = root
        self.paths = paths
        self.is_excluded = is_excluded
        self._known = set(paths)
        self._by_name: dict[str, list[str]] = {}
        for path in paths:
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)
        self._prefix = _folder(root)
        self._real_root = Real.realpath(root)
        self._found: dict[str, str | None] = {}
        self._twins: dict[str, dict[str, list[str]]] = {}
        self._listings: dict[str, set[str]] = {}
        self._scanned_at = time.time()
        self._foreign = tuple(_folder(Real.realpath(folder)) for folder in (os.path.dirname(os.__file__), OWN_FOLDER))
        self._neighbours = [_folder(_repository(self._real_root))]
        """The folders outside the root in which data files count too."""
        modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
        self._tools = {vars(module).get("__file__") for module in modules}
        """What was loaded before us is a plugin or a debugger, unless it lies in the repository."""

    def filename(self, path: str) -> str:
        return Real.normpath(f"{self._real_root if path.startswith('../') else self.root}/{path}")

    def path_of(self, filename: str) -> str | None:
        if filename in self._found:
            return self._found[filename]
        if not _is_absolute(filename):
            absolute = _absolute(filename)
            return None if absolute is None or filename.startswith("<") else self.path_of(absolute)
        path = self._found[filename] = self._match(Real.normpath(filename))
        return path

    def place_of(self, filename: str) -> str | None:
        """The path that a name stands for, whether or not it exists, if the scan looked there. The root is `.`."""
        absolute = filename if _is_absolute(filename) else _absolute(filename)
        slashed = _folder(Real.normpath(absolute)) if absolute else ""
        if not slashed.startswith(self._prefix):
            return None
        path = slashed[len(self._prefix) : -1]
        *folders, name = path.split("/")
        if any(map(_is_skipped, folders)) or name in SKIPPED_FOLDERS or self.is_excluded(path):
            return None
        return path or "."

    def names_in(self, folder: str) -> set[str]:
        """What the scan found in a folder."""
        if not self._listings:
            listings: dict[str, set[str]] = {}
            for path in self.paths:
                while path:
                    path, _, name = path.rpartition("/")
                    listings.setdefault(path or ".", set()).add(name)
            self._listings = listings
        return self._listings.get(folder, set())

    def has(self, path: str) -> bool:
        return path in self._known or bool(self.names_in(path))

    def _match(self, filename: str) -> str | None:
        slashed = filename.replace("\\", "/")
        name = slashed.rpartition("/")[2]
        for mark in INSTALLED:
            if mark in slashed:
                # A package tested as installed is matched to its source by its place in the package and its content.
                twins = self._by_ending(name).get(slashed.rpartition(mark)[2], ())
                return next((path for path in twins if _same(self.filename(path), filename)), None)
        if slashed.startswith(self._prefix) and slashed[len(self._prefix) :] in self._known:
            return slashed[len(self._prefix) :]
        if slashed.startswith(self._foreign[0]) and not self._prefix.startswith(self._foreign[0]):
            return None  # The standard library.
        if name not in self._by_name and (
            slashed.startswith((self._prefix, *self._foreign))
            or not (name.endswith(".py") or slashed.startswith(tuple(self._neighbours)))
        ):
            return None
        real = Real.realpath(filename)
        path = _relative(_folder(real), _folder(self._real_root))
        if path in self._known:
            return path
        return path if path.startswith("../") and self._may_join(filename, real, path) else None

    def _by_ending(self, name: str) -> dict[str, list[str]]:
        if name not in self._twins and name in self._by_name:
            endings = self._twins[name] = {}
            for path in self._by_name[name]:
                parts = path.split("/")
                for start in range(len(parts)):
                    endings.setdefault("/".join(parts[start:]), []).append(path)
        return self._twins.get(name, {})

    def _may_join(self, filename: str, real: str, path: str) -> bool:
        slashed = real.replace("\\", "/")
        is_near = slashed.startswith(tuple(self._neighbours))
        if slashed.startswith(self._foreign) or self.is_excluded(path):
            return False
        if any(_is_skipped(folder) for folder in path.split("/")[:-1] if folder != ".."):
            return False
        if not is_near and (not path.endswith(".py") or filename in self._tools):
            return False
        try:
            if Real.stat(real).st_mtime > self._scanned_at:
                return False
        except OSError:
            return False
        if not is_near:
            self._neighbours.append(slashed.rpartition("/")[0] + "/")
        return True


def scan(root: str, extra: list[str], own: list[str], is_excluded: Callable[[str], bool] = lambda _: False) -> Project:
    """List the files under the root and the `extra` paths, without environments, hidden folders and our `own` files."""
    own = [*own, os.path.dirname(__file__), os.path.join(OWN_FOLDER, "collector.py")]  # No recorder can record itself.
    paths: set[str] = set()
    followed = {os.path.realpath(root)}
    pending = [(root, "")]
    for place in extra:
        path = os.path.relpath(place, os.path.realpath(root)).replace(os.sep, "/")
        if os.path.isfile(place):
            paths.add(path)
        elif path != ".":
            pending.append((place, path + "/"))
    while pending:
        folder, prefix = pending.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        if prefix and any(entry.name in ENVIRONMENT_MARKS for entry in entries):
            continue
        for entry in entries:
            name = entry.name
            if entry.path in own or is_excluded(prefix + name):
                continue
            if not entry.is_dir():
                paths.add(prefix + name)
            elif not _is_skipped(name) and (prefix or not _is_build_output(entry)):
                if entry.is_symlink():
                    target = os.path.realpath(entry.path) + os.sep
                    if any(target.startswith(seen + os.sep) or seen.startswith(target) for seen in followed):
                        continue
                    followed.add(target[:-1])
                pending.append((entry.path, f"{prefix}{name}/"))
        if len(paths) > MAX_FILES:
            raise UserError(f"{root} holds over {MAX_FILES} files; leave some out with the setting `exclude`")
    return Project(root, sorted(paths), is_excluded)


def _is_skipped(folder: str) -> bool:
    return folder in SKIPPED_FOLDERS or folder.startswith(".") or folder.endswith((".egg-info", ".dist-info"))


def _is_build_output(entry: os.DirEntry[str]) -> bool:
    return entry.name in SKIPPED_AT_TOP and not os.path.exists(os.path.join(entry.path, "__init__.py"))


def _repository(root: str) -> str:
    """The top of the git repository that holds the root, or else the root."""
    folder = root
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return root
        folder = os.path.dirname(folder)
    return folder


def _folder(filename: str) -> str:
    return filename.replace("\\", "/").rstrip("/") + "/"


def _relative(target: str, start: str) -> str:
    """`os.path.relpath` would use functions that a test may have patched. Both names end in a slash."""
    upward = ""
    while start and not target.startswith(start):
        start, upward = start[: start.rfind("/", 0, -1) + 1], upward + "../"
    return upward + target[len(start) : -1] if start else ""


def _is_absolute(filename: str) -> bool:
    return filename.startswith(("/", "\\")) or filename[1:2] == ":"


def _absolute(filename: str) -> str | None:
    try:
        return f"{Real.getcwd()}/{filename}"
    except OSError:  # A test has removed its working directory.
        return None


def _same(one: str, other: str) -> bool:
    try:
        return read(one) == read(other)
    except OSError:
        return False
