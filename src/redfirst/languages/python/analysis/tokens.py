"""Syntax as a flat list of tokens: the same for any formatting, comments or Python version."""

import ast
import zlib

IGNORED_FIELDS = frozenset(("ctx", "kind", "type_comment", "simple", "str"))
SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)


def fingerprint(tokens: list[str]) -> int:
    return zlib.crc32("\0".join(tokens).encode(errors="backslashreplace"))


class Tokenizer:
    """Appends to `tokens`, and notes the names, lambdas and suspensions that it passes."""

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self.uses: set[str] = set()
        self.lambdas: list[ast.Lambda] = []
        self.suspensions = 0
        self._fields: dict[type, tuple[str, ...]] = {}

    def add(self, node: object) -> None:
        append = self.tokens.append
        if type(node) is ast.Name:
            append(node.id)
            self.uses.add(node.id)
        elif type(node) is ast.Constant:
            append(ascii(node.value))
        elif type(node) is ast.Attribute:
            self.add(node.value)
            append("." + node.attr)
            self.uses.add("." + node.attr)
        elif type(node) is list:
            for item in node:
                self.add(item)
        elif isinstance(node, ast.AST):
            kind = type(node)
            append(kind.__name__)
            if kind not in self._fields:
                self._fields[kind] = tuple(field for field in node._fields if field not in IGNORED_FIELDS)
            for field in self._fields[kind]:
                value = getattr(node, field, None)
                # Empty fields are left out, since each Python version adds some.
                if value:
                    append(field)
                    self.add(_without_empty_text(value) if kind is ast.JoinedStr else value)
            append(")")
            if type(node) is ast.Lambda:
                self.lambdas.append(node)
            elif type(node) is ast.ImportFrom:
                self.uses.update("." + alias.name for alias in node.names)
            elif kind in SUSPENDING:
                self.suspensions += 1
        else:
            append(repr(node))


def _without_empty_text(parts: list[ast.expr]) -> list[ast.expr]:
    return [part for part in parts if not isinstance(part, ast.Constant) or part.value != ""]
