"""Imports installed packages ahead of the runs, where that gives what importing them in a run would give."""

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
from typing import Any

from redfirst.tree import INSTALLED

LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        os.path.join(sys.base_prefix, "DLLs"),
        *sys.modules["redfirst"].__path__,
    )
)


class _Refused(BaseException):
    """Not an ImportError, which a package might catch and then carry on without."""


def is_library(filename: str) -> bool:
    return filename.startswith(LIBRARY_FOLDERS) or any(f"{os.sep}{name}{os.sep}" in filename for name in INSTALLED)


def loaded_files() -> dict[str, str]:
    """The file of each imported module, by the name that imports it. No lazy module is made to load."""
    found = {}
    for name, module in list(sys.modules.items()):
        members = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        if isinstance(members.get("__file__"), str) and members.get("__name__") == name != "__main__":
            found[name] = members["__file__"]
    return found


class Preloader:
    def __init__(self) -> None:
        self.readers: dict[str, set[str]] = {}
        """For each environment variable, the modules that read it as we imported them."""
        self._refused: Collection[str] = ()

    def load(self, names: Iterable[str], refused: Collection[str]) -> list[str]:
        """Returns the modules that are unfit to be imported ahead. This process then holds half their work."""
        self._refused = set(refused)
        unfit = []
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
        return [name for name in unfit if name not in self._refused]

    def misled(self, variables: Iterable[str]) -> list[str]:
        """The modules that would have seen other values of these variables, had a run imported them."""
        return sorted({name for variable in variables for name in self.readers.get(variable, ())})

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """As the first of `sys.meta_path`, this keeps the project's own code out."""
        if name in self._refused:
            raise _Refused
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.has_location and spec.origin and not is_library(spec.origin):
            raise _Refused
        return spec

    @contextmanager
    def _watching(self) -> Iterator[None]:
        environment: Any = os.environ
        plain, readers = type(environment), self.readers

        def read(mapping: Any, variable: str) -> Any:
            readers.setdefault(variable, set()).add(_importing())
            return plain.__getitem__(mapping, variable)

        environment.__class__ = type(plain.__name__, (plain,), {"__getitem__": read})
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            environment.__class__ = plain


def _importing() -> str:
    """The innermost module whose top level is running."""
    frame: FrameType | None = _getframe()
    while frame and not (frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__")):
        frame = frame.f_back
    return frame.f_globals["__spec__"].name if frame else ""
