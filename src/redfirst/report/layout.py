"""Coordinates for drawing part of the hierarchy, from grandalf's layered layout."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from grandalf.graphs import Edge, Vertex, graph_core
from grandalf.layouts import SugiyamaLayout, VertexViewer

from redfirst.core.clusters import clusters

NODE_HEIGHT = 40
ROW_GAP = 10
COLUMN_GAP = 48


def layout(widths: Mapping[int, float], edges: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Covered nodes go to the left of those that cover them, and connected groups go one below another."""
    below: dict[int, list[int]] = {node: [] for node in widths}
    for upper, lower in edges:
        below[upper].append(lower)
    nodes: dict[int, list[float]] = {}
    paths = []
    top = 0
    for group in clusters(list(widths), lambda node: [node, *below[node]]):
        vertices = {node: Vertex(node) for node in group}
        for node, vertex in vertices.items():
            # grandalf stacks its layers downward. Ours run across, so its x is our y.
            vertex.view = VertexViewer(w=NODE_HEIGHT, h=widths[node])
        arrows = [Edge(vertices[lower], vertices[upper]) for upper in group for lower in below[upper]]
        layered = _layered(list(vertices.values()), arrows)
        views = [vertex.view for layer in layered.layers for vertex in layer]
        shift = top - min(view.xy[0] - view.w / 2 for view in views)
        for view in views:
            view.xy = round(view.xy[1]), round(view.xy[0] + shift)
        top = max(view.xy[1] + view.w // 2 for view in views) + ROW_GAP
        nodes |= {node: [*vertex.view.xy, widths[node]] for node, vertex in vertices.items()}
        columns = [max(vertex.view.h for vertex in layer) for layer in layered.layers]
        paths += [[arrow.v[1].data, arrow.v[0].data, _path(layered, arrow, columns)] for arrow in arrows]
    width = max(x + width / 2 for x, _, width in nodes.values())
    return {"width": round(width), "height": top - ROW_GAP, "nodes": nodes, "edges": paths}


def _layered(vertices: list[Any], arrows: list[Any]) -> Any:
    layered = SugiyamaLayout(graph_core(vertices, arrows))
    layered.xspace, layered.yspace = ROW_GAP, COLUMN_GAP
    layered.dw = layered.dh = 0  # The room that an arrow takes in a column that it only crosses.
    layered.init_all(inverted_edges=[])
    layered.draw()
    return layered


def _path(layered: Any, arrow: Any, columns: Sequence[float]) -> str:
    """An SVG path that runs straight through each column and bends only between them, so it crosses no node."""
    lower, upper = arrow.v
    stops = layered.ctrls.get(arrow) or {layered.grx[end].rank: end for end in arrow.v}
    path = f"M{upper.view.xy[0] - upper.view.h / 2:g},{upper.view.xy[1]}"
    for rank, next_rank in pairwise(sorted(stops, reverse=True)):
        (x, y), (next_x, next_y) = stops[rank].view.xy, stops[next_rank].view.xy
        start, end = round(x - columns[rank] / 2), round(next_x + columns[next_rank] / 2) + 8
        middle = (start + end) // 2
        path += f"H{start}C{middle},{y} {middle},{next_y} {end},{next_y}"
    return f"{path}H{lower.view.xy[0] + lower.view.h / 2:g}"
