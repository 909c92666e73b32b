"""Which tests are affected and why, and so which may be left out or go without a new record."""

from collections.abc import Sequence
from typing import NamedTuple

from pyroaring import BitMap

from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LastRun
from redfirst.core.model.records import module_of
from redfirst.core.model.rules import UNOBSERVED, Because, Rule
from redfirst.core.model.suite import Record
from redfirst.core.rank.impact import Change
from redfirst.engine.workspace import LEVEL, Workspace

# Each run renews this share of the records that it need not, so that an error in one cannot last for ever.
RENEWED_SHARE = 0.02
LEAST_RENEWED = 3
PRECEDENCE = {rule: place for place, rule in enumerate(Rule)}


class Ground(NamedTuple):
    """Why one test is affected."""

    rule: Rule
    edit: Edit | None = None


def change_for(workspace: Workspace, tests: Sequence[Record]) -> Change:
    """What changed for each of these tests since it last ran."""
    return workspace.change_since({test.ran_at for test in tests})


def reached(workspace: Workspace, tests: Sequence[Record]) -> dict[str, Ground]:
    """The tests that the edits since they last ran affect."""
    if change := workspace.change_override:
        linked = [test.name for test in tests if change.is_linked(test)]
        return dict.fromkeys(linked, Ground(Rule.RUNS, change.edits()[0])) if linked else {}
    by_snapshot: dict[int, dict[int, str]] = {}
    for test in tests:
        if test.ran_at is not None:
            by_snapshot.setdefault(test.ran_at, {})[test.number] = test.name
    found, present = {}, workspace.present()
    for snapshot, names in by_snapshot.items():
        left = BitMap(names)
        selected = workspace.selector.between(snapshot, present)
        for edit, rule, numbers in sorted(selected, key=lambda each: (PRECEDENCE[each.rule], -len(each.tests))):
            found.update(dict.fromkeys(map(names.__getitem__, left & numbers), Ground(rule, edit)))
            left -= numbers
    return found


def candidates(workspace: Workspace) -> list[Record]:
    """Some tests, among which are all the affected ones. Any other is in a summary."""
    records, present = workspace.state.records, workspace.present()
    if workspace.environment_changed or workspace.change_override:
        return list(records.values())
    for snapshot in records.snapshots() if records.summaries else ():
        workspace.selector.between(snapshot, present)
    records.unpack(
        module_of(name) for pair in [*workspace.settings.pins, *workspace.state.notes.pairs] for name in pair
    )
    return list(records.values()) if workspace.settings.keep_order else records.unpacked


def candidates_without_comparing(workspace: Workspace) -> list[Record]:
    return list(workspace.state.records.values()) if has_yet_to_compare(workspace) else candidates(workspace)


def unreached(workspace: Workspace, tests: Sequence[Record]) -> list[Record]:
    """The tests whose record is as good as one of the present inputs."""
    if workspace.environment_changed and not workspace.change_override:
        return []
    names = reached(workspace, tests)
    return [test for test in tests if test.ran_at is not None and test.name not in names]


def affected(workspace: Workspace, tests: Sequence[Record]) -> dict[str, Ground]:
    """The tests that `--affected` runs, apart from those that must only run with one of them."""
    found = reached(workspace, tests)
    is_open_ended = workspace.environment_changed and not workspace.change_override
    for test in tests:
        if test.ran_at is None or (test.incomplete and test.was_skipped):
            found.setdefault(test.name, Ground(Rule.NEW if test.ran_at is None else Rule.SKIPPED))
        elif test.incomplete:
            if test.name not in found or (found[test.name].rule in UNOBSERVED and not test.is_failing):
                found[test.name] = Ground(Rule.INCOMPLETE)
        elif is_open_ended:
            found.setdefault(test.name, Ground(Rule.ENVIRONMENT))
    passed = _passed_on_these_inputs(workspace) if found else BitMap()
    for test in tests:
        if test.is_failing:
            is_edited = test.name in found and found[test.name].edit
            found.update({} if is_edited else {test.name: Ground(Rule.FAILING)})
        elif test.number in passed:
            found.pop(test.name, None)
    return found


def tallied(grounds: dict[str, Ground], tests: Sequence[Record]) -> list[Because]:
    """Each test counts once. The reasons with the most tests come first."""
    groups: dict[tuple[Rule, str], tuple[Edit | None, list[Record]]] = {}
    for test in tests:
        if ground := grounds.get(test.name):
            rule, edit = ground
            groups.setdefault((rule, edit.name if edit else ""), (edit, []))[1].append(test)
    found = []
    for (rule, name), (edit, members) in groups.items():
        seconds, names = round(sum(test.duration or 0.0 for test in members), 3), [test.name for test in members]
        found.append(Because(rule, len(names), seconds, name, _place(edit) if edit else "", names))
    return sorted(found, key=lambda because: (-because.tests, because.edit, because.rule))


def pending(workspace: Workspace) -> list[str]:
    """The tests that a change has reached since they last ran, and those that wait for their first run or a budget."""
    records, last = workspace.state.records, workspace.state.last_run or LastRun()
    names = reached(workspace, list(records.values()))
    waiting = [test for test in records.values() if test.ran_at is None or test.name in names]
    passed = _passed_on_these_inputs(workspace) if waiting else BitMap()
    due = [test.name for test in waiting if test.is_failing or test.number not in passed]
    never_run = [name for name in last.planned if name not in records]
    return list(dict.fromkeys([*due, *never_run, *(name for name in last.waiting if name not in last.outcomes)]))


def needing_no_record(workspace: Workspace, tests: Sequence[Record]) -> frozenset[str]:
    """The tests that run nothing that changed, apart from a few whose turn it is."""
    settings, notes = workspace.settings, workspace.state.notes
    if settings.order != "smart" or notes.environment.get(LEVEL, "block") != settings.level:
        return frozenset()
    whole = (test for test in unreached(workspace, tests) if test.passing and not test.incomplete)
    spared = [test for test in whole if not test.is_failing]
    count = max(int(RENEWED_SHARE * len(spared)), LEAST_RENEWED)
    # Snapshots are numbered one by one, so the turns go round the suite as it is edited.
    start = workspace.present() * count
    return frozenset(test.name for index, test in enumerate(spared) if (index - start) % len(spared) >= count)


def awaits_values(workspace: Workspace) -> bool:
    """Whether knowing the present values could spare some test."""
    selector, present = workspace.selector, workspace.present()
    snapshots = workspace.state.records.snapshots() - {present}
    is_outdated = (selector.values_at(n) and selector.is_outdated(n, present) for n in snapshots)
    return not selector.values_at(present) and any(is_outdated)


def has_yet_to_compare(workspace: Workspace) -> bool:
    """Whether selection would first have to compare values, which is slow."""
    present = workspace.present()
    snapshots = workspace.state.records.snapshots() - {present}
    return any(workspace.selector.has_yet_to_compare(snapshot, present) for snapshot in snapshots)


def _place(edit: Edit) -> str:
    line = edit.text.first_line or edit.line
    return f"{edit.path}:{line}" if edit.kind in ("function", "definition") and line and not edit.unread else ""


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
