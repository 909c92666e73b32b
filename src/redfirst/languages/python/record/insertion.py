"""Put probes into a module's syntax tree and compile it."""

import ast
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

from redfirst.languages.python.analysis.parsing import analysed
from redfirst.languages.python.analysis.quiet import NAMELESS

Rewrite = Callable[[ast.Module, bytes], None]
"""Changes a module's tree in place, as pytest does to its assertions."""
Gaps = dict[int, "int | Gaps | None"]
"""What a code object's constants lack, by place: a block's number, the sink (None), or what nested code lacks."""

GAP = " ".join(("\0redfirst", "gap"))  # Not a literal, which would be filled in if this file were probed.


def compile_plain(source: bytes, rewrite: Rewrite | None) -> CodeType:
    tree = ast.parse(source, NAMELESS)
    if rewrite:
        rewrite(tree, source)
    return compile(tree, NAMELESS, "exec", dont_inherit=True)


def compile_with_probes(source: bytes, filename: str, rewrite: Rewrite | None) -> tuple[object, CodeType, Gaps]:
    """The fields of the module's outline, its code, and the gaps in that."""
    tree, analysis, outline = analysed(source, filename)
    insertions: dict[int, tuple[list[ast.stmt], dict[tuple[ast.stmt | None, bool], ast.stmt]]] = {}
    for draft in analysis.drafts.values():
        for statements, beside, after, block, line in draft.probes:
            # A probe shares the line of its statement, so that tracers and debuggers see no new line.
            at: dict[str, Any] = {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}
            target = ast.Subscript(_of_sink("hits", at), ast.Constant(f"{GAP}{block.index}", **at), ast.Store(), **at)
            probe = ast.Assign([target], ast.Constant(1, **at), **at)
            insertions.setdefault(id(statements), (statements, {}))[1][beside, after] = probe
    fills = {id(fill.statements): (fill.statements[fill.start :], block) for _, _, block, fill in analysis.fills}
    for _, _, _, fill in analysis.fills:
        _show_results(fill.statements if fill.is_cache else ())
    for statements, probes in insertions.values():
        woven = [node for s in statements for node in (probes.get((s, False)), s, probes.get((s, True))) if node]
        statements[:] = [*woven, *filter(None, [probes.get((None, False))])]
        if id(statements) in fills:
            filling, block = fills[id(statements)]
            start = statements.index(next(probes[s, False] for s in filling if (s, False) in probes))
            statements[start:] = [_within_fill(statements[start:], block.index)]
    if rewrite:
        rewrite(tree, source)
    # After the rewriting, so that the text of a failed assertion shows no probe.
    for draft in analysis.drafts.values():
        for node, tokens in draft.tokenizer.lambdas:
            at = _position(node.body)
            setter = ast.Attribute(_of_sink("hits", at), "__setitem__", ast.Load(), **at)
            number = ast.Constant(f"{GAP}{draft.block_of(tokens).index}", **at)
            call = ast.Call(setter, [number, ast.Constant(1, **at)], [], **at)
            node.body = ast.BoolOp(ast.Or(), [call, node.body], **at)
    code = compile(tree, filename, "exec", dont_inherit=True)
    return outline.fields(), code, _gaps(code)


def _within_fill(statements: list[ast.stmt], block: int) -> ast.With:
    """It has no line, so that tracers and debuggers see nothing of it."""
    at: dict[str, Any] = {"lineno": -1, "end_lineno": -1, "col_offset": -1, "end_col_offset": -1}
    fill = ast.Subscript(_of_sink("fills", at), ast.Constant(f"{GAP}{block}", **at), ast.Load(), **at)
    return ast.With([ast.withitem(fill)], statements, **at)


def _show_results(nodes: Iterable[ast.AST]) -> None:
    for node in nodes:
        if isinstance(node, ast.Return) and node.value:
            at = _position(node)
            arguments = [ast.Constant(None, **at), node.value]
            node.value = ast.Call(ast.Attribute(_of_sink("results", at), "get", ast.Load(), **at), arguments, [], **at)
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            _show_results(ast.iter_child_nodes(node))


def _position(node: ast.AST) -> dict[str, Any]:
    return {name: getattr(node, name) for name in ("lineno", "end_lineno", "col_offset", "end_col_offset")}


def _of_sink(attribute: str, at: dict[str, Any]) -> ast.expr:
    return ast.Attribute(ast.Constant(GAP, **at), attribute, ast.Load(), **at)


def _gaps(code: CodeType) -> Gaps:
    gaps: Gaps = {}
    for place, value in enumerate(code.co_consts):
        if isinstance(value, str) and value.startswith(GAP):
            gaps[place] = None if value == GAP else int(value.removeprefix(GAP))
        elif isinstance(value, CodeType) and (inner := _gaps(value)):
            gaps[place] = inner
    return gaps
