"""Tells `redfirst watch` how one run is going."""

from collections.abc import Mapping
from itertools import takewhile

from redfirst.languages.jvm.classes import Class
from redfirst.runners.junit.ordering.discovery import qualified
from redfirst.runners.junit.protocol.failures import trace
from redfirst.runners.junit.protocol.frames import Frame
from redfirst.runners.junit.session import Session
from redfirst.worker.inside import messages
from redfirst.worker.inside.pipe import Pipe


class Reporter:
    def __init__(self, pipe: Pipe) -> None:
        self._send = pipe.send
        self._planned: int | None = None
        self._running = ""
        self._failed: set[str] = set()

    def start(self, session: Session) -> None:
        """A build plans each module as it gets there."""
        tests = len(session.run.planned)
        if self._planned is None:
            self._send(messages.Started(tests=tests, closest=_closest(session)))
        elif tests > self._planned:
            self._send(messages.Planned(tests=tests))
        self._planned = tests

    def began(self, session: Session, test: str) -> None:
        self.start(session)
        if test != self._running:
            self._running = test
            self._send(messages.Running(test=test))

    def ended(self, session: Session, test: str, is_skipped: bool) -> None:
        self.start(session)
        self._running = ""
        self._send(messages.Done(test=test, is_skipped=is_skipped))

    def failed(self, session: Session, test: Frame, classes: Mapping[str, Class]) -> None:
        self.start(session)
        name = qualified(test.module, test.name)
        if name not in self._failed and test.thrown:
            self._failed.add(name)
            self._send(messages.Failed(test=name, message=test.thrown.message, trace="\n".join(trace(test, classes))))


def _closest(session: Session) -> int:
    """A class runs whole, so the first stage ends where the first test comes that is not among the closest."""
    run = session.run
    for ranks in session.ranks.values():
        if order := sorted(ranks.at_risk, key=ranks.of_test.__getitem__):
            close = set(run.planned[: run.closest])
            leading = takewhile(close.__contains__, [qualified(ranks.module, name) for name in order])
            return max(len(list(leading)), bool(close))
    return run.closest
