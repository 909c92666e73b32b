"""Puts the tests of a suite into another order, as far as its kinds of suite allow."""

import unittest
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .unittest_loading import cases_in, is_stand_in, name_of


def parts_of(suite: Any) -> Iterator[Any]:
    """Its cases, and the suites inside that run their tests in a way of their own, and so must stay whole."""
    for inner in suite:
        kind = type(inner)
        is_plain = isinstance(inner, unittest.TestSuite) and all(
            getattr(kind, name) is getattr(unittest.TestSuite, name) for name in ("run", "__call__")
        )
        yield from parts_of(inner) if is_plain else [inner]


class _Announced(unittest.TestSuite):
    def __init__(self, suite: Any, announce: Callable[[Any], None]) -> None:
        super().__init__([suite])
        self._announce = announce

    def run(self, result: Any, debug: bool = False) -> Any:
        for first in [case for case in cases_in(self) if name_of(case)][:1]:
            self._announce(first)  # What the suite sets up then counts for one of its own tests.
        return super().run(result, debug)


def arrange(suite: Any, names: Sequence[str], announce: Callable[[Any], None]) -> None:
    """Keep only these tests, in this order. What stands in for a module that did not load stays, and comes first."""
    places = {name: place for place, name in enumerate(names)}

    def place_of(part: Any) -> int | None:
        found = (-1 if is_stand_in(case) else places.get(name_of(case)) for case in cases_in(part))
        return min((place for place in found if place is not None), default=None)

    def kept(parts: Iterator[Any]) -> list[Any]:
        placed = [(place, part) for part in parts if (place := place_of(part)) is not None]
        return [part for _, part in sorted(placed, key=lambda pair: pair[0])]

    if hasattr(suite, "subsuites"):  # Django hands each class to a worker, whole.
        for subsuite in suite.subsuites:
            subsuite._tests[:] = kept(parts_of(subsuite))
        suite.subsuites[:] = kept(iter(suite.subsuites))
    else:
        parts = kept(parts_of(suite))
        suite._tests[:] = [_Announced(p, announce) if isinstance(p, unittest.BaseTestSuite) else p for p in parts]
