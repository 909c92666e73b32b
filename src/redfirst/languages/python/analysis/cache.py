"""Outlines and probed code, kept between runs beside Python's own bytecode but never as it."""

from __future__ import annotations

import marshal
import sys
import zlib

from redfirst import collector
from redfirst.languages.python.analysis.outline import Outline, digest, source_digest
from redfirst.languages.python.analysis.parsing import outline_of
from redfirst.languages.python.real import Real, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Cache:
    def __init__(self, spare_folder: str | None) -> None:
        """`spare_folder` serves where bytecode is not written. With None, nothing is written at all."""
        self.spare_folder = spare_folder
        self.building: Callable[[Callable[[], Any]], Any] = lambda build: build()

    def outline(self, filename: str, source: bytes) -> Outline:
        return Outline(*self.get(filename, "outline", source_digest(source), lambda: outline_of(source).fields()))

    def get(self, filename: str, kind: str, key: str, build: Callable[[], Any]) -> Any:
        folder, path = self._place(filename, kind)
        try:
            stored = read(path)
            header = _header(key, stored[len(key.encode()) + 4 :])
            if stored.startswith(header):
                return marshal.loads(stored[len(header) :])
        except OSError:
            pass
        with collector.Paused():
            value = self.building(build)
        if self.spare_folder is not None:
            content = marshal.dumps(value)
            try:
                _make(folder)
                write(partial := f"{path}.{Real.getpid()}", _header(key, content) + content)
                Real.replace(partial, path)
            except OSError:
                pass  # Only time is lost.
        return value

    def _place(self, filename: str, kind: str) -> tuple[str, str]:
        home, _, name = filename.rpartition(Real.separator)
        folder = f"{home}{Real.separator}__pycache__"
        if self.spare_folder and (sys.dont_write_bytecode or sys.pycache_prefix):
            folder, name = self.spare_folder, f"{name}-{digest(filename.encode(errors='replace'))}"
        return folder, f"{folder}{Real.separator}{name}.{sys.implementation.cache_tag}.redfirst-{kind}"


def _header(key: str, content: bytes) -> bytes:
    return key.encode() + zlib.crc32(content).to_bytes(4)


def _make(folder: str) -> None:
    try:
        Real.mkdir(folder)
    except FileExistsError:
        pass
    except FileNotFoundError:
        _make(folder.rpartition(Real.separator)[0])
        Real.mkdir(folder)
