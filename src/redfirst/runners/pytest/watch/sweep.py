"""What sets a sweep apart from pytest's other runs."""

import pytest

from redfirst.languages.python.real import Real
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.watch.hurrying import hurry
from redfirst.worker.recipe import SWEEP_SECONDS_AFTER_A_FAILURE


class Sweep:
    def __init__(self) -> None:
        self._end = float("inf")

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        compat.write_no_xml_report(session.config)  # The report is that of the affected tests.

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._end = min(self._end, Real.clock() + SWEEP_SECONDS_AFTER_A_FAILURE)
        if Real.clock() > self._end and report.when == "call":
            self._session.shouldfail = "stopping to explain the failures"
            self._end = float("inf")  # If the order check clears them, the sweep goes on.

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: "pytest.ExceptionInfo[BaseException]") -> None:
        hurry(excinfo)
