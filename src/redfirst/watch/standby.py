"""Keeps a standby process ready, and hands it the runs."""

import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from redfirst.errors import UserError
from redfirst.runners.standby import pipe
from redfirst.runners.standby.pipe import Request
from redfirst.runners.standby.recipe import Recipe
from redfirst.sandbox import janitor
from redfirst.sandbox.processes import Yard
from redfirst.watch.inbox import Inbox, Reported

MAX_RESTARTS = 8
"""In a row, with no run between."""
MAX_OUTPUT = 1 << 20
LAST_WORDS_SECONDS = 0.5


class Standby:
    def __init__(self, recipe: Recipe, inbox: Inbox, yard: Yard, log: Path, notify: Callable[[str], None]) -> None:
        self.memory: dict[str, Any] = {}
        self._recipe = recipe
        self._inbox = inbox
        self._yard = yard
        self._log = log
        self._notify = notify
        self._process: subprocess.Popen[bytes] | None = None
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._fork: int | None = None
        self._request: Request | None = None
        self._is_first = False
        """The process was started for the request."""
        self._has_begun = False
        self._is_cancelled = False
        self._restarts = 0

    def warm(self) -> None:
        """Get ready for the next run."""
        if not self._process:
            self._start()
        self._send("warm", memory=self.memory)

    def run(self, request: Request) -> None:
        self._log.write_bytes(b"")
        self._request, self._is_cancelled = request, False
        self._is_first, self._has_begun = self._process is None, False
        if not self._process:
            self._start()
        self._send("run", **request._replace(memory=self.memory, is_first=self._is_first)._asdict())

    def interrupt(self) -> None:
        """A process that has yet to take up the request is interrupted when it does."""
        self._is_cancelled = True
        if self._process and self._has_begun:
            janitor.interrupt(self._fork or self._process.pid)

    def kill(self) -> None:
        self._is_cancelled = True
        if self._process:
            janitor.kill(self._fork or self._process.pid)

    def output(self) -> str:
        """The end of what the latest run printed."""
        with self._log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT))
            return file.read().decode(errors="replace")

    def receive(self, report: Reported) -> Reported | None:
        """Deal with what concerns the process. What concerns the run is returned, and its end as `ended`."""
        if report.sender is not self._process:
            return None
        match report.kind:
            case "remember":
                self.memory.update(report.fields)
            case "began":
                self._began(report.fields["pid"])
            case "restart" | "exited":
                return self._replace(report)
            case "ended":
                return self._ended(report.fields["status"])
            case _:
                return report
        return None

    def close(self) -> None:
        if self._fork:
            self._yard.end_group(self._fork)
        if self._process:
            self._yard.end_group(self._process.pid)
            self._process.wait()
            self._outbox.put(b"")
        self._process = self._fork = None

    def _began(self, pid: int) -> None:
        assert self._process
        self._has_begun = True
        with suppress(OSError, AttributeError):
            # Behind a wrapper with its own ids, such as a container, the number would be another process's.
            if pid != self._process.pid and os.getpgid(pid) == pid and os.getsid(pid) == self._process.pid:
                self._fork = pid
                self._yard.adopt(pid)
        if self._is_cancelled:
            self.interrupt()

    def _ended(self, status: int) -> Reported:
        if self._fork:
            self._yard.end_group(self._fork)  # With the servers and such that its tests left behind.
        self._request, self._fork, self._restarts = None, None, 0
        return Reported(self, "ended", {"status": status})

    def _replace(self, report: Reported) -> Reported | None:
        """A process that ends while it waits is replaced only when a run needs one, so a broken one cannot spin."""
        self.close()
        self._restarts += 1
        may_restart = report.kind == "restart" and self._restarts <= MAX_RESTARTS
        if why := report.fields.get("why"):
            self._notify(f"restarting: {why}")
        if not self._request:
            if may_restart:
                self.warm()
        elif not self._is_cancelled and (may_restart or not (self._is_first or self._has_begun)):
            self.run(self._request)
        else:
            return self._ended(report.fields.get("status", 1))
        return None

    def _start(self) -> None:
        command, environment = self._recipe.launch(self.memory)
        environment[pipe.VARIABLE] = f"{pipe.VERSION} {time.time()}"
        with self._log.open("ab") as log:
            try:
                process = subprocess.Popen(
                    command,
                    env=environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                raise UserError(
                    f"cannot start {command[0]} ({error.strerror}); check that it is installed and on PATH"
                ) from None
        self._process, self._outbox = process, SimpleQueue()
        self._yard.adopt(process.pid)
        reader = threading.Thread(target=self._read, args=[process], daemon=True)
        reader.start()
        threading.Thread(target=self._write, args=[process, self._outbox], daemon=True).start()
        threading.Thread(target=self._await, args=[process, reader], daemon=True).start()

    def _send(self, kind: str, **fields: object) -> None:
        self._outbox.put(pipe.encoded(kind, fields))

    def _write(self, process: "subprocess.Popen[bytes]", outbox: SimpleQueue[bytes]) -> None:
        """In a thread, since a process that is busy importing lets the pipe fill up."""
        assert process.stdin
        with suppress(OSError), process.stdin:
            for message in iter(outbox.get, b""):
                process.stdin.write(message)
                process.stdin.flush()

    def _read(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        with process.stdout:
            for line in filter(bytes.strip, process.stdout):
                try:
                    self._inbox.put(Reported(process, *pipe.decoded(line)))
                except ValueError:
                    with suppress(OSError), self._log.open("ab") as log:
                        log.write(line)

    def _await(self, process: "subprocess.Popen[bytes]", reader: threading.Thread) -> None:
        status = process.wait()
        reader.join(LAST_WORDS_SECONDS)  # A process that a test left behind may hold the pipe open.
        self._inbox.put(Reported(process, "exited", {"status": status}))
