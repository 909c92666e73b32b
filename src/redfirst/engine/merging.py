"""Joining the stores of shards, branches or a matrix of environments into one."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from redfirst.core.model.environment import Environment
from redfirst.core.model.findings import LastRun
from redfirst.core.model.merge import merged, missing_shards
from redfirst.core.model.state import ProjectState
from redfirst.engine import folders, kept_source, saved_proofs
from redfirst.engine.recovery import recover
from redfirst.engine.workspace import IMPORTED, RunnerKind, Workspace
from redfirst.errors import UserError
from redfirst.store.database import DamagedStoreError, Store

Groups = dict[Environment, list[ProjectState]]


def merge_into(
    workspace: Workspace, paths: Sequence[Path], kind_named: Callable[[str], RunnerKind]
) -> Iterator[Workspace]:
    """Merge in memory, one environment after another. The caller saves each before it asks for the next.

    Only the environments in which the given stores last ran are handed out. One whose run is not green comes last.
    """
    for path in paths:
        if not path.is_file() and not folders.journal(path).is_file():
            raise UserError(f"there is no store at {path}; nothing was merged")
    try:
        latest = [_recovered(workspace, path, kind_named) for path in paths]
        groups = _grouped(latest, workspace.state.environment)
        earlier = _newest_shelved(paths, groups)
    except DamagedStoreError as error:
        raise UserError(f"{error.what}; nothing was merged. Leave it out, or run its tests again") from None
    runners = sorted({workspace.state.runner, *(state.runner for state in latest)} - {IMPORTED})
    if not set(runners[1:]).issubset(kind_named(runners[0]).beside if runners else ()):
        raise UserError(f"these stores hold {' and '.join(runners)} tests; merge each kind into its own --store")
    for state in earlier:
        _with(workspace, state.environment, [state], kind_named).save()
    for environment in sorted(groups, key=lambda key: (*_rank(groups[key]), key)):
        yield _with(workspace, environment, groups[environment], kind_named)


def take_along(workspace: Workspace, paths: Sequence[Path]) -> None:
    """Once a merged state is saved: keep its source, and the proofs that its shards have made."""
    kept_source.keep(workspace)
    if (last := workspace.state.last_run) and last.failures:
        failing = {test for cause in last.failures for test in cause.tests}
        proofs = [proof for path in paths for proof in saved_proofs.made_in(path, workspace) if proof.test in failing]
        if proofs:
            saved_proofs.save(workspace, last, proofs)


def _recovered(workspace: Workspace, path: Path, kind_named: Callable[[str], RunnerKind]) -> ProjectState:
    store = Store(path)
    state = store.load()
    is_empty = not state.runner
    other = Workspace(workspace.root, workspace.settings, kind_named(state.runner or IMPORTED), print, store, state)
    recover(other, kind_named)
    if is_empty and not other.state.last_run:
        raise UserError(f"{path} is empty; nothing was merged. Leave it out, or run its tests again")
    assert isinstance(other.state, ProjectState)
    return other.state


def _grouped(states: Sequence[ProjectState], own: Environment) -> Groups:
    """The shards of one run may differ in an option or a package. They are joined if they lack each other."""
    known = sorted({state.environment for state in states if state.environment.interpreter}) or [own]
    alike: Groups = {}
    for state in states:
        alike.setdefault(state.environment if state.environment.interpreter else known[0], []).append(state)
    groups: Groups = {}
    for environment, group in sorted(alike.items(), key=lambda pair: pair[0]):
        mates = (key for key in groups if key[:2] == environment[:2] and _lack_each_other(groups[key], group))
        groups.setdefault(next(mates, environment), []).extend(group)
    return groups


def _lack_each_other(one: Sequence[ProjectState], other: Sequence[ProjectState]) -> bool:
    mine, theirs = ({shard for run in _runs(group) for shard in run.shards} for group in (one, other))
    return bool(theirs) and theirs.issubset(missing_shards(mine))


def _newest_shelved(paths: Sequence[Path], groups: Groups) -> list[ProjectState]:
    """Of each environment in which none of the stores last ran, the latest state. The oldest comes first."""
    newest: dict[Environment, ProjectState] = {}
    for store in map(Store, paths):
        store.load()
        for state in map(store.load, [key for key in store.environments[1:] if key not in groups]):
            newest[state.environment] = max(newest.get(state.environment, state), state, key=_stamp)
    return sorted(newest.values(), key=_stamp)


def _with(
    workspace: Workspace,
    environment: Environment,
    states: Sequence[ProjectState],
    kind_named: Callable[[str], RunnerKind],
) -> Workspace:
    store = Store(workspace.store_path)
    target = store.load(environment)
    is_same_runner = target.runner in ("", IMPORTED, environment.runner) or not environment.interpreter
    if target.environment != environment and (target.environment.interpreter or not is_same_runner):
        target = store.begin_anew()
    target.environment = environment
    runner = min({target.runner, *(state.runner for state in states)} - {"", IMPORTED}, default=IMPORTED)
    return Workspace(
        workspace.root, workspace.settings, kind_named(runner), workspace.notify, store, merged(target, states)
    )


def _runs(states: Sequence[ProjectState]) -> list[LastRun]:
    return [state.last_run for state in states if state.last_run]


def _stamp(state: ProjectState) -> float:
    return state.last_run.stamp if state.last_run else 0.0


def _rank(group: Sequence[ProjectState]) -> tuple[bool, float]:
    return any(run.state != "passed" for run in _runs(group)), max(map(_stamp, group))
