"""The project's files, and which of them a filename means."""

from __future__ import annotations

import os

from redfirst.errors import UserError
from redfirst.languages.python.real import Real, read

MAX_FILES = 500_000
SKIPPED_FOLDERS = frozenset(("__pycache__", "node_modules", "site-packages", "dist-packages"))
SKIPPED_AT_TOP = frozenset(("build", "dist", "htmlcov"))
ENVIRONMENT_MARKS = frozenset(("pyvenv.cfg", "conda-meta"))
INSTALLED = ("/site-packages/", "/dist-packages/")


class Project:
    """Paths are relative to the root, with forward slashes. Files made after the scan are not the project's."""

    def __init__(self, root: str, paths: list[str]) -> None:
        self.root = root
        self.paths = paths
        self._by_name: dict[str, list[str]] = {}
        for path in paths:
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)
        self._real_root = Real.realpath(root)
        self._found: dict[str, str | None] = {}

    def filename(self, path: str) -> str:
        return Real.normpath(f"{self.root}/{path}")

    def path_of(self, filename: str) -> str | None:
        candidates = self._by_name.get(filename.replace("\\", "/").rpartition("/")[2])
        if not candidates:
            return None
        if not (filename.startswith(("/", "\\")) or filename[1:2] == ":"):
            try:
                filename = f"{Real.getcwd()}/{filename}"
            except OSError:  # A test has removed its working directory.
                return None
        if filename not in self._found:
            self._found[filename] = self._match(Real.normpath(filename), candidates)
        return self._found[filename]

    def _match(self, filename: str, candidates: list[str]) -> str | None:
        slashed = filename.replace("\\", "/")
        for mark in INSTALLED:
            if mark in slashed:
                # A package tested as installed is matched to its source by its place in the package and its content.
                ending = "/" + slashed.rpartition(mark)[2]
                twins = [path for path in candidates if f"/{path}".endswith(ending)]
                return next((path for path in twins if _same(self.filename(path), filename)), None)
        prefix = self.root.replace("\\", "/").rstrip("/") + "/"
        if slashed.startswith(prefix) and slashed[len(prefix) :] in candidates:
            return slashed[len(prefix) :]
        real = Real.realpath(filename)
        inside = (path for path in candidates if real == Real.normpath(f"{self._real_root}/{path}"))
        return next(inside, None) or next((path for path in candidates if filename == self.filename(path)), None)


def scan(root: str, extra: list[str], excluded: list[str]) -> Project:
    """List the files under the root and the `extra` paths, leaving out environments and hidden folders."""
    excluded = [*excluded, os.path.dirname(__file__)]  # A recorder cannot record itself.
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
            if entry.path in excluded:
                continue
            if not entry.is_dir():
                paths.add(prefix + name)
            elif not _is_skipped(entry, prefix):
                if entry.is_symlink():
                    target = os.path.realpath(entry.path) + os.sep
                    if any(target.startswith(seen + os.sep) or seen.startswith(target) for seen in followed):
                        continue
                    followed.add(target[:-1])
                pending.append((entry.path, f"{prefix}{name}/"))
        if len(paths) > MAX_FILES:
            raise UserError(f"{root} holds over {MAX_FILES} files; set pytest's rootdir to the project's folder")
    return Project(root, sorted(paths))


def _is_skipped(entry: os.DirEntry[str], prefix: str) -> bool:
    name = entry.name
    if not prefix and name in SKIPPED_AT_TOP:
        return not os.path.exists(os.path.join(entry.path, "__init__.py"))
    return name in SKIPPED_FOLDERS or name.startswith(".") or name.endswith((".egg-info", ".dist-info"))


def _same(one: str, other: str) -> bool:
    try:
        return read(one) == read(other)
    except OSError:
        return False
