"""What the plugin prints: its notices, the first failure at once, and the causes at the end."""

import sys
from collections.abc import Container, Generator
from typing import Any

import pytest

from redfirst.core.model.findings import LastRun
from redfirst.languages.python.real import Real
from redfirst.report import terminal
from redfirst.report.text import counted, printable


class Display:
    def __init__(self, config: pytest.Config) -> None:
        self.fold = False
        self.last: LastRun | None = None
        self.details = terminal.NO_DETAILS
        self.known: Container[str] = ()
        """The tests that were failing before this run."""
        self._config = config
        self._held: list[str] | None = []
        self._started = Real.clock()
        self._has_failed = False

    def notify(self, text: str) -> None:
        """Print a line, or hold it until pytest has printed its own header."""
        line = f"redfirst: {printable(text)}"
        if self._held is not None:
            self._held.append(line)
        elif reporter := self._reporter():
            reporter.write_line(line)
        else:
            print(line, file=sys.stderr)

    def hold(self) -> None:
        self._held = self._held or []

    def pytest_unconfigure(self) -> None:
        self.release()

    def release(self) -> None:
        held, self._held = self._held or [], None
        for line in held:
            self.notify(line.removeprefix("redfirst: "))

    @pytest.hookimpl(optionalhook=True)
    def pytest_report_collectionfinish(self) -> list[str]:
        held, self._held = self._held or [], None
        return held

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.failed or self._has_failed or report.nodeid in self.known or not (reporter := self._reporter()):
            return
        self._has_failed = True
        option = self._config.option
        writer = self._config.get_terminal_writer()
        reporter.ensure_newline()
        if writer.width_of_current_line:
            writer.line()
        elapsed = Real.clock() - self._started
        writer.line(
            f"first {'new ' if self.known else ''}failure after {elapsed:.1f} s: {printable(report.nodeid)}",
            red=True,
            bold=True,
        )
        # With -x or --pdb, pytest itself shows it next.
        if option.tbstyle != "no" and option.maxfail != 1 and not getattr(option, "usepdb", False):
            report.toterminal(writer)
            writer.line()
        writer.flush()

    @pytest.hookimpl(wrapper=True, tryfirst=True, optionalhook=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        last = self.last
        folded: set[str] = set()
        if last and self.fold:
            folded = {test for cause in last.failures for test in cause.tests if test != cause.read_first}
            folded.intersection_update(last.outcomes)
            unfolded = terminalreporter.getreports

            def getreports(name: str) -> list[Any]:
                return [
                    r for r in unfolded(name) if not (r.failed and folded & {r.nodeid, r.nodeid.rpartition("@")[0]})
                ]

            terminalreporter.getreports = getreports
        try:
            yield
        finally:
            vars(terminalreporter).pop("getreports", None)
        if last:
            if terminal.has_news(last):
                terminalreporter.write_sep("=", terminal.title(last), red=last.state != "passed")
            for line in terminal.causes(last, details=self.details):
                terminalreporter.write_line(line, bold=line.startswith("read first"))
            if folded:
                terminalreporter.write_line(f"redfirst: {counted(len(folded), 'traceback')} folded away")
            for line in terminal.remarks(last, self.details):
                terminalreporter.write_line(line, yellow=True)
        self.release()

    def _reporter(self) -> Any:
        return self._config.pluginmanager.get_plugin("terminalreporter")
