"""Runs `redfirst prove` in the background while the loop is idle."""

import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from redfirst.watch.inbox import Inbox, Proved
from redfirst.worker import janitor
from redfirst.worker.inside.protocol import FRESH
from redfirst.worker.launcher import Launcher

SECONDS_TO_END = 2 * janitor.TEAR_DOWN_SECONDS


class Proving:
    def __init__(self, arguments: Sequence[str], is_fresh: bool, inbox: Inbox, launcher: Launcher) -> None:
        self._launcher = launcher
        self._log = launcher.folder / f"proof-{id(self)}"
        command = [sys.executable, "-m", "redfirst", "prove", *arguments]
        self._process = launcher.start(command, Path.cwd(), os.environ | {FRESH: "1" * is_fresh}, self._log)
        self._thread = threading.Thread(target=self._await, args=[inbox], daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Returns at once. The process has a while to end its trials and remove its copy of the project."""
        if self._thread.is_alive():
            janitor.interrupt(self._process.pid)
            threading.Thread(target=self.join, daemon=True).start()

    def join(self) -> None:
        self._thread.join(SECONDS_TO_END)
        self._launcher.kill(self._process.pid)

    def _await(self, inbox: Inbox) -> None:
        self._process.wait()
        output = self._log.read_bytes()
        self._log.unlink()
        self._launcher.kill(self._process.pid)
        inbox.put(Proved(self, output.decode(errors="replace")))
