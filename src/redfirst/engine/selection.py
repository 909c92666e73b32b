"""Which tests a change can reach, and so which may be left out or go without a new record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pyroaring import BitMap

from redfirst.core.change.impact import Change
from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import Record
from redfirst.engine.workspace import Workspace

# Each run renews this share of the records that it need not, so that an error in one cannot last for ever.
RENEWED_SHARE = 0.02
LEAST_RENEWED = 3
LEVEL = "level"
"""Among the notes of the environment: `method` for as long as some record may lack its blocks."""


def change_for(workspace: Workspace, tests: Sequence[Record]) -> Change:
    """What changed for each of these tests since it last ran."""
    return workspace.change_since({test.ran_at for test in tests})


def unreached(workspace: Workspace, tests: Sequence[Record], by_block: bool = True) -> list[Record]:
    """The tests whose record is as good as one of the present inputs."""
    change = change_for(workspace, tests)
    by_block = by_block and _has_blocks(workspace)
    return [test for test in tests if _can_be_trusted(test) and not change.can_reach(test, by_block)]


def unaffected(workspace: Workspace, tests: Sequence[Record]) -> list[Record]:
    """The tests that `--affected` leaves out."""
    spared = {test.name for test in unreached(workspace, tests)}
    passed = _passed_on_these_inputs(workspace) if len(spared) < len(tests) else BitMap()
    return [test for test in tests if not test.is_failing and (test.name in spared or test.number in passed)]


def reaching(workspace: Workspace, tests: Sequence[Record]) -> list[str]:
    """The tests that are linked to the change. For one that has passed on the present inputs there is no change."""
    change, passed = change_for(workspace, tests), _passed_on_these_inputs(workspace)
    return [test.name for test in tests if change.is_linked(test) and (test.is_failing or test.number not in passed)]


def why_all_run(workspace: Workspace, tests: Sequence[Record]) -> Edit | Literal["record", "environment"] | None:
    change = change_for(workspace, tests)
    if not any(map(_can_be_trusted, tests)):
        return "record"
    if change.is_open_ended:
        return "environment"
    return next((edit for edit in change.edits() if change.reach_of(edit).unbounded), None)


def pending(workspace: Workspace) -> list[str]:
    """The tests that a change has reached since they last ran, and those that wait for their first run or a budget."""
    records, last = workspace.state.records, workspace.state.last_run or LastRun()
    tests = list(records.values())
    change = replace(change_for(workspace, tests), is_open_ended=False, _nets={})
    reached = [test for test in tests if test.ran_at is None or change.can_reach(test, _has_blocks(workspace))]
    passed = _passed_on_these_inputs(workspace) if reached else BitMap()
    due = [test.name for test in reached if test.is_failing or test.number not in passed]
    never_run = [name for name in last.planned if name not in records]
    return list(dict.fromkeys([*due, *never_run, *(name for name in last.waiting if name not in last.outcomes)]))


def needing_no_record(workspace: Workspace, tests: Sequence[Record]) -> frozenset[str]:
    """The tests that run nothing that changed, apart from a few whose turn it is."""
    settings, notes = workspace.settings, workspace.state.notes
    if settings.order != "smart" or notes.environment.get(LEVEL, "block") != settings.level:
        return frozenset()
    spared = [test for test in unreached(workspace, tests, by_block=False) if test.passing and not test.is_failing]
    count = max(int(RENEWED_SHARE * len(spared)), LEAST_RENEWED)
    # Snapshots are numbered one by one, so the turns go round the suite as it is edited.
    start = workspace.present() * count
    return frozenset(test.name for index, test in enumerate(spared) if (index - start) % len(spared) >= count)


def _can_be_trusted(test: Record) -> bool:
    return test.ran_at is not None and not test.incomplete


def _has_blocks(workspace: Workspace) -> bool:
    return workspace.state.notes.environment.get(LEVEL) != "method"


def _passed_on_these_inputs(workspace: Workspace) -> BitMap:
    """The numbers of the tests that passed on an earlier snapshot to which the project has come back."""
    state, found = workspace.state, BitMap()
    if workspace.environment_changed or workspace.change_override:
        return found
    present = state.snapshots[workspace.present()]
    for snapshot, numbers in state.passes.items():
        if state.snapshots[snapshot].issubset(present) and not workspace.edits(snapshot):
            found |= numbers
    return found
