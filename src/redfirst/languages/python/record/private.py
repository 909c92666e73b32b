"""Imports that a child process cannot see, and that its own modules cannot disturb.

A test may check which modules its child loads. The child may have an `ast.py` of its own, and its threads may be
importing while we do. So we never change `sys.modules` or `sys.path`, and keep our own copies of what we need.
"""

import _imp
import builtins
import os
import sys
from _frozen_importlib import BuiltinImporter, FrozenImporter, module_from_spec
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PACKAGE = __name__.partition(".")[0]


class PrivateImporter:
    """Imports only redfirst and the standard library.

    C code imports past us. So what runs here must not use `typing`, or `re.sub` with a backslash in the replacement.
    """

    def __init__(self) -> None:
        library = os.path.dirname(os.__file__)
        self._path = [library, *(folder for folder in sys.path if os.path.basename(folder) in ("lib-dynload", "DLLs"))]
        self._home = [os.path.dirname(sys.modules[PACKAGE].__path__[0])]
        self._builtins = {**vars(builtins), "__import__": self._import}
        self._modules: dict[str, Any] = {name: module for name, module in sys.modules.items() if _is_built_in(module)}
        # Parts of the standard library look themselves up in `sys.modules`, and must find our copies there.
        self._library_sys = type(sys)("sys")
        vars(self._library_sys).update(vars(sys), modules=self._modules)
        # A copy of `typing` cannot work, as its C half imports the shared one. Our annotations need just this name.
        self._modules["typing"] = type(sys)("typing")
        self._modules["typing"].Any = object

    def load(self, name: str) -> "Any":
        _imp.acquire_lock()  # Unlike a lock of our own, this one is safe across a fork.
        try:
            parent, _, last = name.rpartition(".")
            package = self.load(parent) if parent else None
            if name not in self._modules:
                path = getattr(package, "__path__", []) if parent else self._home if name == PACKAGE else self._path
                self._execute(name, path)
                if package:
                    setattr(package, last, self._modules[name])
            return self._modules[name]
        finally:
            _imp.release_lock()

    def _execute(self, name: str, path: list[str]) -> None:
        spec = BuiltinImporter.find_spec(name) or FrozenImporter.find_spec(name) or PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            raise ModuleNotFoundError(name, name=name)
        module = self._modules[name] = module_from_spec(spec)
        vars(module)["__builtins__"] = self._builtins
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del self._modules[name]
            raise

    def _import(
        self, name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Any" = (), level: int = 0
    ) -> "Any":
        if name == "sys" and not globals["__name__"].startswith(PACKAGE):
            return self._library_sys
        if level:
            name = f"{globals['__package__'].rsplit('.', level - 1)[0]}.{name}".rstrip(".")
        module = self.load(name)
        for member in fromlist or ():
            if member != "*" and hasattr(module, "__path__") and not hasattr(module, member):
                self.load(f"{name}.{member}")
        return module if fromlist else self._modules[name.partition(".")[0]]


def _is_built_in(module: object) -> bool:
    """No file of the project can stand in for such a module, so we may share it."""
    return getattr(getattr(module, "__spec__", None), "origin", None) in ("built-in", "frozen")
