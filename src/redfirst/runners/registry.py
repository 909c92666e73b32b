"""The runners, by the names that stores use. Each is imported only when a command needs it."""

from collections.abc import Callable, Sequence

from redfirst.engine.workspace import IMPORTED, RunnerKind, Workspace
from redfirst.errors import UserError
from redfirst.runners.interface import Runner


def _pytest() -> Runner:
    from redfirst.runners.pytest import runner

    return runner


def _unittest() -> Runner:
    from redfirst.runners.unittest import runner

    return runner


def _junit() -> Runner:
    from redfirst.runners.junit import runner

    return runner


def _imported() -> Runner:
    from redfirst.runners import imported

    return imported


RUNNERS: dict[str, Callable[[], Runner]] = {
    "unittest": _unittest,
    "pytest": _pytest,
    "jvm": _junit,
    IMPORTED: _imported,
}


def named(name: str) -> Runner:
    if name not in RUNNERS:
        raise UserError(f"the store holds {name} tests, which this release does not know; upgrade redfirst")
    return RUNNERS[name]()


def kind_named(name: str) -> RunnerKind:
    return named(name).KIND


def recognising(command: Sequence[str]) -> Runner | None:
    return next((runner for load in RUNNERS.values() if (runner := load()).recognises(command)), None)


def of(workspace: Workspace, command: Sequence[str] = ()) -> Runner:
    """The runner of a workspace's tests. Imported records are run by pytest if the user gives its command."""
    return _pytest() if command and workspace.kind.name == IMPORTED else named(workspace.kind.name)
