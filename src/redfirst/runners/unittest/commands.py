"""How a unittest command is started with redfirst inside. It has no flags of ours, so variables carry them."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from redfirst.errors import UserError
from redfirst.runners.python.files import UNITTEST
from redfirst.runners.python.invocation import Framework, Invocation
from redfirst.worker.inside import redirect
from redfirst.worker.inside.unittest_commands import SCRIPT, own_words

OPTIONS_VARIABLE = "REDFIRST_OPTIONS"
EXAMPLES = "`python -m unittest` or `python manage.py test`"


def default(folder: Path) -> list[str]:
    return [sys.executable, *(["manage.py", "test"] if (folder / "manage.py").is_file() else ["-m", "unittest"])]


def _place(invocation: Invocation) -> int:
    if found := own_words(invocation.command):
        return found[0]
    raise UserError(f"the records are of unittest, and {invocation.command[0]!r} does not start that; use {EXAMPLES}")


def _with_options(invocation: Invocation, options: Mapping[str, object]) -> Invocation:
    _place(invocation)
    variables = invocation.variables
    given = json.loads(variables.get(OPTIONS_VARIABLE, "{}")) | {k: v for k, v in options.items() if v is not None}
    ours = {
        OPTIONS_VARIABLE: json.dumps(given, default=str),
        redirect.START_VARIABLE: f"{__package__}.startup",
        "PYTHONPATH": os.pathsep.join(filter(None, [redirect.BOOT, variables.get("PYTHONPATH")])),
    }
    return invocation._replace(variables={**variables, **ours})


def _for_trials(invocation: Invocation, root: Path) -> tuple[Invocation, int]:
    """Python finds its script before the trial has moved into the copy, so the script gets a path that can be moved."""
    command, place = list(invocation.command), _place(invocation)
    if SCRIPT.fullmatch(os.path.basename(command[place])):
        command[place] = os.path.abspath(invocation.folder / command[place])
    variables = {**invocation.variables, redirect.START_VARIABLE: "redfirst_worker.unittest_trials"}
    return invocation._replace(command=command, variables=variables), place


FRAMEWORK = Framework(UNITTEST, default, _with_options, _for_trials)
