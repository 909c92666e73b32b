"""The project's files, and which of them a filename means."""

from __future__ import annotations

import os
import sys
import time
from _thread import get_ident

from redfirst import tree
from redfirst.errors import UserError
from redfirst.languages.python.real import Real, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

INSTALLED = tuple(f"/{name}/" for name in tree.INSTALLED)
NEVER_INPUTS = frozenset(("__pycache__", ".pytest_cache", ".hypothesis", *tree.INSTALLED))
OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


class Project:
    """Paths are relative to the root, with forward slashes. Files made after the scan are not the project's.

    What the scan leaves out joins as it is first used: a hidden folder, a sibling in a monorepo, an editable install.
    """

    def __init__(
        self, root: str, paths: list[str], own: list[str], is_excluded: Callable[[str], bool] = lambda _: False
    ) -> None:
        """Our `own` files and folders never join."""
        self.root = root
        self.own = own
        self._own_folders = tuple(map(_folder, own))
        self.unscanned: list[os.DirEntry[str]] = []
        """The hidden folders and those of build output."""
        self.variables = dict(os.environ)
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
        self._matching: set[int] = set()
        self._foreign = tuple(_folder(Real.realpath(folder)) for folder in (os.path.dirname(os.__file__), OWN_FOLDER))
        self._neighbours = [_folder(tree.repository_of(self._real_root) or self._real_root)]
        """The folders outside the root in which data files count too."""
        modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
        self._tools = {vars(module).get("__file__") for module in modules}
        """What was loaded before us is a plugin or a debugger, unless it lies in the repository."""

    def count_as_scanned(self) -> None:
        """A new scan has found the same files."""
        self._scanned_at = time.time()

    def filename(self, path: str) -> str:
        return Real.normpath(f"{self._real_root if path.startswith('../') else self.root}/{path}")

    def path_of(self, filename: str) -> str | None:
        if filename in self._found:
            return self._found[filename]
        if not _is_absolute(filename):
            absolute = _absolute(filename)
            return None if absolute is None or filename.startswith("<") else self.path_of(absolute)
        if (thread := get_ident()) in self._matching:  # The recorder asks about a file that `_match` is reading.
            return None
        self._matching.add(thread)
        try:
            path = self._found[filename] = self._match(Real.normpath(filename))
        finally:
            self._matching.discard(thread)
        return path

    def place_of(self, filename: str) -> str | None:
        """The path that a name stands for, whether or not it exists, if it lies in the project. The root is `.`."""
        absolute = filename if _is_absolute(filename) else _absolute(filename)
        slashed = _folder(Real.normpath(absolute)) if absolute else ""
        if not slashed.startswith(self._prefix):
            return None
        path = slashed[len(self._prefix) : -1]
        return None if self._is_left_out(path) else path or "."

    def _is_left_out(self, path: str) -> bool:
        is_own = f"{self._prefix}{path}/".startswith(self._own_folders)
        return is_own or not NEVER_INPUTS.isdisjoint(path.split("/")) or self.is_excluded(path)

    def names_in(self, folder: str) -> set[str]:
        """What a folder held before the tests began."""
        if _is_beyond_scan(f"{folder}/") and self.has(folder):
            try:
                return {name for name in Real.listdir(self.filename(folder)) if self.has(f"{folder}/{name}")}
            except OSError:
                return set()
        if not self._listings:
            listings: dict[str, set[str]] = {}
            for path in self.paths:
                while path:
                    path, _, name = path.rpartition("/")
                    listings.setdefault(path or ".", set()).add(name)
            self._listings = listings
        return self._listings.get(folder, set())

    def has(self, path: str) -> bool:
        if _is_beyond_scan(f"{path}/") and path not in self._known:
            return self._is_old(self.filename(path))
        return path in self._known or bool(self.names_in(path))

    def _is_old(self, filename: str) -> bool:
        try:
            return Real.stat(filename).st_mtime <= self._scanned_at
        except (OSError, ValueError):
            return False

    def _match(self, filename: str) -> str | None:
        slashed = filename.replace("\\", "/")
        name = slashed.rpartition("/")[2]
        for mark in INSTALLED:
            if mark in slashed:
                if f"{slashed}/".startswith(self._own_folders):
                    return None  # The project has a copy of redfirst's source.
                # A package tested as installed is matched to its source by its place in the package and its content.
                twins = self._by_ending(name).get(slashed.rpartition(mark)[2], ())
                return next((path for path in twins if _same(self.filename(path), filename)), None)
        if slashed.startswith(self._prefix) and slashed[len(self._prefix) :] in self._known:
            return slashed[len(self._prefix) :]
        if slashed.startswith(self._foreign[0]) and not self._prefix.startswith(self._foreign[0]):
            return None  # The standard library.
        if slashed.startswith(self._prefix) and _is_beyond_scan(path := slashed[len(self._prefix) :]):
            return path if not self._is_left_out(path) and self._is_old(filename) else None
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
        if any(tree.is_foreign(folder) for folder in path.split("/")[:-1] if folder != ".."):
            return False
        if not is_near and (not path.endswith(".py") or filename in self._tools):
            return False
        if not self._is_old(real):
            return False
        if not is_near:
            self._neighbours.append(slashed.rpartition("/")[0] + "/")
        return True


def scan(root: str, extra: list[str], own: list[str], is_excluded: Callable[[str], bool] = lambda _: False) -> Project:
    """List the files under the root and the `extra` paths, without environments, hidden folders and our `own` files."""
    # No recorder can record itself.
    shared = (os.path.join("core", "model", name) for name in ("keys.py", "mention.py", "signs.py"))
    recorder = ("collector.py", "tree.py", *shared)
    own = [*own, os.path.dirname(__file__), *(os.path.join(OWN_FOLDER, name) for name in recorder)]
    paths: set[str] = set()
    unscanned: list[os.DirEntry[str]] = []
    followed = {os.path.realpath(root)}

    def add(top: str, prefix: str) -> None:
        start = len(os.path.join(top, ""))

        def path_of(entry: os.DirEntry[str]) -> str:
            path = prefix + entry.path[start:].replace(os.sep, "/")
            return "" if entry.path in own or is_excluded(path) else path

        def enters(entry: os.DirEntry[str]) -> bool:
            if entry.name in tree.FOREIGN or not (path := path_of(entry)) or tree.is_environment(entry):
                return False
            if tree.is_foreign(entry.name) or ("/" not in path and tree.is_build_output(entry.path)):
                unscanned.append(entry)
                return False
            if entry.is_symlink():
                target = os.path.realpath(entry.path) + os.sep
                if any(target.startswith(seen + os.sep) or seen.startswith(target) for seen in followed):
                    return False
                followed.add(target[:-1])
            return True

        for entry in tree.walk(top, enters):
            if not tree.is_folder(entry) and (path := path_of(entry)):
                paths.add(path)
                if len(paths) > tree.MAX_FILES:
                    raise UserError(
                        f"{root} holds over {tree.MAX_FILES} files; leave some out with the setting `exclude`"
                    )

    add(root, "")
    for place in extra:
        path = os.path.relpath(place, os.path.realpath(root)).replace(os.sep, "/")
        if os.path.isfile(place):
            paths.add(path)
        elif path != ".":
            add(place, path + "/")
    project = Project(root, sorted(paths), own, is_excluded)
    project.unscanned = unscanned
    return project


def _is_beyond_scan(path: str) -> bool:
    folders = path.split("/")[:-1]
    is_hidden = any(tree.is_foreign(name) for name in folders if name not in (".", ".."))
    return is_hidden or not tree.BUILD_OUTPUT.isdisjoint(folders[:1])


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
