"""What the commands ask of a test runner. Each runner is a module that has these members."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from redfirst.core.model.suite import Result
from redfirst.core.planning.plan import Plan
from redfirst.core.proof.trials import Attempt, Observation
from redfirst.engine.workspace import Notify, RunnerKind, Workspace


class Stage(Protocol):
    """A private copy of the project. The processes that are started on it never outlive it."""

    @property
    def root(self) -> Path: ...
    @property
    def home(self) -> Path:
        """A folder for a runner's own files, which tests do not touch."""

    @property
    def temporary(self) -> Path:
        """A folder for the tests' temporary files, which is emptied after each trial."""

    def start(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path
    ) -> "subprocess.Popen[bytes]":
        """Its input and output are pipes, and its errors go to the log."""

    def end(self, process: "subprocess.Popen[bytes]") -> int:
        """End it and all that it started, and return its status."""


class Tester(Protocol):
    """Runs tests on one stage, and records nothing."""

    def run(self, attempt: Attempt) -> Observation:
        """The stage already holds the attempt's variant."""


class Runner(Protocol):
    """A `command` is what the user gave after `--`. Where it is empty, the runner starts the tests in its own way."""

    KIND: RunnerKind
    REPLAY_INTERLEAVES: bool
    """A replay can alternate between scopes that a normal run must keep whole."""

    def recognises(self, command: Sequence[str]) -> bool:
        """Whether this command runs tests of this kind."""

    def start(self, command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
        """Run the command with redfirst inside, and return its exit status."""

    def root_to_prove(self, command: Sequence[str]) -> Path | None:
        """The project that this command tests, or None if a run with `--prove` starts the proof on its own."""

    def sync_files(self, workspace: Workspace) -> None:
        """Show the workspace the project's files as they are now."""

    def prepare(self, workspace: Workspace) -> None:
        """Make sure that what will run is the present source."""

    def as_run(self, workspace: Workspace, plan: Plan) -> list[str]:
        """The plan's tests in the order in which this runner would really run them."""

    def replay(self, workspace: Workspace, names: Sequence[str], command: Sequence[str]) -> int:
        """Run exactly these tests in exactly this order, as a run like any other."""

    def trial(
        self, workspace: Workspace, names: Sequence[str], command: Sequence[str], seconds: float | None = None
    ) -> list[Result]:
        """The same quietly, in a fresh process, and with nothing recorded. After `seconds` it raises TimeoutError."""

    def tester(self, workspace: Workspace, command: Sequence[str], stage: Stage) -> Tester:
        """What runs this project's tests in a copy of it."""
