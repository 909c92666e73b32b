"""How the tests were last started, so that trials can start them in the same way."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from redfirst.engine import folders
from redfirst.engine.workspace import Workspace

# A command may hold secrets, and it is executed, so it is kept in the user's cache.
FILE = "command.json"
WHOLE_FILE = "whole command.json"
"""That of the last run which collected the whole suite."""


def save(workspace: Workspace, stamp: float, folder: Path, command: Sequence[str], file: str = FILE) -> None:
    """The command begins with Python, its options, `-m` and a module."""
    with suppress(OSError, ValueError):  # Trials then start in the default way.
        if private := folders.private(workspace.store_path):
            facts = {"run": stamp, "folder": os.path.relpath(folder, workspace.root), "command": command}
            (private / file).write_text(json.dumps(facts), "utf-8")


def load(workspace: Workspace, default: Sequence[str], file: str = FILE) -> tuple[Path, list[str]]:
    """The folder to start in, and the command."""
    last, private = workspace.state.last_run, folders.private(workspace.store_path)
    with suppress(OSError, ValueError, LookupError, TypeError):
        facts = json.loads((private / file).read_bytes() if private else b"")
        folder, command = workspace.root / facts["folder"], list(map(str, facts["command"]))
        if (file == WHOLE_FILE or (last and facts["run"] == last.stamp)) and folder.is_dir():
            # A launcher's environment may have lasted for that one run.
            is_there = os.path.exists(command[0])
            return folder.resolve(), command if is_there else [*default, *command[command.index("-m") + 2 :]]
    return workspace.root.resolve(), list(default)
