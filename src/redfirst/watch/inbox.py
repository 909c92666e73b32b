"""All that wakes the loop. Threads put it on one queue, and the main thread alone acts on it."""

from queue import SimpleQueue
from socket import socket
from typing import NamedTuple

from redfirst.worker.inside.messages import FromWorker


class Touched(NamedTuple):
    """Something happened to this file, or to this folder and all in it."""

    path: str
    is_folder: bool


class Pressed(NamedTuple):
    key: str


class Reported(NamedTuple):
    worker: object
    message: FromWorker


class Proved(NamedTuple):
    """A proof in the background has ended."""

    proving: object
    output: str


class Asked(NamedTuple):
    """`redfirst check` waits on this connection for the outcome of the affected tests."""

    connection: socket


class Interrupted(NamedTuple):
    """Ctrl-C, or a signal to end."""


News = Touched | Pressed | Reported | Proved | Asked | Interrupted
Inbox = SimpleQueue[News]
