"""The `Runner` for unittest and Django."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst import settings
from redfirst.core.planning.plan import Plan
from redfirst.engine.workspace import Notify, Workspace
from redfirst.runners.pytest.commands import pytest_at
from redfirst.runners.python import last_command, runner
from redfirst.runners.unittest.commands import FRAMEWORK
from redfirst.worker.inside.unittest_commands import own_words
from redfirst.worker.sandbox import Sandbox
from redfirst.worker.trials import Tester

KIND = FRAMEWORK.kind
REPLAY_INTERLEAVES = False


def recognises(command: Sequence[str]) -> bool:
    """`pytest -m unittest` names a mark."""
    found = own_words(command)
    return found is not None and pytest_at(command[: found[0]]) is None


def start(command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
    settings.load(settings.find_root(options.get("store")), options)  # A wrong value is reported before any test runs.
    with tempfile.TemporaryDirectory(prefix="redfirst-") as scratch:
        sign = Path(scratch, "started")
        status = runner.run(runner.here(FRAMEWORK, command).with_options({**options, "sign": sign}))
        if not sign.exists():
            notify(
                "the command ran as it is, unordered and unrecorded, since its Python did not load redfirst; "
                "install redfirst in the tests' environment, and start Python without -I, -E or -S"
            )
    return status


def root_to_prove(command: Sequence[str]) -> Path | None:
    return None


def sync_files(workspace: Workspace) -> None:
    runner.sync_files(workspace, FRAMEWORK)


def prepare(workspace: Workspace) -> None:
    """Python needs no build."""


def as_run(workspace: Workspace, plan: Plan) -> list[str]:
    return plan.tests


def replay(workspace: Workspace, names: Sequence[str], command: Sequence[str]) -> int:
    whole = last_command.load(workspace, FRAMEWORK, last_command.WHOLE_FILE)
    return runner.replay(workspace, names, runner.here(FRAMEWORK, command) if command else whole)


def last_arguments(workspace: Workspace) -> Sequence[str]:
    return last_command.load(workspace, FRAMEWORK).command


def tester(workspace: Workspace, command: Sequence[str], sandbox: Sandbox) -> Tester:
    return runner.tester(workspace, FRAMEWORK, command, sandbox)
