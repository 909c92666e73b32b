"""A run that is loaded before its save: it collects, sets the framework up, and waits.

If the save changes nothing that it has used so far, it takes the new code and runs the tests. Otherwise it ends, and
watch starts an ordinary run.
"""

import sys
from collections.abc import Generator, Mapping
from types import CodeType
from typing import Any, NoReturn

import pytest
from pyroaring import BitMap

from redfirst import collector
from redfirst.core.model import keys
from redfirst.core.model.code import WHOLE_FILE, FileVersion
from redfirst.core.model.records import module_of
from redfirst.core.select.selected import edited_blocks
from redfirst.engine import planning, selection
from redfirst.engine.workspace import Workspace
from redfirst.languages.python.live import LiveCode
from redfirst.runners.pytest import compat
from redfirst.runners.pytest.entry import STARTED
from redfirst.runners.pytest.record.recording import PytestRecording
from redfirst.runners.pytest.watch import database
from redfirst.runners.pytest.watch.hurrying import hurry
from redfirst.runners.python import auditing
from redfirst.runners.python.files import open_project
from redfirst.runners.python.footprint import Footprint
from redfirst.runners.python.messages import Message
from redfirst.runners.python.warm_process import WarmProcess
from redfirst.user_cache import make_cache
from redfirst.worker.inside import messages


