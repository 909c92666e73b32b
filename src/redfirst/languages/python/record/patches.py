"""Stand-ins for the functions whose use Python reports by no audit event."""

from __future__ import annotations

from sys import _getframe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    Notice = Callable[[tuple[Any, ...], dict[str, Any], object, FrameType], None]
    """Gets a call's arguments, its result or `RAISED`, and the caller's frame."""

RAISED = object()


class Patches:
    def __init__(self, on_error: Callable[[], None]) -> None:
        self._on_error = on_error
        self._patches: list[tuple[Any, str, object, object]] = []
        """The owner, the name, what was there and its stand-in."""
        self._is_on = True

    def watch(self, owner: Any, name: str, notice: Notice) -> Any:
        """Put a stand-in in place of a module's function or a class's method, and return it."""
        plain = vars(owner)[name]

        def watched(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            result = RAISED
            try:
                result = plain(*arguments, **keywords)
                return result
            finally:
                if self._is_on:
                    try:
                        notice(arguments, keywords, result, _getframe(1))
                    except Exception:
                        self._on_error()

        vars(watched)["__wrapped__"] = plain
        watched.__name__, watched.__qualname__, watched.__module__ = name, plain.__qualname__, plain.__module__
        stand_in = watched if type(plain) is type(watched) else BuiltIn(watched)
        setattr(owner, name, stand_in)
        self._patches.append((owner, name, plain, stand_in))
        return stand_in

    def switch(self, is_on: bool) -> None:
        """What someone has put in the place of ours stays."""
        self._is_on = is_on
        for owner, name, plain, stand_in in self._patches if is_on else reversed(self._patches):
            if vars(owner).get(name) is (plain if is_on else stand_in):
                setattr(owner, name, stand_in if is_on else plain)

    def undo(self) -> None:
        self.switch(False)
        self._patches.clear()


class BuiltIn(staticmethod):  # type: ignore[type-arg]
    """Like a built-in function, and unlike one in Python, it does not become a method when a class holds it."""

    def __reduce__(self) -> tuple[Any, ...]:
        # It must unpickle where redfirst is not installed.
        return eval, (f"__import__('{self.__module__}').{self.__name__}",)
