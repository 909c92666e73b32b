"""Tells the values that an edit has changed from those that differ at each import, by importing once more."""

from collections.abc import Callable

from redfirst.engine.workspace import Workspace

# An order of two items is the same by chance half of the time.
MOST_TRIES = 2
MAX_STEADY = 2000


def check(workspace: Workspace, take_again: Callable[[], bytes | None]) -> None:
    """`take_again` gives the packed values of a new process. It is called only if an untried place is in doubt."""
    for _ in range(MOST_TRIES):
        doubted = _doubted(workspace)
        if not doubted or not (second := take_again()):
            return
        notes, found = workspace.state.notes, workspace.selector.unsteady_in(workspace.present(), second)
        steady = {**notes.steady, **{place: notes.steady.get(place, 0) + 1 for place in sorted(doubted - found)}}
        workspace.set_steadiness(found.union(notes.unsteady), dict(list(steady.items())[-MAX_STEADY:]))


def _doubted(workspace: Workspace) -> set[str]:
    selector, present, steady = workspace.selector, workspace.present(), workspace.state.notes.steady
    found: set[str] = set()
    for snapshot in workspace.state.records.snapshots() - {present}:
        selector.between(snapshot, present)
        found |= selector.observed(snapshot, present).doubted
    return {place for place in found if steady.get(place, 0) < MOST_TRIES}