class Ahead:
    def __init__(self, warm_process: WarmProcess, config: pytest.Config) -> None:
        self._warm_process, self._config = warm_process, config
        self._footprint = Footprint([str(make_cache())])
        self._executed: dict[str, list[CodeType]] = {}
        self._is_loading = True
        self._news: list[Message] = []
        self._clock_readers: set[str] = set()
        auditing.listen(["exec"], self._audit)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self._config.pluginmanager.has_plugin("dsession"):
            self._end("")
        if sys.gettrace() or (sys.version_info >= (3, 12) and sys.monitoring.get_tool(sys.monitoring.COVERAGE_ID)):
            self._end("coverage is being measured")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        if not self._is_loading:
            return
        self._plugin("watch").remember_libraries()
        recording = self._config.stash[STARTED].recording
        if session.testsfailed or not recording:
            self._end()
        live = self._load(recording, items)
        self._warm_process.pipe.send(messages.Loaded())
        request = self._warm_process.wait_loaded(lambda: self._follow_store(recording))
        with collector.Paused():
            if (
                not request
                or not recording.recorder.aside(self._footprint.is_intact)
                or not self._take_edits(recording, live)
            ):
                self._end()
            self._config.stash[STARTED].begin()
            recording.watchers.forget_opens()
        self._warm_process.resume()

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: "pytest.ExceptionInfo[BaseException]") -> None:
        if self._config.stash[STARTED].handler.run.is_discarded:
            compat.write_no_xml_report(self._config)
            hurry(excinfo)

    @property
    def _workspace(self) -> Workspace:
        workspace: Workspace = self._config.stash[STARTED].handler.files.workspace
        return workspace

    def _plugin(self, name: str) -> Any:
        return self._config.pluginmanager.get_plugin(f"redfirst-{name}")

    def _load(self, recording: PytestRecording, items: list[pytest.Item]) -> LiveCode:
        recorder, observer = recording.recorder, self._plugin("observer")
        self._plugin("ordering").placed(items)
        self._tell(observer.outside_tests())
        recording.watchers.forget_opens()
        recording.watchers.begin(observer.holders())
        recorder.steps.is_testing = True
        try:
            database.set_up_ahead(items)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception):
            self._end()  # An ordinary run reports it.
        recorder.steps.is_testing = self._is_loading = False
        self._tell(observer.outside_tests())
        if done := self._footprint.stop():
            self._end(f"loading the tests {done}")
        own = {name: codes for name, codes in self._executed.items() if recorder.project.path_of(name)}
        live = recorder.aside(lambda: LiveCode(own))
        self._clock_readers = recorder.aside(lambda: self._find_clock_readers(recording, live, list(own)))
        test_files = {module_of(item.nodeid) for item in items}
        if others := sorted(self._clock_readers - test_files):
            self._end(f"{others[0]} reads the clock as it is loaded")
        recording.watchers.aside(self._warm)
        return live

    def _tell(self, message: Message) -> None:
        self._news.append(message)
        self._config.stash[STARTED].handler.receive(None, message)

    def _find_clock_readers(self, recording: PytestRecording, live: LiveCode, filenames: list[str]) -> set[str]:
        recorder, found = recording.recorder, set()
        ran = {block for step in recorder.steps.every() for block in step[2]}
        ran.update(block for message in self._news for shared in message.get("shared", ()) for block in shared[2])
        for filename in filenames:
            if (file := recorder.latest(recorder.project.path_of(filename) or "")) and (outline := file.outline):
                entries = {name for name, (entry, _) in outline.units.items() if file.base + entry in ran}
                if live.has_read_clock(filename, lambda line: outline.unit_at(line) in entries):  # noqa: B023
                    found.add(file.path)
        return found

    def _follow_store(self, recording: PytestRecording) -> None:
        """A sweep, a proof or another run may have written it."""
        if self._workspace.is_outdated:
            recording.watchers.aside(self._open_store_again)

    def _open_store_again(self) -> None:
        startup = self._config.stash[STARTED]
        startup.open_store_again()
        for message in self._news:
            startup.handler.receive(None, message)
        self._warm()

    def _warm(self) -> None:
        with collector.Paused():
            self._workspace.prepare_for_edits()

    def _take_edits(self, recording: PytestRecording, live: LiveCode) -> bool:
        """Whether the process is now as it would be, had it been started after the edits."""
        self._follow_store(recording)
        recorder, workspace = recording.recorder, self._workspace
        loaded = workspace.present()
        changed = recorder.aside(self._changed_inputs)
        if changed is None:
            return False
        in_use = [key for key in changed if recorder.latest(key) or not keys.is_file(key)]
        if not recorder.aside(lambda: self._are_unused(loaded, in_use)):
            return False
        for path in in_use:
            filename = recorder.project.filename(path)
            module = live.module(filename)
            code = module and recording.compile_again(module)
            if not code or not recorder.aside(lambda: live.replace(filename, code)):  # noqa: B023
                return False
        return True

    def _changed_inputs(self) -> list[str] | None:
        """None if a file has come or gone."""
        files, workspace = self._config.stash[STARTED].handler.files, self._workspace
        if open_project(workspace.root, workspace.settings)[0].paths != files.project.paths:
            return None
        files.project.count_as_scanned()
        before: Mapping[str, FileVersion] = dict(workspace.files)
        files.refresh(self._config.inipath, is_under_test=True)
        return [
            key for key in before.keys() | workspace.files.keys() if before.get(key) is not workspace.files.get(key)
        ]

    def _are_unused(self, loaded: int, inputs: list[str]) -> bool:
        """Whether these inputs have changed only in bodies, and the loading has run none of the edited blocks."""
        workspace = self._workspace
        if not all(map(keys.is_module, inputs)) or self._plugin("session").needs_values():
            return False
        edits = [edit for edit in workspace.edits(loaded) if edit.path in inputs]
        if any(edit.extent.is_outside or edit.kind != "function" or edit.status != "changed" for edit in edits):
            return False
        is_by_block = workspace.settings.level == "block"
        blocks = BitMap().union(*(edited_blocks(edit, is_by_block) for edit in edits))
        if blocks.intersect(self._config.stash[STARTED].handler.ran_so_far()):
            return False
        records = [test for test in selection.candidates(workspace) if test.placement.module in self._clock_readers]
        return len(planning.spared_by_affected(workspace, records)) == len(records)

    def _end(self, reason: str | None = None) -> NoReturn:
        """With a `reason`, which may be empty, no later run is loaded ahead either."""
        self._warm_process.pipe.send(messages.Declined(reason=reason))
        raise KeyboardInterrupt

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_loading and getattr(arguments[0], "co_name", "") == WHOLE_FILE:
            self._executed.setdefault(arguments[0].co_filename, []).append(arguments[0])
