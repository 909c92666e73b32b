"""The `Runner` for pytest. It starts pytest with the plugin inside, and does not import pytest itself."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst import settings
from redfirst.core.planning.plan import Plan
from redfirst.engine.workspace import Notify, Workspace
from redfirst.errors import UserError
from redfirst.runners.pytest import commands
from redfirst.runners.pytest.commands import FRAMEWORK
from redfirst.runners.python import last_command, runner
from redfirst.worker.sandbox import Sandbox
from redfirst.worker.trials import Tester

KIND = FRAMEWORK.kind
REPLAY_INTERLEAVES = False


def recognises(command: Sequence[str]) -> bool:
    return commands.pytest_at(command) is not None


def start(command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
    settings.load(Path.cwd(), options)  # So that a wrong value is reported under the name that was typed.
    return runner.run(runner.here(FRAMEWORK, commands.with_flags(command, commands.flags_for(options))))


def root_to_prove(command: Sequence[str]) -> Path | None:
    return None


def sync_files(workspace: Workspace) -> None:
    runner.sync_files(workspace, FRAMEWORK)


def prepare(workspace: Workspace) -> None:
    """Python needs no build."""


def as_run(workspace: Workspace, plan: Plan) -> list[str]:
    return plan.tests


def replay(workspace: Workspace, names: Sequence[str], command: Sequence[str]) -> int:
    if command:
        return runner.replay(workspace, names, runner.here(FRAMEWORK, command))
    modules = dict.fromkeys(name.partition("::")[0] for name in names)
    words = [f"./{module}" for module in modules if (workspace.root / module).is_file()]
    if not words:
        raise UserError("the files of these tests no longer exist; run `pytest --redfirst` to renew the records")
    records = [workspace.state.records[name] for name in names if name in workspace.state.records]
    words += ["--doctest-modules"] if any(record.placement.unit.endswith("__doc__") for record in records) else []
    invocation = runner.here(FRAMEWORK, [*commands.default(), f"--rootdir={workspace.root}", *words])
    return runner.replay(workspace, names, invocation._replace(folder=workspace.root))


def last_arguments(workspace: Workspace) -> Sequence[str]:
    return last_command.load(workspace, FRAMEWORK).command


def tester(workspace: Workspace, command: Sequence[str], sandbox: Sandbox) -> Tester:
    return runner.tester(workspace, FRAMEWORK, command, sandbox)
