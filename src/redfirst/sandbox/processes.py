"""Child processes, each in a session of its own so that whatever it starts can be ended with it."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from redfirst.sandbox.trees import Unusable

_TELLING = re.compile(r"^E  |ERROR|\berror\b|Error\b|FAILURE|not found")


def start(
    command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path, inherit: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    with log.open("ab") as output:
        try:
            return subprocess.Popen(
                command,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=inherit,
                start_new_session=True,
            )
        except OSError as error:
            raise Unusable(f"{command[0]} cannot be run ({error.strerror})") from error


def run_logged(command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path, limit: float) -> int:
    process = start(command, folder, variables, log)
    try:
        return process.wait(limit)
    except subprocess.TimeoutExpired:
        raise Unusable(f"it was still running after {limit:g} s (see {log}); raise --build-timeout") from None
    finally:
        end_group(process)


def end_group(process: "subprocess.Popen[bytes]", wait: float = 0) -> int:
    """Give the process `wait` seconds to exit, kill what is left of its group, and return its status."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(wait)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


def last_words(log: Path) -> str:
    """The line of a failed command's output that is likeliest to say why."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 20_000, 0))
        text = re.sub(r"\x1b\[[0-9;]*m|INTERNALERROR> ", "", file.read().decode(errors="replace"))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    raised = [line.lstrip("E ") for line in lines if re.match(r"(E +)?[\w.]+(Error|Exception)\b", line)]
    compiled = [line for line in lines if re.search(r"\.(java|kt):", line) and _TELLING.search(line)]
    telling = [line for line in lines if _TELLING.search(line) and "usage:" not in line]
    return (compiled[:1] or raised[-1:] or telling[:1] or lines[-1:] or ["it printed nothing"])[0][:300]
