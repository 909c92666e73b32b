"""Run chosen tests in a chosen order, in a fresh JVM started as the build started its own."""

import os
import shutil
import subprocess
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from redfirst.core.model.suite import NO_PLACEMENT, Placement, Result
from redfirst.languages.jvm import toolchain
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.ordering.discovery import qualified, split, top_level
from redfirst.runners.junit.protocol.failures import failure_of
from redfirst.runners.junit.protocol.frames import EXITED, Events, verdicts
from redfirst.runners.junit.protocol.server import serving
from redfirst.worker.inside.protocol import STOP_FILE
from redfirst.worker.launcher import Process
from redfirst.worker.sandbox import Sandbox

POLL_SECONDS = 0.05
START_SECONDS = 30.0
KEPT_OUTPUT = 2000
ARGUMENT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


class Replayed(NamedTuple):
    results: list[Result]
    """In the order that ran. A test in which the JVM hung or died is there, as failed."""
    stopped_in: str = ""
    """That test, or the class if it was between tests."""
    timed_out: bool = False
    output: str = ""
    """The agent's notices, and the end of what the JVM printed."""


def job(launch: Launch, names: Sequence[str], placements: Mapping[str, Placement]) -> dict[str, Any]:
    """What the agent's runner needs: the order, cut into stretches that one run of one class can give."""
    return {
        "stretches": list(_stretches(names, placements)),
        "platform": launch.platform,
        "parameters": launch.parameters,
        "properties": launch.properties,
    }


def _stretches(names: Sequence[str], placements: Mapping[str, Placement]) -> Iterator[dict[str, Any]]:
    groups: dict[object, list[str]] = {}
    for place, name in enumerate(names):
        groups.setdefault(placements.get(name, NO_PLACEMENT).together or place, []).append(name)

    def outermost(test: str) -> str:
        return split(next(iter(placements.get(test, NO_PLACEMENT).scopes), top_level(test)))[1]

    def owner(group: list[str]) -> tuple[list[str], str]:
        together = placements.get(group[0], NO_PLACEMENT).together
        return list(dict.fromkeys(map(outermost, group))), together or group[0].partition("#")[0]

    for (classes, _), stretch in groupby(groups.values(), owner):
        ranks: dict[str, int] = {}
        for rank, group in enumerate(stretch):
            if split(group[0])[1] in ranks:  # A test that is asked for twice runs twice.
                yield {"classes": classes, "ranks": ranks}
                ranks = {}
            ranks.update({split(name)[1]: rank for name in group})
        yield {"classes": classes, "ranks": ranks}


def start(launch: Launch, options: Sequence[str]) -> Process:
    """Start a JVM for the user's own run, in the working tree."""
    private = mkdtemp(prefix="redfirst-")
    command = _command(launch, options, Path(private))
    process = subprocess.Popen(command, cwd=launch.folder, env=_variables(launch), stdin=subprocess.DEVNULL)
    weakref.finalize(process, shutil.rmtree, private, ignore_errors=True)
    return process


def _variables(launch: Launch) -> dict[str, str]:
    # In the environment, the class path escapes the limit on the length of a command line.
    return os.environ | launch.environment | {"CLASSPATH": os.pathsep.join(launch.paths())}


def _command(launch: Launch, options: Sequence[str], private: Path) -> list[str]:
    java, *arguments = launch.command(options)
    if (Path(java).resolve().parent.parent / "lib/modules").exists():  # Java 9 or later
        # The build's properties may be secrets, and anyone can read a command line.
        arguments = [argument_file(private / "arguments", arguments)]
    return [java, *arguments, "redfirst.boot.Agent"]


def argument_file(file: Path, words: Sequence[str]) -> str:
    """Write words for java or javac to a file, and return the argument that stands for them."""
    file.write_bytes(os.fsencode("".join(f'"{word.translate(ARGUMENT_ESCAPES)}"\n' for word in words)))
    return f"@{file}"


def run_tests(
    sandbox: Sandbox,
    agent: toolchain.Agent,
    launch: Launch,
    names: Sequence[str],
    placements: Mapping[str, Placement],
    timeout: float | None,
    options: Sequence[str],
) -> Replayed:
    """Run tests of the launch's module quietly, recording nothing. The launch must have been moved into the sandbox.

    `placements` tell of suites and declared orders. `timeout` is the seconds that any one test or set-up may take.
    """
    watcher = _Watcher(job(launch, names, placements), sandbox)
    watcher.events.module = launch.module
    settings: dict[str, object] = {"root": launch.root, "record": False, "stop_file": sandbox.home / STOP_FILE}
    if not any(word.startswith("-Djava.io.tmpdir=") for word in launch.arguments):
        options = [*options, f"-Djava.io.tmpdir={sandbox.temporary}"]
    log, timed_out = sandbox.home / "jvm.log", False
    log.unlink(missing_ok=True)
    with serving(agent, settings, lambda: watcher, watcher.notices.append) as option:
        command = sandbox.confined(_command(launch, [*options, option], sandbox.home))
        process = sandbox.launcher.start(command, Path(launch.folder), sandbox.variables(_variables(launch)), log)
        try:
            while process.poll() is None and not timed_out:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
                timed_out = process.poll() is None and watcher.is_overdue(timeout)
        finally:
            watcher.has_stopped = process.poll() is None
            sandbox.launcher.end(process.pid)
    printed = "\n".join([*watcher.notices, log.read_bytes()[-KEPT_OUTPUT:].decode(errors="replace")]).strip()
    cut_short = watcher.events.close(f"it took over {timeout} s" if timed_out else EXITED)
    results = [
        Result(
            qualified(launch.module, verdict.frames[0].name),
            verdict.outcome,
            verdict.seconds,
            failure=failure_of(verdict.failed, {}),
        )
        for verdict in verdicts(watcher.events.tests)
    ]
    return Replayed(results, qualified(launch.module, cut_short[0].name) if cut_short else "", timed_out, printed)


class _Watcher:
    def __init__(self, work: dict[str, Any], sandbox: Sandbox) -> None:
        self.events = Events()
        self.notices: list[str] = []
        self.has_stopped = False
        """What the tests do once they are interrupted is no outcome."""
        self._job, self._sandbox = work, sandbox
        self._is_waiting = False

    def receive(self, operation: str, fields: dict[str, Any]) -> object:
        if operation == "notice":
            self.notices.append(fields["text"])
        elif operation == "turn":
            self._is_waiting = True
            self._sandbox.take_turn()
        if not self.has_stopped:
            self.events.receive(operation, fields)
        self._is_waiting = False
        return {"job": self._job, "turn": True}.get(operation)

    def close(self) -> None:
        """Only the caller knows why the JVM ended, so it closes the events."""

    def is_overdue(self, timeout: float | None) -> bool:
        allowance = 0 if self.events.scopes or self.events.tests else START_SECONDS
        is_late = timeout is not None and time.monotonic() - self.events.latest > timeout + allowance
        return is_late and not self._is_waiting
