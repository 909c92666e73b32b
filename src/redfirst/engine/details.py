"""A run's proofs, diffs and untested lines."""

import re
from collections.abc import Iterator, Mapping, Sequence

from redfirst.core.model.code import FileVersion
from redfirst.core.model.details import Details
from redfirst.core.model.findings import LastRun, Suspect
from redfirst.core.proof.hunks import changed_lines, is_binary, lines_of
from redfirst.engine import kept_source, saved_proofs, source_history
from redfirst.engine.kept_source import KeptSource
from redfirst.engine.untested import untested_lines
from redfirst.engine.workspace import Workspace

MAX_SUSPECTS_A_CAUSE = 3
MAX_DIFFS = 30
MAX_FILES_FROM_GIT = 3
MAX_COMMITS = 5


def details_of(workspace: Workspace, run: LastRun) -> Details:
    """What cannot be found out is left out. A green run with no edits costs nothing."""
    if not run.edits and not run.causes and not workspace.settings.fail_untested:
        return Details()
    saved = saved_proofs.load(workspace, run) if run.causes else {}
    proofs = {proof.test: proof for proof in saved_proofs.for_people(workspace.root, saved.values())}
    with kept_source.opened(workspace) as kept:
        diffs = _Diffs(workspace, kept, run)
        return Details(
            {cause.read_first: proofs[cause.read_first] for cause in run.causes if cause.read_first in proofs},
            diffs.of_suspects(),
            untested_lines(workspace, run, kept),
            diffs.first_lines,
        )


class _Diffs:
    def __init__(self, workspace: Workspace, kept: KeptSource, run: LastRun) -> None:
        self.first_lines: dict[str, int] = {}
        self._run = run
        # A run that did not get to its tests leaves the store's present files as they were.
        is_kept = run.ending and run.snapshot in workspace.state.snapshots
        self._files = workspace.state.files(run.snapshot) if is_kept else workspace.files
        self._workspace = workspace
        self._kept = kept
        self._texts: dict[FileVersion, bytes | None] = {}
        self._asked_git = 0

    def of_suspects(self) -> dict[str, list[str]]:
        state, run = self._workspace.state, self._run
        wanted: dict[str, tuple[Suspect, int]] = {}
        for cause in run.causes:
            record = state.records.get(cause.read_first)
            snapshot = record.passed_at if record else run.before or self._workspace.before
            for suspect in cause.suspects[:MAX_SUSPECTS_A_CAUSE] if snapshot in state.snapshots else ():
                if snapshot and suspect.status != "unchanged" and kept_source.file_of(suspect.path):
                    wanted.setdefault(suspect.name, (suspect, snapshot))
        chosen = list(wanted.values())[:MAX_DIFFS]
        standings = source_history.standings(self._workspace.root, {suspect.path for suspect, _ in chosen})
        files = {snapshot: state.files(snapshot) for snapshot in {snapshot for _, snapshot in chosen}}
        diffs = [(suspect, list(self._diff(suspect, files[snapshot]))) for suspect, snapshot in chosen]
        # The text of some files may not be shown. The number of their first changed line tells no secret.
        shown = source_history.SHOWN
        return {suspect.name: lines for suspect, lines in diffs if lines and standings[suspect.path] in shown}

    def _diff(self, suspect: Suspect, earlier: Mapping[str, FileVersion]) -> Iterator[str]:
        old, new = (kept_source.version_of(suspect.path, files) for files in (earlier, self._files))
        texts = [self._text(version) if version else b"" for version in (old, new)]
        if any(text is None or is_binary(text) for text in texts):
            return
        before, after = ([line.rstrip() for line in lines_of(text)] for text in texts)
        old_own, new_own = _lines_of(suspect, old, before), _lines_of(suspect, new, after)
        before, after = [before[index] for index in old_own], [after[index] for index in new_own]
        for removed, inserted in changed_lines(before, after):
            if suspect.name == suspect.path and old and after:
                self.first_lines.setdefault(suspect.name, min(inserted.start + 1, len(after)))
            yield from (f"-{before[index].decode(errors='replace')}" for index in removed)
            yield from (f"+{after[index].decode(errors='replace')}" for index in inserted)

    def _text(self, version: FileVersion) -> bytes | None:
        if version not in self._texts:
            text = self._kept.text(version)
            if text is None and version is self._files.get(version.path):
                text = kept_source.text_as_run(self._workspace, version)
            elif text is None and self._asked_git < MAX_FILES_FROM_GIT:
                self._asked_git += 1
                text = source_history.text_with_digest(self._workspace.root, version.path, version.digest, MAX_COMMITS)
            self._texts[version] = text
        return self._texts[version]


def _lines_of(suspect: Suspect, version: FileVersion | None, lines: Sequence[bytes]) -> Sequence[int]:
    """The lines of a file, counted from 0, that hold a suspect."""
    if suspect.name == suspect.path:
        return range(len(lines))
    unit = next((unit for unit in (version.units if version else ()) if unit.name == suspect.name), None)
    if unit is None:
        return ()
    own = sorted({line - 1 for line in unit.step_lines if 0 < line <= len(lines)})
    if own:
        return own
    # A compiler gives a constant no line.
    assignment = re.compile(rb"\b%b\s*=" % re.escape(re.split("[.#]", unit.symbol)[-1].encode()))
    return [index for index, line in enumerate(lines) if assignment.search(line)][:1]
