"""Gets the values that the imports leave, for a run whose edits may have changed them."""

import marshal
import os
from collections.abc import Generator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from redfirst.core.model.values import pack
from redfirst.engine.secrets import Secrets
from redfirst.languages.python.record.taking import import_ahead, values_of
from redfirst.languages.python.values.standby import Standby
from redfirst.runners.pytest import rehearsal
from redfirst.runners.pytest.collect.ordering import Ordering
from redfirst.runners.pytest.invocation import Invocation
from redfirst.runners.pytest.record.recording import Recording, described
from redfirst.runners.pytest.record.roots import STOPS, roots_of
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.messages import Message


class ValueTaker:
    """It asks a fork of this process, where it can. The tests then run in a process that we have not touched."""

    def __init__(self, config: pytest.Config, handler: MessageHandler, invocation: Invocation) -> None:
        self._config, self._handler, self._invocation = config, handler, invocation
        self._standby: Standby | None = None

    def before_collection(self, recording: Recording, session: pytest.Session, ordering: Ordering) -> bool:
        """For a run whose first tests do not wait for the values. A fork collects by itself, if there can be one."""

        def work(modules: Mapping[str, str]) -> Message | None:
            recording.recorder.resume()
            ordering.is_suspended = True
            session.perform_collect()
            secrets = self._handler.run.secrets
            return None if session.testsfailed else taken(self._config, recording, ordering.existing, modules, secrets)

        if Standby.is_possible():
            self._standby = recording.watchers.aside(lambda: Standby(work))
        return self._standby is not None

    def before_tests(self, recording: Recording, items: Sequence[pytest.Item]) -> bool:
        """Collection is over. Returns whether a fork keeps the process as it is now."""
        if not self._standby and Standby.is_possible():
            work = partial(taken, self._config, recording, items, secrets=self._handler.run.secrets)
            self._standby = recording.watchers.aside(lambda: Standby(work))
        return self._standby is not None

    def after_collection(self, recording: Recording, items: Sequence[pytest.Item]) -> None:
        def begin() -> None:
            if self._standby or rehearsal.lazy_imports(self._handler.files.workspace):
                self.take()
            else:
                self._handler.receive(object(), taken(self._config, recording, items, {}, self._handler.run.secrets))
            self.check_steadiness()

        self.before_tests(recording, items)
        recording.watchers.aside(begin)

    def take(self) -> None:
        """With the modules that tests are now known to import."""
        modules = rehearsal.lazy_imports(self._handler.files.workspace)
        message = self._standby.ask(modules) if self._standby else rehearsal.values(*self._invocation, modules)
        self._handler.has_new_lazy_imports = False
        if message:
            self._handler.receive(object(), message)

    def check_steadiness(self) -> None:
        if (workspace := self._handler.files.workspace).settings.affected:
            rehearsal.check_steadiness(workspace, *self._invocation)

    def close(self) -> None:
        if self._standby:
            self._standby.close()


class Rehearsal:
    """The plugin of a pytest that only collects, and writes the values to a file."""

    def __init__(self, recording: Recording, file: Path, secrets: Secrets) -> None:
        self._recording, self._file, self._secrets = recording, file, secrets

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        every = items[:]
        yield
        modules = marshal.loads(self._file.read_bytes())
        message: Any = taken(config, self._recording, every, modules, self._secrets)
        self._file.write_bytes(marshal.dumps(message))
        self._recording.stop()
        os._exit(0)  # No plugin gets to overwrite the user's reports.


def taken(
    config: pytest.Config,
    recording: Recording,
    items: Sequence[pytest.Item],
    modules: Mapping[str, str],
    secrets: Secrets,
) -> Message:
    """With `modules`, it imports those first, and the process is then unfit to run tests."""
    recorder, classes = recording.recorder, recording.watchers.classes
    if modules:
        recorder.resume()
    unloaded = import_ahead(modules) if modules else []
    roots = recorder.aside(lambda: roots_of(config, items, recorder.project))
    values = recorder.aside(lambda: values_of(recorder, classes, roots, STOPS, secrets.values(), unloaded))
    return {
        "files": described(recorder.loaded),
        "steps": [fields for fields in recorder.steps.every() if fields[0] == "import"],
        "libraries": recording.libraries(),
        "values": (pack(values), sorted({module for modules in values.holders.values() for module in modules})),
    }
