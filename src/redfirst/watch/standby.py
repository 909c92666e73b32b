"""Keeps a standby process ready, and hands it the runs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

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
        self,
        recipe: Recipe,
        inbox: Inbox,
        launcher: Launcher,
        log: Path,
        notify: Callable[[str], None],
        memory: dict[str, Any],
    ) -> None:
        self.memory = memory
        """What the workers have asked us to keep for their successors."""
        self._ahead: Literal["", "loading", "loaded", "asked", "ending"] = ""
        """How far the run is that is loaded ahead. Once it has taken up its request, it is a run like any other."""
        self._may_load_ahead = recipe.loads_ahead
        self._recipe = recipe
        self._inbox = inbox
        self._launcher = launcher
        self._log, self._cancelled = log, log.with_suffix(".cancelled")
        self._notify = notify
        self._worker: Worker | None = None
        self._request: Request | None = None
        self._is_first = False
        """The process was started for the request."""
        self._has_begun = False
        self._is_cancelled = False
        self._restarts = 0

    def warm(self, for_sweep: bool = False) -> None:
        """Get ready for the next run."""
        self._started().send("warm", memory=self.memory, for_sweep=for_sweep)

    @property
    def is_loading(self) -> bool:
        return self._ahead in ("loading", "ending")

    def load_ahead(self) -> None:
        """Have the next run loaded as far as that is possible before the save."""
        if self._may_load_ahead and not self._ahead:
            self._ahead = "loading"
            self._send(Request("ahead"))

    def follow_store(self) -> None:
        """Have a run that is loaded look whether the store has been written."""
        if self._worker and self._ahead == "loaded":
            self._worker.send("look")

    def run(self, request: Request) -> None:
        self._log.write_bytes(b"")
        self._request, self._is_cancelled = request, False
        if self._ahead == "loading":
            self._ahead = "ending"
            self._interrupt()
        elif self._ahead != "ending":
            self._ahead = "asked" if self._ahead else ""
            self._send(request)

    def _send(self, request: Request) -> None:
        self._is_first, self._has_begun = self._worker is None, False
        self._cancelled.unlink(missing_ok=True)
        request = request._replace(memory=self.memory, is_first=self._is_first, cancelled=str(self._cancelled))
        self._started().send("run", **request._asdict())

    def interrupt(self) -> None:
        """A worker that has yet to take up the request is interrupted when it does."""
        self._is_cancelled = True
        if not self._ahead:
            self._interrupt()

    def withdraw(self) -> bool:
        """End a worker that has yet to take up its request. False if it has, or if there is none."""
        if self._has_begun or not self._request:
            return False
        self._request = None
        self.close()
        return True

    def _interrupt(self) -> None:
        if self._worker and self._has_begun and self._worker.is_busy:
            self._cancelled.touch()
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
            case "imported":
                self.memory["modules"] = list(
                    dict.fromkeys([*self.memory.get("modules", ()), *report.fields["modules"]])
                )
            case "began" | "resumed":
                self._has_begun, self._ahead = True, "" if report.kind == "resumed" else self._ahead
                if self._ahead == "ending" or (self._is_cancelled and not self._ahead):
                    self._interrupt()
            case "loaded":
                self._ahead = "loaded" if self._ahead == "loading" else self._ahead
            case "declined":
                self._declined(report.fields["reason"])
            case "restart" | "exited" | "ended" if self._ahead:
                return self._after_loading(report)
            case "restart" | "exited":
                return self._replace(report)
            case "ended":
                return self._ended(report.fields["status"])
            case _:
                return report if report.kind == "wrote" or not self._ahead else None
        return None

    def close(self) -> None:
        """A run that is loaded ahead gets to tear down."""
        if self._worker:
            self._worker.close(gently=self._ahead in ("loading", "loaded"))
        self._worker = None

    def _declined(self, reason: str | None) -> None:
        self._ahead, self._may_load_ahead = "ending", reason is None
        if reason:
            self._notify(f"each run will load the tests anew, since {reason}")

    def _after_loading(self, report: Reported) -> Reported | None:
        """The run that was loaded ahead has ended without running a test."""
        state, self._ahead, self._has_begun = self._ahead, "", False
        if report.kind != "ended" or state == "asked":  # If it died, we cannot tell who has read the request.
            self.close()
            self._restarts += 1
        if why := report.fields.get("why"):
            self._notify(f"restarting: {why}")
        if self._request and self._is_cancelled:
            return self._ended(1)
        if self._request:
            self.run(self._request)
        elif not self._worker and self._restarts <= MAX_RESTARTS:
            self.warm()
            if report.kind == "restart":
                self.load_ahead()
        return None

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
