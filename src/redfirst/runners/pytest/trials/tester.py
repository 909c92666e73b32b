"""The `Tester` for pytest: a fork of a waiting pytest where that is safe, and else a new process."""

import json
import os
import queue
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from redfirst.core.model.suite import Failure, Result
from redfirst.core.proof.trials import Attempt, Observation, Trouble
from redfirst.engine.runner import Stage
from redfirst.engine.workspace import Workspace
from redfirst.runners.pytest import commands
from redfirst.runners.pytest.trials import last_command

BOOT = Path(__file__).with_name("boot")
MARK = b"redfirst-trial "
MAX_SECONDS = 24 * 3600
UNWANTED_VARIABLES = ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "REDFIRST_CHILDREN", "GITHUB_STEP_SUMMARY")


class PytestTester:
    def __init__(self, workspace: Workspace, command: Sequence[str], stage: Stage) -> None:
        self._workspace = workspace
        self._stage = stage
        self._real = workspace.root.resolve()
        self._escapes = stage.home / "escapes"
        self._folder, words = (Path.cwd(), command) if command else last_command.load(workspace)
        self._command = commands.found(self._moved_command(words))
        self._waiting: _Pytest | None = self._start()
        self._loaded: Collection[str] = ()
        self._can_fork = False
        # This is the working tree's pytest, so it must have loaded before a variant takes that tree's place.
        if greeting := self._waiting.receive(time.monotonic() + MAX_SECONDS):
            self._loaded, self._can_fork = set(greeting["loaded"]), greeting["can_fork"]

    def run(self, attempt: Attempt) -> Observation:
        paths = dict.fromkeys(self._stage.root / name.partition("::")[0] for name in attempt.tests)
        if not (files := [str(path) for path in paths if path.exists()]):
            return Observation()
        started = time.monotonic()
        seconds = min(attempt.seconds or MAX_SECONDS, MAX_SECONDS)
        self._escapes.unlink(missing_ok=True)
        is_loaded = (
            Path(path).name in commands.CONFIGURATION or str(self._stage.root / path) in self._loaded
            for path in attempt.variant
        )
        fork = bool(self._waiting and self._can_fork and not attempt.fresh and not any(is_loaded))
        pytest = self._waiting if self._waiting and fork else self._start()
        if not fork and not pytest.receive(started + seconds):
            pytest.end()
            return Observation(trouble="did not load", message=self._plain(pytest.last_words()))
        records = self._workspace.state.records
        pytest.send(
            tests=list(attempt.tests),
            files=files,
            doctests=any(records[name].placement.unit.endswith("__doc__") for name in attempt.tests if name in records),
            fork=fork,
            echoes=attempt.echoes,
            seconds=seconds,
        )
        observation = self._observe(pytest, fork, started + seconds)
        return observation._replace(escape=self._escape(attempt), seconds=time.monotonic() - started)

    def _observe(self, pytest: "_Pytest", fork: bool, deadline: float) -> Observation:
        results: dict[str, Result] = {}
        echoed: list[Result] = []
        seen: dict[str, Any] = {}
        # A waiting pytest ends its own fork at the deadline, and needs a moment to say so.
        while "exit" not in seen and (event := pytest.receive(deadline + 5 * fork)):
            if "test" in event:
                failure = Failure(self._plain(event["message"])) if event["outcome"] == "failed" else None
                result = Result(event["test"], event["outcome"], event["seconds"], failure=failure)
                if results.setdefault(result.name, result) is not result:
                    echoed.append(result)
            else:
                seen = event | seen
        if "exit" not in seen:
            seen |= {"hung": time.monotonic() >= deadline, "exit": pytest.end()}
            self._waiting = None if fork else self._waiting
        trouble: Trouble = "did not load" if "unloaded" in seen else ""
        message = self._plain(seen.get("unloaded", ""))
        if seen["hung"]:
            trouble, message = "hung", ""
        elif "finished" not in seen:
            status = seen["exit"]
            how = f"ended by signal {-status}" if status < 0 else f"exit status {status}"
            # pytest exits with 4 if it cannot use its arguments or its configuration.
            trouble, message = ("did not load", self._plain(pytest.last_words())) if status == 4 else ("crashed", how)
        return Observation(results, trouble, message, echoed=echoed)

    def _escape(self, attempt: Attempt) -> str:
        """How this trial reached the working tree, where that could have changed its outcome."""
        reports = os.fsdecode(self._escapes.read_bytes()).split("\0") if self._escapes.exists() else []
        for kind, _, path in (report.partition(" ") for report in reports):
            if kind == "write":
                return f"the test writes to {path} there by its full path, which was refused"
            if kind == "read" and path in attempt.variant:
                return f"the test reads {path} there by its full path"
            if kind == "isolated" and attempt.variant:
                return "the test starts Python with -I, -E or -S, and such a process may load the installed project"
        return ""

    def _plain(self, message: str) -> str:
        return message.replace(f"{self._stage.root}{os.sep}", "")

    def _moved_command(self, command: Sequence[str]) -> list[str]:
        """The launcher's words stay. Those of pytest's that lead into the working tree now lead into the copy."""
        flags = ["-p", "redfirst_trial", f"--rootdir={self._stage.root}"]
        words = commands.with_flags(command, flags)
        first = words.index(flags[-1]) + 1
        is_inside = self._folder.resolve().is_relative_to(self._real)

        def moved(word: str) -> str:
            flag, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
            file, marks, test = value.partition("::")
            if file and (os.path.isabs(file) or not is_inside) and os.path.exists(place := self._folder / file):
                with suppress(ValueError):
                    return f"{flag}{equals}{self._stage.root / place.resolve().relative_to(self._real)}{marks}{test}"
            return word

        return [*words[:first], *map(moved, words[first:])]

    def _start(self) -> "_Pytest":
        folder = self._folder.resolve()
        inside = self._stage.root / folder.relative_to(self._real) if folder.is_relative_to(self._real) else None
        variables = {name: value for name, value in os.environ.items() if name not in UNWANTED_VARIABLES}
        variables |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._stage.temporary))
        variables |= {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(BOOT), os.environ.get("PYTHONPATH")])),
            "REDFIRST_TRIAL_REAL": str(self._real),
            "REDFIRST_TRIAL_COPY": str(self._stage.root),
            "REDFIRST_TRIAL_ESCAPES": str(self._escapes),
            "REDFIRST_TRIAL_FOLDER": str(inside if inside and inside.is_dir() else self._stage.root),
        }
        return _Pytest(self._stage, self._command, self._folder, variables)


