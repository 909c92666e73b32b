"""What a test reflects on: whose attributes it lists, and whose docstrings and signatures it reads."""

from __future__ import annotations

import opcode
import sys

from redfirst.core.model.signs import ANYTHING
from redfirst.languages.python.project import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

STORE_ATTRIBUTE = opcode.opmap["STORE_ATTR"]
DESCRIPTIONS = frozenset(("__doc__", "__annotations__", "__annotate__", "__kwdefaults__"))
# By these the standard library's wrappers lead to their functions.
WRAPPED = {
    "method": "__func__",
    "classmethod": "__func__",
    "staticmethod": "__func__",
    "property": "fget",
    "partial": "func",
}
MRO, MODULE, QUALIFIED_NAME = (vars(type)[name].__get__ for name in ("__mro__", "__module__", "__qualname__"))


def reads_descriptions(code: CodeType, module: str) -> bool:
    if "__code__" in code.co_names and _is_standard(module):  # It may ask whether a function is a coroutine.
        return True
    names = DESCRIPTIONS.intersection([*code.co_names, *(text for text in code.co_consts if type(text) is str)])
    if "__doc__" in code.co_names and bytes((STORE_ATTRIBUTE, code.co_names.index("__doc__") & 255)) in code.co_code:
        names -= {"__doc__"}  # It only copies the docstring to a wrapper.
    return bool(names)


class Subjects:
    """Names the project's modules, classes and functions that stand behind an object."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._classes: dict[tuple[str, str], list[str]] = {}

    def of(self, value: Any) -> list[str]:
        """An instance of an installed package's class may stand for `ANYTHING`, as a proxy does."""
        kind = type(value)
        if kind is type(sys):
            return self._paths(value)
        if issubclass(kind, type):
            return [name for name in self._of_class(value) if name != ANYTHING]
        return self._of_class(kind)

    def given_to(self, frame: FrameType) -> list[str]:
        """Those of a function's arguments. The standard library describes only what it is given."""
        found = [name for value in list(frame.f_locals.values()) for name in self._described(value)]
        own = [name for name in found if name != ANYTHING]
        return own or ([] if _is_standard(frame.f_globals.get("__name__")) else [ANYTHING])

    def _described(self, value: Any) -> list[str]:
        kind, name = type(value), QUALIFIED_NAME(type(value))
        if kind is type(reads_descriptions) or name == "_lru_cache_wrapper":
            code, inner = getattr(value, "__code__", None), vars(value).get("__wrapped__")
            own = (
                [code.co_qualname.partition(".<locals>")[0]] if code and self._project.path_of(code.co_filename) else []
            )
            return own + self._described(inner) if inner is not None and inner is not value else own
        if name in WRAPPED and _is_standard(_module_of(kind)):
            return self._described(getattr(value, WRAPPED[name]))
        return self.of(value)

    def _of_class(self, cls: type) -> list[str]:
        key = _module_of(cls), QUALIFIED_NAME(cls)
        if key not in self._classes:
            own = [QUALIFIED_NAME(base) for base in MRO(cls) if self._paths(sys.modules.get(_module_of(base)))]
            self._classes[key] = own or ([] if _is_standard(_module_of(cls)) else [ANYTHING])
        return self._classes[key]

    def _paths(self, module: object) -> list[str]:
        filename = vars(module).get("__file__") if type(module) is type(sys) else None
        return list(filter(None, [self._project.path_of(filename)])) if type(filename) is str else []


def _module_of(cls: type) -> str:
    try:
        module = MODULE(cls)
    except AttributeError:
        return ""
    return module if type(module) is str else ""


def _is_standard(module: object) -> bool:
    return type(module) is str and module.partition(".")[0] in sys.stdlib_module_names
