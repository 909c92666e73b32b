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
        self._watch_test_modules(config)

    def stop(self) -> None:
        self._patches.undo()
        self.recorder.stop()
        self.children.close()

    def _watch_test_modules(self, config: pytest.Config) -> None:
        """pytest compiles test modules itself, but first asks its cache, and there we can answer."""
        cached = rewrite._read_pyc

        def read_pyc(source: Path, *others: Any, **keywords: Any) -> CodeType | None:
            def rewrite_asserts(tree: ast.Module, text: bytes) -> None:
                rewrite.rewrite_asserts(tree, text, str(source), config)

            if isinstance(self.recorder, Prober):
                key = f"{pytest.__version__} {config.getini('enable_assertion_pass_hook')}"
                if probed := self.recorder.probed(str(source), rewrite_asserts, key):
                    return probed
            # In a project that was moved, pytest 8 serves code that names the old folder, and so seems not ours.
            code = cached(source, *others, **keywords)
            return code if code and code.co_filename == str(source) else None

        self._patches.setattr(rewrite, "_read_pyc", read_pyc)
