"""Takes up what a run knew when it died. Only commands that answer questions do: the next run begins anew."""

import zlib
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from redfirst.core.model.code import FileVersion
from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import LETTERS, Result
from redfirst.engine import events, folders, journal, old_folders
from redfirst.engine.run import Run
from redfirst.engine.workspace import Notify, RunnerKind, Workspace
from redfirst.settings import Settings
from redfirst.store import codecs


def open_for_query(
    root: Path, settings: Settings, kind_named: Callable[[str], RunnerKind], notify: Notify
) -> Workspace:
    """Trouble with the store raises a `UserError`."""
    workspace = Workspace.for_query(root, settings, kind_named, notify)
    if workspace.writable:
        old_folders.clean(root, workspace.store_path)
    recover(workspace, kind_named)
    return workspace


def recover(workspace: Workspace, kind_named: Callable[[str], RunnerKind]) -> None:
    """Make the run that died the workspace's last, in memory. A journal that makes no sense is passed over."""
    saved, told = workspace.state.last_run or LastRun(), LastRun()
    files: dict[str, FileVersion | None] = {}
    happened: list[events.Event] = []
    runner, environment = "", workspace.state.environment
    try:
        for kind, fields in journal.entries(workspace.store_path):
            if kind == "plan":
                runner, told = str(fields["runner"]), codecs.decode_run(fields["run"])
                environment = codecs.decode_environment(fields["environment"])
                files |= dict.fromkeys(fields["gone"]) | {row[0]: _version(*row) for row in fields["files"]}
            elif kind == "began":
                happened.append(events.Began(str(fields["name"])))
            elif fields["outcome"] in LETTERS:
                failure = fields["failure"] and codecs.FAILURE.decode(fields["failure"])
                result = Result(str(fields["name"]), fields["outcome"], fields["duration"], failure=failure)
                happened += [events.Ended(result), result]
        is_saved = told.stamp < saved.stamp or (told.stamp == saved.stamp and saved.ended)
    except (ValueError, LookupError, TypeError, AttributeError, zlib.error):
        return
    if not runner or is_saved or (workspace.state.records and workspace.kind.name != runner):
        return
    workspace.turn_to(environment)
    workspace.rewrite(kind_named(runner), lambda state: state)
    for path, version in files.items():
        if version is None:
            workspace.remove_file(path)
            continue
        workspace.set_file(path, version.digest)
        if version.outline:
            workspace.set_units(path, version.digest, version.units.copy, version.under_test)
    run = Run(workspace)
    run.last, told.ending, told.ended = told, "crash", told.stamp
    with suppress(OSError):
        told.ended = folders.journal(workspace.store_path).stat().st_mtime
    if workspace.before:
        told.edits = workspace.edits(workspace.before)  # The ids of their blocks were that process's own.
    for event in happened:
        run.handle(event)
    run.conclude()
    workspace.set_last_run(told, ran_tests=True)


def _version(path: str, digest: str, outline: str | None, under_test: bool) -> FileVersion:
    version = FileVersion(0, path, digest, under_test, b64decode(outline) if outline else None)
    _ = version.units  # So that a damaged outline shows now.
    return version
