"""What a unittest run prints, and what it tells watch. unittest itself shows failures only at the end."""

import shutil
import sys
from collections.abc import Container, Mapping
from typing import TYPE_CHECKING

from redfirst.core.model.details import Details
from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import Failure
from redfirst.engine.workspace import Workspace
from redfirst.languages.python.real import Real
from redfirst.report import terminal
from redfirst.report.text import printable
from redfirst.runners.python.messages import Finished
from redfirst.worker.inside import messages
from redfirst.worker.recipe import send_result

if TYPE_CHECKING:
    from redfirst.runners.python.reporter import Reporter


class Display:
    def __init__(self, watch: "Reporter | None") -> None:
        self.known: Container[str] = ()
        """The tests that were failing before this run."""
        self.is_watched = watch is not None
        self._watch = watch
        self._stream = sys.stderr  # `--buffer` puts another in its place.
        self._started = Real.clock()
        self._has_failed = False

    def notify(self, text: str) -> None:
        self._print(f"redfirst: {printable(text)}")

    def _print(self, *lines: str) -> None:
        print(*lines, sep="\n", file=self._stream, flush=True)

    def planned(self, tests: int, closest: int, load_errors: Mapping[str, Failure]) -> None:
        if self._watch:
            self._watch.check_preloaded()
            self._watch.send(messages.Started(tests=tests, closest=closest))
            for name, failure in load_errors.items():
                self._watch.fail(name, failure.message, f"{failure.site}: {failure.message}")

    def began(self, name: str) -> None:
        if self._watch:
            self._watch.send(messages.Running(test=name))

    def stop_if_cancelled(self) -> None:
        if self._watch:
            self._watch.stop_if_cancelled()

    def finished(self, test: Finished, trace: str) -> None:
        name, has_failed = test["name"], test["outcome"] == "failed"
        if self._watch:
            if has_failed:
                self._watch.fail(name, Failure(*test["failure"] or ()).message, trace)
            self._watch.send(messages.Done(test=name, is_skipped=test["outcome"] == "skipped"))
        elif has_failed and not self._has_failed and name not in self.known:
            self._has_failed = True
            seconds = Real.clock() - self._started
            self._print(
                "", f"first {'new ' if self.known else ''}failure after {seconds:.1f} s: {printable(name)}", trace
            )

    def summarise(self, last: LastRun | None, details: Details) -> None:
        sys.stdout.flush()
        if lines := last and terminal.summary(last, shutil.get_terminal_size().columns, details):
            self._print(*lines)

    def ended(self, status: int, workspace: Workspace, last: LastRun | None) -> None:
        if self._watch:
            self._watch.tell_libraries()
            send_result(self._watch.pipe, status, workspace.root, workspace.settings.store, last)
