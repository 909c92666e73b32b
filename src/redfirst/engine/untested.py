"""The changed lines that no test ran."""

from bisect import bisect_right
from collections.abc import Sequence

from pyroaring import BitMap

from redfirst.core.model.code import NOTHING, FileVersion, Unit
from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import FAILED, SKIPPED
from redfirst.core.proof.hunks import changed_lines, lines_of
from redfirst.engine import kept_source
from redfirst.engine.kept_source import KeptSource
from redfirst.engine.workspace import Workspace


def untested_lines(workspace: Workspace, run: LastRun, kept: KeptSource) -> dict[str, list[int]]:
    """By path. Only a recorded run of the whole suite can tell, so any other has none."""
    by_path: dict[str, dict[str, Edit]] = {}
    for edit in run.edits:
        if (
            edit.kind == "function"
            and edit.under_test
            and edit.status != "deleted"
            and not (edit.moved or edit.copy_of)
        ):
            by_path.setdefault(edit.path, {})[edit.name] = edit
    state = workspace.state
    if not by_path or run.ending or run.left_out or run.skipped or not run.outcomes.keys() >= state.records.keys():
        return {}
    edited = BitMap(edit.id for edits in by_path.values() for edit in edits.values())
    ran = BitMap(state.imported)
    for name, record in state.records.items():
        blocks = (record.failing if run.outcomes[name] == FAILED else record.passing) or NOTHING
        if run.outcomes[name] != SKIPPED:
            if record.ran_at is None or (record.ran_at != state.latest and blocks.intersect(edited)):
                return {}  # Its record is of earlier code.
            ran |= blocks
    suite, latest = state.suite(()), state.files(state.latest)
    has_blocks = ran.intersect(BitMap(suite.blocks - suite.functions)) or suite.blocks == suite.functions
    found = {}
    for path, edits in sorted(by_path.items()):
        version = latest.get(path)
        if version and version is workspace.files.get(path):
            lines = [
                line
                for unit, ids in version.numbered()
                if unit.name in edits and unit.version == edits[unit.name].version
                for line in _unrun(edits[unit.name], unit, ids, ran, bool(has_blocks))
            ]
            if lines := _really_changed(workspace, kept, version, lines):
                found[path] = lines
    return found


def _unrun(edit: Edit, unit: Unit, ids: Sequence[int], ran: BitMap, has_blocks: bool) -> list[int]:
    """The lines of a unit that lie only in blocks which did not run, and in one that changed."""
    is_entered = ids[0] in ran
    if is_entered and not has_blocks:
        return []
    starts: dict[int, list[int]] = {}
    for block, line in zip(ids, unit.block_lines or [unit.line], strict=False):
        starts.setdefault(line, []).append(block)
    firsts = sorted(starts)
    changed = set(edit.new_blocks).difference(edit.kept_blocks)
    new_steps = {new for _, new in edit.swaps}
    lines = []
    for step, line in zip(unit.steps, unit.step_lines, strict=False):
        blocks = starts[firsts[max(bisect_right(firsts, line) - 1, 0)]]
        is_changed = step in new_steps if new_steps and edit.status == "changed" else True
        if (
            line
            and is_changed
            and not changed.isdisjoint(blocks)
            and not (is_entered and any(b in ran for b in blocks))
        ):
            lines.append(line)
    return lines


def _really_changed(workspace: Workspace, kept: KeptSource, version: FileVersion, lines: list[int]) -> list[int]:
    """A changed block may hold unchanged lines, which the file's previous text tells apart."""
    old = kept.text_before(version) if lines else None
    new = None if old is None else kept.text(version) or kept_source.text_as_run(workspace, version)
    if new is None:
        return sorted(set(lines))
    differing = {index + 1 for _, inserted in changed_lines(lines_of(old), lines_of(new)) for index in inserted}
    return sorted(differing.intersection(lines))
