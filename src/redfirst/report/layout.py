"""Coordinates for drawing part of the hierarchy. Graphviz sees only numbers, never a user's text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pygraphviz

NODE_HEIGHT = 40
POINTS_PER_INCH = 72


def layout(widths: Mapping[int, float], edges: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Covered nodes to the left of those that cover them, since names are wide and most chains are short."""
    lines = [
        "digraph { rankdir=RL; nodesep=0.14; ranksep=0.6; nslimit=4; mclimit=0.5;",
        f'node [shape=box, fixedsize=true, label="", height={NODE_HEIGHT / POINTS_PER_INCH}]; edge [arrowsize=0.7];',
        *(f"{node} [width={width / POINTS_PER_INCH}];" for node, width in widths.items()),
        *(f"{upper} -> {lower};" for upper, lower in edges),
        "}",
    ]
    drawn = json.loads(pygraphviz.AGraph(string="\n".join(lines)).draw(format="json0", prog="dot"))
    _, _, width, height = map(float, drawn["bb"].split(","))

    def point(text: str) -> tuple[int, int]:
        x, y = text.split(",")[-2:]
        return round(float(x)), round(height - float(y))

    def path(spline: str) -> str:
        tip, start, *curve = ("{},{}".format(*point(text)) for text in spline.split())
        return f"M{start}C{' '.join(curve)}L{tip}"

    ids = [int(node["name"]) for node in drawn["objects"]]
    return {
        "width": round(width),
        "height": round(height),
        "nodes": {node: [*point(at["pos"]), widths[node]] for node, at in zip(ids, drawn["objects"], strict=True)},
        "edges": [[ids[edge["tail"]], ids[edge["head"]], path(edge["pos"])] for edge in drawn.get("edges", [])],
    }
