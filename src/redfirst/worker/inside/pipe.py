"""How messages travel between redfirst and a worker: each is a JSON line, `[type, fields]`.

A worker reads its standard input and writes to its standard output. All else that it prints goes to standard error.
"""

import os
from collections.abc import Iterator
from json import dumps, loads
from typing import Any, get_args

from .messages import FromWorker, ToWorker
from .protocol import VARIABLE, VERSION

_TYPES = {each.__name__: each for each in get_args(FromWorker | ToWorker)}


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

    def messages(self) -> Iterator[ToWorker]:
        return map(decoded, self._input)

    def stop_listening(self) -> None:
        self._input.close()

    def send(self, message: FromWorker) -> None:
        line = b"\n" + encoded(message)  # A killed fork, or a wrapper such as `uv run`, may have left a line open.
        try:
            while line and self.is_ours:
                line = line[self._write(self._output, line) :]
        except OSError:
            pass  # redfirst has gone, and this process is about to be ended.


def encoded(message: FromWorker | ToWorker) -> bytes:
    return dumps([type(message).__name__, message]).encode() + b"\n"


def decoded(line: bytes) -> Any:
    """Raises ValueError for a line that is no message."""
    try:
        name, fields = loads(line)
        return _TYPES[name](*fields)
    except (KeyError, TypeError):
        raise ValueError(line) from None
