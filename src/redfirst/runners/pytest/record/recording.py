"""A recording inside pytest, which compiles test modules in its own way."""

from types import CodeType, ModuleType
from typing import Any

import pytest

from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import Project
from redfirst.languages.python.record.probes import Prober
from redfirst.runners.pytest import compat
from redfirst.runners.python.recording import Recording


class PytestRecording(Recording):
    def __init__(self, config: pytest.Config, project: Project, cache: Cache, blocks: bool) -> None:
        super().__init__(project, cache, blocks)
        self._patches = pytest.MonkeyPatch()
        self._config = config
        compat.intercept_test_modules(config, self._patches, self._compile)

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
        super().stop()

    def _compile(self, filename: str, rewrite_asserts: compat.RewriteAsserts) -> CodeType | None:
        if not isinstance(self.recorder, Prober):
            return None
        key = f"pytest {pytest.__version__} {self._config.getini('enable_assertion_pass_hook')}"
        return self.recorder.probed(filename, rewrite_asserts, key)
