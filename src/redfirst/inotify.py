"""Which files in some folders any process has opened, as Linux tells through inotify. No hook sees C code."""

import _thread
import ctypes
import errno
import os
import struct
import sys
from collections.abc import Callable, Iterable

IN_MODIFY, IN_OPEN, IN_CREATE, IN_OVERFLOW, IN_FOLDER = 0x2, 0x20, 0x100, 0x4000, 0x40000000
NOT_THERE = (errno.ENOENT, errno.EACCES, errno.ENOTDIR)
HEADER = struct.Struct("iIII")
BUFFER_BYTES = 1 << 16
# A project with more has its files compared as on a system with no inotify.
MAX_FOLDERS = 50_000
UNWATCHED_FOLDERS = (".git", ".hg", ".svn", "node_modules")

Read = Callable[[int, int], bytes]


class Kernel:
    def __init__(self, library: ctypes.CDLL, descriptor: int, read: Read) -> None:
        self.listed: set[str] = set()
        """The folders that have been opened, as far as `opened` has read."""
        self._library, self._descriptor, self._read = library, descriptor, read
        self._folders: dict[int, str] = {}
        self._identity = os.fstat(descriptor)[:3]

    @classmethod
    def started(cls, folders: Iterable[str], read: Read = os.read) -> "Kernel | None":
        """None if the system cannot watch all the folders."""
        if sys.platform != "linux":
            return None
        library = ctypes.CDLL(None, use_errno=True)
        descriptor = library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if descriptor < 0:
            return None
        kernel = cls(library, descriptor, read)
        if all(map(kernel._watch, folders)):
            return kernel
        kernel.stop()
        return None

    def _watch(self, folder: str) -> bool:
        """False if the folder is there and cannot be watched."""
        events = IN_OPEN | IN_MODIFY | IN_CREATE
        number = self._library.inotify_add_watch(self._descriptor, os.fsencode(folder), events)
        self._folders[number] = folder
        return len(self._folders) <= MAX_FOLDERS and (number >= 0 or ctypes.get_errno() in NOT_THERE)

    def opened(self) -> dict[str, bool] | None:
        """The files opened since the last call, and whether each was written. None if the kernel has lost count."""
        found: dict[str, bool] = {}
        is_whole = True
        while True:
            try:
                events = self._read(self._descriptor, BUFFER_BYTES)
            except BlockingIOError:
                return found if is_whole else None
            except OSError:  # A test has closed our descriptor.
                return None
            start = 0
            while start < len(events):
                number, mask, _, length = HEADER.unpack_from(events, start)
                start += HEADER.size + length
                is_whole &= not mask & IN_OVERFLOW
                name = events[start - length : start].rstrip(b"\0").decode(errors="surrogateescape")
                filename = f"{self._folders.get(number)}/{name}"
                if length and not mask & IN_FOLDER:
                    found[filename] = found.get(filename, False) or not mask & IN_OPEN
                elif mask & IN_CREATE and name == "__pycache__":
                    is_whole &= self._watch(filename)
                elif not length and mask & IN_OPEN:
                    self.listed.add(filename)
            if not events:
                return None

    def stop(self) -> None:
        try:
            if os.fstat(self._descriptor)[:3] == self._identity:
                _thread.start_new_thread(os.close, (self._descriptor,))  # The kernel takes 10 ms over it.
        except (OSError, RuntimeError):
            pass
