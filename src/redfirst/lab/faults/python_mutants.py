"""Python mutants, as edits to the source that keep every line where it was."""

import ast
import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from redfirst.lab.faults.fault import DELETION, Fault
from redfirst.languages.python.analysis.blocks import Function
from redfirst.languages.python.analysis.traits import ACCESSORS

_BOUNDARIES = {ast.Lt: ("<", "<="), ast.LtE: ("<=", "<"), ast.Gt: (">", ">="), ast.GtE: (">=", ">")}
_ARITHMETIC = {
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "/"),
    ast.Div: ("/", "*"),
    ast.FloorDiv: ("//", "*"),
    ast.Mod: ("%", "*"),
    ast.Pow: ("**", "*"),
    ast.LShift: ("<<", ">>"),
    ast.RShift: (">>", "<<"),
    ast.BitAnd: ("&", "|"),
    ast.BitOr: ("|", "&"),
}
_PARSING = threading.Lock()  # Neither the warning filters nor the parser's depth count is per thread.
_NEVER_RUN = {"annotation", "returns", "pattern", "type_params"}
_BEFORE_OPERATOR = re.compile(r"(?:[\s)\\]|#.*)*")


class _Replacement(NamedTuple):
    operator: str
    line: int
    description: str
    start: int
    end: int
    text: str


def mutants(path: str, source: str) -> list[Fault]:
    """Every mutant of the file's functions. Nested functions count as their parent."""
    editor = _Editor(source)
    faults = []
    numbers: Counter[str] = Counter()
    for name, function in _functions(_parsed(source), ""):
        nested = [node for node in ast.walk(function) if isinstance(node, Function) and node is not function]
        for edit, first in editor.edits(function):
            # The block that opened last is not this statement's if it lies in a nested function that has ended.
            resumed = any(first == inner.lineno or first > (inner.end_lineno or 0) for inner in nested)
            anchor = 0 if resumed or edit.operator == DELETION else first
            unit = f"{path}::{name}"
            numbers[key := f"{unit}:{edit.operator}"] += 1
            change = (edit.start, edit.end, edit.text)
            label = f"{key}:{numbers[key]}"
            faults.append(Fault(label, edit.operator, unit, path, edit.line, edit.description, first, change, anchor))
    return faults


def excerpts(source: str, fault: Fault) -> tuple[str, str]:
    """The file without and with the mutant, less its other functions, which would only slow the compiler."""
    before, after = source.split("\n"), mutated(source, fault).split("\n")
    for first, last, indent in _extents(source):
        if not first <= fault.line <= last:
            blank = [before[first - 1][:indent] + "pass", *[""] * (last - first)]
            before[first - 1 : last] = after[first - 1 : last] = blank
    return "\n".join(before), "\n".join(after)


def edited_bodies(old: str, new: str) -> list[str] | None:
    """The functions whose bodies differ, or None if anything else differs too."""
    modules = _parsed(old), _parsed(new)
    edited = []
    for (name, before), (_, after) in zip(*(list(_functions(module, "")) for module in modules), strict=False):
        if ast.dump(before) != ast.dump(after):
            edited.append(name)
        before.body = after.body = []
    return edited if ast.dump(modules[0]) == ast.dump(modules[1]) else None


def mutated(source: str, fault: Fault) -> str:
    start, end, text = fault.edit
    return source[:start] + text + source[end:]


@lru_cache(maxsize=64)
def _extents(source: str) -> list[tuple[int, int, int]]:
    return [
        (min([f.lineno, *(decorator.lineno for decorator in f.decorator_list)]), f.end_lineno or 0, f.col_offset)
        for _, f in _functions(_parsed(source), "")
    ]


def _parsed(source: str) -> ast.Module:
    with _PARSING, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def _functions(parent: ast.AST, prefix: str) -> Iterator[tuple[str, Function]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Function):
            accessors = [
                f".{d.attr}" for d in node.decorator_list if isinstance(d, ast.Attribute) and d.attr in ACCESSORS
            ]
            yield prefix + node.name + "".join(accessors[:1]), node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _functions(node, prefix)


