"""A copy of the process as it was before any test ran. It imports what only tests import, and reads the values."""

import marshal
import os
import signal
import stat
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, BinaryIO

MAX_SECONDS = 300
Work = Callable[[Mapping[str, str]], Any]


class Standby:
    def __init__(self, work: Work) -> None:
        """Each request does the `work` in a fork of its own, so that none sees another's imports."""
        their_input, requests = os.pipe()
        answers, their_output = os.pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of native threads too, and numpy's do survive a fork.
            first = os.fork()
            if not first:
                try:
                    if not os.fork():  # Forked twice, it is no child that a test could wait for.
                        _detach({their_input, their_output})
                        _serve(open(their_input, "rb", 0), their_output, work)  # noqa: SIM115
                finally:
                    os._exit(0)
        os.waitpid(first, 0)
        os.close(their_input)
        os.close(their_output)
        self._requests, self._answers = open(requests, "wb", 0), open(answers, "rb")  # noqa: SIM115

    @staticmethod
    def is_possible() -> bool:
        """On macOS, system libraries crash in a fork. Anywhere, a fork has none of the parent's threads."""
        return hasattr(os, "fork") and sys.platform != "darwin" and threading.active_count() == 1

    def ask(self, modules: Mapping[str, str]) -> Any:
        """What the work returns for these modules, or None if it did not get to its end."""
        with suppress(OSError, EOFError, ValueError):
            self._requests.write(marshal.dumps(dict(modules)))
            return marshal.load(self._answers)
        return None

    def close(self) -> None:
        with suppress(OSError, ValueError):
            self._requests.write(marshal.dumps(None))  # A process that a test has forked may hold the pipe open.
        for pipe in (self._requests, self._answers):
            with suppress(OSError):
                pipe.close()


def _detach(kept: set[int]) -> None:
    """Share no terminal, connection or file with the tests."""
    os.setsid()
    nothing, (scratch, name) = os.open(os.devnull, os.O_RDWR), tempfile.mkstemp()
    os.unlink(name)
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - kept - {nothing, scratch}:
        with suppress(OSError):  # pytest empties the files that capture the output, and the null device refuses that.
            os.dup2(scratch if stat.S_ISREG(os.fstat(descriptor).st_mode) else nothing, descriptor)


def _serve(requests: BinaryIO, answers: int, work: Work) -> None:
    while (modules := marshal.load(requests)) is not None:
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(MAX_SECONDS)
            try:
                answer = marshal.dumps(work(modules))
                signal.alarm(0)
                with open(answers, "wb") as pipe:
                    pipe.write(answer)
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1]:
            return
