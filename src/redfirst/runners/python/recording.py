"""Starts and stops the watchers, and turns what they have seen into messages."""

import gc
import sys

from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import Project
from redfirst.languages.python.record.recorder import Loaded
from redfirst.languages.python.record.watchers import Watchers
from redfirst.languages.python.values import loaded
from redfirst.runners.python import configuration, without_rewriting
from redfirst.runners.python.messages import Message


class Recording:
    def __init__(self, project: Project, cache: Cache, blocks: bool) -> None:
        with without_rewriting():
            self.watchers = Watchers(project, cache, blocks, configuration.FILES)
        self.recorder = self.watchers.recorder
        self._sent = [0, 0, 0]

    def news(self) -> Message:
        """What the process has loaded and done outside tests since the last message."""
        recorder, message = self.recorder, Message()
        if steps := recorder.steps.news():
            message["steps"] = list(steps)
        if (sizes := [len(recorder.loaded), len(recorder.readers), len(recorder.written)]) != self._sent:
            message["files"] = described(recorder.loaded[self._sent[0] : sizes[0]])
            message["readers"] = list(recorder.readers)[self._sent[1] :]
            message["written"] = list(recorder.written)[self._sent[2] :]
            self._sent = sizes
        return message

    def libraries(self) -> list[str]:
        tops = {name.partition(".")[0] for name in loaded.Loaded(self.recorder.project).libraries}
        return sorted(tops - sys.stdlib_module_names)

    def last_news(self) -> Message:
        """What is known only once the tests have run."""
        self.watchers.note_unheard_classes()
        self.recorder.steps.decide_after_last_test(gc.collect)
        # A module that a test has removed again may have needed that test's own import path.
        lazy = {name: path for name, path in self.recorder.lazy_imports.items() if name in sys.modules}
        return {
            **self.news(),
            "libraries": self.libraries(),
            "lazy_imports": lazy,
        }

    def after_fork(self) -> None:
        """For a fork that goes on to run tests of its own. Its messages begin anew."""
        self._sent = [0, 0, 0]
        self.watchers.after_fork()

    def stop(self) -> None:
        self.watchers.stop()


def described(files: list[Loaded]) -> list[tuple[str, str, int, bytes | None]]:
    return [(file.path, file.digest, file.base, file.outline.packed_rows if file.outline else None) for file in files]
