"""Sets the plugin up: first before any conftest is imported, then once pytest is configured."""

import argparse
import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from redfirst import collector
from redfirst import settings as configuration
from redfirst.core.model.signs import secret_digest
from redfirst.engine import events
from redfirst.engine.secrets import Secrets
from redfirst.errors import UserError
from redfirst.languages.python.values.loaded import Loaded
from redfirst.options import OPTIONS
from redfirst.report import terminal
from redfirst.runners.pytest.conditions import conditions
from redfirst.runners.pytest.display import Display
from redfirst.runners.pytest.invocation import invocation_of
from redfirst.runners.pytest.record.recording import PytestRecording
from redfirst.runners.pytest.session import IS_AHEAD, SWEEPS, SessionPlugin
from redfirst.runners.python import without_rewriting
from redfirst.runners.python.failures import Failures
from redfirst.runners.python.files import open_project
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.opening import Opening, needs_recording, takes_options

RUNS_NO_TESTS = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "help",
    "markers",
    "version",
    "cacheshow",
)
SELECTING = ("file_or_dir", "keyword", "markexpr", "deselect", "ignore", "ignore_glob", "doctestmodules", "lf")


def start(config: pytest.Config, options: argparse.Namespace) -> "Startup":
    given = {name: getattr(options, f"redfirst_{name}", None) for name in OPTIONS}
    try:
        settings = configuration.load(config.rootpath, given, "--redfirst-")
    except UserError as error:
        raise pytest.UsageError(f"redfirst: {error}") from None
    if any(getattr(options, name, False) for name in RUNS_NO_TESTS):
        settings = settings._replace(readonly=True)
    return Startup(config, options, settings)


