"""The agents' way back to us: JSON lines on a loopback socket, behind a token that only this run knows."""

import hmac
import json
import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, Protocol

from redfirst.languages.jvm.commands import quoted
from redfirst.languages.jvm.toolchain import DIRECTIVES, Agent
from redfirst.user_cache import user_id

VERSION = 4
"""Of the messages. `Channel.VERSION` in the agent must equal it."""

# How long a JVM that outlives its build may hold up our exit.
LINGER_SECONDS = 2.0
# Any local program can connect. One that has not given the token by then is dropped.
GREETING_SECONDS = 10.0
# Waking us for each of a stream of events costs the JVM more than a quick test does, so they gather meanwhile.
MANY_EVENTS = 8
NAP_SECONDS = 0.005
CHUNK = 1 << 16


class Peer(Protocol):
    """Our side of the talk with one JVM. Calls to all peers are made one at a time."""

    def receive(self, operation: str, fields: dict[str, Any]) -> object:
        """Returns the answer, or None for a message that needs none."""

    def close(self) -> None: ...


@contextmanager
def serving(
    agent: Agent, settings: dict[str, object], meet: Callable[[], Peer], notify: Callable[[str], None]
) -> Iterator[str]:
    """Yields the JVM option that attaches an agent. On leaving, all that the agents sent has been received."""
    server = _AgentServer(meet, notify)
    with server.socket, tempfile.TemporaryDirectory(prefix="redfirst-") as folder:
        option = f"-javaagent:{agent.jar}={'' if (user := user_id()) is None else user},{folder}"
        address = {"port": server.socket.getsockname()[1], "token": server.token}
        values = {**settings, **address, "jar": agent.tools, "directives": DIRECTIVES, "option": quoted(option)}
        # JSON's escapes are also those of Java's properties.
        lines = [f"{key}={json.dumps(str(value))[1:-1]}\n" for key, value in values.items()]
        Path(folder, "agent.properties").write_text("".join(lines))
        acceptor = threading.Thread(target=server.accept, daemon=True)
        acceptor.start()
        try:
            yield option
        finally:
            server.stop(acceptor)


class _AgentServer:
    def __init__(self, meet: Callable[[], Peer], notify: Callable[[str], None]) -> None:
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.token = secrets.token_hex(16)
        self._meet = meet
        self._notify = notify
        self._lock = threading.Lock()
        self._talks: list[tuple[socket.socket, threading.Thread]] = []
        self._last = socket.socket()
        self._last.bind(("127.0.0.1", 0))

    def accept(self) -> None:
        while True:
            connection, address = self.socket.accept()
            if address == self._last.getsockname():
                connection.close()
                return
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            thread = threading.Thread(target=self._talk, args=[connection], daemon=True)
            self._talks = [*(talk for talk in self._talks if talk[1].is_alive()), (connection, thread)]
            thread.start()

    def stop(self, acceptor: threading.Thread) -> None:
        with self._last:
            self._last.connect(self.socket.getsockname())  # It queues behind every agent that has called.
            acceptor.join()
        deadline = time.monotonic() + LINGER_SECONDS
        for connection, thread in self._talks:
            thread.join(max(0.0, deadline - time.monotonic()))
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)  # What has arrived can still be read.
            thread.join()

    def _talk(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream, suppress(OSError):
            connection.settimeout(GREETING_SECONDS)
            if not hmac.compare_digest(stream.readline(100).strip(), self.token.encode()):
                return
            if (theirs := stream.readline(20).strip().decode(errors="replace")) != str(VERSION):
                self._notify(f"a test JVM goes on unordered: its agent's messages have version {theirs}, not {VERSION}")
                return
            connection.settimeout(None)
            with self._lock:
                peer = self._meet()
            try:
                with suppress(ConnectionError):
                    self._follow(connection, stream, peer)
                with self._lock:
                    peer.close()
            except Exception as error:
                # Hanging up makes the agent stand aside, so the build goes on as it would without us.
                self._notify(f"a test JVM goes on unordered and unrecorded: {str(error) or repr(error)}")

    def _follow(self, connection: socket.socket, stream: BufferedReader, peer: Peer) -> None:
        unfinished = bytearray()  # A JVM that crashes may leave half a line.
        quiet = 0
        while chunk := stream.read1(CHUNK):
            unfinished += chunk
            if b"\n" not in chunk:
                continue
            *lines, unfinished = unfinished.split(b"\n")
            for message in json.loads(b"[" + b",".join(lines) + b"]"):
                with self._lock:
                    answer = peer.receive(*message)
                quiet = quiet + 1 if answer is None else 0
                if answer is not None:
                    connection.sendall(json.dumps(answer, separators=(",", ":")).encode() + b"\n")
            if quiet > MANY_EVENTS and len(chunk) < CHUNK // 2:
                time.sleep(NAP_SECONDS)
