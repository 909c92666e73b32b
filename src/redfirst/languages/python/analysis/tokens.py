"""Syntax as a flat list of tokens: the same for any formatting, comments or Python version."""

import ast
import re
import zlib

from redfirst.languages.python.analysis.outline import text_mark

IGNORED_FIELDS = frozenset(("ctx", "kind", "type_comment", "simple", "str"))
SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)
ALTERING = frozenset(("append", "add", "extend", "insert", "update", "setdefault"))
LONGEST_KEY = 200
KEY_WORD = re.compile(r"(?<![<{%\w.-])[A-Za-z_][\w.-]*\w(?![>}\w])")


def marks_in(text: str) -> list[str]:
    """The words of a string that may be a key, a path or a dotted name. Prose has none."""
    if len(text) > LONGEST_KEY or " " in text or "\n" in text:
        return []
    words = KEY_WORD.findall(text)
    names = [word.rpartition(".")[2] for word in words if word.count(".") > 1 or word.rpartition(".")[2][:1].isupper()]
    return [text_mark(word) for word in words + names]


def fingerprint(tokens: list[str]) -> int:
    return zlib.crc32("\0".join(tokens).encode(errors="backslashreplace"))


class Tokenizer:
    """Appends to `tokens`, and notes the names, strings, lambdas and suspensions that it passes."""

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self.uses: set[str] = set()
        """Dotted names as they are written. An attribute of anything but a name begins with a dot."""
        self.strings: set[str] = set()
        self.bound: set[str] = set()
        """The names that it assigns to."""
        self.stored: set[str] = set()
        """The dotted names whose value, items or attributes it alters."""
        self.declared: set[str] = set()
        """The names that it declares global or nonlocal."""
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.lambdas: list[ast.Lambda] = []
        self.suspensions = 0
        self._fields: dict[type, tuple[str, ...]] = {}

    def add(self, node: object) -> None:
        append = self.tokens.append
        if type(node) is ast.Name:
            append(node.id)
            self.uses.add(node.id)
            if type(node.ctx) is ast.Store:
                self.bound.add(node.id)
        elif type(node) is ast.Constant:
            append(ascii(node.value))
            if type(node.value) is str:
                self.strings.add(node.value)
        elif type(node) is ast.Attribute:
            self.add(node.value)
            append("." + node.attr)
            name = dotted(node)
            self.uses.add(name or "." + node.attr)
            if type(node.ctx) is ast.Store:
                self.stored.add(name)
            elif node.attr in ALTERING:
                self.stored.add(dotted(node.value))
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
            elif type(node) is ast.ImportFrom or type(node) is ast.Import:
                self.imports.append(node)
            elif type(node) is ast.Subscript and type(node.ctx) is ast.Store:
                self.stored.add(dotted(node.value))
            elif type(node) is ast.Global or type(node) is ast.Nonlocal:
                self.stored.update(node.names)
                self.declared.update(node.names)
            elif kind in SUSPENDING:
                self.suspensions += 1
        else:
            append(repr(node))


def dotted(node: ast.expr) -> str:
    """`a.b.c` for that expression, and nothing for any other kind."""
    attributes = ""
    while type(node) is ast.Attribute:
        attributes, node = f".{node.attr}{attributes}", node.value
    return node.id + attributes if type(node) is ast.Name else ""


def _without_empty_text(parts: list[ast.expr]) -> list[ast.expr]:
    return [part for part in parts if not isinstance(part, ast.Constant) or part.value != ""]
