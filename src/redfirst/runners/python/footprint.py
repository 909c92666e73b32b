"""What a process has done outside itself. One that has done nothing there can wait without disturbing other runs."""

import os
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

from redfirst.languages.python.project import OWN_FOLDER
from redfirst.runners.python import auditing
from redfirst.worker import janitor
from redfirst.worker.inside.forks import is_probe
from redfirst.worker.inside.redirect import CHANGES, WRITING

CACHES = ("__pycache__", ".pytest_cache", "pytest-cache-files-", ".hypothesis")
SOCKETS = ("socket.bind", "socket.connect")
TEMPORARY = ("tempfile.mkdtemp", "tempfile.mkstemp")
# These leave what is there as it is.
HARMLESS = ("os.mkdir", "sqlite3.connect")


class Footprint:
    def __init__(self, own_folders: Sequence[str]) -> None:
        self._private = [*own_folders, os.devnull]
        self._found = ""
        self._relied_on: set[str] = set()
        self._identities: dict[str, int | None] = {}
        self._is_watching = True
        auditing.listen([*CHANGES, *SOCKETS, *TEMPORARY], self._audit)

    def stop(self) -> str:
        """The first thing that the process did, in words that follow "it", or nothing."""
        self._is_watching = False
        self._identities = {path: _identity(path) for path in self._relied_on}
        if threading.active_count() > 1:
            return "starts a thread"
        return "starts a process" if any(map(janitor.is_alive, janitor.children(os.getpid()))) else self._found

    def is_intact(self) -> bool:
        """Whether the folders, logs and databases that it made or opened are still there. Another run may clean up."""
        return all(_identity(path) == identity for path, identity in self._identities.items())

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching or self._found:
            return
        if event in SOCKETS and not is_probe(event, arguments):
            self._found = "opens a socket"
        elif event in TEMPORARY:
            self._private.append(os.fsdecode(arguments[0]))
        elif event in CHANGES and (event != "open" or arguments[2] & WRITING):
            name = arguments[CHANGES[event][0][-1]]
            if isinstance(name, str | bytes | os.PathLike) and not _is_ours(sys._getframe(2)):
                self._note(os.fsdecode(name), event in HARMLESS or (event == "open" and arguments[2] & os.O_APPEND))

    def _note(self, path: str, can_be_shared: bool) -> None:
        if path.startswith(tuple(self._private)) or any(cache in path for cache in CACHES):
            return
        if can_be_shared:
            self._relied_on.add(os.path.abspath(path))
        else:
            self._found = f"writes {os.path.basename(path)}"


def _is_ours(caller: FrameType) -> bool:
    """`tempfile` and `rmtree` have events of their own, and then name files without their folder."""
    code = caller.f_code
    return code.co_filename.startswith(OWN_FOLDER) or code.co_filename == tempfile.__file__ or "_rmtree" in code.co_name


def _identity(path: str) -> int | None:
    with suppress(OSError, ValueError):
        return os.stat(path).st_ino
    return None
