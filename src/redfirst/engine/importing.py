"""Putting another tool's coverage in place of a workspace's records. Each element becomes a function of one block."""

import hashlib
from array import array
from collections.abc import Iterable, Mapping

from pyroaring import FrozenBitMap

from redfirst.core.model import keys
from redfirst.core.model.code import FileVersion, Unit, pack
from redfirst.core.model.findings import LastRun
from redfirst.core.model.state import ProjectState
from redfirst.core.model.suite import NO_PLACEMENT, Record
from redfirst.core.model.view import StateView
from redfirst.engine.diagnosis import triage_again
from redfirst.engine.workspace import RunnerKind, Workspace
from redfirst.formats.matrix import Matrix
from redfirst.formats.naming import Matcher, placement_of

# A look-up by name unpacks only the sources that may hold it, so they are kept small.
ELEMENTS_PER_SOURCE = 1000
LARGEST_DIRECT_ID = 2**28


def _add_elements(state: ProjectState, elements: Mapping[int, str]) -> list[FileVersion]:
    """Add sources that hold these elements, by ascending id. The ids must be new to the state."""
    sources: list[FileVersion] = []
    ids, names = array("I", elements), list(elements.values())
    for start in range(0, len(ids), ELEMENTS_PER_SOURCE):
        part = slice(start, start + ELEMENTS_PER_SOURCE)
        outline = pack([Unit(name) for name in names[part]])
        source = state.version(keys.IMPORTED.key(str(len(sources))), hashlib.sha256(outline).hexdigest()[:16])
        source.under_test, source.outline, source.ids = True, outline, ids[part]
        source.functions = source.blocks = FrozenBitMap(ids[part])
        sources.append(source)
    state.counters["block"] = max(state.counters["block"], *ids[-1:], 0)
    return sources


def start_afresh(workspace: Workspace, kind: RunnerKind) -> StateView:
    """Empty the workspace, and return what it held. Block ids start again, but no other number is used twice."""
    old = workspace.state

    def emptied(state: ProjectState) -> ProjectState:
        fresh = ProjectState(counters=state.counters.copy())
        fresh.counters["block"] = 0
        return fresh

    workspace.rewrite(kind, emptied)
    return old


def fill(workspace: Workspace, matrix: Matrix) -> None:
    """Give an empty workspace the matrix's elements and tests."""
    if max(matrix.elements, default=0) < LARGEST_DIRECT_ID:
        elements = {number + 1: name for number, name in matrix.elements.items()}
        sets: Iterable[FrozenBitMap] = (numbers.shift(1) for numbers in matrix.sets)
    else:
        ids = {number: place for place, number in enumerate(matrix.elements, 1)}
        elements = dict(enumerate(matrix.elements.values(), 1))
        sets = (FrozenBitMap([ids[number] for number in numbers]) for numbers in matrix.sets)
    tests = zip(matrix.tests, sets, strict=True)
    workspace.rewrite(workspace.kind, lambda state: _covered(state, _add_elements(state, elements), tests))


def cover(workspace: Workspace, kind: RunnerKind, tests: Iterable[tuple[str, FrozenBitMap]]) -> None:
    """Record that these tests ran these blocks of the workspace's present files."""
    workspace.rewrite(kind, lambda state: _covered(state, workspace.files.values(), tests))


def _covered(
    state: ProjectState, files: Iterable[FileVersion], tests: Iterable[tuple[str, FrozenBitMap]]
) -> ProjectState:
    state.latest = now = state.snapshot(files)
    for name, ran in tests:
        record = state.record(name)._replace(passing=ran, placement=placement_of(name), incomplete=True)
        state.put(record._replace(ran_at=now, passed_at=now))
    state.notes = state.notes._replace(partial_snapshots=[now])
    return state


def inherit(workspace: Workspace, old: StateView) -> int:
    """Carry numbers, durations, outcomes and the last run over from the state that was replaced.

    Tests known only from reports stay even if they match none. Returns how many of the old records were kept.
    """
    state = workspace.state
    covered = sum(record.passing is not None for record in old.records.values())
    matcher = Matcher(state.records)
    renamed: dict[str, str] = {}
    heirs = set()
    for name, record in old.records.items():
        if name.isdecimal() and covered not in (0, len(state.records)):
            continue  # The lines have shifted, so the same number is another test.
        heir = name if name in state.records else None
        if heir is None and record.passing is None:
            classname, _, method = name.partition("#") if "#" in name else ("", "", name)
            heir = matcher.match(classname, method) or name
        if heir is None:
            continue
        renamed[name] = heir
        if heir in heirs:
            workspace.set_record(_with_outcome(state.records[heir], record))
        else:
            heirs.add(heir)
            fresh = workspace.record(heir)
            workspace.set_record(
                fresh._replace(
                    number=record.number,
                    duration=record.duration,
                    history=record.history,
                    stamp=record.stamp,
                    failure=record.failure,
                    placement=fresh.placement if record.placement is NO_PLACEMENT else record.placement,
                )
            )
    if old.last_run and (ran := [renamed[name] for name in old.last_run.outcomes if name in renamed]):
        outcomes = {name: state.records[name].history[-1:] for name in ran}
        run = LastRun(old.last_run.stamp, workspace.settings.order, outcomes=outcomes)
        workspace.set_last_run(run, ran_tests=False)
        workspace.assume_anything_changed()
        triage_again(workspace)
    return len(renamed)


def _with_outcome(record: Record, other: Record) -> Record:
    """Several reported cases make up one test of the matrix."""
    record = record._replace(duration=(record.duration or 0) + (other.duration or 0))
    if other.failure and not record.failure:
        return record._replace(failure=other.failure, history=other.history)
    return record


def foresee(workspace: Workspace, later: StateView) -> None:
    """Keep the records, and take the files of a state that continues this one as the present files."""

    def advanced(state: ProjectState) -> ProjectState:
        state.file_versions.update(later.file_versions)
        state.snapshots.update(later.snapshots)
        state.latest = later.latest
        state.counters["snapshot"] = max(state.snapshots)
        return state

    workspace.rewrite(workspace.kind, advanced)
