"""Follows unittest's loader, and names each test after the file that gave it, as pytest would."""

import os
import sys
import unittest
from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from types import ModuleType
from typing import Any

from .unittest_wrapping import wrap

NAME = "_redfirst_name"
"""The attribute of a case that has its name. It goes along to the workers of a parallel run."""


class Loading:
    def __init__(
        self,
        path_of: Callable[[str], str | None],
        is_wanted: Callable[[str], bool],
        collecting: Callable[[str], Callable[[], None]],
    ) -> None:
        """`path_of` takes a filename, and the others take a path. `collecting` returns what to call at its end."""
        self._path_of, self._is_wanted, self._collecting = path_of, is_wanted, collecting
        self.cases: list[Any] = []
        """All that were loaded, with those that the runner's own filters then drop."""
        self.whole: set[str] = set()
        """The files that gave all their tests."""
        self.unimported: list[str] = []
        self.in_own_order: set[str] = set()
        """The files whose `load_tests` has put their tests in an order of its own."""
        self._errors: dict[int, tuple[Any, str, BaseException]] = {}
        self._discovering = ""
        self._put_off: list[Callable[[], tuple[Any, bool]]] = []
        loader = unittest.TestLoader
        self._undo = [
            wrap(loader, "discover", _by_the_runner),
            wrap(loader, "loadTestsFromName", _by_the_runner),
            wrap(loader, "_find_test_path", self._find),
            wrap(loader, "loadTestsFromModule", self._load),
            wrap(unittest.loader, "_make_failed_test", self._fail),
        ]

    def stop(self) -> None:
        for undo in self._undo:
            undo()

    def cases_left_out(self) -> list[Any]:
        """Import those files after all. The loader must no longer be followed."""
        return [case for find in self._put_off for case in cases_in(find()[0])]

    def _find(self, plain: Any, loader: object, filename: str, *rest: Any, **keywords: Any) -> Any:
        path = self._path_of(filename if filename.endswith(".py") else os.path.join(filename, "__init__.py"))
        if path and filename.endswith(".py") and not self._is_wanted(path):
            self.unimported.append(path)
            self._put_off.append(partial(plain, copy(loader), filename, *rest, **keywords))
            return None, False
        outer, self._discovering = self._discovering, path or ""
        try:
            return plain(loader, filename, *rest, **keywords)
        finally:
            self._discovering = outer

    def _load(self, plain: Any, loader: unittest.TestLoader, module: ModuleType, *rest: Any, **keywords: Any) -> Any:
        path = self._path_of(vars(module).get("__file__") or "")
        if not path:
            return plain(loader, module, *rest, **keywords)
        end = self._collecting(path)
        try:
            suite = plain(loader, module, *rest, **keywords)
        finally:
            end()
        every = list(cases_in(suite))
        own = [case for case in every if not name_of(case) and not is_stand_in(case)]
        for case in own:
            self.name(case, path)
        usual = [(type(case).__name__, case._testMethodName) for case in own if is_usual(case)]
        if "load_tests" in vars(module) and usual != sorted(usual):
            self.in_own_order.add(path)
        if own and not loader.testNamePatterns and not any(map(is_stand_in, every)):
            self.whole.add(path)
        return suite

    def _fail(self, plain: Any, label: str, error: BaseException, *rest: Any) -> Any:
        """The loader keeps only the text of what a module has raised."""
        suite, message = plain(label, error, *rest)
        for case in cases_in(suite):
            self._errors[id(case)] = case, self._discovering or label, sys.exception() or error
        return suite, message

    def name(self, case: Any, path: str = "") -> None:
        """A case that a label picked out of its file goes by the file of its class."""
        filename = getattr(sys.modules.get(type(case).__module__), "__file__", None) or ""
        path = path or self._path_of(filename) or type(case).__module__
        inside = f"{type(case).__qualname__}::{case._testMethodName}" if is_usual(case) else case.id()
        setattr(case, NAME, f"{path}::{inside}")
        self.cases.append(case)

    def named(self, suite: object) -> list[Any]:
        """The suite's real cases, each with a name of its own."""
        cases = [case for case in cases_in(suite) if not is_stand_in(case)]
        seen: Counter[str] = Counter()
        for case in {id(case): case for case in cases}.values():
            if not name_of(case):
                self.name(case)
            seen[name := name_of(case)] += 1
            if seen[name] > 1:
                setattr(case, NAME, f"{name}[{seen[name]}]")
        return cases

    def errors_in(self, suite: object) -> dict[str, BaseException]:
        """By file, or by label, what kept tests from loading."""
        return dict(self._errors[id(case)][1:] for case in cases_in(suite) if id(case) in self._errors)


def _by_the_runner(plain: Any, *arguments: Any, **keywords: Any) -> Any:
    """This frame tells the recorder that the folders which are listed meanwhile are no input of the tests."""
    return plain(*arguments, **keywords)


def name_of(case: object) -> str:
    return str(getattr(case, "__dict__", {}).get(NAME, ""))


def cases_in(test: Any) -> Iterator[Any]:
    if isinstance(test, unittest.BaseTestSuite):
        for inner in test:
            yield from cases_in(inner)
    elif test is not None:
        yield test


def is_usual(case: Any) -> bool:
    """Whether it is one method of a class, as against a doctest or a scenario."""
    kind = type(case)
    return bool(case.id() == f"{kind.__module__}.{kind.__qualname__}.{getattr(case, '_testMethodName', '')}")


def is_stand_in(case: object) -> bool:
    """The loader makes such a case for a module that failed or skipped itself. Anything but a case counts too."""
    return type(case).__module__ == "unittest.loader" or not isinstance(case, unittest.TestCase)
