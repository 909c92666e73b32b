"""Command lines that start pytest, perhaps through a launcher such as `uv run` or `coverage run -m`."""

import importlib.util
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst.errors import UserError
from redfirst.options import JVM_ONLY, as_words
from redfirst.runners.python.files import PYTEST
from redfirst.runners.python.invocation import Framework, Invocation

TRIALS = ("-p", "redfirst_worker.pytest_trials")
IMPORTED_AHEAD = "ignore::pytest.PytestAssertRewriteWarning"
"""Under watch, a plugin that was imported ahead keeps its plain assertions, which is no reason to fail."""
PROGRAM = re.compile(r"(.*[/\\])?(pytest|py\.test)(-3[.\d]*)?(\.exe|\.cmd|\.bat)?|-mpytest", re.IGNORECASE)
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
    places = [place for place, word in enumerate(command) if PROGRAM.fullmatch(word)]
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
    theirs = [flag for name, flag in (("fail-fast", "-x"), ("values", "--collect-only")) if options.get(name)]
    return ["--redfirst", *theirs, *ours]


def _with_options(invocation: Invocation, options: Mapping[str, object]) -> Invocation:
    """pytest takes the last value of an option, so ours come last unless `--` ends the options."""
    command, flags = list(invocation.command), flags_for(options)
    is_own = command[0] == sys.executable and "--" not in command and pytest_at(command) is not None
    return invocation._replace(command=[*command, *flags] if is_own else with_flags(command, flags))


def _for_trials(invocation: Invocation, root: Path) -> tuple[Invocation, int]:
    flags = [*TRIALS, f"--rootdir={root}"]
    words = with_flags(invocation.command, flags)
    return invocation._replace(command=words), words.index(flags[-1]) + 1


FRAMEWORK = Framework(PYTEST, lambda _: default(), _with_options, _for_trials)
