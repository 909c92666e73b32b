"""What the commands ask of any runner of Python tests. It imports no test framework."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from redfirst.engine import selection
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.runners.python import last_command, rehearsal
from redfirst.runners.python.files import PythonFiles, open_project
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.invocation import Framework, Invocation
from redfirst.runners.python.tester import PythonTester
from redfirst.worker.launcher import cannot_start, found
from redfirst.worker.sandbox import Sandbox


def here(framework: Framework, command: Sequence[str]) -> Invocation:
    return Invocation(framework, command, Path.cwd(), os.environ)


def sync_files(workspace: Workspace, framework: Framework) -> None:
    files = PythonFiles(workspace, *open_project(workspace.root, workspace.settings._replace(readonly=True)))
    files.refresh()
    if not workspace.change_override and selection.awaits_values(workspace):
        invocation = last_command.load(workspace, framework, last_command.WHOLE_FILE)
        if message := rehearsal.values(invocation, rehearsal.lazy_imports(workspace)):
            MessageHandler(files).receive(None, message)
            rehearsal.check_steadiness(workspace, invocation)


def replay(workspace: Workspace, names: Sequence[str], invocation: Invocation) -> int:
    settings = workspace.settings
    switches = {"readonly": settings.readonly, "fold": settings.fold, "fail-fast": settings.fail_fast}
    with tempfile.TemporaryDirectory(prefix="redfirst-") as scratch:
        file = Path(scratch, "order.json")
        file.write_text(json.dumps(list(names)), "utf-8")
        source = [str(workspace.root / path) for path in workspace.state.notes.source] or None
        options = {"replay": file, "store": str(workspace.store_path), "source": source}
        return run(invocation.with_options(options | {name: True for name, is_on in switches.items() if is_on}))


def tester(workspace: Workspace, framework: Framework, command: Sequence[str], sandbox: Sandbox) -> PythonTester:
    invocation = here(framework, command) if command else last_command.load(workspace, framework)
    return PythonTester(sandbox, workspace.state.records, invocation)


def run(invocation: Invocation) -> int:
    """Run the user's own command, on the user's terminal."""
    _, command, folder, variables = invocation
    try:
        process = subprocess.Popen(found(command), cwd=folder, env=variables)
    except OSError as error:
        raise UserError(str(cannot_start(command, error.strerror))) from None
    try:
        status = process.wait()
    except KeyboardInterrupt:
        process.wait()  # It shares our terminal on every system, so it had Ctrl-C too, and is saving what it has.
        raise
    return 128 - status if status < 0 else status
