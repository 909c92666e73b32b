"""What the commands ask of a test runner. Each runner is a module that has these members."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from redfirst.core.model.suite import Result
from redfirst.core.planning.plan import Plan
from redfirst.engine.workspace import Notify, RunnerKind, Workspace


class Runner(Protocol):
    """A `command` is what the user gave after `--`. Where it is empty, the runner starts the tests in its own way."""

    KIND: RunnerKind
    REPLAY_INTERLEAVES: bool
    """A replay can alternate between scopes that a normal run must keep whole."""

    def recognises(self, command: Sequence[str]) -> bool:
        """Whether this command runs tests of this kind."""

    def start(self, command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
        """Run the command with redfirst inside, and return its exit status."""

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
