"""What a process has done outside itself. One that has done nothing there can wait without disturbing other runs."""

import os
import sys
import threading
from collections.abc import Sequence
from typing import Any

from redfirst.languages.python.project import OWN_FOLDER
from redfirst.worker import janitor
from redfirst.worker.inside.forks import is_probe
from redfirst.worker.inside.redirect import CHANGES, WRITING

CACHES = ("__pycache__", ".pytest_cache", "pytest-cache-files-", ".hypothesis")
# These leave what is there as it is.
HARMLESS = ("os.mkdir", "sqlite3.connect")


class Footprint:
    def __init__(self, own_folders: Sequence[str]) -> None:
        self._private = [*own_folders, os.devnull]
        self._found = ""
        self._is_watching = True
        sys.addaudithook(self._audit)

    def stop(self) -> str:
        """The first thing that the process did, in words that follow "it", or nothing."""
        self._is_watching = False
        if threading.active_count() > 1:
            return "starts a thread"
        return "starts a process" if any(map(janitor.is_alive, janitor.children(os.getpid()))) else self._found

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching or self._found:
            return
        if event in ("socket.bind", "socket.connect") and not is_probe(event, arguments):
            self._found = "opens a socket"
        elif event in ("tempfile.mkdtemp", "tempfile.mkstemp"):
            self._private.append(os.fsdecode(arguments[0]))
        elif event in CHANGES and event not in HARMLESS and (event != "open" or _replaces(arguments[2])):
            name, caller = arguments[CHANGES[event][0][-1]], sys._getframe(1)
            is_ours = caller.f_code.co_filename.startswith(OWN_FOLDER) or caller.f_globals.get("__name__") == "tempfile"
            # `rmtree` has an event of its own, and then names each file without its folder.
            is_ours |= caller.f_code.co_name.startswith("_rmtree")
            if isinstance(name, str | bytes | os.PathLike) and not is_ours:
                path = os.fsdecode(name)
                if not path.startswith(tuple(self._private)) and not any(cache in path for cache in CACHES):
                    self._found = f"writes {os.path.basename(path)}"


def _replaces(flags: int) -> bool:
    """Several processes can add to one log."""
    return bool(flags & WRITING) and not flags & os.O_APPEND
