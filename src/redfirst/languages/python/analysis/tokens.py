"""Syntax as a flat list of tokens: the same for any formatting, comments or Python version."""

import ast
import re
import zlib

from redfirst.core.model.mention import Form, Mention, of_string
from redfirst.core.model.signs import ANY_NAME, COMPUTED_NAME, text_mark

IGNORED_FIELDS = frozenset(("ctx", "kind", "type_comment", "simple", "str"))
SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)
ALTERING = frozenset(("append", "add", "extend", "insert", "update", "setdefault", "set"))
BY_NAME = frozenset(("getattr", "hasattr", "setattr"))
GETTERS = ("attrgetter", "methodcaller")
WORD = re.compile(r"[^\W\d]\w*")
FIELD = re.compile(r"\{[^{}\n]*\}")
LONGEST_KEY = 200
KEY_WORD = re.compile(r"(?<![<{%\w.-])[A-Za-z_][\w.-]*\w(?![>}\w])")


def marks_in(text: str) -> list[Mention]:
    """The words of a string that may be a key, a path or a dotted name. Prose has none."""
    if len(text) > LONGEST_KEY or " " in text or "\n" in text:
        return []
    words = KEY_WORD.findall(text)
    names = [word.rpartition(".")[2] for word in words if word.count(".") > 1 or word.rpartition(".")[2][:1].isupper()]
    return list(map(of_string, words + names))


def names_in(text: str) -> set[str]:
    """The words of a string that something may look up: those of a name, or of the fields of a template."""
    is_name = len(text) <= LONGEST_KEY and " " not in text and "\n" not in text
    return set(map(text_mark, WORD.findall(text if is_name else " ".join(FIELD.findall(text)))))


def fingerprint(tokens: list[str]) -> int:
    return zlib.crc32("\0".join(tokens).encode(errors="backslashreplace"))


