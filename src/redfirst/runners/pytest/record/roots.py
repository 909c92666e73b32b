"""What pytest has made of the project as it collected, as further roots of the graph of values."""

import logging
from collections.abc import Sequence
from typing import Any

import pluggy
import pytest

from redfirst.core.model.values import SHARED_ROOT, TEST_ROOT
from redfirst.languages.python.project import Project
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.collect.placement import name_of

STOPS = (
    pytest.Config,
    pytest.Item,
    pytest.Collector,
    pytest.FixtureRequest,
    pytest.PytestPluginManager,
    logging.Manager,
)
"""From these one gets to all of pytest's own state."""


def roots_of(
    config: pytest.Config, items: Sequence[pytest.Item], project: Project
) -> tuple[dict[str, object], tuple[type, ...]]:
    roots: dict[str, Any] = {}
    fixtures: dict[int, list[object]] = {}
    for item in items:
        label = TEST_ROOT + name_of(item).partition("[")[0]
        if label not in roots:
            used = compat.overridden_fixtures(item)
            for fixture in (fixture for fixture in used if id(fixture) not in fixtures):
                is_own = _is_own(fixture.func, project) or "<locals>" in getattr(fixture.func, "__qualname__", "")
                fixtures[id(fixture)] = [
                    fixture.argname,
                    fixture.scope,
                    fixture.params,
                    fixture.func if is_own else None,
                ]
            own = [item.cls, item.function] if isinstance(item, pytest.Function) else []
            roots[label] = [own, [fixtures[id(fixture)] for fixture in used], []]
        given = getattr(getattr(item, "callspec", None), "params", None)
        roots[label][2].append([list(item.iter_markers()), given])
    hooks = {name: hook for name, hook in vars(config.hook).items() if isinstance(hook, pluggy.HookCaller)}
    functions = {name: [found.function for found in hook.get_hookimpls()] for name, hook in sorted(hooks.items())}
    own_hooks = {name: [each for each in found if _is_own(each, project)] for name, found in functions.items()}
    return roots | {SHARED_ROOT + "hooks": {name: found for name, found in own_hooks.items() if found}}, STOPS


def _is_own(function: object, project: Project) -> bool:
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    return code is not None and bool(project.path_of(code.co_filename))
