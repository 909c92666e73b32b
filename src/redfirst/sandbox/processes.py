"""A temporary folder and child processes, none of which outlives its owner, even if that is killed."""

import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from redfirst.sandbox import janitor
from redfirst.sandbox.trees import Unusable

GRACE_SECONDS = 0.2
OWN_GROUP: dict[str, Any] = {"creationflags": 0x200} if sys.platform == "win32" else {"start_new_session": True}
_TELLING = re.compile(r"^E  |ERROR|\berror\b|Error\b|FAILURE|not found")


class Yard:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="redfirst-")).resolve()
        self.is_stopped = False
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        command, quiet = [sys.executable, "-I", "-S", janitor.__file__, str(self.folder)], subprocess.DEVNULL
        self._janitor: subprocess.Popen[bytes] = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, bufsize=0, **OWN_GROUP
        )

    def start(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path, **streams: Any
    ) -> "subprocess.Popen[bytes]":
        """Unless `streams` say otherwise, as they would to `Popen`, it reads nothing and writes to the log."""
        with self._lock, log.open("ab") as output:
            if self.is_stopped:
                raise Unusable("the sandbox was closed")
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **streams, **OWN_GROUP}
            try:
                process: subprocess.Popen[bytes] = subprocess.Popen(command, cwd=folder, env=variables, **streams)
            except OSError as error:
                raise Unusable(f"{command[0]} cannot be run ({error.strerror})") from error
            self._processes.add(process)
            self.adopt(process.pid)
        return process

    def end(self, process: "subprocess.Popen[bytes]", patience: float = GRACE_SECONDS) -> int:
        """Give a process a moment to end its own forks, end it and all that it started, and return its status."""
        with self._lock:
            if process in self._processes:
                with suppress(OSError, subprocess.TimeoutExpired):
                    if process.stdin:
                        process.stdin.close()
                    process.wait(patience)
                self.end_group(process.pid)
                self._processes.remove(process)
        return process.wait()

    def adopt(self, group: int) -> None:
        """Answer for a group of processes that something else started."""
        self._tell(group)

    def end_group(self, group: int) -> None:
        janitor.kill(group)
        self._tell(-group)

    def stop(self) -> None:
        """End every process and refuse new ones. Another thread may still be using the folder."""
        with self._lock:
            self.is_stopped = True
        for process in list(self._processes):
            self.end(process)

    def close(self) -> None:
        self.stop()
        if self._janitor.returncode is None:
            self._janitor.communicate()

    def _tell(self, number: int) -> None:
        assert self._janitor.stdin
        with suppress(OSError, ValueError):
            self._janitor.stdin.write(b"%d\n" % number)


def run_logged(
    command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path, limit: float, option: str
) -> int:
    """`option` is the flag that raises the limit."""
    with closing(Yard()) as yard:
        try:
            return yard.start(command, folder, variables, log).wait(limit)
        except subprocess.TimeoutExpired:
            raise Unusable(f"it was still running after {limit:g} s (see {log}); raise {option}") from None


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
