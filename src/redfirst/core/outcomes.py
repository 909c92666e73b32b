"""Write results into the records, and triage the failures among them."""

from collections.abc import Collection, Sequence
from functools import cache

from pyroaring import FrozenBitMap

from redfirst.core import history
from redfirst.core.change import Edit
from redfirst.core.findings import Cause
from redfirst.core.impact import Change, measure
from redfirst.core.ledger import Ledger
from redfirst.core.suite import FAILED, LETTERS, PASSED, Failure, Record, Result
from redfirst.core.triage import triage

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
    )


def flakes(ledger: Ledger, recovered: Sequence[Record], present: int) -> set[str]:
    """Of the tests that failed last time and pass now, those whose failure came or went with no change in reach."""

    @cache
    def reach(old: int, new: int) -> FrozenBitMap:
        return measure(ledger, new, {old}).reach(old)

    def is_unexplained(test: Record, old: int | None, new: int | None) -> bool:
        return bool(old and new and not reach(old, new).intersect(test.ran | (test.failing or test.ran)))

    return {
        test.name
        for test in recovered
        if is_unexplained(test, test.snapshot, present)
        or (test.history.endswith(PASSED + FAILED) and is_unexplained(test, test.baseline, test.snapshot))
    }


def remember(record: Record, result: Result, present: int, before: int | None, was_flake: bool, stamp: float) -> None:
    """Update a record. `before` is the snapshot that a test failing on its first run is compared with."""
    if result.outcome == "failed":
        failure = result.failure or Failure()
        if record.failure is None or record.failure.site.rpartition(":")[0] != failure.site.rpartition(":")[0]:
            record.broken = present
        if not record.history and record.baseline is None:
            record.baseline = before
        record.failure = failure._replace(message=failure.message[:LONGEST_MESSAGE])
        record.failing = record.failing if result.ran is None else result.ran
    elif result.outcome != "skipped":
        record.failure = record.broken = None
        if result.ran is not None:
            record.passing, record.baseline = result.ran, present
        if record.passing is not None:
            record.failing = None
    else:
        record.failure = record.broken = None
        if record.passing is None or record.baseline is None:
            record.passing, record.failing = result.ran, None
    # A failure cuts a test short, and one slow run may be only a cold cache.
    if result.duration is not None and (record.duration is None or result.outcome == "passed"):
        record.duration = result.duration if record.duration is None else (record.duration + result.duration) / 2
    if result.ran is not None or result.outcome == "skipped":
        record.snapshot = present
    record.history = history.extended(record.history, LETTERS[result.outcome], was_flake)
    record.stamp = stamp


def causes(
    ledger: Ledger,
    present: int,
    failing: Sequence[Record],
    passing: Collection[Record],
    given: Change | None = None,
    unknown: bool = False,
) -> list[Cause]:
    """Triage against the change since each failing test last passed, or against a `given` one."""
    if not failing:
        return []

    def all_run(edit: Edit) -> bool:
        return all(edit.id in (test.failing or test.ran) for test in failing)

    change = given or measure(ledger, present, {test.baseline for test in failing}, only_runners=all_run)
    change.unknown = change.unknown or unknown
    culpable: dict[tuple[int | None, int | None], Sequence[Edit]] = {}

    def edits_of(test: Record) -> Sequence[Edit]:
        span = test.baseline, test.broken
        if span not in culpable:
            culpable[span] = change.since(test.baseline)
            if not given and test.baseline is not None and test.broken not in (None, present):
                # What was edited after it began to fail did not break it.
                earlier = {edit.name for edit in ledger.edits(test.baseline, test.broken or present)}
                culpable[span] = [edit for edit in culpable[span] if edit.name in earlier]
        return culpable[span]

    functions = ledger.suite(()).functions
    return triage(failing, [test.ran for test in passing], functions, change, ledger.locate, edits_of)
