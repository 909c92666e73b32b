"""Runs `redfirst prove` in the background while the loop is idle."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from redfirst.sandbox import janitor
from redfirst.sandbox.processes import Yard
from redfirst.watch.inbox import Inbox, Reported

GRACE_SECONDS = 5.0


class Proving:
    def __init__(self, arguments: Sequence[str], inbox: Inbox, yard: Yard) -> None:
        self._yard = yard
        self._process = subprocess.Popen(
            [sys.executable, "-m", "redfirst", "prove", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        yard.adopt(self._process.pid)
        self._thread = threading.Thread(target=self._await, args=[inbox], daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        """Returns at once. The process has a while to end its trials and remove its copy of the project."""
        if self._thread.is_alive():
            janitor.interrupt(self._process.pid)
            threading.Thread(target=self.join, daemon=True).start()

    def join(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        if self._process.poll() is None:
            janitor.kill(self._process.pid)

    def _await(self, inbox: Inbox) -> None:
        output, _ = self._process.communicate()
        self._yard.end_group(self._process.pid)
        inbox.put(Reported(self, "proved", {"output": output.decode(errors="replace")}))
