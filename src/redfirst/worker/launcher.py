"""Starts child processes beside a temporary folder. None outlives its owner, even if that is killed."""

import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from redfirst.errors import Unusable
from redfirst.worker import janitor

Process = subprocess.Popen[bytes]

OWN_GROUP: dict[str, Any] = {"creationflags": 0x200} if sys.platform == "win32" else {"start_new_session": True}
_TELLING = re.compile(r"^E  |ERROR|\berror\b|Error\b|FAILURE|not found")


class Launcher:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="redfirst-")).resolve()
        self.is_stopped = False
        self._groups: dict[int, Process | None] = {}
        """By the id of each group's leader, that process if we started it ourselves."""
        self._lock = threading.Lock()
        command, quiet = [sys.executable, "-I", "-S", janitor.__file__, str(self.folder)], subprocess.DEVNULL
        self._janitor: Process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, bufsize=0, **OWN_GROUP
        )

    def start(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path, **streams: Any
    ) -> Process:
        """Unless `streams` say otherwise, as they would to `Popen`, it reads nothing and writes to the log."""
        with self._lock, log.open("ab") as output:
            if self.is_stopped:
                raise Unusable("the sandbox was closed")
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **streams, **OWN_GROUP}
            try:
                process: Process = subprocess.Popen(command, cwd=folder, env=variables, bufsize=0, **streams)
            except OSError as error:
                raise cannot_start(command, error.strerror) from None
            self.adopt(process.pid, process)
        return process

    def adopt(self, group: int, process: Process | None = None) -> None:
        """Answer for a group of processes, such as a worker's fork."""
        self._groups[group] = process
        self._tell(group)

    def end(self, *groups: int) -> None:
        """Interrupt these groups, give them time to tear down, and kill what is left of them."""
        known = [group for group in groups if group in self._groups]
        janitor.end(known, str(self.folder), self._is_running)
        for group in known:
            self._forget(group)
        if not self.is_stopped:
            (self.folder / janitor.STOP_FILE).unlink(missing_ok=True)

    def kill(self, group: int) -> None:
        if group in self._groups:
            janitor.kill(group)
            self._forget(group)

    def stop(self) -> None:
        """End every process and refuse new ones. Another thread may still be using the folder."""
        with self._lock:
            self.is_stopped = True
        for process in list(self._groups.values()):
            if process and process.stdin:
                process.stdin.close()  # A worker that is idle then leaves by itself.
        self.end(*self._groups)

    def close(self) -> None:
        self.stop()
        if self._janitor.returncode is None:
            janitor.remove(str(self.folder))
            self._janitor.communicate()

    def _is_running(self, group: int) -> bool:
        process = self._groups.get(group)
        return process.poll() is None if process else group in self._groups and janitor.is_alive(group)

    def _forget(self, group: int) -> None:
        self._tell(-group)
        if process := self._groups.pop(group, None):
            process.wait()

    def _tell(self, number: int) -> None:
        assert self._janitor.stdin
        with suppress(OSError, ValueError):
            self._janitor.stdin.write(b"%d\n" % number)


def found(command: Sequence[str]) -> list[str]:
    """The command with its program's full name. Windows itself looks only for an .exe, and misses a .cmd."""
    return [shutil.which(command[0]) or command[0], *command[1:]]


def cannot_start(command: Sequence[str], why: str | None) -> Unusable:
    return Unusable(f"cannot start {command[0]} ({why}); check that it is installed and on PATH")


def run_logged(
    command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path, limit: float, option: str
) -> int:
    """`option` is the flag that raises the limit."""
    with closing(Launcher()) as launcher:
        try:
            return launcher.start(command, folder, variables, log).wait(limit)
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
