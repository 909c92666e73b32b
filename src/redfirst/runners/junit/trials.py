"""Run some tests quietly, each module's in a fresh JVM, recording and saving nothing."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from redfirst.core.model.suite import Placement, Result
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import toolchain
from redfirst.runners.junit import replaying
from redfirst.runners.junit.build import launch
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.ordering.discovery import CONTEXT, split, top_level
from redfirst.runners.junit.session import Session


def trial(
    workspace: Workspace, names: Sequence[str], seconds: float | None, launches: Sequence[Launch] = ()
) -> list[Result]:
    """After `seconds` in all it raises TimeoutError."""
    agent = toolchain.agent(workspace.settings.asm, (), workspace.notify)
    deadline = float("inf") if seconds is None else time.monotonic() + seconds
    found: list[Result] = []
    for captured, tests in by_launch(workspace, names, launches):
        replayed = replaying.run_tests(captured, tests, placements(workspace, tests), agent=agent, deadline=deadline)
        if replayed.timed_out:
            raise TimeoutError
        found += replayed.results
    return found


def for_order_check(session: Session) -> Callable[[Sequence[str], float], list[Result]]:
    """The first trial follows every new failure, so it starts no JVM or context that the failed tests do not need."""
    workspace, is_first = session.workspace, True

    def set_up_of(name: str) -> set[str]:
        scopes = placements(workspace, [name]).get(name, Placement()).scopes
        return {split(name)[0], *(scope for scope in scopes if scope.endswith(CONTEXT))}

    def run(names: Sequence[str], seconds: float) -> list[Result]:
        nonlocal is_first
        if is_first:
            is_first = False
            needed = set().union(*(set_up_of(name) for name in names if name in session.failed))
            names = [name for name in names if set_up_of(name) <= needed]
        return trial(workspace, names, seconds, list(session.launches.values()))

    return run


def placements(workspace: Workspace, names: Sequence[str]) -> dict[str, Placement]:
    return {name: workspace.state.records[name].placement for name in names if name in workspace.state.records}


def by_launch(
    workspace: Workspace, names: Sequence[str], launches: Sequence[Launch] = ()
) -> Iterator[tuple[Launch, list[str]]]:
    """Each module needs a JVM of its own, so every change of module in the order starts one."""
    launches = launches or launch.launches(workspace.root)
    homes = {owner: launch.chosen(launches, *split(owner)) for owner in {top_level(name) for name in names}}
    return ((home, list(tests)) for home, tests in groupby(names, lambda name: homes[top_level(name)]))
