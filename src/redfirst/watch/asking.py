"""How `redfirst check` asks a running watch. It connects, and watch answers with one JSON object and hangs up."""

import json
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from redfirst.engine import folders
from redfirst.watch.inbox import Asked, Inbox

ADDRESS_FILE = "watch"
"""In the store's private folder. It holds the path of the socket."""
GREETING_SECONDS = 2.0
"""Watch sends an empty line at once. One that does not is suspended."""


class Answer(NamedTuple):
    began: float
    """When the run began, in seconds since the epoch."""
    trouble: str
    output: str


class Listener:
    """Its socket lies in a folder that only the user can enter. Where there is none, `check` runs the tests itself."""

    def __init__(self, folder: Path, inbox: Inbox) -> None:
        self._address, self._inbox = folder / "asks", inbox
        self._waiting: list[socket.socket] = []
        with suppress(OSError, AttributeError):
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.bind(str(self._address))
            self._socket.listen()
            threading.Thread(target=self._accept, daemon=True).start()

    def announce(self, store: Path) -> None:
        with suppress(OSError):
            if private := folders.private(store):
                (private / ADDRESS_FILE).write_text(str(self._address), "utf-8")

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection = self._socket.accept()[0]
                with suppress(OSError):
                    connection.sendall(b"\n")
                    self._inbox.put(Asked(connection))

    def keep_waiting(self, connection: socket.socket) -> None:
        self._waiting.append(connection)

    def answer(self, answer: Answer) -> bool:
        """Returns whether anyone was waiting."""
        waiting, self._waiting = self._waiting, []
        for connection in waiting:
            with suppress(OSError), connection:
                connection.sendall(json.dumps(answer).encode())
        return bool(waiting)


def ask(store: Path) -> Answer | None:
    """None if no watch runs on this store, or if it ends before it answers."""
    with suppress(OSError, AttributeError, ValueError, TypeError), socket.socket(socket.AF_UNIX) as connection:
        if private := folders.private(store):
            connection.settimeout(GREETING_SECONDS)
            connection.connect((private / ADDRESS_FILE).read_text("utf-8"))
            connection.recv(1)
            connection.settimeout(None)
            with connection.makefile("rb") as file:
                return Answer(*json.load(file))
    return None
