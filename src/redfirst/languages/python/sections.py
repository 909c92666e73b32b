"""A module's text, cut at its top-level statements and at the members of its classes."""

import ast
import re
import warnings
from collections.abc import Sequence

from redfirst.core.proof.hunks import Section, lines_of
from redfirst.languages.python.analysis.outline import UNREADABLE


def sections(text: bytes) -> list[Section]:
    """They cover every line. A text that does not parse has none."""
    if (body := _statements(text)) is None:
        return []
    lines = lines_of(text)
    found = _cut(body, 0, "", lines)
    return [*found, Section("<end>", range(found[-1].lines.stop if found else 0, len(lines)))]


def lines_in_functions(text: bytes) -> set[int]:
    """The lines, counted from 1, that hold code of a function's body."""
    found: set[int] = set()
    pending: list[ast.AST] = [*(_statements(text) or ())]
    for node in pending:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            for first in node.body[ast.get_docstring(node) is not None :][:1]:
                found.update(range(first.lineno, (node.end_lineno or 0) + 1))
        elif not isinstance(node, ast.expr):
            pending += ast.iter_child_nodes(node)
    lines = lines_of(text)
    return {number for number in found if lines[number - 1].strip()[:1] not in (b"", b"#")}


def _statements(text: bytes) -> list[ast.stmt] | None:
    if re.search(rb"\r(?!\n)", text):
        return None  # Python would count its lines in another way than a patch does.
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except UNREADABLE:
        return None


def _cut(body: Sequence[ast.stmt], start: int, owner: str, lines: Sequence[bytes]) -> list[Section]:
    found: list[Section] = []
    for node in body:
        stop = node.end_lineno or node.lineno
        if found and node.lineno <= start:  # It shares a line with the statement before it.
            found[-1] = found[-1]._replace(lines=range(found[-1].lines.start, stop))
        else:
            found.append(_section(node, range(start, stop), owner, lines))
        start = stop
    return found


def _section(node: ast.stmt, span: range, owner: str, lines: Sequence[bytes]) -> Section:
    if isinstance(node, ast.ClassDef):
        key = f"{owner}{node.name}."
        first = node.body[0]
        header_end = min(part.lineno for part in [first, *getattr(first, "decorator_list", ())]) - 1
        if lines[first.lineno - 1][: first.col_offset].strip():  # Its body begins on the header's line.
            return Section(key, span, [node.name])
        while header_end > node.lineno and lines[header_end - 1].strip()[:1] in (b"", b"#"):
            header_end -= 1
        members = [Section(key, range(span.start, header_end)), *_cut(node.body, header_end, key, lines)]
        return Section(key, span, [node.name], members=members)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return Section(f"{owner}{node.name}()", span, [node.name])
    names = _defined(node)
    if isinstance(node, ast.Import | ast.ImportFrom):
        origin = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else node.names[0].name
        return Section(f"{owner}{type(node).__name__} {origin}", span, names, is_import=True)
    beginning = re.match(rb"\s*([\w.]*)", lines[node.lineno - 1])
    return Section(f"{owner}{beginning and beginning[1]!r} {names[:1]}", span, names)


def _defined(statement: ast.stmt) -> list[str]:
    names = []
    pending: list[ast.AST] = [statement]
    for node in pending:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name):
            names += [node.id] if isinstance(node.ctx, ast.Store) else []
        elif not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store):
            pending += ast.iter_child_nodes(node)
    return names