class _Pytest:
    """A running pytest with the `redfirst_trial` plugin."""

    def __init__(self, stage: Stage, command: Sequence[str], folder: Path, variables: dict[str, str]) -> None:
        self._stage = stage
        self._log = stage.home / f"pytest-{time.monotonic_ns()}.log"
        self._process = stage.start(command, folder, variables, self._log)
        self._events: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, **request: object) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # It has ended, which the next `receive` finds.
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, deadline: float) -> dict[str, Any] | None:
        """The next event, or None if the process has ended or the deadline has passed."""
        while time.monotonic() < deadline:
            has_ended = self._process.poll() is not None  # A child of it may still hold the pipe open.
            with suppress(queue.Empty):
                return self._events.get(timeout=0.1)
            if has_ended:
                break
        return None

    def end(self) -> int:
        return self._stage.end(self._process)

    def last_words(self) -> str:
        lines = [line.strip() for line in self._log.read_bytes()[-4000:].decode(errors="replace").splitlines()]
        telling = [line for line in lines if "error" in line.lower()]
        return (telling or list(filter(None, lines)) or ["it printed nothing"])[-1][:300]

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith(MARK):
                    with suppress(ValueError):  # A killed fork may leave half a line.
                        self._events.put(json.loads(line[len(MARK) :]))
        self._events.put(None)
