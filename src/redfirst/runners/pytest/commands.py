"""Command lines that start pytest, perhaps through a launcher such as `uv run` or `coverage run -m`."""

import importlib.util
import re
import shutil
import sys
from collections.abc import Mapping, Sequence

from redfirst.errors import UserError
from redfirst.options import JVM_ONLY, as_words

PYTEST = re.compile(r"(.*[/\\])?(pytest|py\.test)(-3[.\d]*)?(\.exe|\.cmd|\.bat)?|-mpytest", re.IGNORECASE)
# The launchers' options whose value may be the word pytest, as in `uv run --with pytest pytest`.
TAKES_A_NAME = frozenset(
    (
        *("--with", "-w", "--from", "--spec", "--group", "--only-group", "--no-group", "-G", "--extra", "--package"),
        *("--with-editable", "--name", "-n", "--env", "--environment", "-e", "--project", "--directory", "--source"),
    )
)


def default() -> list[str]:
    return [sys.executable, "-m", "pytest"] if importlib.util.find_spec("pytest") else ["pytest"]


def pytest_at(command: Sequence[str]) -> int | None:
    """The place of the word that starts pytest. What follows it is pytest's to read."""
    places = [place for place, word in enumerate(command) if PYTEST.fullmatch(word)]
    programs = (place for place in places if not place or command[place - 1] not in TAKES_A_NAME)
    return next(programs, None)


def with_flags(command: Sequence[str], flags: Sequence[str]) -> list[str]:
    place = pytest_at(command)
    if place is None:
        raise UserError(f"{command[0]!r} is not a pytest command; use one such as `pytest tests` or `python -m pytest`")
    return [*command[: place + 1], *flags, *command[place + 1 :]]


def flags_for(options: Mapping[str, object]) -> list[str]:
    """The options of a redfirst command, as pytest spells them."""
    ours = as_words({name: value for name, value in options.items() if name not in JVM_ONLY}, "--redfirst-")
    return ["-x", *ours] if options.get("fail-fast") else ours


def found(command: Sequence[str]) -> list[str]:
    """The command with its program's full name. Windows itself looks only for an .exe, and misses a .cmd."""
    return [shutil.which(command[0]) or command[0], *command[1:]]
