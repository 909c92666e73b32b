"""A run's causes: the new ones, and those that stand from earlier runs."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from redfirst.core.model.findings import Finding, LastRun, LikelyCause, Suspect
from redfirst.core.model.suite import FAILED, FLAKY, PASSED, Failure, Record
from redfirst.core.triage import outcomes
from redfirst.engine.workspace import Workspace


def causes_of(
    workspace: Workspace,
    run: LastRun,
    earlier: Sequence[LikelyCause],
    load_errors: Sequence[Record] = (),
    anew: Container[str] = (),
) -> list[LikelyCause]:
    """New causes come first. A failure stands until its test passes, under its `earlier` cause until it reruns.

    The tests in `anew` were failing already, but now fail in another way.
    """
    records = workspace.state.records
    passing = [records[name] for name, letter in run.outcomes.items() if letter in (PASSED, FLAKY) and name in records]
    failed = [records[name] for name, letter in run.outcomes.items() if letter == FAILED and name in records]
    new = [record for record in failed if not record.history.endswith(FAILED * 2) or record.name in anew]
    standing = {test.name for test in records.unpacked if test.is_failing and test.name not in run.outcomes}
    kept = [_only(cause, standing) for cause in earlier if cause.read_first in standing]
    standing.difference_update(*(cause.tests for cause in kept))
    known = [record for record in failed if record.history.endswith(FAILED * 2) and record.name not in anew]
    known += [record for record in records.unpacked if record.name in standing]
    # Among equals, the test to read stays the same, so that its proof still serves.
    read_before = {cause.read_first for cause in earlier}
    known.sort(key=lambda record: record.name not in read_before)

    def triaged(failing: Sequence[Record]) -> list[LikelyCause]:
        if not failing:
            return []
        change = workspace.change_since({test.passed_at for test in failing})
        return outcomes.causes(workspace.state, workspace.language, change, failing, passing)

    causes = [*triaged([*load_errors, *new]), *(cause._replace(new=False) for cause in [*triaged(known), *kept])]
    edited = {each.name: each for cause in causes for each in cause.suspects if each.status != "unchanged"}
    return [cause if cause.basis == "change" else _with_known_edits(cause, edited) for cause in causes]


def _with_known_edits(cause: LikelyCause, edited: Mapping[str, Suspect]) -> LikelyCause:
    """A test that first ran after an edit sees no change, but another failure may show that its suspect was edited."""
    suspects = [
        each._replace(status=known.status, line=known.line) if (known := edited.get(each.name)) else each
        for each in cause.suspects
    ]
    return cause._replace(suspects=suspects)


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
        causes = sorted([*apart.values(), *causes_of(workspace, rest, ())], key=rank)
        workspace.set_last_run(replace(last, causes=causes, edits=edits), ran_tests=False)


def causes_from(amended: Iterable[tuple[Finding, Failure | None]]) -> Iterator[LikelyCause]:
    """For the tests that failed in the run and passed in the suite's own order."""
    groups: dict[tuple[str, tuple[str, ...]], dict[str, Failure]] = {}
    for finding, failure in amended:
        if failure:
            groups.setdefault((finding.kind, tuple(finding.others)), {})[finding.test] = failure
    for (kind, others), failures in groups.items():
        tests, first = list(failures), next(iter(failures.values()))
        cause = LikelyCause(
            tests[0], tests, tests, [], first.message[: outcomes.LONGEST_MESSAGE], "code", site=first.site
        )
        if others:
            yield cause._replace(basis="order", other_tests=others, needs_others=kind == "needs")
        else:
            yield cause._replace(unexplained=True, same_inputs=True)


def rank(cause: LikelyCause) -> tuple[bool, bool]:
    return not cause.new, cause.basis == "order"


def _only(cause: LikelyCause, tests: set[str]) -> LikelyCause:
    kept = [test for test in cause.tests if test in tests]
    suspects = [suspect._replace(failing=min(suspect.failing, len(kept))) for suspect in cause.suspects]
    return cause._replace(tests=kept, most_specific=[t for t in cause.most_specific if t in tests], suspects=suspects)
