"""Starts and stops a recorder inside pytest."""

import ast
from pathlib import Path
from types import CodeType
from typing import Any

import pytest
from _pytest.assertion import rewrite

from redfirst.pytest_plugin import without_rewriting
from redfirst.python import child
from redfirst.python.cache import Cache
from redfirst.python.children import Children
from redfirst.python.probes import Prober
from redfirst.python.project import Project
from redfirst.python.recorder import started


class Recording:
    def __init__(self, config: pytest.Config, project: Project, cache: Cache, blocks: bool) -> None:
        child.stop()
        with without_rewriting():
            self.recorder = started(project, cache)
            self.children = Children(self.recorder)
        self.recorder.blocks = blocks
        self._patches = pytest.MonkeyPatch()
        if isinstance(self.recorder, Prober):
            self._probe_test_modules(config, self.recorder)

    def stop(self) -> None:
        self._patches.undo()
        self.recorder.stop()
        self.children.close()

    def _probe_test_modules(self, config: pytest.Config, prober: Prober) -> None:
        """pytest compiles test modules itself, but first asks its cache, and there we can answer."""
        cached = rewrite._read_pyc

        def read_pyc(source: Path, *others: Any, **keywords: Any) -> CodeType | None:
            def rewrite_asserts(tree: ast.Module, text: bytes) -> None:
                rewrite.rewrite_asserts(tree, text, str(source), config)

            key = f"{pytest.__version__} {config.getini('enable_assertion_pass_hook')}"
            return prober.probed(str(source), rewrite_asserts, key) or cached(source, *others, **keywords)

        self._patches.setattr(rewrite, "_read_pyc", read_pyc)
