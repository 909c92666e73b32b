"""Makes Django's test database before the tests, where it lies in memory and so is no other process's concern."""

import sys
from collections.abc import Sequence

import pytest

from redfirst.runners.pytest import compat

FIXTURE = "django_db_setup"


def set_up_ahead(items: Sequence[pytest.Item]) -> None:
    """With the fixtures of the session that would come before it."""
    item = next((item for item in items if isinstance(item, pytest.Function) and _uses_database(item)), None)
    if item is None or "django_test_environment" not in item.fixturenames or not _is_in_memory():
        return
    declared = compat.declared_fixtures(item)
    shared = [name for name in item.fixturenames if name in declared and declared[name].scope == "session"]
    if not any(declared[name].params for name in shared):
        compat.set_up_for_session(item, [*(shared[: shared.index(FIXTURE)] if FIXTURE in shared else shared), FIXTURE])


def _uses_database(item: pytest.Function) -> bool:
    is_marked = item.get_closest_marker("django_db") is not None
    return is_marked or FIXTURE in item.fixturenames or bool(getattr(item.cls, "databases", None))


def _is_in_memory() -> bool:
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    return bool(settings and settings.configured) and all(
        database.get("ENGINE", "").endswith("sqlite3") and database.get("TEST", {}).get("NAME") in (None, ":memory:")
        for database in getattr(settings, "DATABASES", {}).values()
    )
