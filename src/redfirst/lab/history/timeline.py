"""A pytest plugin that writes down what ran. It is the lab's own witness, and uses nothing of the product."""

import json
import os
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType

import pytest

# The variable is removed, so that a pytest which the tests or redfirst start does not write to the same file.
REQUEST = json.loads(os.environ.pop("REDFIRST_TIMELINE", "null"))


def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    if REQUEST:
        sys.dont_write_bytecode = not REQUEST["write_bytecode"]
        timeline = Timeline(Path(REQUEST["file"]), Path(REQUEST["original"]), Path.cwd())
        early_config.pluginmanager.register(timeline)
        if sought := json.loads(Path(REQUEST["file"]).with_name("sought.json").read_text()):
            early_config.pluginmanager.register(CallDepths(sought, Path.cwd(), timeline.depths))
        if early_config.pluginmanager.has_plugin("xdist"):
            args.append("-n0")  # An order means something only in one process.


class Timeline:
    def __init__(self, file: Path, original: Path, copy: Path) -> None:
        self._file, self._original, self._copy = file, original, copy
        self._process = os.getpid()
        self._seconds: dict[str, float] = {}
        self._failed: dict[str, None] = {}
        self._errors: list[str] = []
        self.depths: dict[str, int] = {}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            raised = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            self._errors.append(f"{report.nodeid} cannot be collected" + "".join(f": {line}" for line in raised[-1:]))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_subtest = hasattr(report, "context")  # Its time is part of its test's.
        self._seconds[report.nodeid] = self._seconds.get(report.nodeid, 0) + (0 if is_subtest else report.duration)
        if report.failed:
            self._failed[report.nodeid] = None

    def pytest_sessionfinish(self) -> None:
        if os.getpid() == self._process:
            facts = {
                "seconds": self._seconds,
                "failed": list(self._failed),
                "errors": self._errors,
                "depths": self.depths,
            }
            self._file.write_text(json.dumps(facts | {"python": sys.executable, "strays": self._strays()}))

    def _strays(self) -> dict[str, str]:
        """Each module that came from the user's tree and not from the copy, with the folder it was imported from."""
        found = {}
        for name, module in list(sys.modules.items()):
            with suppress(Exception):  # Anything can be put in sys.modules, and most modules are outside the tree.
                file = Path(vars(module)["__file__"]).resolve()
                if not file.is_relative_to(self._copy):
                    path = file.relative_to(self._original)
                    found[path.as_posix()] = path.parents[name.count(".") + (path.stem == "__init__")].as_posix()
        return found


class CallDepths:
    """Runs only some tests, and finds for each the fewest frames of the project down to one of its sought functions."""

    def __init__(self, sought: Mapping[str, Sequence[str]], root: Path, depths: dict[str, int]) -> None:
        self._sought, self._root, self._depths = sought, os.path.join(root, ""), depths

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid in self._sought]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        test, names = item.nodeid, {self._root + name for name in self._sought[item.nodeid]}

        def called(frame: FrameType, event: str, argument: object) -> None:
            if f"{frame.f_code.co_filename}::{frame.f_code.co_qualname.partition('.<locals>')[0]}" in names:
                depth = self._frames_under(frame)
                self._depths[test] = min(depth, self._depths.get(test, depth))

        earlier = sys.gettrace()
        sys.settrace(called)
        try:
            return (yield)
        finally:
            sys.settrace(earlier)

    def _frames_under(self, frame: FrameType) -> int:
        count = 0
        while frame.f_back:
            frame = frame.f_back
            count += frame.f_code.co_filename.startswith(self._root)
        return count
