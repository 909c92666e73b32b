"""Stand-ins for the functions whose use Python reports by no audit event."""

from __future__ import annotations

from sys import _getframe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from redfirst.languages.python.record.steps import Steps

    Notice = Callable[[tuple[Any, ...], dict[str, Any], object, FrameType], None]
    """Gets a call's arguments, its result or `RAISED`, and the caller's frame."""

RAISED = object()


class Patches:
    def __init__(self, on_error: Callable[[], None], steps: Steps) -> None:
        self._on_error, self._steps = on_error, steps
        self._undos: list[Callable[[], None]] = []

    def watch(self, owner: Any, name: str, notice: Notice) -> Any:
        """Put a stand-in in place of a module's function or a class's method, and return it."""
        plain, undos = vars(owner)[name], self._undos

        def watched(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            result = RAISED
            try:
                result = plain(*arguments, **keywords)
                return result
            finally:
                if undos and not self._steps.is_paused:
                    try:
                        notice(arguments, keywords, result, _getframe(1))
                    except Exception:
                        self._on_error()

        vars(watched)["__wrapped__"] = plain
        watched.__name__, watched.__qualname__, watched.__module__ = name, plain.__qualname__, plain.__module__
        stand_in = watched if type(plain) is type(watched) else BuiltIn(watched)
        setattr(owner, name, stand_in)
        undos.append(lambda: setattr(owner, name, plain) if vars(owner).get(name) is stand_in else None)
        return stand_in

    def undo(self) -> None:
        while self._undos:
            self._undos.pop()()


class BuiltIn(staticmethod):  # type: ignore[type-arg]
    """Like a built-in function, and unlike one in Python, it does not become a method when a class holds it."""

    def __reduce__(self) -> tuple[Any, ...]:
        # It must unpickle where redfirst is not installed.
        return eval, (f"__import__('{self.__module__}').{self.__name__}",)
