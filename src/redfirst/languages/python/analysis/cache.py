"""Outlines and probed code, kept between runs in the user's cache.

An entry is named by the content that it was made from, so it also serves a checkout at another path.
"""

from __future__ import annotations

import _thread
import marshal
import os
import sys
import zlib

from redfirst import collector
from redfirst.languages.python.analysis.outline import ANALYSIS, Outline, digest, source_digest
from redfirst.languages.python.analysis.parsing import outline_of
from redfirst.languages.python.analysis.quiet import QuietCompiler
from redfirst.languages.python.real import Real, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A version of a module takes one or two entries, so this leaves room for a few branches.
MAX_ENTRIES_PER_MODULE = 4


class Cache:
    # Kept here for the reason that `Real` gives.
    _stat = os.stat
    _touch = os.utime

    def __init__(self, spare_folder: str | None) -> None:
        """With None, nothing is kept."""
        self.spare_folder = spare_folder
        self.building: Callable[[Callable[[], Any]], Any] = lambda build: build()
        self._folder = f"{spare_folder}{Real.separator}{sys.implementation.cache_tag}"

    def outline(self, filename: str, source: bytes) -> Outline:
        return Outline(*self.get(f"outline {source_digest(source)}", lambda: outline_of(source).fields()))

    def get(self, key: str, build: Callable[[], Any]) -> Any:
        """What `build` returns. `key` must name all that this depends on, but for Python's version and ours."""
        if self.spare_folder is None:
            return self._build(build)
        label = f"{key} {ANALYSIS} {sys.hexversion}\n".encode(errors="backslashreplace")
        path = f"{self._folder}{Real.separator}{digest(label)}"
        try:
            stored = read(path)
        except OSError:
            stored = b""
        content = stored[len(label) + 4 :]
        if stored.startswith(_header(label, content)):
            _try(Cache._touch, path)  # `trim` goes by the time of last use.
            return marshal.loads(content)
        value = self._build(build)
        content = marshal.dumps(value)
        _try(self._write, path, _header(label, content) + content)
        return value

    def trim(self, modules: int) -> None:
        """Keep no more than a project of this many modules needs, dropping what has been unused for longest."""
        if self.spare_folder is not None:
            _try(self._keep_latest, MAX_ENTRIES_PER_MODULE * modules)

    def _keep_latest(self, count: int) -> None:
        paths = [f"{self._folder}{Real.separator}{name}" for name in Real.listdir(self._folder)]
        if len(paths) > count:
            for path in sorted(paths, key=lambda path: Cache._stat(path).st_mtime_ns, reverse=True)[count:]:
                Real.unlink(path)

    def _build(self, build: Callable[[], Any]) -> Any:
        with collector.Paused(), QuietCompiler():
            return self.building(build)

    def _write(self, path: str, content: bytes) -> None:
        _make(self._folder)
        # The folder hides itself from git, since the store may be elsewhere or may never be saved.
        _try(write, f"{self.spare_folder}{Real.separator}.gitignore", b"*\n", "x")
        partial = f"{path}.{Real.getpid()}.{_thread.get_ident()}"
        try:
            write(partial, content)
            Real.replace(partial, path)
        except OSError:
            Real.unlink(partial)


def _header(label: bytes, content: bytes) -> bytes:
    return label + zlib.crc32(content).to_bytes(4)


def _try(action: Callable[..., object], *arguments: object) -> None:
    try:  # noqa: SIM105  contextlib is slow to import in a child process.
        action(*arguments)
    except OSError:
        pass  # Without the cache, only time is lost.


def _make(folder: str) -> None:
    try:
        Real.mkdir(folder)
    except FileExistsError:
        pass
    except FileNotFoundError:
        parent = folder.rpartition(Real.separator)[0]
        if not parent:
            raise
        _make(parent)
        _try(Real.mkdir, folder)
