"""A process that only loads the tests, and writes the values to a file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from redfirst.engine.secrets import Secrets
from redfirst.runners.python.failures import Failures
from redfirst.runners.python.files import open_project
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.recording import Recording
from redfirst.runners.python.values import shift_addresses, write_and_leave
from redfirst.runners.unittest.observer import CaseObserver
from redfirst.runners.unittest.placement import roots_of
from redfirst.settings import Settings
from redfirst.worker.inside.unittest_loading import Loading
from redfirst.worker.inside.unittest_program import Program


def rehearse(program: Program, root: Path, settings: Settings, file: Path, secrets: Secrets) -> None:
    project, cache = open_project(root, settings)
    shift_addresses()
    recording = Recording(project, cache, settings.level == "block")
    observer = CaseObserver(recording, Failures(project, cache), Guard(print))
    program.begin(_Rehearsal(recording, observer, file, secrets), observer)


class _Rehearsal:
    def __init__(self, recording: Recording, observer: CaseObserver, file: Path, secrets: Secrets) -> None:
        self._recording, self._observer, self._file, self._secrets = recording, observer, file, secrets

    def starting(self, options: dict[str, Any], defaults: Mapping[str, Any]) -> Loading:
        self._loading = Loading(
            self._recording.recorder.project.path_of, lambda _: True, self._observer.begin_collecting
        )
        return self._loading

    def planned(self, suite: Any, cases: list[Any], order_of_kinds: Sequence[type]) -> NoReturn:
        write_and_leave(self._recording, partial(roots_of, self._loading.cases), self._file, self._secrets)

    def checking(self, checks: Callable[[], None]) -> None:
        checks()

    def running(self, result: object, suite: Any) -> None:
        """No suite gets this far."""

    def concluded(self, status: int, error: BaseException | None) -> int:
        return status
