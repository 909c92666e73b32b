"""Which JVM, started in which way, runs each test outside a build."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from redfirst.core.model.suite import Placement
from redfirst.engine.workspace import Workspace
from redfirst.runners.junit.build import launch
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.ordering.discovery import split, top_level


def placements(workspace: Workspace, names: Sequence[str]) -> dict[str, Placement]:
    return {name: workspace.state.records[name].placement for name in names if name in workspace.state.records}


def by_launch(
    workspace: Workspace, names: Sequence[str], launches: Sequence[Launch] = ()
) -> Iterator[tuple[Launch, list[str]]]:
    """Each module needs a JVM of its own, so every change of module in the order starts one."""
    launches = launches or launch.launches(workspace.root)
    homes = {owner: launch.chosen(launches, *split(owner)) for owner in {top_level(name) for name in names}}
    return ((home, list(tests)) for home, tests in groupby(names, lambda name: homes[top_level(name)]))
