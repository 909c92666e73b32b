"""What ranking wants to know of a unit's syntax: its decorators, and the entries of its tables."""

import ast

from redfirst.languages.python.analysis.tokens import dotted

MAX_ENTRIES = 300
CONTAINERS = (ast.List, ast.Tuple, ast.Set)
ACCESSORS = ("setter", "deleter")
BUILT_IN_DECORATORS = ("property", "staticmethod", "classmethod", "getter", *ACCESSORS)


def decorators_of(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[str]:
    """The dotted names of those that are not Python's own, and so may register or wrap it."""
    names = (dotted(found.func if isinstance(found, ast.Call) else found) for found in node.decorator_list)
    return [name for name in names if name.rpartition(".")[2] not in BUILT_IN_DECORATORS]


def entries_of(node: ast.stmt) -> list[object]:
    """The items of the lists and dictionaries in a top-level statement, and a call that stands alone."""
    found: list[object] = [node] if isinstance(node, ast.Expr) or _fills(node) else []
    for inner in ast.walk(node):
        if isinstance(inner, CONTAINERS):
            found += inner.elts
        elif isinstance(inner, ast.Dict):
            found += ([key, value] for key, value in zip(inner.keys, inner.values, strict=True))
        if len(found) > MAX_ENTRIES:
            return []
    return found


def _fills(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and not isinstance(node.targets[0], ast.Name)
