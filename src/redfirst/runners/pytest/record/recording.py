"""Starts and stops a recorder inside pytest."""

from types import CodeType

import pytest

from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import Project
from redfirst.languages.python.record import child
from redfirst.languages.python.record.children import Children
from redfirst.languages.python.record.choice import started
from redfirst.languages.python.record.probes import Prober
from redfirst.languages.python.record.stale import remove_stale_bytecode
from redfirst.runners.pytest import compat, without_rewriting


class Recording:
    def __init__(self, config: pytest.Config, project: Project, cache: Cache, blocks: bool) -> None:
        child.stop()
        remove_stale_bytecode(project)
        with without_rewriting():
            self.recorder = started(project, cache)
            self.children = Children(self.recorder)
        self.recorder.blocks = blocks
        self._patches = pytest.MonkeyPatch()
        self._config = config
        compat.intercept_test_modules(config, self._patches, self._compile)

    def stop(self) -> None:
        self._patches.undo()
        self.recorder.stop()
        self.children.close()
        self.recorder.cache.trim(sum(path.endswith(".py") for path in self.recorder.project.paths))

    def _compile(self, filename: str, rewrite_asserts: compat.RewriteAsserts) -> CodeType | None:
        if not isinstance(self.recorder, Prober):
            return None
        key = f"pytest {pytest.__version__} {self._config.getini('enable_assertion_pass_hook')}"
        return self.recorder.probed(filename, rewrite_asserts, key)
