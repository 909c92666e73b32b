"""How a trial's test is stopped so that it still tears down: at redfirst's interrupt, or at a limit of the lab's."""

import os
import signal
import sys
import threading
from types import FrameType
from typing import Literal

Phase = Literal["idle", "load", "setup", "call", "teardown"]

SECONDS_FOR_SET_UP = 3.0


class Stopped(BaseException):
    """Unlike after a KeyboardInterrupt, unittest runs `tearDown` after this. No `except Exception` swallows it."""


class EndlessLoop(BaseException):
    """The test has used up its processor time."""


class Stopper:
    # Tests may patch the module.
    _access = staticmethod(os.access)

    def __init__(self, stop_file: str) -> None:
        self.phase: Phase = "idle"
        self.is_stopping = False
        self._stop_file = stop_file
        self._is_overdue = False
        signal.signal(signal.SIGINT, self._interrupted)

    def limit_processor_time(self, seconds: float) -> None:
        """0 lifts the limit. Unlike the clock's time, this does not grow on a busy machine."""
        if seconds:
            signal.signal(signal.SIGPROF, self._looping)
        signal.setitimer(signal.ITIMER_PROF, seconds, seconds)

    def _looping(self, number: int, frame: FrameType | None) -> None:
        if self.phase != "idle":
            raise EndlessLoop("ran past its time limit")

    def _interrupted(self, number: int, frame: FrameType | None) -> None:
        if not self._access(self._stop_file, os.F_OK):
            raise KeyboardInterrupt  # The test has sent it itself.
        is_first, self.is_stopping = not self.is_stopping, True
        if self.phase == "load":
            raise KeyboardInterrupt
        if (self.phase == "call" and is_first) or (self.phase == "setup" and self._is_overdue):
            raise Stopped
        if self.phase == "setup" and is_first:
            # A fixture that is cut off before its `yield` undoes nothing, so it first has a while to get there.
            timer = threading.Timer(SECONDS_FOR_SET_UP, self._stop_set_up)
            timer.daemon = True
            timer.start()

    def _stop_set_up(self) -> None:
        if self.phase == "setup":
            self._is_overdue = True
            os.kill(os.getpid(), signal.SIGINT)


def limit_memory(more: int) -> None:
    """Let the address space grow by this many bytes, and write no core dump. Only Linux enforces it."""
    if more and sys.platform == "linux":
        import resource

        with open("/proc/self/statm") as status:
            limit = int(status.read().split()[0]) * resource.getpagesize() + more
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (limit if hard < 0 else min(limit, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
