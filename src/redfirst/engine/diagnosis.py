"""A run's causes: the new ones, those that stand from earlier runs, and those that were our order's doing."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from redfirst.core.model.findings import LastRun, LikelyCause
from redfirst.core.model.suite import FAILED, FLAKY, PASSED, Failure, Record, Result
from redfirst.core.triage import order_check, outcomes
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError

# The first trial follows every new failure, so it must be brief unless a failure has no other explanation.
USUAL_SECONDS = 1.5
UNEXPLAINED_SHARE = 0.3
# Of a cause with a suspect, this many tests are tried: those to read first, and an even sample of the rest.
MAX_TRIED = 40
MAX_PAIRS = 2000

TimedTrial = Callable[[Sequence[str], float], Sequence[Result]]
"""Runs these tests in this order in a fresh process. After so many seconds it raises TimeoutError."""


def causes_of(
    workspace: Workspace, run: LastRun, earlier: Sequence[LikelyCause], load_errors: Sequence[Record] = ()
) -> list[LikelyCause]:
    """New causes come first. A failure stands until its test passes, under its `earlier` cause until it reruns."""
    records = workspace.state.records
    passing = [records[name] for name, letter in run.outcomes.items() if letter in (PASSED, FLAKY) and name in records]
    failed = [records[name] for name, letter in run.outcomes.items() if letter == FAILED and name in records]
    new = [record for record in failed if not record.history.endswith(FAILED * 2)]
    standing = {name for name, record in records.items() if record.is_failing and name not in run.outcomes}
    kept = [_only(cause, standing) for cause in earlier if cause.read_first in standing]
    standing.difference_update(*(cause.tests for cause in kept))
    known = [record for record in failed if record.history.endswith(FAILED * 2)]
    known += [record for name, record in records.items() if name in standing]

    def triaged(failing: Sequence[Record]) -> list[LikelyCause]:
        if not failing:
            return []
        change = workspace.change_since({test.passed_at for test in failing})
        return outcomes.causes(workspace.state, workspace.language, change, failing, passing)

    return [*triaged([*load_errors, *new]), *(cause._replace(new=False) for cause in [*triaged(known), *kept])]


def triage_again(workspace: Workspace) -> None:
    """Find the last run's causes anew, after a merge or against a change that the user named."""
    if last := workspace.state.last_run:
        # No record tells of a file that did not load, or of a failure that the order caused.
        apart = {
            c.read_first: c for c in last.causes if c.read_first not in workspace.state.records or c.basis == "order"
        }
        blamed = {test for cause in apart.values() for test in cause.tests}
        rest = replace(last, outcomes={name: letter for name, letter in last.outcomes.items() if name not in blamed})
        edits = workspace.change_override.edits() if workspace.change_override else last.edits
        causes = sorted([*apart.values(), *causes_of(workspace, rest, ())], key=_rank)
        workspace.set_last_run(replace(last, causes=causes, edits=edits), ran_tests=False)


def check_order(
    workspace: Workspace,
    run: LastRun,
    own_order: Sequence[str],
    processes: Sequence[Sequence[str]],
    trial: TimedTrial,
    before: Mapping[str, Record],
) -> None:
    """Change the causes of the new failures that pass in the suite's own order. `before` has their earlier records."""
    limit, records = workspace.settings.order_check, workspace.state.records
    new = [cause for cause in run.causes if cause.new and cause.read_first in before]
    if not limit or not new:
        return
    deadline = time.monotonic() + limit

    def passed(names: Sequence[str]) -> dict[str, bool]:
        if time.monotonic() >= deadline:
            raise TimeoutError
        return {result.name: result.outcome != "failed" for result in trial(names, deadline - time.monotonic())}

    is_explained = all(cause.basis == "change" and cause.suspects[0].placed for cause in new)
    seconds = min(USUAL_SECONDS, limit) if is_explained else UNEXPLAINED_SHARE * limit
    own = [records.get(name) or Record(name) for name in own_order]
    findings: dict[str, order_check.OrderFinding] = {}
    untried = {test for cause in new for test in cause.tests if test in before}
    wanted = {test for cause in new for test in [cause.read_first, *cause.tests[:: -(-len(cause.tests) // MAX_TRIED)]]}
    try:
        # If the sample shows the order at work, the rest of the failures are tried too.
        while wanted:
            found = len(findings)
            for finding in order_check.check_order(passed, own, processes, wanted & untried, seconds):
                # A trial has one process. That a test passes there says nothing about a failure that takes several.
                if finding.others or len(processes) == 1:
                    findings[finding.test] = finding
            untried -= wanted
            wanted = untried.copy() if len(findings) > found else set()
    except TimeoutError:
        workspace.notify(f"{limit:g} s were not enough to tell whether the order caused a failure: redfirst recheck")
    except (UserError, OSError, KeyboardInterrupt):
        workspace.notify("whether the order caused a failure was not checked: redfirst recheck")
    if findings:
        _apply(workspace, run, findings, before)


def _apply(
    workspace: Workspace, run: LastRun, findings: Mapping[str, order_check.OrderFinding], before: Mapping[str, Record]
) -> None:
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for finding in findings.values():
        groups.setdefault((finding.kind, tuple(finding.others)), []).append(finding.test)
    rest = replace(run, outcomes={name: letter for name, letter in run.outcomes.items() if name not in findings})
    records, pairs, causes = workspace.state.records, [], []
    for (kind, others), tests in groups.items():
        failure = records[tests[0]].failure or Failure()
        cause = LikelyCause(
            tests[0], tests, tests, [], failure.message, "order" if others else "code", site=failure.site
        )
        causes.append(
            cause._replace(
                other_tests=others, needs_others=kind == "needs", unexplained=not others, same_inputs=not others
            )
        )
        pairs += [(other, test) if kind == "needs" else (test, other) for test in tests for other in others]
        for test in tests:
            # It has passed since, so its failure does not stand. It stays pending, as it has no new record.
            history = before[test].history + (FLAKY if kind == "flaky" else "")
            workspace.set_record(before[test]._replace(history=history, placement=records[test].placement))
    standing = [cause for cause in run.causes if not cause.new or cause.read_first not in records]
    found = [cause for cause in causes_of(workspace, rest, ()) if cause.new]
    run.causes = sorted([*standing, *found, *causes], key=_rank)
    notes = workspace.state.notes
    workspace.set_notes(notes._replace(pairs=list(dict.fromkeys([*map(tuple, notes.pairs), *pairs]))[-MAX_PAIRS:]))


def _rank(cause: LikelyCause) -> tuple[bool, bool]:
    return not cause.new, cause.basis == "order"


def _only(cause: LikelyCause, tests: set[str]) -> LikelyCause:
    kept = [test for test in cause.tests if test in tests]
    suspects = [suspect._replace(failing=min(suspect.failing, len(kept))) for suspect in cause.suspects]
    return cause._replace(tests=kept, most_specific=[t for t in cause.most_specific if t in tests], suspects=suspects)
