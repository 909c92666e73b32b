"""What a unit does besides defining its name, judged from its syntax."""

import ast
import re
from collections.abc import Iterator

from redfirst.languages.python.analysis.blocks import Draft, Function
from redfirst.languages.python.analysis.tokens import dotted

MAX_ENTRIES = 300
CACHE = re.compile(r"cache|memo", re.IGNORECASE)
# Decorators that only wrap what they decorate, and register it nowhere.
WRAPPERS = frozenset(
    [
        "property",
        "setter",
        "getter",
        "deleter",
        "staticmethod",
        "classmethod",
        "abstractmethod",
        "wraps",
        "contextmanager",
        "asynccontextmanager",
        "dataclass",
        "total_ordering",
        "override",
        "final",
        "deprecated",
        "runtime_checkable",
        "no_type_check",
        "fixture",
        "given",
        "settings",
        "patch",
        "object",
        "dict",
        "skip",
        "skipIf",
        "skipUnless",
        "expectedFailure",
    ]
)
# The runner looks these up by name.
RUNNER_NAMES = ("pytest", "collect_ignore", "setup_", "teardown_", "setUp", "tearDown", "__getattr__")
CONTAINERS = (ast.List, ast.Tuple, ast.Set)


def function_traits(node: Function, is_method: bool) -> Iterator[str]:
    for decorator in node.decorator_list:
        name = _decorator_name(decorator)
        if CACHE.search(name):
            yield from ("keeps", "wrapped by a cache")
        if name.endswith("fixture"):
            yield "injected"
        if registers(decorator):
            yield "acts"
    if node.name.startswith(RUNNER_NAMES) and not (is_method and node.name.startswith(("_", "pytest"))):
        yield "acts"


def registers(decorator: ast.expr) -> bool:
    name = _decorator_name(decorator)
    if any(keyword.arg == "autouse" for keyword in getattr(decorator, "keywords", ())):
        return True
    return not (name.rpartition(".")[2] in WRAPPERS or "mark." in name or CACHE.search(name))


def keeps_a_result(draft: Draft) -> bool:
    """Whether a function tests something outside itself and then fills it, as a cache written by hand does."""
    stored = draft.tokenizer.stored - {""}
    outside = {name for name in stored if name.startswith(("self.", "cls.")) or not _is_local(draft, name)}
    if not outside:
        return False
    if any(CACHE.search(name) for name in outside):
        return True
    nodes = [node for test in draft.tests for node in ast.walk(test)]
    tested = {dotted(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)}
    tested |= {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    is_set_up = draft.symbol.endswith("__init__")
    return not is_set_up and any(name in tested or name.rpartition(".")[2] in tested for name in outside)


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


def _is_local(draft: Draft, name: str) -> bool:
    root = name.partition(".")[0]
    return root in draft.tokenizer.bound and root not in draft.tokenizer.declared


def _decorator_name(decorator: ast.expr) -> str:
    return dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
