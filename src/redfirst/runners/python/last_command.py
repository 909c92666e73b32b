"""How the tests were last started, so that trials can start them in the same way."""

import json
import os
from contextlib import suppress

from redfirst.engine import folders
from redfirst.engine.workspace import Workspace
from redfirst.runners.python.invocation import Framework, Invocation

# A command may hold secrets, and it is executed, so it is kept in the user's cache.
FILE = "command.json"
WHOLE_FILE = "whole command.json"
"""That of the last run which collected the whole suite."""


def save(workspace: Workspace, stamp: float, invocation: Invocation, file: str = FILE) -> None:
    """The command begins with Python."""
    with suppress(OSError, ValueError):  # Trials then start in the default way.
        if private := folders.private(workspace.store_path):
            folder = os.path.relpath(invocation.folder, workspace.root)
            facts = {"run": stamp, "folder": folder, "command": invocation.command, "runner": workspace.kind.name}
            (private / file).write_text(json.dumps(facts), "utf-8")


def load(workspace: Workspace, framework: Framework, file: str = FILE) -> Invocation:
    last, private = workspace.state.last_run, folders.private(workspace.store_path)
    with suppress(OSError, ValueError, LookupError, TypeError):
        facts = json.loads((private / file).read_bytes() if private else b"")
        folder, command = workspace.root / facts["folder"], list(map(str, facts["command"]))
        is_current = file == WHOLE_FILE or (last and facts["run"] == last.stamp)
        if is_current and facts["runner"] == framework.kind.name and folder.is_dir():
            if not os.path.exists(command[0]):  # A launcher's environment may have lasted for that one run.
                python, *module = framework.default(workspace.root)
                command = [python, *command[1 if module else command.index("-m") + 2 :]]
            return Invocation(framework, command, folder.resolve(), os.environ)
    return Invocation(framework, framework.default(workspace.root), workspace.root.resolve(), os.environ)
