"""Starts and stops the watchers inside pytest, and turns what they have seen into messages."""

import gc
import sys
from types import CodeType, ModuleType
from typing import Any

import pytest

from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import Project
from redfirst.languages.python.record.probes import Prober
from redfirst.languages.python.record.recorder import Loaded
from redfirst.languages.python.record.watchers import Watchers
from redfirst.languages.python.values import loaded
from redfirst.runners.pytest import compat, without_rewriting
from redfirst.runners.python import configuration
from redfirst.runners.python.messages import Message


class Recording:
    def __init__(self, config: pytest.Config, project: Project, cache: Cache, blocks: bool) -> None:
        with without_rewriting():
            self.watchers = Watchers(project, cache, blocks, configuration.FILES)
        self.recorder = self.watchers.recorder
        self._sent = [0, 0, 0]
        self._patches = pytest.MonkeyPatch()
        self._config = config
        compat.intercept_test_modules(config, self._patches, self._compile)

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
        self.recorder.steps.settle_for_good(gc.collect)
        # A module that a test has removed again may have needed that test's own import path.
        lazy = {name: path for name, path in self.recorder.lazy_imports.items() if name in sys.modules}
        return {
            **self.news(),
            "libraries": self.libraries(),
            "lazy_imports": lazy,
        }

    def compile_again(self, module: ModuleType) -> CodeType | None:
        """A loaded module's present text, as its import would compile it. The recorder takes it as the new version."""
        recorder, filename = self.recorder, module.__file__ or ""
        loader: Any = module.__spec__ and module.__spec__.loader
        if loader is self._config.pluginmanager.rewrite_hook:
            code = self._compile(filename, compat.assertion_rewriter(self._config, filename))
            code = code or recorder.aside(lambda: compat.compile_test_module(self._config, filename))
        else:
            code = recorder.probed(filename) if isinstance(recorder, Prober) else None
            code = code or recorder.aside(lambda: loader.get_code(module.__name__))
        return code if recorder.load(recorder.project.path_of(filename) or "", filename) else None

    def stop(self) -> None:
        self._patches.undo()
        self.watchers.stop()

    def _compile(self, filename: str, rewrite_asserts: compat.RewriteAsserts) -> CodeType | None:
        if not isinstance(self.recorder, Prober):
            return None
        key = f"pytest {pytest.__version__} {self._config.getini('enable_assertion_pass_hook')}"
        return self.recorder.probed(filename, rewrite_asserts, key)


def described(files: list[Loaded]) -> list[tuple[str, str, int, bytes | None]]:
    return [(file.path, file.digest, file.base, file.outline.packed_rows if file.outline else None) for file in files]
