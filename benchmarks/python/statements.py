"""Small edits to every kind of statement in a module, inside the bodies of functions and outside them."""

import ast
import copy
from typing import NamedTuple

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Site(NamedTuple):
    kind: str
    """The statement's type and what is done to it."""
    is_in_body: bool
    path: str
    node: ast.stmt
    edit: object


def sites(path, text):
    def visit(node, is_in_body):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                for edit in EDITS:
                    if edit(copy.deepcopy(shallow(child))) is not None:
                        name = "Docstring" if is_docstring(child) else type(child).__name__
                        yield Site(f"{name} {edit.__name__}", is_in_body and name != "Docstring", path, child, edit)
            yield from visit(child, is_in_body or isinstance(child, FUNCTIONS))

    return list(visit(ast.parse(text), False))


def applied(site, text):
    """The module's text after the edit. Only the edited statement is written anew."""
    node, lines = site.node, text.splitlines(keepends=True)
    start = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))]) - 1
    indent = lines[start][: len(lines[start]) - len(lines[start].lstrip())]
    holder = ast.Module(site.edit(copy.deepcopy(node)), [])
    for _ in range(len(indent) // 4):  # So that the lines of strings are not indented too.
        holder = ast.If(ast.Constant(True), getattr(holder, "body", []) if type(holder) is ast.Module else [holder], [])
    written = ast.unparse(ast.fix_missing_locations(holder)).splitlines(keepends=True)[len(indent) // 4 :]
    return "".join([*lines[:start], *written, "\n", *lines[node.end_lineno :]])


def shallow(node):
    """A compound statement without its content, which is slow to copy."""
    node = copy.copy(node)
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if getattr(node, field, None):
            setattr(node, field, [ast.Pass()])
    return node


def is_docstring(node):
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def header(node):
    """The expressions of a statement itself, without annotations or the statements inside it."""
    for field, value in ast.iter_fields(node):
        if field not in ("body", "orelse", "finalbody", "handlers", "cases", "annotation", "returns"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield child
                    yield from header(child)


def deleted(node):
    return None if isinstance(node, ast.Pass | ast.Global | ast.Nonlocal) else [ast.Pass()]


def other_constant(node):
    for constant in header(node):
        if isinstance(constant, ast.Constant) and isinstance(value := constant.value, int | float | str):
            constant.value = not value if isinstance(value, bool) else value + ("x" if isinstance(value, str) else 1)
            return [node]
    return None


def one_entry_less(node):
    for table in header(node):
        if isinstance(table, ast.Dict) and table.keys:
            del table.keys[0], table.values[0]
            return [node]
        if isinstance(table, ast.List | ast.Set | ast.Tuple) and len(table.elts) > 1:
            del table.elts[0]
            return [node]
    return None


def negated(node):
    if not hasattr(node, "test"):
        return None
    node.test = ast.UnaryOp(ast.Not(), node.test)
    return [node]


def undecorated(node):
    return [node] if getattr(node, "decorator_list", None) and node.decorator_list.pop() else None


def one_base_less(node):
    return [node] if getattr(node, "bases", None) and node.bases.pop() else None


def new_parameter(node):
    if not isinstance(node, FUNCTIONS):
        return None
    node.args.kwonlyargs.append(ast.arg("seeded"))
    node.args.kw_defaults.append(None)
    return [node]


def other_annotation(node):
    field = "returns" if isinstance(node, FUNCTIONS) else "annotation"
    if getattr(node, field, None) is None:
        return None
    setattr(node, field, ast.Name("object"))
    return [node]


def new_method(node):
    if not isinstance(node, ast.ClassDef):
        return None
    node.body += ast.parse("def seeded_method(self):\n    return 1").body
    return [node]


def new_truth(node):
    if not isinstance(node, ast.ClassDef):
        return None
    node.body += ast.parse("def __bool__(self):\n    return False").body
    return [node]


EDITS = (
    *(deleted, other_constant, one_entry_less, negated, undecorated),
    *(one_base_less, new_parameter, other_annotation, new_method, new_truth),
)
