"""The graphs of the HTML report: which nodes each shows, and which test stands for each node."""

from collections.abc import Container, Sequence
from typing import Any

from redfirst.core import hierarchy
from redfirst.core.clusters import clusters
from redfirst.core.model.findings import LikelyCause
from redfirst.report.layout import layout
from redfirst.report.survey import Survey

# Past these sizes a drawing is neither readable nor quick to lay out.
MAX_IN_CAUSE = 40
MAX_IN_MAP = 250
MAX_EDGES = 500


def failing_part(survey: Survey, cause: LikelyCause) -> dict[str, Any] | None:
    """The hierarchy of a cause's tests among themselves. Where there are many, the smallest are drawn."""
    whole = survey.hierarchy
    names = dict.fromkeys([cause.read_first, *cause.tests])
    members: dict[int, list[int]] = {}
    for test in (survey.unit_of[name] for name in names if name in survey.unit_of):
        if test in whole.node_of:
            members.setdefault(whole.node_of[test], []).append(test)
    if not members:
        return None
    first, *others = members
    shown = [first, *sorted(others, key=lambda node: len(whole.sets[node]))][:MAX_IN_CAUSE]
    part = hierarchy.build([whole.sets[node] for node in shown])
    edges = [(shown[upper], shown[lower]) for upper, lower in part.edges]
    return _drawing(survey, {node: members[node] for node in shown}, edges) | {"omitted": len(members) - len(shown)}


def comparable_part(survey: Survey, failing: Container[int]) -> dict[str, Any] | None:
    """The nodes that have an edge, by connected group, as many groups as fit and the largest first."""
    whole = survey.hierarchy
    linked = [node for node in range(len(whole.nodes)) if whole.below[node] or whole.above[node]]
    shown: list[int] = []
    arrows = 0
    for group in sorted(clusters(linked, lambda node: [node, *whole.below[node]]), key=len, reverse=True):
        more = sum(len(whole.below[node]) for node in group)
        if len(shown) + len(group) <= MAX_IN_MAP and arrows + more <= MAX_EDGES:
            shown += group
            arrows += more
    if not shown:
        return None
    edges = [(upper, lower) for upper in shown for lower in whole.below[upper]]
    members = {node: sorted(whole.nodes[node], key=lambda test: test not in failing) for node in shown}
    return _drawing(survey, members, edges) | {"omitted": len(linked) - len(shown)}


def _drawing(survey: Survey, members: dict[int, list[int]], edges: Sequence[tuple[int, int]]) -> dict[str, Any]:
    placed = layout(list(members), edges)
    nodes = [[node, *placed["nodes"][node], tests[0], len(tests)] for node, tests in members.items()]
    return placed | {"nodes": nodes}
