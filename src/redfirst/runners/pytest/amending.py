"""Makes pytest's own summary, reports and exit status agree with what the order check found."""

from collections.abc import Callable, Container, Iterable
from typing import Literal

import pytest

from redfirst.core.model.suite import Result
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.collect.placement import name_of

PHASES: tuple[Literal["setup", "call", "teardown"], ...] = ("setup", "call", "teardown")


class Amending:
    def __init__(self, may_change: Callable[[str], bool]) -> None:
        """`may_change` tells the tests whose passing may be taken back."""
        self.name_of: Callable[[str], str] = lambda nodeid: nodeid
        self._may_change = may_change
        self._reports: dict[str, list[pytest.TestReport]] = {}

    @pytest.hookimpl(trylast=True)  # By then a failed subtest has failed its test's own report.
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed or (report.when == "call" and self._may_change(self.name_of(report.nodeid))):
            self._reports.setdefault(self.name_of(report.nodeid), []).append(report)

    def amend(self, session: pytest.Session, results: Iterable[Result]) -> None:
        replacements = {}
        for result in results:
            if earlier := self._reports.pop(result.name, None):
                replacements[earlier[0].nodeid] = [_report(earlier[0], result, phase) for phase in PHASES]
                session.testsfailed += (result.outcome == "failed") - sum(report.failed for report in earlier)
        plugins = session.config.pluginmanager.get_plugins()
        ours = [plugin for plugin in plugins if type(plugin).__module__.startswith("redfirst.")]
        compat.replace_reports(session, replacements, ours)


def run_the_rest(session: pytest.Session, done: Container[str], is_cleared: Callable[[pytest.Session], bool]) -> bool:
    """Go on with a run that `-x` had stopped at a failure which our order caused."""
    rest = [item for item in session.items if name_of(item) not in done]
    for item, following in zip(rest, [*rest[1:], None], strict=False):
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if session.shouldfail and not is_cleared(session):
            raise session.Failed(session.shouldfail)
        if session.shouldstop:
            raise session.Interrupted(session.shouldstop)
    return True


def _report(like: pytest.TestReport, result: Result, phase: Literal["setup", "call", "teardown"]) -> pytest.TestReport:
    has_failed = result.outcome == "failed" and phase == "call"
    message = f"in the suite's own order: {result.failure.message if result.failure else 'it fails'}"
    return pytest.TestReport(
        like.nodeid,
        like.location,
        like.keywords,
        "failed" if has_failed else "passed",
        message if has_failed else None,
        phase,
        duration=like.duration if phase == "call" else 0,
        start=like.start,
        stop=like.stop,
        user_properties=like.user_properties,
    )
