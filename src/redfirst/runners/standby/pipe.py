"""The talk between `redfirst watch` and a standby process: a JSON line `[kind, fields]` for each message.

Watch writes to the process's standard input:

    warm      memory              nothing is to run yet, so get ready; watch adds the path of the `store` to the memory
    run       the fields of `Request`

The process writes to its standard output, and sends all else that it prints to standard error:

    remember  any                 add these fields to the memory; `packages` lists folders of installed packages
    restart   why                 this process is unfit, so ask a new one
    began     pid                 this process runs the tests; a fork has a process group of its own
    started   tests               how many are about to run
    running   test
    failure   test, message, trace
    wrote     path                a test is about to write this file
    result    status, root, store, run (the `LastRun`, packed)
    ended     status              the forked run is over; otherwise a run ends with the process
"""

import base64
import json
import os
import pickle
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from redfirst.core.model.findings import LastRun

VERSION = 1
VARIABLE = "REDFIRST_STANDBY"
"""Tells a process to stand by. It holds `VERSION` and the time at which the process was started."""

Scope = Literal["affected", "all", "named", "rehearsal"]
"""A rehearsal runs no test and saves nothing. It shows the process what to get ready."""


class Request(NamedTuple):
    scope: Scope
    tests: Sequence[str] = ()
    """Where the scope is `named`."""
    changed: Sequence[str] = ()
    """The absolute paths of the files that changed since the last run that came to its end."""
    memory: Mapping[str, Any] = {}
    is_first: bool = False
    """The process was started for this request, so nothing that it holds is out of date."""


class Pipe:
    """The standby process's end. Tests find an empty standard input, and cannot print into the talk."""

    _write = staticmethod(os.write)  # Tests may patch the module.

    def __init__(self) -> None:
        version, started = os.environ.pop(VARIABLE).split()
        if version != str(VERSION):
            raise SystemExit("redfirst: the tests' environment has another release of redfirst; run watch from there")
        self.started = float(started)
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)

    def messages(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return map(decoded, self._input)

    def stop_listening(self) -> None:
        self._input.close()

    def send(self, kind: str, **fields: object) -> None:
        line = b"\n" + encoded(kind, fields)  # A wrapper such as `uv run` may have left a line open.
        try:
            while line:
                line = line[self._write(self._output, line) :]
        except OSError:
            pass  # Watch has gone, and this process is about to be ended.

    def send_result(self, status: int, root: Path, store: Path | str | None, run: LastRun | None) -> None:
        packed = base64.b64encode(pickle.dumps(run)).decode()
        self.send("result", status=status, root=str(root), store=store and str(store), run=packed)


def encoded(kind: str, fields: Mapping[str, object]) -> bytes:
    return json.dumps([kind, fields]).encode() + b"\n"


def decoded(line: bytes) -> tuple[str, dict[str, Any]]:
    """Raises ValueError for a line that is no message."""
    match json.loads(line):
        case [str(kind), dict(fields)]:
            return kind, fields
    raise ValueError(line)


def unpacked(packed: str) -> LastRun | None:
    run: LastRun | None = pickle.loads(base64.b64decode(packed))
    return run
