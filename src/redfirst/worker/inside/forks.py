"""The fork server: a worker loads what its runs share, and forks for each run where that is safe."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from . import messages
from .pipe import Pipe
from .protocol import FRESH

# What the forks would share, or what the first of them would remove as it exits.
SHARED_RESOURCES = frozenset(("tempfile.mkdtemp", "socket.connect", "socket.bind", "sqlite3.connect"))


class ForkServer:
    def __init__(self, pipe: Pipe, listen: Callable[[Any], None] = sys.addaudithook) -> None:
        """`listen` takes a hook for the audit events of `SHARED_RESOURCES`."""
        self.is_fresh = bool(os.environ.pop(FRESH, ""))
        self._pipe = pipe
        self._is_loading = self._holds_resource = False
        listen(self._audit)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Notice if the code that runs meanwhile opens something that forks cannot share."""
        self.start_loading()
        try:
            yield
        finally:
            self.stop_loading()

    def start_loading(self) -> None:
        self._is_loading = True

    def stop_loading(self) -> None:
        self._is_loading = False

    @property
    def can_fork(self) -> bool:
        """On macOS, system libraries crash in a fork. Anywhere, a fork has none of the parent's threads."""
        is_alone = threading.active_count() == 1 and not self._holds_resource
        return hasattr(os, "fork") and sys.platform != "darwin" and is_alone and not self.is_fresh

    def begin(self, fork: bool) -> bool:
        """True in the process that is to do the work. The parent of a fork returns False once that has ended."""
        if fork and not self._fork():
            return False
        self._pipe.take_over()
        self._pipe.send(messages.Began(pid=os.getpid(), is_fork=fork))
        return True

    def _fork(self) -> bool:
        sys.stdout.flush()
        sys.stderr.flush()
        gc.freeze()  # Or the fork's collector would walk, and so copy, all that is loaded.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of native threads too, and numpy's do survive a fork.
            child = os.fork()
        if not child:
            os.setpgid(0, 0)
            return True
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # The fork must end first.
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        signal.signal(signal.SIGINT, handler)
        self._pipe.send(messages.Ended(status=status))
        return False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_loading and event in SHARED_RESOURCES and not is_probe(event, arguments):
            self._holds_resource = True


def is_probe(event: str, arguments: tuple[Any, ...]) -> bool:
    """Libraries bind any free port as they are imported, to see whether the machine has IPv6."""
    return event == "socket.bind" and isinstance(arguments[1], tuple) and arguments[1][1:2] == (0,)
