"""The `Runner` for pytest. It starts pytest with the plugin inside, and does not import pytest itself."""

import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst import settings
from redfirst.core.model.suite import Failure, Result
from redfirst.core.planning.plan import Plan
from redfirst.engine.workspace import Notify, Workspace
from redfirst.errors import UserError
from redfirst.options import JVM_ONLY
from redfirst.runners.pytest.files import PYTEST, PythonFiles, open_project

KIND = PYTEST
REPLAY_INTERLEAVES = False
PROGRAMS = ("pytest", "py.test")


def recognises(command: Sequence[str]) -> bool:
    return _pytest_at(command) is not None


def start(command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
    settings.load(Path.cwd(), options)  # So that a wrong value is reported under the name that was typed.
    flags = ["-x"] if options.get("fail-fast") else []
    for name, value in options.items():
        if value is not None and name not in JVM_ONLY:
            values = value if isinstance(value, list) else [value]
            flags += [f"--redfirst-{name}" if item is True else f"--redfirst-{name}={item}" for item in values]
    return _start(_with(command, flags), None, quiet=False).returncode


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
    pytest = [sys.executable, "-m", "pytest"] if importlib.util.find_spec("pytest") else ["pytest"]
    return _start(
        _with([*pytest, f"--rootdir={workspace.root}", *(f"./{module}" for module in modules)], flags),
        workspace.root,
        quiet,
        seconds,
    )


def _pytest_at(command: Sequence[str]) -> int | None:
    return next((place for place, word in enumerate(command) if Path(word).name.removesuffix(".exe") in PROGRAMS), None)


def _with(command: Sequence[str], flags: Sequence[str]) -> list[str]:
    place = _pytest_at(command)
    if place is None:
        raise UserError(f"{command[0]!r} is not a pytest command; use one such as `pytest tests` or `python -m pytest`")
    return [*command[: place + 1], "--redfirst", *flags, *command[place + 1 :]]


def _start(
    command: list[str], folder: Path | None, quiet: bool, seconds: float | None = None
) -> "subprocess.CompletedProcess[str]":
    pipe = subprocess.PIPE if quiet else None
    try:
        process = subprocess.Popen(command, cwd=folder, stdout=pipe, stderr=pipe, text=True, errors="replace")
    except OSError as error:
        raise UserError(
            f"cannot start {command[0]} ({error.strerror}); check that it is installed and on PATH"
        ) from None
    with process:
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            raise TimeoutError from None
        except KeyboardInterrupt:
            process.wait()  # pytest had the signal too, and is saving what it has.
            raise
    status = process.returncode
    return subprocess.CompletedProcess(command, 128 - status if status < 0 else status, output, errors)
