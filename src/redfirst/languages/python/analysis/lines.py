"""From the lines that another tool saw run to a module's blocks."""

import ast
import marshal
import warnings
from collections import defaultdict

from redfirst.core.model.code import FileVersion
from redfirst.languages.python.analysis.outline import Outline, Starts


def blocks_by_line(text: bytes, outline: Outline, source: FileVersion) -> dict[int, set[int]]:
    """The ids that each line of a function's body stands for. A `def` line runs on import, so it stands for none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(text)
    in_bodies: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            in_bodies.update(range(node.body[0].lineno, (node.end_lineno or 0) + 1))
    blocks = defaultdict(set)
    for unit, ids in source.numbered():
        for line in in_bodies.intersection(unit.step_lines) if unit.kind == "function" else ():
            blocks[line].add(ids[0])
    starts: Starts = marshal.loads(outline.packed_starts)
    for _, opened, _ in starts.values():
        for line in opened.keys() & blocks.keys():
            blocks[line].update(source.ids[index] for index in opened[line])
    return dict(blocks)
