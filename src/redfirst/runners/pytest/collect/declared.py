"""Orders that a suite declares through other plugins, as hard constraints.

Those plugins have sorted the items before us, so it is enough to keep what they related as it stands.
"""

import re
import sys
from collections.abc import Iterator, Sequence

import pytest

from redfirst.core.model.suite import Placement
from redfirst.runners.pytest.collect.placement import name_of

ORDER_MARKS = ("order", "run")
NO_DATABASE = 2
TRANSACTIONAL_FIXTURES = {"transactional_db", "live_server", "django_db_reset_sequences"}


def constrained(items: Sequence[pytest.Item], placements: Sequence[Placement]) -> tuple[list[Placement], list[str]]:
    """The placements with their tiers and prerequisites, and the names of the plugins that asked for them."""
    plugins = items[0].config.pluginmanager if items else None
    marks = [[mark for mark in item.iter_markers() if mark.name in (*ORDER_MARKS, "dependency")] for item in items]
    has_django = bool(plugins and plugins.has_plugin("django") and "django.conf" in sys.modules)
    if not has_django and not any(marks):
        return list(placements), []
    tiers, tier, previous = [], 0, None
    for place, item in enumerate(items):
        # A test with a number of its own is a tier of its own.
        is_numbered = any(mark.name in ORDER_MARKS and _is_numbered(mark) for mark in marks[place])
        kind = (place if is_numbered else -1, _database_tier(item) if has_django else 0)
        tier, previous = tier + (previous not in (None, kind)), kind
        tiers.append(tier)
    after: list[set[int]] = [set() for _ in items]
    known = _by_label(items, marks)
    for place, own in enumerate(marks):
        for other in {other for label in _labels(own) for other in known.get(label, ()) if other != place}:
            after[max(place, other)].add(min(place, other))
    # Django needs only that no test flushes the database before those that expect its first contents.
    may_float = has_django and not any(mark.name in ORDER_MARKS for own in marks for mark in own)
    found = [
        placement._replace(
            tier=tiers[place],
            floats=may_float and _database_tier(items[place]) == NO_DATABASE,
            after=[name_of(items[other]) for other in sorted(after[place])],
        )
        for place, placement in enumerate(placements)
    ]
    names = {"pytest-dependency" if mark.name == "dependency" else "pytest-order" for own in marks for mark in own}
    return found, sorted(names) + (["pytest-django"] if has_django and tier else [])


def _is_numbered(mark: pytest.Mark) -> bool:
    return bool(mark.args) or not mark.kwargs.keys() <= {"before", "after"}


def _labels(marks: Sequence[pytest.Mark]) -> Iterator[str]:
    """The tests that these marks refer to, each by its last name. Taking in namesakes only binds more."""
    for mark in marks:
        positional = mark.args[1:2] if mark.name == "dependency" else ()
        for value in (*positional, *(mark.kwargs.get(key) for key in ("before", "after", "depends"))):
            for label in [value] if isinstance(value, str) else value or ():
                yield str(label)
                yield _last_name(str(label))


def _last_name(label: str) -> str:
    return re.split(r"::|/", label.partition("[")[0])[-1]


def _by_label(items: Sequence[pytest.Item], marks: Sequence[Sequence[pytest.Mark]]) -> dict[str, list[int]]:
    known: dict[str, list[int]] = {}
    for place, item in enumerate(items):
        given = [mark.kwargs.get("name") or (mark.args and mark.args[0]) for mark in marks[place]]
        for label in {*item.nodeid.partition("[")[0].split("::")[1:], *(g for g in given if isinstance(g, str))}:
            known.setdefault(label, []).append(place)
    return known


def _database_tier(item: pytest.Item) -> int:
    """As Django runs them: tests inside a transaction, then those that flush the database, then the rest."""
    bases = {
        base.__name__ for base in getattr(getattr(item, "cls", None), "__mro__", ()) if "django" in base.__module__
    }
    if "TransactionTestCase" in bases:
        return 0 if "TestCase" in bases else 1
    fixtures = set(getattr(item, "fixturenames", ()))
    mark = item.get_closest_marker("django_db")
    flushes = mark and (any(mark.args[:2]) or mark.kwargs.get("transaction") or mark.kwargs.get("reset_sequences"))
    if flushes or fixtures & TRANSACTIONAL_FIXTURES:
        return 1
    return 0 if mark or "db" in fixtures else NO_DATABASE
