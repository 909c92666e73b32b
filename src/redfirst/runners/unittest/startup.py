"""Sets redfirst up as Python starts, before the script or the module that runs the tests."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from redfirst import collector
from redfirst import settings as configuration
from redfirst.core.model.signs import secret_digest
from redfirst.engine.secrets import Secrets
from redfirst.options import OPTIONS
from redfirst.runners.python.files import open_project
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.invocation import Invocation
from redfirst.runners.python.opening import Opening, needs_recording
from redfirst.runners.python.recording import Recording
from redfirst.runners.unittest.commands import FRAMEWORK, OPTIONS_VARIABLE
from redfirst.runners.unittest.display import Display
from redfirst.runners.unittest.session import UnittestSession
from redfirst.worker.inside import protocol, redirect
from redfirst.worker.inside.unittest_commands import own_words
from redfirst.worker.inside.unittest_program import Program

RUNS_NO_TESTS = frozenset(("-h", "--help", "--version"))


def start() -> None:
    _leave_no_trace()
    options: dict[str, Any] = json.loads(os.environ.pop(OPTIONS_VARIABLE))
    if sign := options.pop("sign", None):
        Path(sign).touch()
    found = own_words(sys.orig_argv)
    if not found or not RUNS_NO_TESTS.isdisjoint(found[1]):
        return
    root, program, display = configuration.find_root(options.get("store")), Program(), Display(None)
    sweeps: Sequence[str] = ()
    if protocol.VARIABLE in os.environ:
        from redfirst.runners.unittest.watching import stand_by

        watch, sweeps = stand_by(root, options)
        display = Display(watch)
    given = {name: options.get(name) for name in OPTIONS}
    invocation = Invocation.of_this_process(FRAMEWORK, found[1], Path.cwd())
    invocation = invocation._replace(variables={**invocation.variables, OPTIONS_VARIABLE: json.dumps(given)})
    guard = Guard(display.notify)
    with guard, collector.Paused():
        settings = configuration.load(root, given)
        if file := options.get("values"):
            from redfirst.runners.unittest.rehearsing import rehearse

            rehearse(program, root, settings, Path(file), Secrets(invocation.command))
        else:
            opening = Opening(root, settings, invocation, *open_project(root, settings), display.notify)
            _begin(opening, program, guard, display, options.get("replay"), sweeps)
        gc.freeze()  # All that exists so far is ours and will stay.


def _leave_no_trace() -> None:
    """The processes that tests start must find the variables and the import path as they would be without us."""
    folders = [folder for folder in os.environ.pop("PYTHONPATH").split(os.pathsep) if folder != redirect.BOOT]
    os.environ.update({"PYTHONPATH": os.pathsep.join(folders)} if folders else {})
    sys.path[:] = [folder for folder in sys.path if folder != redirect.BOOT]
    for name in [name for name in sys.modules if name.startswith("redfirst_worker")]:
        del sys.modules[name]


def _begin(
    opening: Opening, program: Program, guard: Guard, display: Display, replay: str | None, sweeps: Sequence[str]
) -> None:
    settings, invocation = opening.settings, opening.invocation
    here = os.path.relpath(invocation.folder, opening.root)
    selection = [here, settings.shard, replay, secret_digest(ascii(invocation.command[1:]))]
    for name in (name for name in ("early", "fold") if getattr(settings, name)):
        display.notify(f"the setting {name} has no effect under unittest")

    def opened(conditions: Mapping[str, str] | None) -> tuple[MessageHandler, bool]:
        handler = opening.opened(conditions)
        handler.run.sweeps = sweeps
        display.known = {test.name for test in handler.files.workspace.state.records.unpacked if test.is_failing}
        if not sweeps:
            opening.begin(handler)
        return handler, needs_recording(handler, selection) and not sweeps

    handler, is_recorded = opened(None)
    recording = Recording(opening.project, opening.cache, settings.level == "block") if is_recorded else None
    session = UnittestSession(
        opening, lambda given: opened(given)[0], handler, guard, recording, program, display, replay
    )
    program.begin(session, session.observer)
    atexit.register(_at_exit, session)


def _at_exit(session: UnittestSession) -> None:
    """The runner never began if the project's settings or applications did not load."""
    session.concluded(1, getattr(sys, "last_value", None))
