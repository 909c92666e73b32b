"""Wraps functions of unittest and of Django, which have no hooks."""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> Callable[[], None]:
    """`wrapper` gets the plain function and then its arguments. Returns what undoes this."""
    plain = getattr(owner, name)

    @wraps(plain)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(plain, *arguments, **keywords)

    setattr(owner, name, wrapped)
    return lambda: setattr(owner, name, plain)


class AfterImport:
    """As a finder, it calls back once a module has been imported."""

    def __init__(self, name: str, callback: Callable[[ModuleType], object]) -> None:
        self._name, self._callback = name, callback
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec:
            self._undo = wrap(spec.loader, "exec_module", self._execute)
        return spec

    def _execute(self, plain: Callable[[ModuleType], None], module: ModuleType) -> None:
        self._undo()
        plain(module)
        self._callback(module)
