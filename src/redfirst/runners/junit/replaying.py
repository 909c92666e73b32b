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
from tempfile import TemporaryFile, mkdtemp
from typing import IO, Any, NamedTuple

from redfirst.core.model.suite import NO_PLACEMENT, Placement, Result
from redfirst.languages.jvm import toolchain
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.ordering.discovery import qualified, split, top_level
from redfirst.runners.junit.protocol.failures import failure_of
from redfirst.runners.junit.protocol.frames import EXITED, Events, verdicts
from redfirst.runners.junit.protocol.server import serving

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


def start(
    launch: Launch, options: Sequence[str], overrides: Path | None = None, output: IO[bytes] | None = None
) -> subprocess.Popen[bytes]:
    # In the environment, the class path escapes the limit on the length of a command line.
    environment = os.environ | launch.environment | {"CLASSPATH": os.pathsep.join(launch.paths(overrides))}
    java, *arguments = launch.command(options, overrides)
    private = mkdtemp(prefix="redfirst-")
    if (Path(java).resolve().parent.parent / "lib/modules").exists():  # Java 9 or later
        # The build's properties may be secrets, and anyone can read a command line.
        lines = (f'"{word.translate(ARGUMENT_ESCAPES)}"\n' for word in arguments)
        Path(private, "arguments").write_bytes(os.fsencode("".join(lines)))
        arguments = [f"@{Path(private, 'arguments')}"]
    process = subprocess.Popen(
        [java, *arguments, "redfirst.boot.Agent"],
        cwd=launch.folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
    )
    weakref.finalize(process, shutil.rmtree, private, ignore_errors=True)
    return process


def run_tests(
    launch: Launch,
    names: Sequence[str],
    placements: Mapping[str, Placement] | None = None,
    *,
    overrides: Path | None = None,
    timeout: float | None = None,
    deadline: float = float("inf"),
    options: Sequence[str] = (),
    agent: toolchain.Agent | None = None,
) -> Replayed:
    """Run tests of the launch's module quietly, recording nothing.

    `placements` tell of suites and declared orders. Classes in `overrides` replace the project's own.
    `timeout` is the seconds that any one test or set-up may take, and `deadline` the monotonic time at which all
    must have ended. `options` go to the JVM.
    """
    watcher = _Watcher(job(launch, names, placements or {}))
    watcher.events.module = launch.module
    settings: dict[str, object] = {"root": launch.root, "record": False}
    timed_out = False
    with TemporaryFile() as output:
        with serving(agent or toolchain.agent(), settings, lambda: watcher, watcher.notices.append) as option:
            process = start(launch, [*options, option], overrides, output)
            try:
                while process.poll() is None and not timed_out:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_SECONDS)
                    timed_out = process.poll() is None and (watcher.is_overdue(timeout) or time.monotonic() > deadline)
            finally:
                process.kill()
                process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - KEPT_OUTPUT))
        printed = "\n".join([*watcher.notices, output.read().decode(errors="replace")]).strip()
    cut_short = watcher.events.close(
        (f"it took over {timeout} s" if timeout else "time ran out") if timed_out else EXITED
    )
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
    def __init__(self, work: dict[str, Any]) -> None:
        self.events = Events()
        self.notices: list[str] = []
        self._job = work

    def receive(self, operation: str, fields: dict[str, Any]) -> object:
        if operation == "notice":
            self.notices.append(fields["text"])
        self.events.receive(operation, fields)
        return self._job if operation == "job" else None

    def close(self) -> None:
        """Only the caller knows why the JVM ended, so it closes the events."""

    def is_overdue(self, timeout: float | None) -> bool:
        allowance = 0 if self.events.scopes or self.events.tests else START_SECONDS
        return timeout is not None and time.monotonic() - self.events.latest > timeout + allowance
