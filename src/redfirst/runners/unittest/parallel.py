"""Django's `--parallel`. Each worker records its own tests, and writes its messages to a file of its own."""

import marshal
import multiprocessing.util
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any, NamedTuple

from redfirst.languages.python.project import Project
from redfirst.languages.python.real import Real
from redfirst.runners.python.failures import Failures
from redfirst.runners.python.files import open_project
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.messages import Message
from redfirst.runners.python.recording import Recording
from redfirst.runners.unittest.observer import CaseObserver
from redfirst.settings import Settings
from redfirst.worker.inside.unittest_program import Program

SIZE_BYTES = 4

_inherited: list[tuple[Program, CaseObserver, Recording | None]] = []
"""A worker that is a fork goes on with these. One that is spawned finds none."""


class Job(NamedTuple):
    root: Path
    settings: Settings
    is_recorded: bool
    unrecorded: frozenset[str]
    holders: Sequence[str]
    paths: list[str]
    variables: dict[str, str]
    """These two are as the run found them, before Django made its databases and set its variables."""


class Workers:
    def __init__(
        self, suite: Any, job: Job, program: Program, observer: CaseObserver, recording: Recording | None
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="redfirst-")
        self._read: dict[str, int] = {}
        self._ended: set[str] = set()
        _inherited[:] = [(program, observer, recording)]
        if recording:
            recording.watchers.children.is_paused = True
        start = partial(_start_worker, self._folder.name, job, suite.init_worker.__func__)
        suite.init_worker = MethodType(start, suite)

    def news(self) -> Iterator[tuple[str, Message, str]]:
        """Each message that has come, with its worker and any traceback."""
        for worker in sorted(Real.listdir(self._folder.name)):
            with Real.FileIO(os.path.join(self._folder.name, worker)) as file:
                file.seek(self._read.setdefault(worker, 0))
                data, start = file.readall(), 0
            while (end := start + SIZE_BYTES + int.from_bytes(data[start : start + SIZE_BYTES])) <= len(data):
                message, trace = marshal.loads(data[start + SIZE_BYTES : end])
                self._read[worker], start = self._read[worker] + end - start, end
                if "altered" in message or not message:
                    self._ended.add(worker)
                yield worker, message, trace

    def close(self) -> bool:
        """Whether every worker told all that it had seen. Django kills them to stop a run early."""
        self._folder.cleanup()
        return self._ended == self._read.keys()


def _start_worker(folder: str, job: Job, plain: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
    guard = _inherited[0][1].guard if _inherited else Guard(lambda text: print(f"redfirst: {text}", file=sys.stderr))
    with guard:
        if _inherited:
            program, observer, recording = _inherited[0]
            if recording:
                recording.after_fork()
        else:
            scanned, cache = open_project(job.root, job.settings)
            project = Project(scanned.root, job.paths, scanned.own, scanned.is_excluded)
            project.variables, project.unscanned = job.variables, scanned.unscanned
            recording = Recording(project, cache, job.settings.level == "block") if job.is_recorded else None
            program, observer = Program(), CaseObserver(recording, Failures(project, cache), guard)
            observer.unrecorded, observer.holders, program.is_planned = job.unrecorded, lambda: job.holders, True
        file = Real.FileIO(os.path.join(folder, str(Real.getpid())), "w")
        has_set_django_up = not _inherited

        def send(message: Any, trace: str = "") -> None:
            data = marshal.dumps((message, trace))
            file.write(len(data).to_bytes(SIZE_BYTES) + data)

        def on_run(*_: object) -> None:
            nonlocal has_set_django_up
            if has_set_django_up:
                has_set_django_up = False
                with guard:
                    send(observer.outside_tests())

        def leave() -> None:
            if not guard.tripped:
                send(observer.after_tests())

        observer.on_begin, observer.on_end, program.on_run = lambda name: None, send, on_run
        if not _inherited:
            program.follow(observer, on_run)
        multiprocessing.util.Finalize(None, leave, exitpriority=0)
    plain(*arguments, **keywords)
