"""The `Runner` for pytest. It starts pytest with the plugin inside, and does not import pytest itself."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst import settings
from redfirst.core.model.suite import Failure, Result
from redfirst.core.planning.plan import Plan
from redfirst.engine.runner import Stage, Tester
from redfirst.engine.workspace import Notify, Workspace
from redfirst.errors import UserError
from redfirst.runners.pytest import commands
from redfirst.runners.pytest.files import PYTEST, PythonFiles, open_project
from redfirst.runners.pytest.trials.tester import PytestTester

KIND = PYTEST
REPLAY_INTERLEAVES = False


def recognises(command: Sequence[str]) -> bool:
    return commands.pytest_at(command) is not None


def start(command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
    settings.load(Path.cwd(), options)  # So that a wrong value is reported under the name that was typed.
    return _start(_with(command, commands.flags_for(options)), None, quiet=False).returncode


def root_to_prove(command: Sequence[str]) -> Path | None:
    return None


def sync_files(workspace: Workspace) -> None:
    PythonFiles(workspace, *open_project(workspace.root, workspace.settings._replace(readonly=True))).refresh()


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
        return _exactly(workspace, names, command, flags, Path(scratch), quiet=False).returncode


def trial(
    workspace: Workspace, names: Sequence[str], command: Sequence[str], seconds: float | None = None
) -> list[Result]:
    with tempfile.TemporaryDirectory(prefix="redfirst-") as scratch:
        file = Path(scratch, "outcomes.json")
        flags = ["--redfirst-readonly", f"--redfirst-outcomes={file}", "--maxfail=0"]
        done = _exactly(workspace, names, command, flags, Path(scratch), quiet=True, seconds=seconds)
        rows = json.loads(file.read_text("utf-8")) if file.exists() else []
    if not rows:
        output = "\n".join((done.stdout + done.stderr).strip().splitlines()[-15:])
        raise UserError(f"pytest ran no test; give the command that runs them after --. It printed:\n{output}")
    return [Result(name, outcome, failure=Failure(message) if message else None) for name, outcome, message in rows]


def tester(workspace: Workspace, command: Sequence[str], stage: Stage) -> Tester:
    return PytestTester(workspace, command, stage)


def _exactly(
    workspace: Workspace,
    names: Sequence[str],
    command: Sequence[str],
    flags: list[str],
    scratch: Path,
    quiet: bool,
    seconds: float | None = None,
) -> "subprocess.CompletedProcess[str]":
    file = scratch / "order.json"
    file.write_text(json.dumps(list(names)), "utf-8")
    flags = [*flags, f"--redfirst-replay={file}", f"--redfirst-store={workspace.store_path}"]
    flags += [f"--redfirst-source={workspace.root / path}" for path in workspace.state.notes.source]
    if command:
        return _start(_with(command, flags), None, quiet, seconds)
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
        quiet,
        seconds,
    )


def _start(
    command: list[str], folder: Path | None, quiet: bool, seconds: float | None = None
) -> "subprocess.CompletedProcess[str]":
    pipe = subprocess.PIPE if quiet else None
    try:
        process = subprocess.Popen(
            commands.found(command), cwd=folder, stdout=pipe, stderr=pipe, text=True, errors="replace"
        )
    except OSError as error:
        raise commands.cannot_start(command, error) from None
    with process:
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            raise TimeoutError from None
        except KeyboardInterrupt:
            # pytest shares our terminal on every system, so it had Ctrl-C too, and is saving what it has.
            process.communicate()
            raise
    status = process.returncode
    return subprocess.CompletedProcess(command, 128 - status if status < 0 else status, output, errors)


def _with(command: Sequence[str], flags: Sequence[str]) -> list[str]:
    return commands.with_flags(command, ["--redfirst", *flags])
