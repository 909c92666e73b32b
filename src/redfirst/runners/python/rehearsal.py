"""Has a process of its own collect the tests and take the values, for a process that cannot do so itself."""

import marshal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from redfirst.core.model import keys
from redfirst.engine import steadiness
from redfirst.engine.workspace import Workspace
from redfirst.runners.python.invocation import Invocation
from redfirst.runners.python.messages import Message

MAX_SECONDS = 600


def lazy_imports(workspace: Workspace) -> dict[str, str]:
    """By name, the paths of the modules that tests import as they run."""
    return {name: path for name, path in workspace.state.notes.lazy_imports.items() if path in workspace.files}


def values(invocation: Invocation, modules: Mapping[str, str]) -> Message | None:
    """None if the process did not get so far."""
    with tempfile.TemporaryDirectory(prefix="redfirst-") as scratch, suppress(OSError, subprocess.TimeoutExpired):
        file = Path(scratch, "values")
        file.write_bytes(marshal.dumps(dict(modules)))
        _, words, folder, variables = invocation.with_options({"values": file})
        quiet = subprocess.DEVNULL
        subprocess.run(words, cwd=folder, env=variables, stdin=quiet, stdout=quiet, stderr=quiet, timeout=MAX_SECONDS)
        message: Message = marshal.loads(file.read_bytes())
        return message if "values" in message else None
    return None


def check_steadiness(workspace: Workspace, invocation: Invocation) -> None:
    def take_again() -> bytes | None:
        message, files = values(invocation, lazy_imports(workspace)), workspace.files
        is_edited = message and any(
            path in files and files[path].digest != digest
            for path, digest, *_ in message["files"]
            if keys.is_file(path)
        )
        return message["values"][0] if message and not is_edited else None

    steadiness.check(workspace, take_again)
