"""The options under which the tests run. A pass holds only for those."""

from collections.abc import Mapping
from typing import Any

import pytest

from redfirst.runners.pytest import compat
from redfirst.runners.pytest.commands import IMPORTED_AHEAD
from redfirst.runners.python.conditions import of_python

# The options of these groups choose tests or shape reports, apart from those named below.
NEUTRAL_GROUPS = (
    *("general", "collect", "terminal reporting", "debugconfig", "logging", "xdist", "cov", "redfirst"),
    "pytest-warnings",  # pytest 8.0 has --maxfail here.
)
TELLING = (
    *("pythonwarnings", "override_ini", "importmode", "runxfail", "assertmode", "noconftest"),
    *("log_level", "logger_disable"),
)


def conditions(config: pytest.Config, variables: Mapping[str, str]) -> dict[str, str]:
    """By name, those that are not at their default. Call it before plugins fill in the options that were not given."""
    found = of_python(variables)
    for group, flag, name, default in compat.options_by_group(config):
        given: Any = getattr(config.option, name, default)
        if name == "pythonwarnings":
            given = [each for each in given or () if each != IMPORTED_AHEAD] or default
        if given != default and (group not in NEUTRAL_GROUPS or name in TELLING):
            found[flag] = ascii(given).replace(str(config.rootpath), "")
    return found
