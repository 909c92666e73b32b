"""The plugin of a pytest that only collects, and writes the values to a file."""

from collections.abc import Generator
from functools import partial
from pathlib import Path

import pytest

from redfirst.engine.secrets import Secrets
from redfirst.runners.pytest.record.roots import roots_of
from redfirst.runners.python.recording import Recording
from redfirst.runners.python.values import write_and_leave


class Rehearsal:
    def __init__(self, recording: Recording, file: Path, secrets: Secrets) -> None:
        self._recording, self._file, self._secrets = recording, file, secrets

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        roots = partial(roots_of, config, items[:], self._recording.recorder.project)
        yield
        write_and_leave(self._recording, roots, self._file, self._secrets)
