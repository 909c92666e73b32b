"""Where each of pytest's items stands: its file, class and function, and the shared fixtures around it."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pytest

from redfirst.core.model.suite import Placement
from redfirst.languages.python.project import Project
from redfirst.runners.pytest import compat
from redfirst.runners.python.units import unit_of

SCOPES = ("session", "package", "module", "class")
KEEP_ORDER_MARKS = ("redfirst_keep_order", "incremental")
COMMON_MARKS = ("parametrize", "skip", "skipif", "usefixtures", "filterwarnings")
PLAIN_VALUES = (str, int, float, bytes, type(None))


def name_of(item: pytest.Item) -> str:
    """The node id, without the `@group` that xdist's loadgroup mode appends."""
    if getattr(item.config.option, "loadgroup", False) and not item.nodeid.endswith(item.name):
        return item.nodeid.rpartition("@")[0] or item.nodeid
    return item.nodeid


def placements(items: Sequence[pytest.Item], project: Project) -> list[Placement]:
    parameters: dict[object, int] = {}
    groups: dict[object, str] = {}
    units: dict[object, str] = {}
    siblings = Counter(item.parent for item in items if not _is_known(item))
    found = []
    for item in items:
        parent = item.parent
        if parent not in groups:
            groups[parent] = _group(item)
        cls = parent.nodeid if isinstance(parent, pytest.Class) else ""
        module = item.nodeid.partition("::")[0]
        function = (parent, item.originalname) if type(item) is pytest.Function else item  # The same for all its cases.
        if function not in units:
            units[function] = _unit(item, project)
        # The cells of a notebook or the examples of a document may each rest on the one before.
        group = groups[parent] or (module if siblings[parent] > 1 and not _is_known(item) else "")
        found.append(Placement(sys.intern(module), cls, units[function], _scopes(item, parameters), group))
    return found


def _is_known(item: pytest.Item) -> bool:
    return isinstance(item, pytest.Function | pytest.DoctestItem)


def behaviours(item: pytest.Item) -> list[str]:
    """The words by which a setting of pytest or of a plugin may concern this test."""
    marks = [mark.name for mark in item.iter_markers() if mark.name not in COMMON_MARKS]
    return [*marks, "doctest"] if isinstance(item, pytest.DoctestItem) else marks


def _group(item: pytest.Item) -> str:
    marked = (node for node in item.listchain()[:-1] for mark in node.own_markers if mark.name in KEEP_ORDER_MARKS)
    return next((node.nodeid for node in marked), "")


def _unit(item: pytest.Item, project: Project) -> str:
    """The name that the analysis gives to the test's own code."""
    if isinstance(item, pytest.Function) and (unit := unit_of(item.obj, project)):
        return unit
    path = project.path_of(str(item.path)) or ""
    if isinstance(item, pytest.DoctestItem) and path.endswith(".py"):
        inside = item.name.removeprefix(item.dtest.globs.get("__name__", ""))
        return f"{path}::{f'{inside}.__doc__'.lstrip('.')}"
    if isinstance(item, pytest.Function):
        return f"{path}::{item.nodeid.partition('[')[0].partition('::')[2].replace('::', '.')}"
    return path


def _scopes(item: pytest.Item, parameters: dict[object, int]) -> list[str]:
    """A key for each node with shared fixtures, and one for each shared parameter, which is never priced."""
    keys: list[tuple[int, bool, str]] = []
    given = getattr(getattr(item, "callspec", None), "params", {})
    for name, fixture in compat.declared_fixtures(item).items():
        if fixture.scope == "function" or _does_nothing(item, name):
            continue
        node = _node(item, fixture)
        depth = SCOPES.index(fixture.scope)
        if node is not item and node is not item.session:
            keys.append((depth, False, node.nodeid))
        if name in given and node is not item:
            value = given[name]
            identity = value if isinstance(value, PLAIN_VALUES) else (id(value),)
            keys.append((depth, True, f"{node.nodeid} {name}={parameters.setdefault(identity, len(parameters))}"))
    return [key for *_, key in sorted(set(keys))]


def _node(item: pytest.Item, fixture: "pytest.FixtureDef[Any]") -> Any:
    if fixture.scope == "class":
        return item.getparent(pytest.Class) or item
    if fixture.scope == "module":
        return item.getparent(pytest.File) or item
    packages = (node for node in item.listchain() if isinstance(node, pytest.Package) and fixture.scope == "package")
    return next((node for node in packages if node.nodeid == fixture.baseid), item.session)


def _does_nothing(item: pytest.Item, fixture: str) -> bool:
    """pytest gives every TestCase a class fixture, even one with no set-up of its own."""
    if not compat.is_unittest_class_fixture(fixture):
        return False
    bases = getattr(getattr(item, "cls", None), "__mro__", ())
    own = [base for base in bases if base.__module__ != "unittest.case"]
    return not any("setUpClass" in vars(base) or "tearDownClass" in vars(base) for base in own)
