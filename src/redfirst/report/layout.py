"""Coordinates for drawing part of the hierarchy in columns, by Sugiyama's method."""

from collections.abc import Hashable, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any

from redfirst.core.clusters import clusters

NODE_WIDTH = 232
NODE_HEIGHT = 40
ROW_GAP = 10
COLUMN_GAP = 48
ARROW_HEAD = 8
SWEEPS = 8

Stop = Hashable
"""A node, or the place at which an arrow crosses a column."""


def layout(nodes: Sequence[int], edges: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Covered nodes go to the left of those that cover them, and connected groups go one below another."""
    below: dict[int, list[int]] = {node: [] for node in nodes}
    for upper, lower in edges:
        below[upper].append(lower)
    column: dict[Stop, int] = {}
    for node in TopologicalSorter(below).static_order():
        column[node] = max((column[lower] + 1 for lower in below[node]), default=0)
    centres: dict[int, tuple[int, int]] = {}
    paths = []
    top = 0
    for group in clusters(nodes, lambda node: [node, *below[node]]):
        routes: dict[tuple[int, int], list[Stop]] = {}
        for upper, lower in [(node, covered) for node in group for covered in below[node]]:
            crossings = {(upper, lower, n): n for n in range(column[upper] - 1, column[lower], -1)}
            column.update(crossings.items())
            routes[upper, lower] = [upper, *crossings, lower]
        heights = _heights(group, list(routes.values()), column)
        shift = top - min(y - _size(stop) / 2 for stop, y in heights.items())
        points = {stop: (_middle_of(column[stop]), round(y + shift)) for stop, y in heights.items()}
        top = max(y + _size(stop) // 2 for stop, (_, y) in points.items()) + ROW_GAP
        centres |= {node: points[node] for node in group}
        paths += [[*ends, _path([points[stop] for stop in route])] for ends, route in routes.items()]
    width = max(x for x, _ in centres.values()) + NODE_WIDTH // 2
    return {"width": width, "height": top - ROW_GAP, "nodes": centres, "edges": paths}


def _middle_of(column: int) -> int:
    return column * (NODE_WIDTH + COLUMN_GAP) + NODE_WIDTH // 2


def _size(stop: Stop) -> int:
    return NODE_HEIGHT if isinstance(stop, int) else 0


def _heights(nodes: Sequence[int], routes: Sequence[Sequence[Stop]], column: Mapping[Stop, int]) -> dict[Stop, float]:
    """Sweeps right and left in turn. Each stop moves towards its neighbours in the column that was placed before."""
    stops = list(dict.fromkeys([*nodes, *(stop for route in routes for stop in route)]))
    left: dict[Stop, list[Stop]] = {stop: [] for stop in stops}
    right: dict[Stop, list[Stop]] = {stop: [] for stop in stops}
    for upper, lower in (pair for route in routes for pair in pairwise(route)):
        left[upper].append(lower)
        right[lower].append(upper)
    columns: list[list[Stop]] = [[] for _ in range(max(map(column.__getitem__, stops)) + 1)]
    for stop in stops:
        columns[column[stop]].append(stop)
    heights = dict.fromkeys(stops, 0.0)
    for sweep in range(SWEEPS):
        neighbours = right if sweep % 2 else left
        for members in reversed(columns) if sweep % 2 else columns:
            wanted = {stop: fmean(heights[other] for other in neighbours[stop] or [stop]) for stop in members}
            members.sort(key=wanted.__getitem__)
            heights.update(zip(members, _spread(members, wanted), strict=True))
    return heights


def _spread(stops: Sequence[Stop], wanted: Mapping[Stop, float]) -> list[float]:
    """The nearest heights at which the stops keep their order and their gaps. Those that would collide move as one."""
    offsets = list(accumulate(((_size(a) + _size(b)) / 2 + ROW_GAP for a, b in pairwise(stops)), initial=0.0))
    runs: list[tuple[float, int]] = []  # For each, the sum of where its members want it, and their number.
    for stop, offset in zip(stops, offsets, strict=True):
        total, count = wanted[stop] - offset, 1
        while runs and runs[-1][0] / runs[-1][1] > total / count:
            total, count = total + runs[-1][0], count + runs.pop()[1]
        runs.append((total, count))
    starts = (total / count for total, count in runs for _ in range(count))
    return [start + offset for start, offset in zip(starts, offsets, strict=True)]


def _path(points: Sequence[tuple[int, int]]) -> str:
    """An SVG path that runs straight through each column and bends only between them, so it crosses no node."""
    half = NODE_WIDTH // 2
    path = f"M{points[0][0] - half},{points[0][1]}"
    for (x, y), (next_x, next_y) in pairwise(points):
        middle = (x + next_x) // 2
        path += f"H{x - half}C{middle},{y} {middle},{next_y} {next_x + half + ARROW_HEAD},{next_y}"
    return f"{path}h-{ARROW_HEAD}"
