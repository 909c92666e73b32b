"""The modules that a process has loaded, and whose they are."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from redfirst.languages.python.project import Project

# What the runner and we ourselves hold is no value of the project.
TOOLS = frozenset(("pytest", "_pytest", "pluggy", "xdist", "execnet", "redfirst", "coverage", "pytest_cov", "__main__"))
_DICTIONARY = vars(ModuleType)["__dict__"]


def namespace_of(module: ModuleType) -> dict[str, Any]:
    """A lazy module is not made to load."""
    namespace: dict[str, Any] = _DICTIONARY.__get__(module)
    return namespace


def is_installed(module: str) -> bool:
    """Whether a module that is not the project's belongs to a package, and not to Python or the runner."""
    top = module.partition(".")[0]
    return bool(top) and top not in sys.stdlib_module_names and top not in TOOLS


class Loaded:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.own: dict[str, ModuleType] = {}
        """The project's, by name, in the order in which their imports ended."""
        self.libraries: dict[str, ModuleType] = {}
        for name, module in list(sys.modules.items()):
            if issubclass(type(module), ModuleType):
                (self.own if self.path_of(module) else self.libraries)[name] = module

    def path_of(self, module: ModuleType) -> str | None:
        """A package with no `__init__.py` goes by its folder."""
        namespace = namespace_of(module)
        if type(filename := namespace.get("__file__")) is str:
            return self._project.path_of(filename) if filename.endswith(".py") else None
        folders = (
            vars(found).get("_path", ())
            if type(found := namespace.get("__path__")).__name__ == "_NamespacePath"
            else ()
        )
        return next(filter(None, map(self._project.place_of, folders)), None)

    def globals_of_libraries(self) -> Iterator[tuple[str, object]]:
        """Each with its dotted name, in the order of those."""
        for name in sorted(self.libraries):
            if name.partition(".")[0] not in TOOLS:
                for label, value in list(namespace_of(self.libraries[name]).items()):
                    yield f"{name}.{label}", value
