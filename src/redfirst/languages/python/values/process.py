"""The state of the whole process that an import may have changed, and that no module of the project holds."""

import logging
import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from redfirst.core.model.signs import secret_digest
from redfirst.languages.python.digests import is_lasting_variable
from redfirst.languages.python.real import Real
from redfirst.languages.python.values import peek
from redfirst.languages.python.values.loaded import TOOLS


def process_state(variables: Mapping[str, str]) -> dict[str, object]:
    """`variables` are those with which the process began."""
    now = dict(os.environ)
    changed = sorted(name for name in {*variables, *now} if variables.get(name) != now.get(name))
    loggers = sorted({"": logging.root, **logging.root.manager.loggerDict}.items())
    return {
        "variables": {name: secret_digest(now.get(name, "")) for name in changed if is_lasting_variable(name)},
        "loggers": {name: found for name, logger in loggers if (found := _set_up(logger))},
        **_limits(),
    }


def process_settings() -> dict[str, str]:
    """By name, what a test may leave altered for all that follow it."""
    found = {name: ascii(value) for name, value in _limits().items()}
    found |= {name: value for name, value in os.environ.items() if is_lasting_variable(name)}
    with suppress(OSError):
        found["folder"] = Real.getcwd()
    return found


def _limits() -> dict[str, object]:
    modules = sys.modules
    return {
        "recursion-limit": sys.getrecursionlimit(),
        "logging-disabled": logging.root.manager.disable,
        "socket-timeout": modules["_socket"].getdefaulttimeout() if "_socket" in modules else None,
        "decimal-precision": modules["decimal"].getcontext().prec if "decimal" in modules else 28,
        "decimal-rounding": modules["decimal"].getcontext().rounding if "decimal" in modules else "ROUND_HALF_EVEN",
    }


def _set_up(logger: object) -> list[object]:
    """Nothing for a logger that is as it was made."""
    if not isinstance(logger, logging.Logger):
        return []
    real = [handler for handler in logger.handlers if type(handler) is not logging.NullHandler]
    handlers = [handler for handler in real if peek.name_of(type(handler))[0].partition(".")[0] not in TOOLS]
    is_set_up = handlers or logger.level or logger.filters or logger.disabled or not logger.propagate
    return [logger.level, logger.propagate, logger.disabled, logger.filters, handlers] if is_set_up else []
