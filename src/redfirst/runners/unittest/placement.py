"""Where each case stands in its suite, and what it holds of the project's values."""

import logging
import sys
import unittest
from collections.abc import Container, Sequence
from typing import Any

from redfirst.core.model.records import module_of
from redfirst.core.model.suite import Placement
from redfirst.core.model.values import TEST_ROOT
from redfirst.languages.python.project import Project
from redfirst.runners.python.units import unit_of
from redfirst.worker.inside.unittest_following import scopes_of
from redfirst.worker.inside.unittest_loading import NAME, cases_in, is_usual, name_of
from redfirst.worker.inside.unittest_program import may_use_database
from redfirst.worker.inside.unittest_suites import parts_of

STOPS = (logging.Manager, unittest.TestResult, unittest.TestLoader)
# Every case has these, and a doctest's own text stands for its `_dt_test`.
COMMON_ATTRIBUTES = frozenset((*vars(unittest.TestCase()), NAME, "_dt_test", "_dt_checker"))


def placements(
    suite: Any, cases: Sequence[Any], order_of_kinds: Sequence[type], in_own_order: Container[str], project: Project
) -> dict[str, Placement]:
    """Django runs each of the `order_of_kinds` before the next, so that no case finds its data flushed."""
    groups: dict[int, str] = {}
    for part in (part for part in parts_of(suite) if isinstance(part, unittest.BaseTestSuite)):
        members = [case for case in cases_in(part) if name_of(case)]
        groups.update({id(case): name_of(members[0]) for case in members})
    kinds = [
        next((n for n, kind in enumerate(order_of_kinds) if isinstance(case, kind)), len(order_of_kinds))
        for case in cases
    ]
    tiers = sorted(set(kinds))
    found = {}
    for case, kind in zip(cases, kinds, strict=True):
        path = module_of(name_of(case))
        found[name_of(case)] = Placement(
            sys.intern(path),
            f"{path}::{type(case).__qualname__}" if is_usual(case) else "",
            _unit(case, path, project),
            list(filter(None, scopes_of(case))),
            groups.get(id(case), path if path in in_own_order else ""),
            tiers.index(kind),
            floats=kind != tiers[0] and not may_use_database(case),
        )
    return found


def _unit(case: Any, path: str, project: Project) -> str:
    if doctest := getattr(case, "_dt_test", None):
        home, inside = (
            project.path_of(doctest.filename or "") or path,
            doctest.name.removeprefix(doctest.globs.get("__name__", "")),
        )
        return f"{home}::{f'{inside}.__doc__'.lstrip('.')}" if home.endswith(".py") else home
    method = getattr(case, "_testFunc", None) or getattr(type(case), case._testMethodName, None)
    return unit_of(method, project) or f"{path}::{type(case).__qualname__}.{case._testMethodName}"


def roots_of(cases: Sequence[Any]) -> tuple[dict[str, object], tuple[type, ...]]:
    """For the graph of values: what unittest will read of each test."""
    roots: dict[str, Any] = {}
    for case in cases:
        kind, doctest = type(case), getattr(case, "_dt_test", None)
        module = vars(sys.modules[kind.__module__]) if kind.__module__ in sys.modules else {}
        shared = [
            kind,
            getattr(kind, case._testMethodName, None),
            module.get("setUpModule"),
            module.get("tearDownModule"),
        ]
        own = {name: value for name, value in vars(case).items() if name not in COMMON_ATTRIBUTES}
        root = roots.setdefault(TEST_ROOT + name_of(case).partition("[")[0], [shared, []])
        root[1].append([own, doctest and [doctest.docstring, doctest.globs]])
    return roots, STOPS
