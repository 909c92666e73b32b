"""What each block loads once variables are told from globals, and the statements that are run for their effect."""

import ast
from collections.abc import Container, Iterable, Iterator, Mapping

from redfirst.core.model.mention import Form, parse_mention
from redfirst.core.model.signs import ANY_MODULE, ANY_NAME, COMPUTED_NAME, INSPECTION, KIND_OF_FUNCTION

# These are Python's own ways to reach attributes and modules without naming them.
LISTING_BUILT_INS = frozenset(("globals", "eval", "exec", "help"))
OBSERVED_BUILT_INS = ("dir", "vars")
LISTING = frozenset(("__dict__", "__getattribute__", "getmembers", "getattr_static"))
FINDING_MODULES = frozenset(("import_module", "__import__", "modules", "getmodule", "__globals__", "f_globals"))
INSPECTING = frozenset(("inspect", "pydoc", "doctest", "annotationlib", "mock", "mocker", "get_type_hints", "help"))
ASKING_KIND = frozenset(("iscoroutinefunction", "isgeneratorfunction", "isasyncgenfunction"))
NOT_INSPECTING = frozenset(("cleandoc", "isclass", "isfunction", "ismethod", "ismodule", "isawaitable", "iscoroutine"))


def resolved(
    loads: Iterable[str],
    variables: Container[str],
    bound: Container[str],
    targets: Mapping[str, str],
    asked: Container[str],
) -> list[str]:
    """The `bound` names may be variables, and `targets` has what each imported name stands for.

    The `asked` variables hold a name that other code loads.
    """
    found = set()
    for load in loads:
        form, name = parse_mention(load)
        if form == Form.STRING or load == ANY_NAME:
            found.add(load)
            continue
        if form == Form.WILDCARD:
            found.update([COMPUTED_NAME] * (load.removeprefix(COMPUTED_NAME) not in asked))
            continue
        root, dot, rest = load.partition(".")
        words = {*name.split("."), *targets.get(root, "").split(".")}
        # An instance's own namespace holds none of its class's names.
        is_listing = not words.isdisjoint(LISTING) and not load.startswith("self.__dict__")
        if is_listing or (load in LISTING_BUILT_INS and load not in bound):
            found.add(ANY_NAME)
        if load in OBSERVED_BUILT_INS and load not in bound:
            found.add(COMPUTED_NAME)
        if not words.isdisjoint(FINDING_MODULES):
            found.add(ANY_MODULE)
        if "inspect" in words and not words.isdisjoint(ASKING_KIND):
            found.add(KIND_OF_FUNCTION)
        elif not words.isdisjoint(INSPECTING) and words.isdisjoint(NOT_INSPECTING):
            found.add(INSPECTION)
        if root not in variables:
            found.add(load)
        elif rest:
            found.add(dot + rest)
    return sorted(found)


def subjects_of(node: ast.stmt) -> Iterator[str]:
    """The names at the root of a call whose result is dropped, and of the attributes and items that are set."""
    if isinstance(node, ast.Expr):
        subjects: list[ast.expr] = [node.value] if isinstance(node.value, ast.Call) else []
    else:
        targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
        subjects = [target for target in targets if isinstance(target, ast.Attribute | ast.Subscript)]
    for subject in subjects:
        root: ast.expr = subject
        while isinstance(root, ast.Call | ast.Attribute | ast.Subscript):
            root = root.func if isinstance(root, ast.Call) else root.value
        if isinstance(root, ast.Name):
            yield root.id