class Startup:
    def __init__(self, config: pytest.Config, options: argparse.Namespace, settings: configuration.Settings) -> None:
        self._config = config
        self._settings = settings
        self._invocation = invocation_of(config)
        self._display = Display(config)
        self._display.fold = settings.fold
        self._guard = Guard(self._display.notify)
        self._recording: PytestRecording | None = None
        self._handler: MessageHandler | None = None
        here = str(config.invocation_params.dir)
        with suppress(ValueError):  # On Windows it may lie on another drive.
            here = os.path.relpath(here, config.rootpath)
        self._selection = [
            here,
            settings.shard,
            options.redfirst_replay,
            *(getattr(options, n, None) for n in SELECTING),
            secret_digest(ascii([config.invocation_params.args, os.environ.get("PYTEST_ADDOPTS")])),
        ]
        self._conditions: dict[str, str] | None = None
        self._session: SessionPlugin | None = None
        config.add_cleanup(self._clean_up)
        with self._guard, collector.Paused():
            self._project, self._cache = open_project(config.rootpath, settings)
            self._cache.building = _building
            self._opening = Opening(
                config.rootpath,
                settings,
                self._invocation,
                self._project,
                self._cache,
                self._display.notify,
                config.inipath,
                config.getini("addopts"),
            )
            # An xdist worker hears from its controller only after conftest.py has been imported.
            is_helper = options.redfirst_values or "PYTEST_XDIST_WORKER" in os.environ
            if options.redfirst_values:
                with without_rewriting():
                    from redfirst.runners.python.values import shift_addresses
                shift_addresses()
            may_record = options.redfirst_values or not settings.readonly or settings.affected or settings.fail_untested
            should_record = may_record if is_helper else self._open_store()
            if should_record:
                self._recording = PytestRecording(config, self._project, self._cache, settings.level == "block")
            self._spare_the_collector()

    def _spare_the_collector(self) -> None:
        """All that exists so far is the runner's or ours and will stay, so no garbage collection need scan it."""
        if self._handler and self._recording:
            workspace = self._handler.files.workspace
            workspace.selector.values_at(workspace.present())  # This builds selection's indexes now.
        if not Loaded(self._project).own:
            gc.freeze()
            self._config.add_cleanup(gc.unfreeze)

    def note_conditions(self) -> None:
        """Every option has now been parsed, and no plugin has been configured."""
        if not self._guard.tripped and self._conditions is None:
            with self._guard:
                self._conditions = conditions(self._config, self._project.variables)

    def register(self) -> None:
        self.note_conditions()
        config = self._config
        if self._settings.fail_fast and not config.option.maxfail:
            config.option.maxfail = 1
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(self._display, "redfirst-display")
        if not self._guard.tripped:
            with self._guard:
                self._register()
        if self._guard.tripped:
            self._stop_recording()

    def _register(self) -> None:
        config = self._config
        if self._recording and config.option.redfirst_values:
            with without_rewriting():
                from redfirst.runners.pytest.values import Rehearsal
            secrets = Secrets(self._invocation.command)
            config.pluginmanager.register(Rehearsal(self._recording, Path(config.option.redfirst_values), secrets))
            return
        if hasattr(config, "workerinput"):
            with without_rewriting():
                from redfirst.runners.pytest.xdist import Worker
            worker = Worker(config, self._project, self._cache, self._guard)
            if not worker.should_record:
                self._stop_recording()
            worker.watch(self._recording)
            return
        if self._handler and not takes_options(self._handler, self._conditions or {}):
            self._handler.run.give_up()
            self._open_store()
        elif self._handler is None and not self._open_store():
            self._stop_recording()
        assert self._handler
        self._session = SessionPlugin(
            config, self._handler, self._display, self._guard, self._recording, self._stop_recording, self._invocation
        )
        config.pluginmanager.register(self._session, "redfirst-session")

    def _open_store(self) -> bool:
        """Load the store and compare the files with it. Return whether this run must be recorded."""
        self._handler = self._opening.opened(self._conditions)
        files, workspace = self._handler.files, self._handler.files.workspace
        self._display.known = {test.name for test in workspace.state.records.unpacked if test.is_failing}
        run, stash = self._handler.run, self._config.stash
        run.sweeps, run.is_discarded = stash.get(SWEEPS, ()), IS_AHEAD in stash
        if run.sweeps or run.is_discarded:
            files.is_fully_recorded(self._selection)
            return run.is_discarded
        return self.begin()

    def begin(self) -> bool:
        """Returns whether the run must be recorded."""
        self._opening.begin(self.handler)
        return needs_recording(self.handler, self._selection)

    def open_store_again(self) -> None:
        assert self._session
        self._open_store()
        self._session.take_store(self.handler)

    @property
    def handler(self) -> MessageHandler:
        assert self._handler
        return self._handler

    @property
    def closest(self) -> int:
        """How many tests make up the first stage."""
        return self._handler.run.closest if self._handler else 0

    @property
    def recording(self) -> PytestRecording | None:
        """None if the run is not recorded, or if redfirst has switched itself off."""
        return None if self._guard.tripped else self._recording

    def _clean_up(self) -> None:
        """pytest ends here too if it never began its session, as after a conftest that cannot be imported."""
        self._stop_recording()
        if self._handler is None or self._handler.run.is_discarded or (self._session and self._session.has_finished):
            return
        run, error = self._handler.run, sys.exception()
        if self._guard.tripped:
            run.give_up()
            return
        with self._guard:
            if isinstance(error := getattr(error, "cause", None), Exception):
                failure = Failures(self._project, self._cache).describe(error)
                name = failure.frames[0].partition("::")[0] if failure.frames else "conftest.py"
                run.handle(events.LoadFailed(name, failure))
            run.handle(events.Stopped("start-up"))
            last = run.conclude()
            run.save()
            if run.workspace.writable:
                print(*terminal.summary(last), sep="\n", file=sys.stderr)

    def _stop_recording(self) -> None:
        if self._recording:
            self._recording.stop()
            self._recording = None


def _building(build: Callable[[], Any]) -> Any:
    with without_rewriting():
        import redfirst.languages.python.record.insertion  # noqa: F401  Needed only when the cache misses.
    return build()
