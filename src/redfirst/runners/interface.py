"""What the commands ask of a test runner. Each runner is a module that has these members."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from redfirst.core.planning.plan import Plan
from redfirst.engine.workspace import Notify, RunnerKind, Workspace
from redfirst.worker.sandbox import Sandbox
from redfirst.worker.trials import Tester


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

    def last_arguments(self, workspace: Workspace) -> Sequence[str]:
        """The words of the last run's command, which trials repeat. They may hold secrets."""

    def tester(self, workspace: Workspace, command: Sequence[str], sandbox: Sandbox) -> Tester:
        """What runs this project's tests in a copy of it."""
