"""The changed lines that no test ran."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from posixpath import dirname

from pyroaring import BitMap

from redfirst.core.model.code import NOTHING, FileVersion, Unit
from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import SKIPPED
from redfirst.core.model.view import StateView
from redfirst.core.proof.hunks import changed_lines, lines_of
from redfirst.engine import kept_source
from redfirst.engine.kept_source import KeptSource
from redfirst.engine.workspace import Workspace
from redfirst.languages.python.sections import lines_in_functions

TEST_FILE = re.compile(r"(^|/)test_\w*\.py$|_test\.py$")


def fails_gate(workspace: Workspace, run: LastRun) -> bool:
    """For `--fail-untested`, once the run is concluded. It says so if it cannot tell."""
    state = workspace.state
    if not workspace.settings.fail_untested or run.ending:
        return False
    since = _open_since(workspace)
    if workspace.before is None and not run.edits and not since:
        workspace.notify("--fail-untested was not applied, since there is no earlier record or commit to compare with")
    elif (run.edits or since) and _all_that_ran(state, run) is None:
        workspace.notify("--fail-untested was not applied, since some tests that may run the changed lines did not run")
    else:
        with kept_source.opened(workspace) as kept:
            fails = bool(untested_lines(workspace, run, kept))
        workspace.set_notes(state.notes._replace(untested_since=(since or workspace.before) if fails else None))
        if fails:
            workspace.notify("--fail-untested fails this run, since no test ran some of the changed lines")
        return fails
    return False


def _open_since(workspace: Workspace) -> int | None:
    since = workspace.state.notes.untested_since
    return since if workspace.settings.fail_untested and since in workspace.state.snapshots else None


def untested_lines(workspace: Workspace, run: LastRun, kept: KeptSource) -> dict[str, list[int]]:
    """By path. Only a recorded run of every test that the change can reach is able to tell, so any other has none."""
    state = workspace.state
    by_path: dict[str, dict[str, Edit]] = {}
    since = _open_since(workspace)
    for edit in [*run.edits, *workspace.edits(since, state.latest)]:
        is_own_code = edit.kind == "function" and edit.under_test and not (edit.moved or edit.copy_of)
        if edit.status != "deleted" and (is_own_code or (edit.unread and edit.path.endswith(".py"))):
            by_path.setdefault(edit.path, {})[edit.name] = edit
    if not by_path or (ran := _all_that_ran(state, run)) is None:
        return {}
    suite, latest = state.suite(()), state.files(state.latest)
    has_blocks = ran.intersect(BitMap(suite.blocks - suite.functions)) or suite.blocks == suite.functions
    homes = {dirname(path) for path, version in latest.items() if version.under_test}
    found = {}
    for path, edits in sorted(by_path.items()):
        version = latest.get(path)
        if version is None or version is not workspace.files.get(path):
            continue
        if version.outline is not None:
            unrun = set(_unrun(version, edits, ran, has_blocks))
            found[path] = _changed(workspace, kept, version, unrun) if unrun else []
        elif dirname(path) in homes and dirname(path):  # No test loads this module, which lies among tested ones.
            found[path] = _changed(workspace, kept, version, None)
    return {path: lines for path, lines in found.items() if lines}


def _all_that_ran(state: StateView, run: LastRun) -> BitMap | None:
    """The blocks that the tests run in the code as it was last run, or None if that is not known."""
    if run.ending or run.left_out or len(state.records) - sum(t in state.records for t in run.outcomes) > run.skipped:
        return None
    test_files = [version for path, version in state.files(state.latest).items() if TEST_FILE.search(path)]
    homes = {dirname(version.path) for version in test_files if version.outline is not None}
    if any(version.outline is None and dirname(version.path) in homes for version in test_files):
        return None  # So far only a part of the suite has ever run.
    if any(summary.ran_at != state.latest for summary in state.records.summaries):
        return None
    ran = BitMap(state.imported).union(*(summary.ran for summary in state.records.summaries))
    for record in state.records.unpacked:
        if record.ran_at == state.latest:
            ran |= (record.failing if record.is_failing else record.passing) or NOTHING
        elif not record.history.endswith(SKIPPED):
            return None
    return ran


def _unrun(version: FileVersion, edits: Mapping[str, Edit], ran: BitMap, has_blocks: bool) -> Iterator[int]:
    for unit, ids in version.numbered():
        edit = edits.get(unit.name)
        if edit and edit.version == unit.version and (has_blocks or ids[0] not in ran):
            yield from _unrun_in(edit, unit, ids, ran if ids[0] in ran else BitMap())


def _unrun_in(edit: Edit, unit: Unit, ids: Sequence[int], ran: BitMap) -> Iterator[int]:
    """The lines of a unit that lie only in blocks which did not run, and in one that changed."""
    starts: dict[int, list[int]] = {}
    for block, line in zip(ids, unit.block_lines or [unit.line], strict=False):
        starts.setdefault(line, []).append(block)
    firsts = sorted(starts)
    changed = set(edit.blocks.new).difference(edit.blocks.kept)
    new_steps = {new for _, new in edit.text.swaps}
    for step, line in zip(unit.steps, unit.step_lines, strict=False):
        blocks = starts[firsts[max(bisect_right(firsts, line) - 1, 0)]]
        is_changed = not changed.isdisjoint(blocks) and (not new_steps or step in new_steps)
        if line and is_changed and not any(block in ran for block in blocks):
            yield line


def _changed(workspace: Workspace, kept: KeptSource, version: FileVersion, unrun: Collection[int] | None) -> list[int]:
    """Of these lines, or of all, those that changed. A changed block may hold unchanged lines, which the texts tell."""
    earlier = workspace.state.files(since).get(version.path) if (since := _open_since(workspace)) else None
    old = kept.text(earlier) if earlier else kept.text_before(version)
    new = kept.text(version) or kept_source.text_as_run(workspace, version)
    if new is None or (old is None and unrun is None):
        return sorted(unrun or ())
    lines = set(unrun or ())
    if version.path.endswith(".py"):  # A function's header runs as its module loads.
        lines = lines_in_functions(new) if unrun is None else lines & lines_in_functions(new)
    if old is not None:
        lines &= {index + 1 for _, inserted in changed_lines(lines_of(old), lines_of(new)) for index in inserted}
    return sorted(lines)
