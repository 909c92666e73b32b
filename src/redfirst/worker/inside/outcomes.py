"""From pytest's reports of one test to its outcome, for recorded runs and trials alike."""

from typing import Literal

import pytest


class Tally:
    """A test may have many reports: one for each phase, each subtest and each rerun."""

    def __init__(self) -> None:
        self.failed_report: pytest.TestReport | None = None
        self.error: BaseException | None = None
        """The exception behind the first failed report, if it has one."""
        self._calls: list[pytest.CallInfo[None]] = []
        self._has_passed = self._was_skipped = self._was_rerun = self._was_expected = False

    def called(self, call: "pytest.CallInfo[None]") -> None:
        self._calls.append(call)  # Only its report tells whether it failed, and other plugins may yet fill it in.

    def reported(self, report: pytest.TestReport) -> None:
        if report.failed and not self.failed_report:
            calls = (call for call in reversed(self._calls) if (call.when, call.start) == (report.when, report.start))
            excinfo = next((call.excinfo for call in calls), None)
            self.failed_report, self.error = report, excinfo.value if excinfo else None
        self._was_rerun |= str(report.outcome) == "rerun"
        self._has_passed |= report.passed and report.when == "call"
        self._was_skipped |= report.skipped
        self._was_expected |= report.skipped and report.when == "call" and hasattr(report, "wasxfail")
        if report.when == "teardown":
            self._calls = []

    @property
    def outcome(self) -> Literal["passed", "failed", "skipped", "flaky"] | None:
        """None if the test itself was not run, as under `--setup-only`."""
        if self.failed_report:
            return "failed"
        if self._has_passed:
            return "flaky" if self._was_rerun else "passed"
        return "skipped" if self._was_skipped else None

    @property
    def xfailed(self) -> bool:
        return self._was_expected and self.outcome == "skipped"
