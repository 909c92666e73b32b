"""Keeps a standby process ready, and hands it the runs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from redfirst.errors import Unusable, UserError
from redfirst.watch.inbox import Inbox, Reported
from redfirst.worker import janitor
from redfirst.worker.inside.protocol import FRESH
from redfirst.worker.launcher import Launcher
from redfirst.worker.process import Worker
from redfirst.worker.recipe import Recipe, Request

MAX_RESTARTS = 8
"""In a row, with no run between."""
MAX_OUTPUT = 1 << 20


class Standby:
    def __init__(
        self, recipe: Recipe, inbox: Inbox, launcher: Launcher, log: Path, notify: Callable[[str], None]
    ) -> None:
        self.memory: dict[str, Any] = {}
        self._recipe = recipe
        self._inbox = inbox
        self._launcher = launcher
        self._log = log
        self._notify = notify
        self._worker: Worker | None = None
        self._request: Request | None = None
        self._is_first = False
        """The process was started for the request."""
        self._has_begun = False
        self._is_cancelled = False
        self._restarts = 0

    def warm(self) -> None:
        """Get ready for the next run."""
        self._started().send("warm", memory=self.memory)

    def run(self, request: Request) -> None:
        self._log.write_bytes(b"")
        self._request, self._is_cancelled = request, False
        self._is_first, self._has_begun = self._worker is None, False
        self._started().send("run", **request._replace(memory=self.memory, is_first=self._is_first)._asdict())

    def interrupt(self) -> None:
        """A worker that has yet to take up the request is interrupted when it does."""
        self._is_cancelled = True
        if self._worker and self._has_begun and self._worker.is_busy:
            janitor.interrupt(self._worker.busy_group)

    def kill(self) -> None:
        self._is_cancelled = True
        if self._worker:
            janitor.kill(self._worker.busy_group)

    def output(self) -> str:
        """The end of what the latest run printed."""
        with self._log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT))
            return file.read().decode(errors="replace")

    def receive(self, report: Reported) -> Reported | None:
        """Deal with what concerns the process. What concerns the run is returned, and its end as `ended`."""
        if report.sender is not self._worker:
            return None
        match report.kind:
            case "remember":
                self.memory.update(report.fields)
            case "began":
                self._has_begun = True
                if self._is_cancelled:
                    self.interrupt()
            case "restart" | "exited":
                return self._replace(report)
            case "ended":
                return self._ended(report.fields["status"])
            case _:
                return report
        return None

    def close(self) -> None:
        if self._worker:
            self._worker.close(gently=False)
        self._worker = None

    def _ended(self, status: int) -> Reported:
        self._request, self._restarts = None, 0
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

    def _started(self) -> Worker:
        if not self._worker:
            command, variables = self._recipe.launch(self.memory)
            variables = variables | {FRESH: "1" * self._recipe.is_fresh}
            try:
                self._worker = Worker(
                    self._launcher,
                    command,
                    Path.cwd(),
                    variables,
                    self._log,
                    lambda *report: self._inbox.put(Reported(*report)),
                )
            except Unusable as problem:
                raise UserError(str(problem)) from None
        return self._worker
