"""A JVM that is started ahead of its tests. It loads none of the project's classes until it has its job."""

import threading
from contextlib import ExitStack
from typing import Any

from redfirst.languages.jvm.toolchain import Agent
from redfirst.runners.junit import replaying
from redfirst.runners.junit.build.launch import MODULE_ARGUMENTS, Launch
from redfirst.runners.junit.peer import Jvm
from redfirst.runners.junit.protocol.server import Peer, serving
from redfirst.runners.junit.runner import wait
from redfirst.runners.junit.session import Session


def can_wait(launch: Launch) -> bool:
    """A JVM reads a module's packages as it starts, but a class path only as it needs each class."""
    return not any(word.startswith(MODULE_ARGUMENTS) for word in launch.arguments)


class _Dismissed:
    def receive(self, operation: str, fields: dict[str, Any]) -> object:
        return None

    def close(self) -> None:
        """It ran nothing."""


class WaitingJvm:
    def __init__(self, launch: Launch, agent: Agent, settings: dict[str, object]) -> None:
        self.settings = settings
        self._peer: Peer = _Dismissed()
        self._session: Session | None = None
        self._has_peer = threading.Event()
        self._stack = ExitStack()
        option = self._stack.enter_context(serving(agent, settings, self._meet, self._notice))
        self._process = replaying.start(launch, [option])

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, session: Session, jvm: Jvm) -> int:
        self._session, self._peer = session, jvm
        self._has_peer.set()
        with self._stack:
            return wait(self._process, session)

    def dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        self._has_peer.set()
        self._stack.close()

    def _meet(self) -> Peer:
        self._has_peer.wait()
        return self._peer

    def _notice(self, text: str) -> None:
        if self._session:
            self._session.notice(text)
