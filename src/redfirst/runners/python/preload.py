"""Imports installed packages ahead of the runs, where that gives what importing them in a run would give."""

import builtins
import importlib
import inspect
import os
import sys
import sysconfig
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from sys import _getframe
from types import FrameType, ModuleType
from typing import Any, cast

from redfirst.languages.python.values.loaded import namespace_of
from redfirst.runners.python import auditing
from redfirst.runners.python.hidden import Package, attributes_used, names_used, top_of
from redfirst.tree import INSTALLED

LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        os.path.join(sys.base_prefix, "DLLs"),
        *sys.modules["redfirst"].__path__,
    )
)

SET_FOR_EACH_RUN = ("PYTEST_CURRENT_TEST", "REDFIRST_")


class _Refused(BaseException):
    """Not an ImportError, which a package might catch and then carry on without."""


def is_library(filename: str) -> bool:
    return filename.startswith(LIBRARY_FOLDERS) or any(f"{os.sep}{name}{os.sep}" in filename for name in INSTALLED)


def loaded_files() -> dict[str, str]:
    """The file of each imported module, by the name that imports it. No lazy module is made to load."""
    found = {}
    for name, module in list(sys.modules.items()):
        members = _namespace(module)
        if isinstance(members.get("__file__"), str) and members.get("__name__") == name != "__main__":
            found[name] = members["__file__"]
    return found


class Preloader:
    def __init__(self) -> None:
        self.packages: dict[str, Package] = {}
        """What was imported ahead, by top-level name."""
        self.visible = set(map(top_of, sys.modules))
        """The packages of which the runner or a plugin has imported a part."""
        self._refused: Collection[str] = ()
        self._names: dict[str, set[str]] | None = None
        """While importing, those that each file's code uses."""
        auditing.listen(["exec"], self._audit)

    def load(self, names: Iterable[str], refused: Collection[str]) -> list[str]:
        """Returns the modules that are unfit to be imported ahead. This process then holds half their work."""
        self._refused = set(refused)
        unfit, before = [], set(sys.modules)
        used = self._names = {}
        with self._watching(), warnings.catch_warnings():
            # A warning must come in the run, where the project's filters may make it an error.
            warnings.simplefilter("always")
            warnings.showwarning = lambda *_: unfit.append(_importing())
            for name in names:
                if name not in sys.modules and name not in self._refused:
                    try:
                        importlib.import_module(name)
                    except (Exception, SystemExit, _Refused):
                        unfit.append(name)
            # The first traceback has `inspect` resolve the path of every module, and remember it.
            with suppress(Exception, _Refused):
                inspect.getmodule(compile("", "<no module>", "exec"), "no module")
        self._names = None
        for package in self.packages.values():  # What the libraries have changed themselves is no patch.
            package.variables[:] = {(module, name, os.environ.get(name)) for module, name, _ in package.variables}
            package.attributes[:] = [(user, held, name, held.get(name)) for user, held, name, _ in package.attributes]
        for name in [name for name in sys.modules if name not in before]:
            self._note(name, used)
        return [name for name in unfit if name not in self._refused]

    def _note(self, name: str, used: dict[str, set[str]]) -> None:
        """`used` has the names that each file's code uses."""
        package, namespace = self._package(name), _namespace(sys.modules[name])
        package.modules[name] = sys.modules[name]
        held = (value for value in namespace.values() if type(value) is ModuleType)
        package.needs.update(top_of(vars(module).get("__name__", name)) for module in held)
        origin = getattr(namespace.get("__spec__"), "origin", "")
        package.attributes.extend(attributes_used(name, used.get(origin, ())))
        # A module with no file of its own, such as an alias, comes with the package that has made it.
        if (owner := namespace.get("__name__", name)) != name and type(owner) is str:
            self._package(owner).needs.add(top_of(name))
        if not namespace.get("__spec__") and "." not in name:
            self.visible.add(name)

    def _package(self, module: str) -> Package:
        return self.packages.get(top_of(module)) or self.packages.setdefault(top_of(module), Package({}, set(), [], []))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._names is not None and getattr(arguments[0], "co_name", "") == "<module>":
            self._names[arguments[0].co_filename] = names_used(arguments[0])

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """As the first of `sys.meta_path`, this keeps the project's own code out."""
        if name in self._refused:
            raise _Refused
        if importer := _importing():
            self._package(importer).needs.add(top_of(name))
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.has_location and spec.origin and not is_library(spec.origin):
            raise _Refused
        return spec

    @contextmanager
    def _watching(self) -> Iterator[None]:
        environment: Any = os.environ
        plain, plain_import = type(environment), builtins.__import__

        def read(mapping: Any, variable: str) -> Any:
            if (module := _importing()) and not variable.startswith(SET_FOR_EACH_RUN):
                self._package(module).variables.append((module, variable, None))
            return plain.__getitem__(mapping, variable)

        def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            if self._names is not None and not level and (module := _importing()):
                self._package(module).needs.add(top_of(name))
            return plain_import(name, globals, locals, fromlist, level)

        builtins.__import__ = import_
        environment.__class__ = type(plain.__name__, (plain,), {"__getitem__": read})
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            builtins.__import__ = plain_import if builtins.__import__ is import_ else builtins.__import__
            environment.__class__ = plain


def _namespace(module: object) -> dict[str, Any]:
    return namespace_of(cast(ModuleType, module)) if issubclass(type(module), ModuleType) else {}


def _importing() -> str:
    """The innermost of the modules that we are importing."""
    frame: FrameType | None = _getframe()
    while frame and frame.f_code is not Preloader.load.__code__:
        if frame.f_code.co_name == "<module>" and (spec := frame.f_globals.get("__spec__")):
            return str(spec.name)
        frame = frame.f_back
    return ""
