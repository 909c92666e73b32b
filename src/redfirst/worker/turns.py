"""Trials of one project that use a socket or a database server take turns, whichever process started them."""

import hashlib
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from redfirst.errors import Unusable, UserError
from redfirst.languages.python.real import Real
from redfirst.user_cache import make_cache

POLL_SECONDS = 0.005
LOCKS = 256
"""Projects share this many lock files, so that their number stays small."""


class Turn:
    """On Windows trials never run two at a time, so there it does nothing."""

    def __init__(self, project: str) -> None:
        self._number = int.from_bytes(hashlib.sha256(os.fsencode(project)).digest()[:4]) % LOCKS
        self._file: IO[bytes] | None = None

    def take(self, is_wanted: Callable[[], bool] = lambda: True) -> float:
        """Wait for the turn, and return for how many seconds."""
        started = Real.clock()
        if sys.platform != "win32" and not self._file:
            import fcntl

            file = self._open()
            while not self._file:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._file = file
                    break
                if not is_wanted():
                    file.close()
                    raise Unusable("the sandbox was closed")
                time.sleep(POLL_SECONDS)
        return Real.clock() - started

    def give_back(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _open(self) -> IO[bytes]:
        try:
            folder = make_cache() / "turns"
            folder.mkdir(exist_ok=True)
            return (folder / str(self._number)).open("ab")
        except (OSError, UserError):  # With no cache of the user's, any file that all trials can open will do.
            return open(__file__, "rb")
