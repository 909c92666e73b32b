"""All that wakes the loop. Threads put it on one queue, and the main thread alone acts on it."""

from queue import SimpleQueue
from socket import socket
from typing import Any, NamedTuple


class Touched(NamedTuple):
    """Something happened to this file, or to this folder and all in it."""

    path: str
    is_folder: bool


class Pressed(NamedTuple):
    key: str


class Reported(NamedTuple):
    """A worker's message, or `exited` with a `status` when the process has ended."""

    sender: object
    kind: str
    fields: dict[str, Any]


class Asked(NamedTuple):
    """`redfirst check` waits on this connection for the outcome of the affected tests."""

    connection: socket


class Interrupted(NamedTuple):
    """Ctrl-C, or a signal to end."""


News = Touched | Pressed | Reported | Asked | Interrupted
Inbox = SimpleQueue[News]
