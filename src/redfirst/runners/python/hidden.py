"""Keeps the packages that were imported ahead out of a run's sight until it imports them.

At that moment a new process would have run their code. So that is when we check that all which their imports used is
still the same. A conftest may have patched it, or set a variable.
"""

import copy
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, ModuleType
from typing import Any, NamedTuple, NoReturn

from redfirst.languages.python.live import inner_code
from redfirst.languages.python.record.monitoring import IS_FUNCTION

# What these put in the place of something is no patch of the project's.
TOOLS = ("_pytest", "redfirst")
SET_BY_PYTEST = frozenset(("stdin", "stdout", "stderr", "excepthook", "unraisablehook", "filters", "showwarning"))
MISSING = object()


class Package(NamedTuple):
    """A top-level module with those below it, and what importing them has used."""

    modules: dict[str, ModuleType]
    needs: set[str]
    """The other packages."""
    attributes: list[tuple[str, dict[str, Any], str, object]]
    """The module that used an attribute of another package, that attribute's namespace, its name and its value."""
    variables: list[tuple[str, str, str | None]]
    """The module that read an environment variable, its name and its value."""


def top_of(module: str) -> str:
    return module.partition(".")[0]


def names_used(module: CodeType) -> set[str]:
    """The names in the code that may run as a module is imported: its top level, and its functions that this names."""
    names: set[str] = set()
    functions: dict[str, list[CodeType]] = {}
    pending = [module]
    for code in pending:
        names.update(code.co_names)
        for inner in inner_code(code):
            is_called_by_name = inner.co_flags & IS_FUNCTION and not inner.co_name.startswith("<")
            (functions.setdefault(inner.co_name, []) if is_called_by_name else pending).append(inner)
        pending += [inner for name in names.intersection(functions) for inner in functions.pop(name)]
    return names


def attributes_used(module: str, names: Collection[str]) -> Iterator[tuple[str, dict[str, Any], str, object]]:
    for other in names:
        if type(found := sys.modules.get(other)) is ModuleType and top_of(other) != top_of(module):
            namespace = vars(found)
            for name in namespace.keys() & names:
                if not name.startswith("_") and name not in SET_BY_PYTEST:
                    yield module, namespace, name, namespace[name]


class Hidden:
    def __init__(
        self, packages: Mapping[str, Package], visible: Collection[str], on_stale: Callable[[list[str]], NoReturn]
    ) -> None:
        """Made in a run. `on_stale` gets the modules that a new process would have imported to another effect."""
        self._packages, self._on_stale = packages, on_stale
        self._path = list(sys.path)
        self._visible = self._with_needs(visible, packages)
        self._hidden = {name: package for name, package in packages.items() if name not in self._visible}
        for module in (module for package in self._hidden.values() for module in package.modules):
            sys.modules.pop(module, None)
        sys.meta_path.insert(0, self)

    def check_visible(self) -> None:
        """A plugin has imported a part of these, so we cannot see when a run would import the rest."""
        self._check(self._visible)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        module = self._hidden[name].modules.get(name) if name in self._hidden else None
        if module is None or (plain := getattr(module, "__spec__", None)) is None:
            return None
        spec: ModuleSpec = copy.copy(plain)
        spec.loader = _Revealer(plain.loader, lambda: self._reveal(name))  # type: ignore[assignment]
        return spec

    def _reveal(self, name: str) -> bool:
        if name not in self._hidden:
            return False
        wanted = self._with_needs([name], self._hidden)
        self._check(wanted, name)
        for top in wanted:
            sys.modules.update(self._hidden.pop(top).modules)
        return True

    @staticmethod
    def _with_needs(names: Iterable[str], among: Mapping[str, Package]) -> list[str]:
        found = [name for name in names if name in among]
        for name in found:
            found += [other for other in among[name].needs if other in among and other not in found]
        return found

    def _check(self, names: Sequence[str], importing: str = "") -> None:
        folders = [folder for folder in sys.path if folder not in self._path]
        stale = {name for name in names if folders and _is_hidden_by(name, folders)}
        variables: Any = os.environ  # Its own methods would tell the recorder that a test reads these.
        for package in map(self._packages.__getitem__, names):
            replaced = (name for name, held in package.modules.items() if sys.modules.get(name, held) is not held)
            stale.update(name for name in replaced if name != importing)
            for module, variable, value in package.variables:
                now = variables._data.get(variables.encodekey(variable))
                stale.update([module] * (value != (now if now is None else variables.decodevalue(now))))
            for module, namespace, name, before in package.attributes:
                if (present := namespace.get(name, MISSING)) is not before and not _is_of_tool(present):
                    stale.add(module)
        if stale:
            self._on_stale(sorted(stale))


class _Revealer:
    """A loader that puts the held modules back. In all else it is the module's own loader."""

    def __init__(self, plain: Any, reveal: Callable[[], bool]) -> None:
        self._plain, self._reveal = plain, reveal

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        is_import = sys.modules.get(name) is module and module.__spec__ and vars(module.__spec__).get("_initializing")
        if not is_import or not self._reveal():
            self._plain.exec_module(module)


def _is_hidden_by(name: str, folders: list[str]) -> bool:
    """Whether one of these folders has another module of this name."""
    spec = PathFinder.find_spec(name, folders)
    return spec is not None and spec.has_location and spec.origin != getattr(sys.modules.get(name), "__file__", None)


def _is_of_tool(value: object) -> bool:
    code = getattr(getattr(value, "__func__", value), "__code__", None)
    place = code.co_filename if type(code) is CodeType else type(value).__module__
    return any(tool in place.replace(".", os.sep).split(os.sep) for tool in TOOLS)
