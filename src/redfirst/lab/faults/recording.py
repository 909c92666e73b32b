"""Run a copy's tests with the product inside, to fill its store."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from pyroaring import BitMap

from redfirst.core.model.suite import PASSED
from redfirst.core.model.view import StateView
from redfirst.engine.workspace import Workspace, read_state
from redfirst.errors import Unusable
from redfirst.lab.faults import jvm_bench
from redfirst.lab.faults.bench import SLOWDOWN
from redfirst.lab.faults.pytest_bench import ROOT_OPTION, environment
from redfirst.lab.faults.study import Program
from redfirst.lab.progress import say
from redfirst.languages.jvm import commands
from redfirst.runners import registry
from redfirst.settings import DEFAULT_STORE, Settings
from redfirst.worker.launcher import last_words, run_logged

PYTEST_RAN_ALL = (0, 1)


class BaselineRecording:
    def __init__(self, program: Program, root: Path, import_path: Sequence[str], store: Path, limit: float) -> None:
        self._program, self._root, self._import_path = program, root, import_path
        self._store, self._log, self._limit = store, store.with_name("recording.log"), limit
        self._on_jvm = commands.tool_of(program.command) is not None
        self._variables: Mapping[str, str] = os.environ if self._on_jvm else environment(root, import_path)

    def forward(self) -> dict[str, Any]:
        """Build, and record in the suite's own order. Returns the details that a bench needs."""
        program = self._program
        if program.build and self._run(program.build, self._root):
            raise Unusable(f"its build command failed: {last_words(self._log)} (see {self._log})")
        earlier, started = read_state(self._store).last_run, monotonic()
        settings = {"store": self._store, "order": "untreated"}
        if self._on_jvm:
            options = [*self._options("--", settings), *self._asm()]
            status = self._run(jvm_bench.redfirst("run", *options, "--", *program.command), self._root)
        else:
            status = self._pytest(settings)
        seconds = monotonic() - started
        build_timeout, self._limit = self._limit, min(self._limit, SLOWDOWN * seconds)
        state = read_state(self._store)
        is_new = state.last_run and (not earlier or state.last_run.stamp != earlier.stamp)
        outcomes = state.last_run.outcomes if state.last_run and is_new else {}
        self._check(state, outcomes if self._on_jvm or status in PYTEST_RAN_ALL else {})
        if self._on_jvm:
            building = {"build": program.build, "asm": program.asm, "build_timeout": build_timeout}
            return jvm_bench.describe(self._root, state, program.command) | building
        in_tests = sum(state.records[test].duration or 0 for test in outcomes)
        return {"import_path": self._import_path, "start_up": max(seconds - in_tests, 1.0)}

    def _check(self, state: StateView, outcomes: Mapping[str, str]) -> None:
        functions = state.suite(()).functions
        if not outcomes:
            why = last_words(self._log)
            if "--redfirst" in why or "--rootdir" in why:
                why = "the command must be pytest with redfirst installed beside it, or Maven, Gradle, Ant or java"
            problem = f"it does not build, or its tests do not start: {why}"
        elif PASSED not in outcomes.values():
            problem = "none of its tests passes"
        elif not any(functions.intersect(state.records[test].ran) for test in outcomes):
            problem = (
                "its tests run none of its code. If they import an installed copy, name the folder that holds the "
                "package in PYTHONPATH; if the code was taken for tests, use --source"
            )
        else:
            return
        raise Unusable(f"{problem} (see {self._log})")

    def backward(self) -> dict[str, Any]:
        """Record again backward. Returns the tests that then fail, and the blocks that other tests then run.

        Such blocks fill caches and build singletons: one test runs them, and all later ones live on the result.
        """
        top = commands.find_root(self._program.command, self._root) if self._on_jvm else self._root
        store, order = top / DEFAULT_STORE, top / DEFAULT_STORE.with_name("backward.txt")
        order.parent.mkdir(exist_ok=True)
        shutil.copyfile(self._store, store)
        workspace = Workspace.for_query(top, Settings(), registry.kind_named, say)
        forward = workspace.state
        workspace.set_notes(
            forward.notes._replace(fully_recorded=())
        )  # Or nothing would be recorded, as nothing changed.
        workspace.save()
        passed = list(filter(_passed(forward).__contains__, reversed(list(forward.records))))
        try:
            if self._on_jvm:
                order.write_text("\n".join(str(forward.records[test].number) for test in passed))
                self._run(jvm_bench.redfirst("replay", str(order), f"--store={store}", *self._asm()), top)
            else:
                order.write_text(json.dumps(passed))
                self._pytest({"store": store, "replay": order})
        except Unusable as problem:
            say(f"code behind caches may be missed, as the tests do not run backward: {problem}")
        backward = read_state(store)
        moved = BitMap()
        for test in _passed(backward).intersection(passed):
            moved |= forward.records[test].ran ^ backward.records[test].ran
        return {
            "unsound": [test for test in passed if test in backward.records and backward.records[test].failure],
            "cached": list(moved),
        }

    def _pytest(self, settings: Mapping[str, object]) -> int:
        options = self._options("--redfirst-", settings)
        return self._run([*self._program.command, ROOT_OPTION, "--maxfail=0", "--redfirst", *options], self._root)

    def _options(self, prefix: str, settings: Mapping[str, object]) -> list[str]:
        pairs = [*settings.items(), ("level", "block"), *(("source", path) for path in self._program.source)]
        return [f"{prefix}{name}={value}" for name, value in pairs]

    def _asm(self) -> list[str]:
        return [f"--asm={jar}" for jar in self._program.asm]

    def _run(self, command: Sequence[str], folder: Path) -> int:
        return run_logged(command, folder, self._variables, self._log, self._limit, "--build-timeout")


def _passed(state: StateView) -> set[str]:
    return {test for test, letter in (state.last_run.outcomes if state.last_run else {}).items() if letter == PASSED}
