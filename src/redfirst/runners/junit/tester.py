"""The `Tester` for JUnit: it swaps the variant's classes into a copy of the built project, and starts a JVM there."""

import time
from collections.abc import Sequence

from redfirst.core.model.suite import Result
from redfirst.core.proof.trials import Attempt, Observation, TrialsEnded
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.languages.jvm import toolchain
from redfirst.runners.junit import replaying
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.compiling import VariantBuilder
from redfirst.runners.junit.trials import by_launch, placements
from redfirst.worker.sandbox import Sandbox


class JunitTester:
    def __init__(self, workspace: Workspace, sandbox: Sandbox, launches: Sequence[Launch] = ()) -> None:
        """Without `launches`, the JVMs start as they did in the last build that was saved."""
        self._launches = launches
        self._workspace = workspace
        self._sandbox = sandbox
        self._agent = toolchain.agent(workspace.settings.asm, (), workspace.notify)
        self._builder = VariantBuilder(workspace, sandbox, self._agent)

    def run(self, attempt: Attempt) -> Observation:
        started = time.monotonic()
        self._sandbox.show(attempt.variant, attempt.executable)
        try:
            homes = by_launch(self._workspace, attempt.tests, self._launches)
            parts = [(home.moved(self._sandbox.root), tests) for home, tests in homes]
            problem, escape = self._builder.build(attempt, [home for home, _ in parts])
            if problem:
                return Observation(trouble="did not load", message=problem, escape=escape)
        except UserError as error:
            raise TrialsEnded(str(error)) from None
        results: dict[str, Result] = {}
        observation = Observation(results, escape=escape)
        for home, tests in parts:
            replayed = self._replay(home, tests, attempt.seconds)
            results.update((result.name, result) for result in replayed.results if result.name != replayed.stopped_in)
            if replayed.timed_out or replayed.stopped_in:
                observation = observation._replace(trouble="hung" if replayed.timed_out else "crashed")
                break
        return observation._replace(seconds=time.monotonic() - started)

    def _replay(self, home: Launch, tests: Sequence[str], seconds: float | None) -> replaying.Replayed:
        known, records = placements(self._workspace, tests), self._workspace.state.records
        is_brief = sum(records[name].duration or 0 for name in known) < toolchain.BRIEF_SECONDS
        options = toolchain.QUICK_START[:is_brief]
        return replaying.run_tests(self._sandbox, self._agent, home, tests, known, seconds, options)
