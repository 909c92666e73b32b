"""Gets the values that the imports leave, for a run whose edits may have changed them."""

import marshal
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from redfirst.core.model.values import pack
from redfirst.engine.secrets import Secrets
from redfirst.languages.python.record.taking import import_ahead, values_of
from redfirst.languages.python.values.standby import Standby
from redfirst.runners.python import rehearsal
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.invocation import Invocation
from redfirst.runners.python.messages import Message
from redfirst.runners.python.recording import Recording, described

SHIFTING_OBJECTS = 500
_occupied: list[bytes] = []

Roots = Callable[[], tuple[Mapping[str, object], tuple[type, ...]]]
"""Gives what the runner has made of the project, by label, and the runner's own types, at which the walk stops."""


class ValueTaker:
    """It asks a fork of this process, where it can. The tests then run in a process that we have not touched."""

    def __init__(self, handler: MessageHandler, invocation: Invocation, recording: Recording, roots: Roots) -> None:
        self._handler, self._invocation, self._recording, self._roots = handler, invocation, recording, roots
        self._standby: Standby | None = None

    def fork(self, collect: Callable[[], bool] = lambda: True) -> bool:
        """Returns whether a fork keeps the process as it is now. It first finishes collecting, with `collect`."""

        def work(modules: Mapping[str, str]) -> Message | None:
            return taken(self._recording, self._roots, modules, self._handler.run.secrets) if collect() else None

        if not self._standby and Standby.is_possible():
            self._standby = self._recording.watchers.aside(lambda: Standby(work))
        return self._standby is not None

    def after_collection(self) -> None:
        def begin() -> None:
            if self._standby or rehearsal.lazy_imports(self._handler.files.workspace):
                self.take()
            else:
                self._handler.receive(object(), taken(self._recording, self._roots, {}, self._handler.run.secrets))
            self.check_steadiness()

        self.fork()
        self._recording.watchers.aside(begin)

    def take(self) -> None:
        """With the modules that tests are now known to import."""
        modules = rehearsal.lazy_imports(self._handler.files.workspace)
        message = self._standby.ask(modules) if self._standby else rehearsal.values(self._invocation, modules)
        self._handler.has_new_lazy_imports = False
        if message:
            self._handler.receive(object(), message)

    def check_steadiness(self) -> None:
        if (workspace := self._handler.files.workspace).settings.affected:
            rehearsal.check_steadiness(workspace, self._invocation)

    def close(self) -> None:
        if self._standby:
            self._standby.close()


def shift_addresses() -> None:
    """Take up memory at random. A set of objects is ordered by their addresses, so its order then differs by chance."""
    _occupied.extend(bytes(size * 4) for size in os.urandom(SHIFTING_OBJECTS))


def write_and_leave(recording: Recording, roots: Roots, file: Path, secrets: Secrets) -> NoReturn:
    """For a process that only collects. The file names the modules to import, and gets the values."""
    message: Any = taken(recording, roots, marshal.loads(file.read_bytes()), secrets)
    file.write_bytes(marshal.dumps(message))
    recording.stop()
    os._exit(0)  # No plugin gets to overwrite the user's reports.


def taken(recording: Recording, roots: Roots, modules: Mapping[str, str], secrets: Secrets) -> Message:
    """With `modules`, it imports those first, and the process is then unfit to run tests."""
    recorder, classes = recording.recorder, recording.watchers.classes
    if modules:
        recorder.resume()
    unloaded = import_ahead(modules) if modules else []
    values = recorder.aside(lambda: values_of(recorder, classes, *roots(), secrets.values(), unloaded))
    return {
        "files": described(recorder.loaded),
        "steps": [fields for fields in recorder.steps.every() if fields[0] == "import"],
        "libraries": recording.libraries(),
        "values": (pack(values), sorted({module for modules in values.holders.values() for module in modules})),
    }
