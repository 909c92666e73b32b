"""redfirst's end of a worker: it sends requests, passes on what comes back, and keeps track of the worker's forks."""

import io
import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from redfirst.worker import janitor
from redfirst.worker.inside import messages, protocol
from redfirst.worker.inside.pipe import decoded, encoded
from redfirst.worker.launcher import Launcher

LAST_WORDS_SECONDS = 0.5


class Worker:
    def __init__(
        self,
        launcher: Launcher,
        command: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        log: Path,
        deliver: Callable[["Worker", messages.FromWorker], None],
        has_keeper: bool = False,
    ) -> None:
        """`deliver` gets each message in another thread, and last of all `Exited`."""
        self._has_keeper = has_keeper
        self._launcher, self._log, self._deliver = launcher, log, deliver
        self._forks: list[tuple[int | None, Sequence[int]]] = []
        """Each running fork's id, outermost first, with the children that the process had before it."""
        self._children: Sequence[int] = ()
        self.is_busy = False
        """It has taken up a request, and no fork has ended since."""
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        variables = {**variables, protocol.VARIABLE: f"{protocol.VERSION} {time.time()}"}
        self._process = launcher.start(command, folder, variables, log, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        for work in (self._write, self._await):
            threading.Thread(target=work, daemon=True).start()

    def send(self, message: messages.ToWorker) -> None:
        self._children = janitor.children(self._process.pid) if self._has_keeper else ()
        self._outbox.put(encoded(message))

    @property
    def busy_group(self) -> int:
        """The group of the process that does the work now: the innermost fork, or else the worker itself."""
        return next((fork for fork, _ in reversed(list(self._forks)) if fork), self._process.pid)

    def close(self, gently: bool) -> None:
        self._outbox.put(b"")
        groups = [*(fork for fork, _ in reversed(list(self._forks)) if fork), self._process.pid]
        if gently:
            self._launcher.end(*groups)
        for group in groups:
            self._launcher.kill(group)

    def _began(self, pid: int) -> None:
        is_known = False
        with suppress(OSError, AttributeError):
            # Behind a wrapper with its own ids, such as a container, the number would be another process's.
            is_known = os.getpgid(pid) == pid and os.getsid(pid) == self._process.pid
        if is_known:
            self._launcher.adopt(pid)
        self._forks.append((pid if is_known else None, self._children))

    def _ended(self) -> None:
        """End the servers and such that the fork's tests left behind. A sandbox's keeper has adopted any daemons."""
        fork, earlier = self._forks.pop() if self._forks else (None, ())
        if fork:
            self._launcher.kill(fork)
        if earlier:
            janitor.kill_children(self._process.pid, spared=earlier)

    def _write(self) -> None:
        """In a thread, since a worker that is busy importing lets the pipe fill up."""
        assert self._process.stdin
        with suppress(OSError, ValueError), self._process.stdin as pipe:
            for message in iter(self._outbox.get, b""):
                while message:
                    message = message[pipe.write(message) :]

    def _read(self) -> None:
        assert isinstance(self._process.stdout, io.RawIOBase)
        with io.BufferedReader(self._process.stdout) as lines:
            for line in filter(bytes.strip, lines):
                try:
                    message: messages.FromWorker = decoded(line)
                except ValueError:
                    with suppress(OSError), self._log.open("ab") as log:
                        log.write(line)
                    continue
                if isinstance(message, messages.Began):
                    self.is_busy = True
                    if message.is_fork:
                        self._began(message.pid)
                elif isinstance(message, messages.Ended):
                    self.is_busy = False
                    self._ended()
                    message = message._replace(depth=len(self._forks))
                self._deliver(self, message)

    def _await(self) -> None:
        status = self._process.wait()
        self._reader.join(LAST_WORDS_SECONDS)  # A process that a test left behind may hold the pipe open.
        self._outbox.put(b"")
        self._deliver(self, messages.Exited(status))