class _Editor:
    def __init__(self, source: str) -> None:
        self.source = source
        self.lines = source.split("\n")
        self.starts = list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def edits(self, function: Function) -> Iterator[tuple[_Replacement, int]]:
        """Each edit, with the first line of its statement."""
        body = function.body[ast.get_docstring(function) is not None :]
        if not all(map(_does_nothing, body)):
            yield self._deletion(function, body), function.lineno
        stack: list[tuple[ast.AST, ast.stmt]] = [(statement, statement) for statement in reversed(body)]
        while stack:
            node, statement = stack.pop()
            if isinstance(node, ast.stmt):
                statement = node
            for edit in self._finer(node):
                yield edit, statement.lineno
            stack += [(child, statement) for child in reversed(list(_children(node)))]

    def _deletion(self, function: Function, body: list[ast.stmt]) -> _Replacement:
        start, end = self._start(body[0]), self._end(body[-1])
        if decorators := getattr(body[0], "decorator_list", None):
            start = self.source.rindex("@", 0, self._start(decorators[0]))
        # What follows the return never runs. It keeps a generator a generator, and a method's class cell.
        text = "return"
        if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _own_scope(body)):
            text += "; yield"
        if any(isinstance(node, ast.Name) and node.id == "super" for node in ast.walk(function)):
            text += "; super"
        padding = "\n" * self.source.count("\n", start, end)
        return _Replacement(DELETION, function.lineno, "delete the body", start, end, text + padding)

    def _finer(self, node: ast.AST) -> Iterator[_Replacement]:
        match node:
            case ast.If(test=test) | ast.While(test=test) | ast.IfExp(test=test):
                if not isinstance(test, ast.Constant):
                    yield self._wrap("condition", "negate", test, " (not (", "))")
            case ast.comprehension(ifs=tests):
                yield from (self._wrap("condition", "negate", test, " (not (", "))") for test in tests)
            case ast.BoolOp(op=op, values=[first, *_]):
                yield self._swap("condition", first, *(("and", "or") if isinstance(op, ast.And) else ("or", "and")))
            case ast.Compare(left=left, ops=ops, comparators=rights):
                for operand, comparison in zip([left, *rights], ops, strict=False):
                    if type(comparison) in _BOUNDARIES:
                        yield self._swap("boundary", operand, *_BOUNDARIES[type(comparison)])
            case ast.BinOp(left=left, op=sign, right=right) | ast.AugAssign(target=left, op=sign, value=right):
                if type(sign) in _ARITHMETIC and not _is_sequence(left) and not _is_sequence(right):
                    yield self._swap("arithmetic", left, *_ARITHMETIC[type(sign)])
            case ast.Expr(value=ast.Call() | ast.Await(value=ast.Call()) as call):
                yield self._wrap("call", "drop", call, "None and (", ")")
            case ast.Return(value=ast.expr() as value) if not _does_nothing(node):
                if _is_boolean(value):
                    yield self._wrap("return", "return the opposite of", value, " (not (", "))")
                else:
                    yield self._wrap("return", "return None for", value, " ((", "), None)[1]")

    def _wrap(self, operator: str, verb: str, node: ast.expr, before: str, after: str) -> _Replacement:
        start, end = self._start(node), self._end(node)
        text = self.source[start:end]
        shown = " ".join(text.split())
        description = f"{verb} `{shown if len(shown) <= 60 else shown[:57] + '...'}`"
        return _Replacement(operator, node.lineno, description, start, end, before + text + after)

    def _swap(self, operator: str, operand: ast.expr, old: str, new: str) -> _Replacement:
        gap = _BEFORE_OPERATOR.match(self.source, self._end(operand))
        assert gap is not None
        line = (operand.end_lineno or 0) + gap.group().count("\n")
        return _Replacement(operator, line, f"replace `{old}` with `{new}`", gap.end(), gap.end() + len(old), new)

    def _start(self, node: ast.expr | ast.stmt) -> int:
        return self._offset(node.lineno, node.col_offset)

    def _end(self, node: ast.expr | ast.stmt) -> int:
        return self._offset(node.end_lineno or 0, node.end_col_offset or 0)

    def _offset(self, line: int, utf8_column: int) -> int:
        return self.starts[line - 1] + len(self.lines[line - 1].encode()[:utf8_column].decode())


def _children(node: ast.AST) -> Iterator[ast.AST]:
    # Before Python 3.12, positions inside an f-string are not those of the file.
    if not isinstance(node, ast.JoinedStr):
        for field, value in ast.iter_fields(node):
            if field not in _NEVER_RUN:
                yield from (v for v in (value if isinstance(value, list) else [value]) if isinstance(v, ast.AST))


def _own_scope(body: list[ast.stmt]) -> Iterator[ast.AST]:
    stack: list[ast.AST] = list(body)
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, Function | ast.Lambda):
            stack += ast.iter_child_nodes(node)


def _does_nothing(node: ast.AST) -> bool:
    match node:
        case ast.Pass() | ast.Expr(value=ast.Constant()) | ast.Return(value=None | ast.Constant(value=None)):
            return True
    return False


def _is_sequence(node: ast.expr) -> bool:
    """Joining or formatting text is not arithmetic: any other operator there is a mere TypeError."""
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str | bytes)
    return isinstance(node, ast.JoinedStr | ast.List | ast.Tuple | ast.ListComp)


def _is_boolean(node: ast.expr) -> bool:
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()) | ast.Constant(value=bool()):
            return True
        case ast.BoolOp(values=values):
            return all(map(_is_boolean, values))
    return False
