"""The messages between redfirst and a worker: a JSON line `[kind, fields]` each. docs/protocols.md lists them.

A worker reads its standard input and writes to its standard output. All else that it prints goes to standard error.
"""

import os
from collections.abc import Iterator, Mapping
from json import dumps, loads
from typing import Any

VERSION = 4
VARIABLE = "REDFIRST_WORKER"
"""Tells a process to be a worker. It holds `VERSION` and the time at which the process was started."""
FRESH = "REDFIRST_FRESH"
"""If this variable is set, no worker forks."""
STOP_FILE = "stopping"
"""While a file of this name is in a sandbox's folder, an interrupt is redfirst's and not a test's own."""

Message = tuple[str, dict[str, Any]]


class Pipe:
    """The worker's end. Tests find an empty standard input, and cannot print among the messages."""

    # Tests may patch the module.
    _write = staticmethod(os.write)
    _process = staticmethod(os.getpid)

    def __init__(self) -> None:
        version, started = os.environ.pop(VARIABLE).split()
        if version != str(VERSION):
            raise SystemExit("redfirst: the tests' environment has another release of redfirst; run redfirst there")
        self.started = float(started)
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self.take_over()

    def take_over(self) -> None:
        """Make this process the one that speaks. A test's own fork stays silent."""
        self._owner = self._process()

    @property
    def is_ours(self) -> bool:
        return self._process() == self._owner

    def messages(self) -> Iterator[Message]:
        return map(decoded, self._input)

    def stop_listening(self) -> None:
        self._input.close()

    def send(self, kind: str, **fields: object) -> None:
        line = b"\n" + encoded(kind, fields)  # A killed fork, or a wrapper such as `uv run`, may have left a line open.
        try:
            while line and self.is_ours:
                line = line[self._write(self._output, line) :]
        except OSError:
            pass  # redfirst has gone, and this process is about to be ended.


def encoded(kind: str, fields: Mapping[str, object]) -> bytes:
    return dumps([kind, fields]).encode() + b"\n"


def decoded(line: bytes) -> Message:
    """Raises ValueError for a line that is no message."""
    message = loads(line)
    if not isinstance(message, list) or list(map(type, message)) != [str, dict]:
        raise ValueError(line)
    return message[0], message[1]
