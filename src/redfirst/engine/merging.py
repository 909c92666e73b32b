"""Joining the stores of shards or branches into a workspace."""

from collections.abc import Callable, Sequence
from pathlib import Path

from redfirst.core.model.merge import merged
from redfirst.engine import folders
from redfirst.engine.recovery import recover
from redfirst.engine.workspace import IMPORTED, RunnerKind, Workspace
from redfirst.errors import UserError
from redfirst.store.database import DamagedStoreError, Store


def merge_into(workspace: Workspace, paths: Sequence[Path], kind_named: Callable[[str], RunnerKind]) -> None:
    """Merge in memory. The caller saves."""
    for path in paths:
        if not path.is_file() and not folders.journal(path).is_file():
            raise UserError(f"there is no store at {path}; nothing was merged")
    try:
        states = [Store(path).load() for path in paths]
    except DamagedStoreError as error:
        raise UserError(f"{error.what}; nothing was merged. Leave it out, or run its tests again") from None
    for path, state in zip(paths, states, strict=True):
        is_empty, kind = not state.runner, kind_named(state.runner or IMPORTED)
        recover(Workspace(workspace.root, workspace.settings, kind, workspace.notify, Store(path), state), kind_named)
        if is_empty and not state.last_run:
            raise UserError(f"{path} is empty; nothing was merged. Leave it out, or run its tests again")
    runners = sorted({workspace.state.runner, *(state.runner for state in states)} - {IMPORTED})
    if len(runners) > 1:
        raise UserError(f"these stores hold {' and '.join(runners)} tests; merge each kind into its own --store")
    workspace.rewrite(kind_named(runners[0] if runners else IMPORTED), lambda target: merged(target, states))
