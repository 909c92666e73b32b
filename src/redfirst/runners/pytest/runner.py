"""The `Runner` for pytest. It starts pytest with the plugin inside, and does not import pytest itself."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst import settings
from redfirst.core.planning.plan import Plan
from redfirst.engine import selection
from redfirst.engine.workspace import Notify, Workspace
from redfirst.errors import UserError
from redfirst.runners.pytest import commands, rehearsal
from redfirst.runners.pytest.tester import PytestTester
from redfirst.runners.python import last_command
from redfirst.runners.python.files import PYTEST, PythonFiles, open_project
from redfirst.runners.python.handler import MessageHandler
from redfirst.worker.launcher import cannot_start
from redfirst.worker.sandbox import Sandbox
from redfirst.worker.trials import Tester

KIND = PYTEST
REPLAY_INTERLEAVES = False


def recognises(command: Sequence[str]) -> bool:
    return commands.pytest_at(command) is not None


def start(command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
    settings.load(Path.cwd(), options)  # So that a wrong value is reported under the name that was typed.
    return _start(_with(command, commands.flags_for(options)), None)


def root_to_prove(command: Sequence[str]) -> Path | None:
    return None


def sync_files(workspace: Workspace) -> None:
    files = PythonFiles(workspace, *open_project(workspace.root, workspace.settings._replace(readonly=True)))
    files.refresh()
    if not workspace.change_override and selection.awaits_values(workspace):
        folder, command = last_command.load(workspace, commands.default(), last_command.WHOLE_FILE)
        if message := rehearsal.values(command, folder, os.environ, rehearsal.lazy_imports(workspace)):
            MessageHandler(files).receive(None, message)
            rehearsal.check_steadiness(workspace, command, folder, os.environ)


def prepare(workspace: Workspace) -> None:
    """Python needs no build."""


def as_run(workspace: Workspace, plan: Plan) -> list[str]:
    return plan.tests


def replay(workspace: Workspace, names: Sequence[str], command: Sequence[str]) -> int:
    flags = [
        flag
        for flag, on in (
            ("--redfirst-readonly", workspace.settings.readonly),
            ("--redfirst-fold", workspace.settings.fold),
            ("-x", workspace.settings.fail_fast),
        )
        if on
    ]
    with tempfile.TemporaryDirectory(prefix="redfirst-") as scratch:
        return _exactly(workspace, names, command, flags, Path(scratch))


def last_arguments(workspace: Workspace) -> Sequence[str]:
    return last_command.load(workspace, ())[1]


def tester(workspace: Workspace, command: Sequence[str], sandbox: Sandbox) -> Tester:
    folder, words = (Path.cwd(), command) if command else last_command.load(workspace, commands.default())
    return PytestTester(sandbox, workspace.state.records, words, folder, os.environ)


def _exactly(
    workspace: Workspace, names: Sequence[str], command: Sequence[str], flags: list[str], scratch: Path
) -> int:
    file = scratch / "order.json"
    file.write_text(json.dumps(list(names)), "utf-8")
    flags = [*flags, f"--redfirst-replay={file}", f"--redfirst-store={workspace.store_path}"]
    flags += [f"--redfirst-source={workspace.root / path}" for path in workspace.state.notes.source]
    if command:
        return _start(_with(command, flags), None)
    modules = [
        module
        for module in dict.fromkeys(name.partition("::")[0] for name in names)
        if (workspace.root / module).is_file()
    ]
    if not modules:
        raise UserError("the files of these tests no longer exist; run `pytest --redfirst` to renew the records")
    records = [workspace.state.records[name] for name in names if name in workspace.state.records]
    flags += ["--doctest-modules"] if any(record.placement.unit.endswith("__doc__") for record in records) else []
    return _start(
        _with([*commands.default(), f"--rootdir={workspace.root}", *(f"./{module}" for module in modules)], flags),
        workspace.root,
    )


def _start(command: list[str], folder: Path | None) -> int:
    """Run the user's own command, on the user's terminal."""
    try:
        process = subprocess.Popen(commands.found(command), cwd=folder)
    except OSError as error:
        raise UserError(str(cannot_start(command, error.strerror))) from None
    try:
        status = process.wait()
    except KeyboardInterrupt:
        process.wait()  # pytest shares our terminal on every system, so it had Ctrl-C too, and is saving what it has.
        raise
    return 128 - status if status < 0 else status


def _with(command: Sequence[str], flags: Sequence[str]) -> list[str]:
    return commands.with_flags(command, ["--redfirst", *flags])