class Tokenizer:
    """Appends to `tokens`, and notes the names, strings, lambdas and suspensions that it passes."""

    def __init__(self, with_bodies: bool = True) -> None:
        self.tokens: list[str] = []
        self.loads: set[str] = set()
        """Gets what the code loads, in the forms of `signs.py`, though its variables still look like globals."""
        self.loads_later: set[str] = set()
        """Gets the same for the bodies of lambdas."""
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
        self.lambdas: list[tuple[ast.Lambda, list[str]]] = []
        """Each with the tokens among which it stands."""
        self.suspensions = 0
        self._with_bodies = with_bodies
        self._fields: dict[type, tuple[str, ...]] = {}

    def add(self, node: object) -> None:
        if type(node) is ast.Name:
            self.tokens.append(node.id)
            self.uses.add(node.id)
            (self.bound if type(node.ctx) is ast.Store else self.loads).add(node.id)
        elif type(node) is ast.Constant:
            self.tokens.append(ascii(node.value))
            if type(node.value) is str:
                self.strings.add(node.value)
                self.loads |= names_in(node.value)
        elif type(node) is ast.Attribute:
            self._attribute(node)
        elif type(node) is list:
            for item in node:
                self.add(item)
        elif type(node) is ast.Lambda:
            self.lambdas.append((node, self.tokens))
            self.add(["lambda", node.args])
            now, self.loads = self.loads, self.loads_later
            self.add([node.body, ")"])
            self.loads = now
        elif isinstance(node, ast.AST):
            if (type(node) is ast.Call or type(node) is ast.Subscript) and (found := _one_of_namespace(node)):
                outer, self.loads = self.loads, {text_mark("__dict__"), found[1]}
                self._other(node)
                outer |= self.loads - {found[0]}
                self.loads = outer
            else:
                self._other(node)
        else:
            self.tokens.append(repr(node))

    def _attribute(self, node: ast.Attribute) -> None:
        chain: list[str] = []
        root: ast.expr = node
        while type(root) is ast.Attribute:
            chain.insert(0, root.attr)
            root = root.value
        name = root.id if type(root) is ast.Name else ""
        if name:
            self.tokens.append(name)
            self.uses.add(name)
        else:
            self.add(root)
        for place, attribute in enumerate(chain, 1):
            self.tokens.append("." + attribute)
            self.uses.add(".".join([name, *chain[:place]]) if name else "." + attribute)
        self.loads.add(".".join([name, *chain]))
        if type(node.ctx) is ast.Store:
            self.stored.add(dotted(node))
        elif node.attr in ALTERING:
            self.stored.add(dotted(node.value))

    def _other(self, node: ast.AST) -> None:
        kind, append = type(node), self.tokens.append
        append(kind.__name__)
        if kind not in self._fields:
            self._fields[kind] = tuple(field for field in node._fields if field not in IGNORED_FIELDS)
        for field in self._fields[kind]:
            value = getattr(node, field, None)
            if field == "body" and not self._with_bodies and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                value = ast.get_docstring(node)
            # Empty fields are left out, since each Python version adds some.
            if value or value is False:
                append(field)
                self.add(_without_empty_text(value) if kind is ast.JoinedStr and value else value)
        append(")")
        if type(node) is ast.Call:
            self.loads.update(_computed_names(node))
        elif type(node) is ast.ImportFrom:
            self.imports.append(node)
            # The last dot says that only names are taken from the module, which cannot then be passed on.
            self.loads.add(Mention(Form.IMPORT, f"{node.module or ''}.").text)
            self.loads.update(Mention(Form.ATTRIBUTE, alias.name).text for alias in node.names)
        elif type(node) is ast.Import:
            self.imports.append(node)
            self.loads.update(Mention(Form.IMPORT, alias.name).text for alias in node.names)
        elif type(node) is ast.Subscript and type(node.ctx) is ast.Store:
            self.stored.add(dotted(node.value))
        elif type(node) is ast.Global or type(node) is ast.Nonlocal:
            self.stored.update(node.names)
            self.declared.update(node.names)
        elif type(node) is ast.AugAssign and type(node.target) is ast.Name:
            self.loads.add(node.target.id)
        elif type(node) is ast.MatchClass:
            self.loads.update(Mention(Form.ATTRIBUTE, name).text for name in node.kwd_attrs)
        elif kind in SUSPENDING:
            self.suspensions += 1


def _one_of_namespace(node: ast.Call | ast.Subscript) -> tuple[str, str] | None:
    """For the like of `a.__dict__["b"]`, the load as it is written and the one that it stands for."""
    source, keys = (node.func, node.args[:1]) if isinstance(node, ast.Call) else (node.value, [node.slice])
    owner, is_namespace, method = dotted(source).partition(".__dict__")
    if is_namespace and method in ("", ".get", ".setdefault", ".pop") and keys and type(keys[0]) is ast.Constant:
        return (dotted(source), f"{owner}.{keys[0].value!s}") if WORD.fullmatch(str(keys[0].value)) else None
    return None


def _computed_names(call: ast.Call) -> list[str]:
    """The sign of a computed name, followed by the variable that holds it if there is one."""
    if dotted(call.func).endswith(GETTERS):
        return [ANY_NAME] * any(type(name) is not ast.Constant for name in call.args[:1])
    if any(type(given) is ast.Name and given.id in (*BY_NAME, "vars") for given in call.args):
        return [ANY_NAME]  # No recorder sees what C code calls it on.
    is_by_name = type(call.func) is ast.Name and call.func.id in BY_NAME
    name = call.args[min(1, len(call.args) - 1)] if is_by_name and call.args else None
    return [COMPUTED_NAME + getattr(name, "id", "")] if name and type(name) is not ast.Constant else []


def dotted(node: ast.expr) -> str:
    """`a.b.c` for that expression, and nothing for any other kind."""
    attributes = ""
    while type(node) is ast.Attribute:
        attributes, node = f".{node.attr}{attributes}", node.value
    return node.id + attributes if type(node) is ast.Name else ""


def _without_empty_text(parts: list[ast.expr]) -> list[ast.expr]:
    return [part for part in parts if not isinstance(part, ast.Constant) or part.value != ""]
