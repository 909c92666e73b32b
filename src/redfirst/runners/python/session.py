"""The steps of a run in the process that keeps the store, whichever runner calls them."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from redfirst import collector
from redfirst.core.model.details import Details
from redfirst.core.model.findings import Ending, Finding, LastRun
from redfirst.core.model.suite import Failure
from redfirst.core.planning.plan import Plan
from redfirst.engine import events, worktrees
from redfirst.engine.demands import idle_settings
from redfirst.engine.details import details_of
from redfirst.engine.doubts import Doubts
from redfirst.engine.workspace import read_state
from redfirst.report.headline import headline, newly_altered
from redfirst.runners.python import last_command, without_rewriting
from redfirst.runners.python.failures import Failures
from redfirst.runners.python.guard import Guard
from redfirst.runners.python.handler import MessageHandler
from redfirst.runners.python.invocation import Invocation
from redfirst.runners.python.messages import Collected, Message
from redfirst.runners.python.observer import Observer
from redfirst.runners.python.recording import Recording

if TYPE_CHECKING:
    from redfirst.runners.python.values import Roots, ValueTaker

Result = TypeVar("Result")


def digest_of(arguments: object) -> str:
    return hashlib.sha256(ascii(arguments).encode()).hexdigest()[:16]


class Session:
    def __init__(
        self,
        handler: MessageHandler,
        guard: Guard,
        recording: Recording | None,
        invocation: Invocation,
        is_replay: bool,
    ) -> None:
        self._adopt(handler)
        self._guard = guard
        self._recording = recording
        self._invocation = invocation
        self._failures = Failures(handler.files.project, handler.files.cache)
        self._load_errors: dict[str, Failure] = {}
        self._is_replay = is_replay
        self._is_selecting = self._workspace.settings.affected and not is_replay
        self._taker: ValueTaker | None = None
        self._stood_down = False
        """Someone else decides the order."""
        self._is_triaged = False
        self._to_run_again: Sequence[str] = ()
        """The tests for a second process, in their own order."""

    def _adopt(self, handler: MessageHandler) -> None:
        self._handler, self._run, self._workspace = handler, handler.run, handler.files.workspace

    def _aside(self, work: Callable[[], Result]) -> Result:
        return self._recording.watchers.aside(work) if self._recording else work()

    def _ask_git(self) -> None:
        """Raises a `UserError` for a base that git does not know."""
        workspace = self._workspace
        if not workspace.state.records and workspace.settings.order == "smart" and not self._is_replay:
            with without_rewriting():
                from redfirst.engine import base
            try:
                self._handler.earlier_texts = base.edited_files(workspace.root, workspace.settings.base)
            except base.NoHistoryError as reason:
                workspace.notify(f"with no record, the order would come from the git diff, but {reason}")

    def _lacks_values(self, part: str) -> bool:
        """`part` is a digest of the arguments if they name a part of the suite. That needs values only to select."""
        workspace, self._handler.scope = self._workspace, part
        if not part and workspace.writable and not self._is_replay:
            last_command.save(workspace, self._run.last.stamp, self._invocation, last_command.WHOLE_FILE)
        return not self._has_values(part) and (self._is_selecting or not part or not workspace.state.values)

    def _has_values(self, part: str) -> bool:
        stored = self._workspace.selector.values_at(self._workspace.present())
        return stored is not None and stored.scope in ("", part)

    def _prepare_values(self, recording: Recording, roots: "Roots") -> "ValueTaker":
        with without_rewriting():
            from redfirst.runners.python.values import ValueTaker
        self._taker = ValueTaker(self._handler, self._invocation, recording, roots)
        return self._taker

    def _plan(self, observer: Observer, collected: Collected) -> Plan:
        self._receive(None, observer.outside_tests())
        if self._taker:
            self._taker.after_collection()
        self._aside(lambda: self._receive(None, {"collected": collected}))
        assert self._handler.plan
        observer.unrecorded = self._handler.plan.unrecorded
        return self._handler.plan

    def _seconds_by_the_clock(self, plan: Plan) -> float | None:
        """The budget, if it must be held by the clock since some durations are not known yet."""
        budget, records = self._workspace.settings.budget, self._workspace.state.records
        is_unknown = budget and not plan.is_bound and not all(name in records for name in plan.tests)
        return budget.seconds if budget and is_unknown else None

    def _receive(self, sender: object, message: Message) -> None:
        had_plan = self._handler.plan is not None
        self._handler.receive(sender, message)
        if self._handler.plan and not had_plan:
            collected, plan, workspace = message["collected"], self._handler.plan, self._workspace
            self._stood_down = collected["own_order"]
            if not self._stood_down and not self._run.sweeps and (plan.listed or collected["unimported"]):
                lines = headline(plan, workspace.settings, unimported=self._run.unimported)
                for line in [*lines, *idle_settings(workspace, collected["existing"], collected["whole_modules"])]:
                    workspace.notify(line)

    def _leave_readers_for_later(self) -> None:
        """The readers of values that the tests now leave altered will run in a second process."""
        run, ran = self._run, [test for tests in self._handler.ran_by.values() for test in tests]
        if readers := run.readers_of_altered(ran):
            due = {*ran, *readers}
            self._to_run_again = [name for name in run.own_order() if name in due]
            self._workspace.notify(
                f"{newly_altered(run.newly_altered, len(readers))}, in a second run in the suite's own order"
            )

    def _triage(self, ending: Ending, source_option: str) -> LastRun:
        """The recording must have ended. It may be done again, with more results."""
        run, workspace = self._run, self._workspace
        for name, failure in self._load_errors.items():
            run.handle(events.LoadFailed(name or ".", failure))
            run.handle(events.Stopped("collection"))
        self._load_errors.clear()
        run.handle(events.Stopped(ending))
        if self._taker and self._handler.has_new_lazy_imports and not run.last.ending:
            self._taker.take()
        last = self._handler.finish()
        if not self._is_triaged:
            if warning := worktrees.foreign_imports(workspace.root, self._handler.loaded or workspace.files):
                workspace.notify(warning)
            elif self._handler.recorded_nothing():
                workspace.notify(
                    f"the tests ran no code under test; name it with {source_option}=PATH, "
                    "or reinstall the package if the tests use an outdated copy"
                )
        self._is_triaged = True
        return last

    def _check_order(self) -> Sequence[Finding]:
        """The findings on the tests that now count otherwise."""
        run = self._run
        if self._is_replay or self._stood_down or run.last.ending:
            return ()
        doubts = Doubts(run, list(self._handler.ran_by.values()))
        if not doubts.groups:
            return ()
        with without_rewriting():
            from redfirst.runners.python import afterwards
        return afterwards.check_order(run, doubts, self._handler.files.project, self._invocation)

    def _note_if_fully_recorded(self) -> None:
        if not self._run.sweeps:
            self._handler.files.note_if_fully_recorded(self._handler.is_whole())

    def _saved(self, last: LastRun) -> tuple[LastRun, Details]:
        workspace = self._workspace
        with collector.Paused():
            for name in self._to_run_again:  # Until they have run together, none of them can be left out.
                workspace.set_record(workspace.record(name)._replace(incomplete=True))
            self._run.save()
            if workspace.writable:
                self._handler.files.remember_digests()
                last = self._proved(last)
            elif workspace.settings.prove and last.failures:
                workspace.notify("nothing was proven, because this run was not saved")
            return last, details_of(workspace, last)

    def _proved(self, last: LastRun) -> LastRun:
        if not self._workspace.settings.prove or last.ending == "interrupt" or not any(c.new for c in last.failures):
            return last
        with without_rewriting():
            from redfirst.runners.python import afterwards
        afterwards.prove(self._workspace, self._invocation)
        return read_state(self._workspace.store_path).last_run or last  # A proof may have split a cause.

    def _run_again(self, tests: Sequence[str]) -> tuple[int, LastRun | None]:
        """These tests, or with none all as before, in the suite's own order. Gives the exit status and that run."""
        from redfirst.runners.python import afterwards

        status = afterwards.run_in_own_order(self._invocation, tests)
        return status, read_state(self._workspace.store_path).last_run if self._workspace.writable else None
