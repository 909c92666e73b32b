"""How pytest was started when tests last failed, so that trials can start it in the same way."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from redfirst.engine import kept_source
from redfirst.engine.workspace import Workspace
from redfirst.runners.pytest import commands

# Arguments may hold anything, so they are kept beside the source and not in the store.
FILE = "command.json"


def save(workspace: Workspace, stamp: float, folder: Path, command: Sequence[str]) -> None:
    """The command begins with `PYTHON -m pytest`."""
    with suppress(OSError, ValueError):  # Trials then start a plain pytest.
        facts = {"run": stamp, "folder": os.path.relpath(folder, workspace.root), "command": command}
        (kept_source.make_folder(workspace) / FILE).write_text(json.dumps(facts), "utf-8")


def load(workspace: Workspace) -> tuple[Path, list[str]]:
    """The folder to start in, and the command."""
    last = workspace.state.last_run
    with suppress(OSError, ValueError, LookupError, TypeError):
        facts = json.loads((kept_source.folder_of(workspace) / FILE).read_bytes())
        folder, command = workspace.root / facts["folder"], list(map(str, facts["command"]))
        if last and facts["run"] == last.stamp and folder.is_dir():
            # A launcher's environment may have lasted for that one run.
            return folder.resolve(), command if os.path.exists(command[0]) else [*commands.default(), *command[3:]]
    return workspace.root.resolve(), commands.default()
