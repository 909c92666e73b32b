"""Copies and archives of a project. The user's tree is read and never written to."""

import hashlib
import io
import os
import shutil
import tarfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from redfirst import tree
from redfirst.errors import Unusable

CACHES = frozenset({"__pycache__", ".pytest_cache", ".redfirst", ".gradle"})
NEVER_COPIED = CACHES | {".git", ".hg", ".tox", ".nox", ".mypy_cache", ".ruff_cache", "redfirst-lab"}
BUILT_BESIDE = {"target": ("pom.xml",), "build": ("build.gradle", "build.gradle.kts")}
# What may be linked is copied all the same if it is this small, until the copy has so many such files.
SMALL_FILES, SMALL_BYTES, MAX_SMALL_FILES = 500, 8 << 20, 2000


class Copier:
    def __init__(self, source: Path, target: Path, is_left_out: Callable[[os.DirEntry[str]], bool]) -> None:
        self._source, self._target, self._is_left_out = source, target, is_left_out
        self.linked: list[str] = []
        """The files and folders that the copy only links to."""
        self._linkable: Collection[str] | None = None
        self._room = MAX_SMALL_FILES

    def copy(self, linkable: Collection[str] | None = None) -> None:
        """Copy the project with what was built in it. It may link to the `linkable` paths and to what lies outside.

        With None, the copy stands alone: it links to nothing, can be written to, and lacks what was built.
        """
        self._linkable = linkable
        try:
            self._folder(str(self._source), str(self._target), ())
        except OSError as error:
            raise Unusable(f"the project cannot be copied ({error}); make room, or set TMPDIR") from error

    def _folder(self, folder: str, copy: str, around: tuple[str, ...]) -> None:
        os.makedirs(copy)
        entered = {folder: copy}
        for entry in tree.walk(folder, lambda entry: entry.path in entered):
            place = copy + entry.path[len(folder) :]
            if self._is_left_out(entry) or self._is_unwanted(entry):
                continue
            if entry.is_symlink():
                self._link(entry.path, place, (*around, folder))
            elif self._links_to(entry):
                self._lend(entry.path, place)
            elif entry.is_dir():
                os.mkdir(place)
                entered[entry.path] = place
            elif entry.is_file():
                self._file(entry.path, place)
        for original, place in entered.items() if self._linkable is not None else ():
            shutil.copymode(original, place)

    def _file(self, file: str, place: str) -> None:
        if os.access(file, os.R_OK):  # A test could not read it either.
            shutil.copy2(file, place)
            if self._linkable is None:
                os.chmod(place, os.stat(place).st_mode | 0o200)

    def _link(self, link: str, place: str, around: tuple[str, ...]) -> None:
        pointed = Path(os.path.realpath(link))
        if pointed.is_relative_to(self._source):  # An absolute link would lead the tests back into the user's tree.
            os.symlink(os.path.relpath(self._target / pointed.relative_to(self._source), os.path.dirname(place)), place)
        elif any(Path(folder).is_relative_to(pointed) for folder in (*around, str(self._target))):
            return  # It would be copied into itself.
        elif self._linkable is not None and self._is_large(str(pointed)):
            self._lend(str(pointed), place)
        elif pointed.is_dir():
            self._folder(str(pointed), place, around)
        elif pointed.is_file():
            self._file(str(pointed), place)

    def _lend(self, path: str, place: str) -> None:
        os.symlink(path, place, target_is_directory=os.path.isdir(path))
        self.linked.append(path)

    def _is_unwanted(self, entry: os.DirEntry[str]) -> bool:
        if self._linkable is not None:
            return entry.name in NEVER_COPIED and entry.name != "__pycache__"
        return entry.name in NEVER_COPIED or (
            tree.is_folder(entry) and (_is_built(entry) or tree.is_environment(entry))
        )

    def _links_to(self, entry: os.DirEntry[str]) -> bool:
        if self._linkable is None or entry.name == "__pycache__" or _is_built(entry):
            return False
        if entry.is_dir() and tree.is_environment(entry):
            return True
        return (entry.path in self._linkable or entry.name in tree.FOREIGN) and self._is_large(entry.path)

    def _is_large(self, path: str) -> bool:
        count, size = 1, os.path.getsize(path) if os.path.isfile(path) else 0
        for entry in tree.walk(path):
            count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
            if count > min(SMALL_FILES, self._room) or size > SMALL_BYTES:
                return True
        self._room -= count
        return size > SMALL_BYTES


def _is_built(entry: os.DirEntry[str]) -> bool:
    return any(Path(entry).with_name(build).exists() for build in BUILT_BESIDE.get(entry.name, ()))


def entries_of(root: Path) -> Iterator[os.DirEntry[str]]:
    """All that is in a copy, without its caches."""
    entries = tree.walk(root, lambda folder: folder.name not in CACHES and not folder.is_symlink())
    return (entry for entry in entries if entry.name not in CACHES)


def files_of(root: Path) -> Iterator[Path]:
    return (Path(entry) for entry in entries_of(root) if not entry.is_dir(follow_symlinks=False))


def digest(root: Path) -> str:
    summary = hashlib.sha256()
    for path in files_of(root):
        content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
        summary.update(os.fsencode(path.relative_to(root)) + b"\0" + hashlib.sha256(content).digest())
    return summary.hexdigest()


def pack(root: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for path in map(Path, entries_of(root)):
            if not path.is_symlink() or path.resolve().is_relative_to(root):
                archive.add(path, path.relative_to(root).as_posix(), recursive=False)
    return buffer.getvalue()
