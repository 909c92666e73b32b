"""Python warns about a file when it compiles it. Our own reading of the file must not repeat that."""

import _warnings
import sys

NAMELESS = "<unknown>"
"""The filename under which to parse or compile. It is also the default of `ast.parse`."""


class QuietCompiler:
    """A context in which warnings about `NAMELESS` are ignored.

    `warnings.catch_warnings` would silence the tests' other threads too, and two threads in it can leave it on.
    """

    def __enter__(self) -> None:
        self._filters = getattr(sys.modules.get("warnings"), "filters", _warnings.filters)
        self._filters.insert(0, _IGNORE)

    def __exit__(self, *exception: object) -> None:
        if _IGNORE in self._filters:
            self._filters.remove(_IGNORE)


class _Nameless:
    """Stands where a filter has a compiled pattern, since `re` is slow to import."""

    pattern = NAMELESS
    match = NAMELESS.__eq__


_IGNORE = ("ignore", None, Warning, _Nameless(), 0)
