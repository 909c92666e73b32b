"""Write results into the records, and triage the failures among them."""

import re
from collections.abc import Callable, Sequence

from redfirst.core.change.diff import edits_between
from redfirst.core.change.language import Language
from redfirst.core.model import history
from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LikelyCause
from redfirst.core.model.suite import FAILED, LETTERS, PASSED, Failure, Record, Result
from redfirst.core.model.view import StateView
from redfirst.core.rank.impact import Change
from redfirst.core.triage.causes import triage

SEVERITY = ("skipped", "passed", "flaky", "failed")
LONGEST_MESSAGE = 1000


def combined(first: Result, second: Result) -> Result:
    """One result for a test that was reported twice."""
    ran = first.ran | second.ran if first.ran is not None and second.ran is not None else first.ran or second.ran
    return Result(
        first.name,
        max(first.outcome, second.outcome, key=SEVERITY.index),
        (first.duration or 0) + (second.duration or 0),
        ran,
        first.failure or second.failure,
        first.xfailed or second.xfailed,
        first.incomplete or second.incomplete,
    )


def is_same_failure(first: Failure | None, second: Failure | None) -> bool:
    """Whether they differ only in what differs from run to run, such as line numbers, addresses and times."""

    def gist(failure: Failure) -> str:
        return re.sub(
            r"(0x|@)[0-9a-f]+|\d+", "", f"{failure.site} {failure.message[:LONGEST_MESSAGE]}".partition("\n")[0]
        )

    return first is not None and second is not None and gist(first) == gist(second)


def fails_anew(record: Record, failure: Failure | None, present: int) -> bool:
    """Whether this failure is news: the test was not failing, or an edit has made it fail in another way."""
    return not record.is_failing or (record.ran_at != present and not is_same_failure(record.failure, failure))


def flakes(recovered: Sequence[Record], present: int, change_between: Callable[[int, int], Change]) -> set[str]:
    """Of the tests that failed last time and pass now, those whose failure came or went on the same inputs."""

    def is_unexplained(test: Record, old: int | None, new: int | None) -> bool:
        if not old or not new or test.incomplete:
            return False
        change = change_between(old, new)
        is_placed = not any(map(change.is_unplaced, change.since(old)))
        then = test._replace(ran_at=old)
        return is_placed and not change.affects(then) and not change.is_linked(then)

    return {
        test.name
        for test in recovered
        if is_unexplained(test, test.ran_at, present)
        or (test.history.endswith(PASSED + FAILED) and is_unexplained(test, test.passed_at, test.ran_at))
    }


def updated(record: Record, result: Result, present: int, before: int | None, was_flake: bool, stamp: float) -> Record:
    """The record after this result. `before` is the snapshot that a test failing on its first run is compared with."""
    passing, failing, passed_at = record.passing, record.failing, record.passed_at
    failure = failing_since = None
    if result.outcome == "failed":
        failure = result.failure or Failure()
        failure = failure._replace(message=failure.message[:LONGEST_MESSAGE])
        is_same = record.failure and record.failure.site.rpartition(":")[0] == failure.site.rpartition(":")[0]
        failing_since = record.failing_since if is_same and not fails_anew(record, failure, present) else present
        if passed_at is None:
            passed_at = record.ran_at if record.history.endswith(PASSED) else None if record.history else before
        failing = failing if result.ran is None else result.ran
    elif result.outcome != "skipped" or result.xfailed:
        passing = passing if result.ran is None else result.ran
        passed_at = present if result.ran is not None or record.ran_at == present else passed_at
        if passing is not None:
            failing = None
    elif passing is None or passed_at is None:
        passing, failing = passing if result.ran is None else result.ran, None
    duration = record.duration
    # A failure cuts a test short, and one slow run may be only a cold cache.
    if result.duration is not None and (duration is None or result.outcome == "passed"):
        duration = result.duration if duration is None else (duration + result.duration) / 2
    return record._replace(
        passing=passing,
        failing=failing,
        duration=duration,
        history=history.extended(record.history, LETTERS[result.outcome], was_flake),
        ran_at=present if result.ran is not None or result.outcome == "skipped" else record.ran_at,
        passed_at=passed_at,
        failing_since=failing_since,
        stamp=stamp,
        failure=failure,
        # What a failing or a skipped test ran says too little of what it runs when it passes.
        incomplete=(record.incomplete and (result.ran is None or result.outcome == "failed"))
        or (record.is_failing and result.ran is None and result.outcome == "passed")
        or (result.outcome == "skipped" and not result.xfailed)
        or result.incomplete,
    )


def causes(
    state: StateView, language: Language, change: Change, failing: Sequence[Record], passing: Sequence[Record]
) -> list[LikelyCause]:
    """Triage against the change since each failing test last passed."""
    culpable: dict[tuple[int | None, int | None], Sequence[Edit]] = {}

    def edits_of(test: Record) -> Sequence[Edit]:
        span = test.passed_at, test.failing_since
        if span not in culpable:
            culpable[span] = change.since(test.passed_at)
            if change.files and test.passed_at and test.failing_since:
                # What was edited after it began to fail did not break it.
                earlier = {edit.key for edit in edits_between(state, test.passed_at, test.failing_since, language)}
                culpable[span] = [edit for edit in culpable[span] if edit.key in earlier]
        return culpable[span]

    return triage(failing, passing, state.suite(()).functions, change, state.locate, edits_of) if failing else []
