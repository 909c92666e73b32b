"""The `Runner` for records that came from other tools' files. It can order them, but cannot run them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst.core.change.language import Language
from redfirst.core.planning.plan import Plan
from redfirst.engine.workspace import IMPORTED, Notify, RunnerKind, Workspace
from redfirst.errors import UserError
from redfirst.worker.sandbox import Sandbox
from redfirst.worker.trials import Tester

KIND = RunnerKind(IMPORTED, Language())
REPLAY_INTERLEAVES = False
CANNOT_RUN = "these records were imported, so redfirst cannot run them; give `redfirst order` to your runner"


def recognises(command: Sequence[str]) -> bool:
    return False


def start(command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
    raise UserError(CANNOT_RUN)


def root_to_prove(command: Sequence[str]) -> Path | None:
    return None


def sync_files(workspace: Workspace) -> None:
    """There are no files to compare."""


def prepare(workspace: Workspace) -> None:
    """There is nothing to build."""


def as_run(workspace: Workspace, plan: Plan) -> list[str]:
    return plan.tests


def replay(workspace: Workspace, names: Sequence[str], command: Sequence[str]) -> int:
    raise UserError(CANNOT_RUN)


def last_arguments(workspace: Workspace) -> Sequence[str]:
    return ()


def tester(workspace: Workspace, command: Sequence[str], sandbox: Sandbox) -> Tester:
    raise UserError(CANNOT_RUN)
