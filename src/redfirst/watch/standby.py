"""Keeps a standby process ready, and hands it the runs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from redfirst.errors import Unusable, UserError
from redfirst.watch.inbox import Inbox, Reported
from redfirst.worker import janitor
from redfirst.worker.inside import messages
from redfirst.worker.inside.messages import Request
from redfirst.worker.inside.protocol import FRESH
from redfirst.worker.launcher import Launcher
from redfirst.worker.process import Worker
from redfirst.worker.recipe import Recipe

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
        self._started().send(messages.Warm(memory=self.memory, for_sweep=for_sweep))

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
            self._worker.send(messages.LookAtStore())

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
        self._started().send(request)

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

    def receive(self, report: Reported) -> messages.RunMessage | None:
        """Deal with what concerns the process. What concerns the run is returned, and last of all its end."""
        if report.worker is not self._worker:
            return None
        match message := report.message:
            case messages.Remember(facts):
                self.memory.update(facts)
            case messages.Imported(modules):
                self.memory["modules"] = list(dict.fromkeys([*self.memory.get("modules", ()), *modules]))
            case messages.Began() | messages.Resumed():
                self._has_begun, self._ahead = True, "" if isinstance(message, messages.Resumed) else self._ahead
                if self._ahead == "ending" or (self._is_cancelled and not self._ahead):
                    self._interrupt()
            case messages.Loaded():
                self._ahead = "loaded" if self._ahead == "loading" else self._ahead
            case messages.Declined(reason):
                self._declined(reason)
            case messages.Restart() | messages.Exited() | messages.Ended() if self._ahead:
                return self._after_loading(message)
            case messages.Restart() | messages.Exited():
                return self._replace(message)
            case messages.Ended(status):
                return self._ended(status)
            case _ if isinstance(message, messages.OfRun) and (isinstance(message, messages.Wrote) or not self._ahead):
                return message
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

    def _after_loading(self, end: messages.Restart | messages.Exited | messages.Ended) -> messages.Ended | None:
        """The run that was loaded ahead has ended without running a test."""
        state, self._ahead, self._has_begun = self._ahead, "", False
        if (
            not isinstance(end, messages.Ended) or state == "asked"
        ):  # If it died, we cannot tell who has read the request.
            self.close()
            self._restarts += 1
        if isinstance(end, messages.Restart) and end.why:
            self._notify(f"restarting: {end.why}")
        if self._request and self._is_cancelled:
            return self._ended(1)
        if self._request:
            self.run(self._request)
        elif not self._worker and self._restarts <= MAX_RESTARTS:
            self.warm()
            if isinstance(end, messages.Restart):
                self.load_ahead()
        return None

    def _ended(self, status: int) -> messages.Ended:
        self._request, self._restarts = None, 0
        return messages.Ended(status)

    def _replace(self, end: messages.Restart | messages.Exited) -> messages.Ended | None:
        """A process that ends while it waits is replaced only when a run needs one, so a broken one cannot spin."""
        self.close()
        self._restarts += 1
        may_restart = isinstance(end, messages.Restart) and self._restarts <= MAX_RESTARTS
        if isinstance(end, messages.Restart) and end.why:
            self._notify(f"restarting: {end.why}")
        if not self._request:
            if may_restart:
                self.warm()
        elif not self._is_cancelled and (may_restart or not (self._is_first or self._has_begun)):
            self.run(self._request)
        else:
            return self._ended(end.status if isinstance(end, messages.Exited) else 1)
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
