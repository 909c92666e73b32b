"""Coordinates for drawing part of the hierarchy, from grandalf's layered layout."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from grandalf.graphs import Edge, Vertex, graph_core
from grandalf.layouts import SugiyamaLayout, VertexViewer

from redfirst.core.clusters import clusters

NODE_WIDTH = 232
NODE_HEIGHT = 40
ROW_GAP = 10
COLUMN_GAP = 48
ARROW_HEAD = 8


def layout(nodes: Sequence[int], edges: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Covered nodes go to the left of those that cover them, and connected groups go one below another."""
    below: dict[int, list[int]] = {node: [] for node in nodes}
    for upper, lower in edges:
        below[upper].append(lower)
    centres: dict[int, tuple[int, int]] = {}
    paths = []
    top = 0
    for group in clusters(nodes, lambda node: [node, *below[node]]):
        vertices = {node: Vertex(node) for node in group}
        arrows = [Edge(vertices[lower], vertices[upper]) for upper in group for lower in below[upper]]
        layered = _layered(list(vertices.values()), arrows)
        views = [vertex.view for layer in layered.layers for vertex in layer]
        shift = top - min(view.xy[0] - view.w / 2 for view in views)
        for view in views:
            view.xy = round(view.xy[1]), round(view.xy[0] + shift)
        top = max(view.xy[1] + view.w // 2 for view in views) + ROW_GAP
        centres |= {node: vertex.view.xy for node, vertex in vertices.items()}
        paths += [[arrow.v[1].data, arrow.v[0].data, _path(layered, arrow)] for arrow in arrows]
    width = max(x for x, _ in centres.values()) + NODE_WIDTH // 2
    return {"width": width, "height": top - ROW_GAP, "nodes": centres, "edges": paths}


def _layered(vertices: list[Any], arrows: list[Any]) -> Any:
    """grandalf stacks its layers downward and ours run across, so its x is our y, and its width our height."""
    for vertex in vertices:
        vertex.view = VertexViewer(w=NODE_HEIGHT, h=NODE_WIDTH)
    layered = SugiyamaLayout(graph_core(vertices, arrows))
    layered.xspace, layered.yspace = ROW_GAP, COLUMN_GAP
    layered.dw = layered.dh = 0  # The room that an arrow takes in a column that it only crosses.
    layered.init_all(inverted_edges=[])
    layered.draw()
    # In about one dense graph of 200, grandalf leaves two neighbours overlapping.
    for layer in layered.layers:
        for one, other in pairwise(vertex.view for vertex in layer):
            other.xy = max(other.xy[0], one.xy[0] + (one.w + other.w) / 2 + ROW_GAP), other.xy[1]
    return layered


def _path(layered: Any, arrow: Any) -> str:
    """An SVG path that runs straight through each column and bends only between them, so it crosses no node."""
    stops = layered.ctrls.get(arrow) or {layered.grx[end].rank: end for end in arrow.v}
    points = [stops[rank].view.xy for rank in sorted(stops, reverse=True)]
    half = NODE_WIDTH // 2
    path = f"M{points[0][0] - half},{points[0][1]}"
    for (x, y), (next_x, next_y) in pairwise(points):
        middle = (x + next_x) // 2
        path += f"H{x - half}C{middle},{y} {middle},{next_y} {next_x + half + ARROW_HEAD},{next_y}"
    return f"{path}h-{ARROW_HEAD}"
