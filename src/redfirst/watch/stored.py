"""What watch knows from the store. Trouble with the store is for a run itself to report."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from redfirst import settings
from redfirst.core.model import keys
from redfirst.core.model.suite import Record
from redfirst.engine.details import details_of
from redfirst.engine.recovery import open_for_query
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.runners import registry
from redfirst.watch.watched_run import WatchedRun


class Stored:
    def __init__(self, root: Path, options: Mapping[str, object]) -> None:
        """A run may later tell of another root or store."""
        self.root, self.options = root, dict(options)
        self.path: Path | None = None
        self.inputs: set[str] = set()
        """The files that tests are known to read."""
        self.failing: list[str] = []
        self.failing_first: list[str] = []
        """The test to read of each cause."""
        self._workspace: Workspace | None = None

    def read(self, run: WatchedRun) -> None:
        """After this run, which gets its details."""
        self.failing, self.failing_first = list(run.failed), []
        with suppress(UserError):
            workspace = self._open()
            self.path = workspace.store_path
            used = (
                path for path, version in workspace.files.items() if version.outline is not None and keys.is_file(path)
            )
            self.inputs = {os.path.normpath(self.root.resolve() / path) for path in used}
            self.inputs |= set(map(os.path.realpath, self.inputs))
            records, last = workspace.state.records, workspace.state.last_run
            self.failing = [test.name for test in records.unpacked if test.is_failing]
            if not run.run and run.status and last and last.ending == "start-up" and last.stamp >= run.began:
                run.run = last  # It ended too early to tell us itself.
            if run.run:
                run.details = details_of(workspace, run.run)
                self.failing_first = [cause.read_first for cause in run.run.failures if cause.read_first in records]

    def left_out(self) -> list[Record]:
        with suppress(UserError):
            state = (self._workspace if self._workspace and not self._workspace.is_outdated else self._open()).state
            return [test for test in state.records.values() if test.number in state.left_out]
        return []

    def _open(self) -> Workspace:
        configured = settings.load(self.root, self.options)
        self._workspace = open_for_query(self.root, configured, registry.kind_named, lambda _: None)
        return self._workspace
