"""The real clock and file system, whatever a test has patched.

freezegun and pyfakefs replace what they find among a module's globals, so these are kept inside a class.
"""

from __future__ import annotations

import _io
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Real:
    """Never instantiated."""

    FileIO = _io.FileIO
    access = os.access
    clock = time.perf_counter
    now = time.time
    getcwd = os.getcwd
    getpid = os.getpid
    listdir = os.listdir
    lstat = os.lstat
    mkdir = os.mkdir
    normpath: Callable[[str], str] = os.path.normpath
    read = os.read
    readlink = os.readlink
    realpath: Callable[[str], str] = os.path.realpath
    replace = os.replace
    stat = os.stat
    signal = os.kill
    unlink = os.unlink
    urandom = os.urandom
    separator = os.sep
    is_posix = os.name == "posix"


def read(path: str, limit: int = -1) -> bytes:
    with Real.FileIO(path) as file:
        return file.read(limit)


def write(path: str, content: bytes, mode: str = "w") -> None:
    with Real.FileIO(path, mode) as file:
        if file.write(content) != len(content):
            raise OSError(f"{path} was cut short")
