"""One run of a suite, for every runner: it plans the tests, takes the runner's events, then triages and saves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from heapq import nlargest

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model.findings import Finding, LastRun, LikelyCause
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.rules import Rule
from redfirst.core.model.signs import ENTERED_HOLDER
from redfirst.core.model.steps import Step
from redfirst.core.model.suite import FAILED, LETTERS, Failure, Placement, Record, Result
from redfirst.core.model.values import StoredValues
from redfirst.core.planning.plan import Plan
from redfirst.core.triage import outcomes
from redfirst.engine import altered, diagnosis, events, kept_source, planning, selection, untested
from redfirst.engine.journal import Journal
from redfirst.engine.secrets import Secrets
from redfirst.engine.workspace import LEVEL, Workspace
from redfirst.errors import UserError
from redfirst.languages.python.real import Real

SLOWEST = 10
"""A run keeps the times of so many tests, beside those of its failures."""


class Run:
    def __init__(self, workspace: Workspace, arguments: Sequence[str] = (), sweeps: Sequence[str] = ()) -> None:
        """`arguments` are those of the user's command. Secrets among them are kept out of the messages."""
        self.workspace = workspace
        self.last = LastRun(Real.now(), workspace.settings.order)
        self.earlier: dict[str, Record] = {}
        """Once the run is concluded, the record that each of its tests had before."""
        self.amended: dict[str, tuple[Finding, Failure | None]] = {}
        """What the order check found of each test that now counts otherwise, and how that test had failed."""
        self.secrets = Secrets(arguments)
        self.newly_altered: set[str] = set()
        """The names of the values that the tests have left altered, and used not to."""
        self.sweeps = sweeps
        """If this is a sweep, the tests that are due, in their order."""
        self.is_discarded = False
        """Nothing of it is to be saved."""
        self.closest = 0
        """How many tests make up its first stage."""
        self.fails_gate = False
        """Once it is saved, whether `--fail-untested` fails it."""
        self._taken_up: set[str] = set()
        self._steps: dict[tuple[str, str], Step] = {}
        self._values: StoredValues | None = None
        self._run_before = workspace.state.last_run or LastRun()
        self._latest_before = workspace.state.latest
        self._results: dict[str, Result] = {}
        self._running: dict[str, None] = {}
        self._placements: dict[str, Placement] = {}
        self._own_order: Sequence[str] = ()
        self._load_errors: list[Record] = []
        self._unaffected: set[str] = set()
        self._unimported = BitMap()
        """The numbers of the tests whose files were not imported."""
        self._splits: dict[str, Sequence[int]] = {}
        self._ran_before_collection = False
        self._journal = Journal(None)

    @property
    def results(self) -> Mapping[str, Result]:
        return self._results

    @property
    def failed(self) -> list[str]:
        return [name for name, result in self._results.items() if result.outcome == "failed"]

    @property
    def planned(self) -> Sequence[str]:
        return self.last.planned

    @property
    def earlier_causes(self) -> Sequence[LikelyCause]:
        return self._run_before.failures

    @property
    def is_all_loaded(self) -> bool:
        """Whether every test file was loaded before the first test ran, as in a plain run."""
        return not self._unimported and not self._ran_before_collection

    @property
    def is_partial(self) -> bool:
        """Whether we have left tests out, so that a gate on the whole project's coverage cannot be judged."""
        return bool(self.last.skipped or self.last.left_out or self.last.shards or self.sweeps)

    @property
    def unimported(self) -> int:
        return len(self._unimported)

    def own_order(self, with_unimported: bool = True) -> list[str]:
        """The tests that a plain run would have had."""
        own = list(dict.fromkeys([*self._own_order, *self._placements]))
        if not (self._unimported and with_unimported):
            return own
        listed, records = set(own), self.workspace.state.records  # Only the records know where the others stand.
        return [name for name, test in records.items() if name in listed or test.number in self._unimported]

    def order(self, tests: Mapping[str, Placement], as_listed: bool = False, module: str = "") -> Plan:
        """Plan these tests, which come in the suite's own order. A JVM build calls this once for each module."""
        self._placements.update(tests)
        known, last = self.workspace.state.records, self.last
        records = [(known.get(name) or Record(name))._replace(placement=tests[name]) for name in tests]
        if self.sweeps:
            plan = planning.plan_of_sweep(self.workspace, records, self.sweeps)
        else:
            plan = planning.plan_for(self.workspace, records, as_listed=as_listed)
        self.closest = self.closest or plan.closest
        spared = set(plan.unaffected).difference(last.planned)  # An early test may turn out to be unaffected.
        last.planned = list(dict.fromkeys([*last.planned, *plan.tests]))
        last.reasons = {**plan.reasons, **last.reasons}
        last.left_out += plan.left_out
        last.edits = list({edit.key: edit for edit in [*last.edits, *plan.edits]}.values())
        last.reaching += plan.reaching
        last.because += plan.because
        last.unplaced = list(dict.fromkeys([*last.unplaced, *(edit.name for edit in plan.unplaced)]))
        if self.workspace.settings.affected:
            self._leave_out(FrozenBitMap(known[name].number for name in spared))
        self._unaffected.update(plan.unaffected)
        self._splits.update(plan.splits)
        if plan.digest:
            from urllib.parse import quote  # It is slow to load, and only shards need it.

            shard = str(self.workspace.settings.shard)
            part = f"{quote(module)}={plan.digest}" if module else plan.digest
            last.shards[shard] = " ".join(sorted({*last.shards.get(shard, "").split(), part}))
        self._journal.note_plan(self.workspace, last)
        return plan

    def handle(self, event: events.Event) -> None:
        workspace, last = self.workspace, self.last
        match event:
            case Result():
                self.add_result(event)
            case events.Began(name):
                self._running[name] = None
                self._journal.note_beginning(name)
            case events.Ended(result):
                self._running.pop(result.name, None)
                self._journal.note_end(self._masked(result))
            case events.LoadFailed(name, failure):
                failure = self.secrets.masked_in(failure)
                self._load_errors.append(Record(name, passed_at=workspace.before, failure=failure))
            case events.SetupMeasured(scope, seconds):
                workspace.set_setup_seconds(scope, seconds)
            case events.ImportRan(blocks):
                workspace.add_imported(blocks)
            case Step():
                self._steps[event.key] = event.joined(self._steps.get(event.key, event))
                workspace.add_step(event)
            case events.ValuesTaken(values):
                self._values = values
                workspace.set_values(values)
            case events.ValuesAltered(names):
                self.newly_altered.update(set(names).difference(workspace.state.notes.altered))
            case events.InputRead(path, readers):
                workspace.add_readers(path, readers)
            case events.TestsGone(removed, added):
                workspace.retire(removed, added)
            case events.RanAhead(reasons, is_collected):
                last.planned += reasons
                last.reasons.update(reasons)
                self._ran_before_collection, self.closest = not is_collected, len(reasons)
                self._journal.note_plan(workspace, last)
            case events.NotImported(modules):
                self._unimported = workspace.state.records.numbers_in(set(modules))
                self._leave_out(FrozenBitMap(self._unimported))
            case events.Stopped(ending):
                last.ending = last.ending or ending
            case events.LeftOut(tests):
                last.left_out += tests
            case events.SuiteSeen(own_order, placements, unreached):
                self._own_order = own_order
                self._placements.update(placements)
                last.planned = [*self._results, *unreached]
                last.left_out = [name for name in last.left_out if name not in self._results]

    def _leave_out(self, numbers: FrozenBitMap) -> None:
        self.last.unaffected |= numbers
        self.last.skipped = len(self.last.unaffected)

    def readers_of_altered(self, ran: Sequence[str]) -> list[str]:
        """The tests that read a newly altered value, and were left out or came too early to see it.

        `ran` are the tests that have run, in their order.
        """
        workspace, records = self.workspace, self.workspace.state.records
        if not (self.newly_altered and self.last.edits and workspace.settings.affected):
            return []
        listed = self._unaffected.union(ran)
        wanted = [test for name, test in records.items() if name in listed or test.number in self._unimported]
        readers = altered.readers_of(workspace, self.newly_altered, wanted)
        return altered.spared_by_order(readers, self.own_order(), ran)

    def take_up(self, tests: Sequence[str]) -> None:
        """These tests were left out, and now run after all, since they read an altered value."""
        self._taken_up.update(tests)
        self._count_as_affected(dict.fromkeys(tests, selection.Ground(Rule.ALTERED)))

    def reconsider(self) -> list[str]:
        """More inputs have turned out to differ since the plan was made. Returns the tests that those affect."""
        workspace, last = self.workspace, self.last
        records = [workspace.state.records[name] for name in self._unaffected if name not in self._results]
        edits = selection.change_for(workspace, records).edits()
        last.edits = list({edit.key: edit for edit in [*last.edits, *edits]}.values())
        grounds = planning.grounds_of(workspace, planning.with_demands(workspace, records))
        self._count_as_affected(grounds)
        return list(grounds)

    def _count_as_affected(self, grounds: dict[str, selection.Ground]) -> None:
        workspace, last = self.workspace, self.last
        self._unaffected.difference_update(grounds)
        last.reaching += grounds
        last.because += selection.tallied(grounds, [workspace.state.records[name] for name in grounds])
        if workspace.settings.affected:
            last.unaffected -= FrozenBitMap(workspace.state.records[name].number for name in grounds)
            last.skipped = len(last.unaffected)
            last.planned += grounds
            last.reasons.update(dict.fromkeys(grounds, Reason(Why.KEEPS_PLACE)))

    def add_result(self, result: Result) -> None:
        earlier, result = self._results.get(result.name), self._masked(result)
        self._results[result.name] = outcomes.combined(earlier, result) if earlier else result

    def begin(self) -> None:
        """From now on, this counts as a run that crashed, until it is saved."""
        self.last.stamp, self.is_discarded = Real.now(), False
        self.workspace.mark_started(self.last.stamp, "crash")
        if self.workspace.writable:
            self._journal = Journal(self.workspace.store_path)
            self._journal.note_start(self.workspace, self.last)

    def give_up(self) -> None:
        """Nothing of this run will be saved."""
        if not self.is_discarded and not self.sweeps:
            self.workspace.mark_started(self.last.stamp, "unrecorded")
        self._journal.remove()

    def conclude(self) -> LastRun:
        """Write the results into the records, and triage the failures. It may be done again, with more results."""
        workspace, last, earlier = self.workspace, self.last, self._run_before
        present = workspace.present()
        has_moved_on = bool(self._results) or not last.ending
        if values := self._values or workspace.selector.values_at(present):
            workspace.set_values(values)
        if has_moved_on:
            self._carry_forward(present)
        if self._taken_up:
            workspace.affect([workspace.record(name) for name in self._taken_up], Rule.ALTERED)
        failed = (workspace.record(name) for name in self._unaffected.intersection(self.failed))
        if missed := [test for test in failed if test.number in workspace.state.left_out]:
            workspace.affect(missed, Rule.MISSED)
        self._update_records(present)
        still = set(earlier.waiting if earlier.waiting and present == self._latest_before else last.left_out)
        last.waiting = [name for name in last.left_out if name in still]
        last.before, last.snapshot = (workspace.before, present) if last.ending else (None, None)
        last.running = list(self._running) if last.ending else []
        flaky = [test for test, (finding, _) in self.amended.items() if finding.kind == "flaky"]
        steady = replace(last, outcomes={name: letter for name, letter in last.outcomes.items() if name not in flaky})
        anew = {t for t in self.failed if outcomes.fails_anew(self.earlier[t], self._results[t].failure, present)}
        causes = diagnosis.causes_of(workspace, steady, earlier.failures, self._load_errors, anew)
        last.causes = sorted([*causes, *diagnosis.causes_from(self.amended.values())], key=diagnosis.rank)
        last.outcomes |= dict.fromkeys(flaky, FAILED)
        if not last.edits and self._load_errors:
            last.edits = workspace.edits(workspace.before)
        if has_moved_on:
            self._update_notes()
        workspace.set_last_run(last, ran_tests=has_moved_on)
        return last

    def amend(self, findings: Iterable[Finding], failures: Mapping[str, Failure]) -> None:
        """Give these tests the outcome that they have in the suite's own order, with `failures` if they fail there."""
        for finding in findings:
            test, failure = finding.test, self._results[finding.test].failure
            if self._results[test].outcome == "failed":
                self.amended[test] = finding, failure or Failure()
                self._results[test] = Result(test, "flaky" if finding.kind == "flaky" else "passed")
            else:
                self.amended[test] = finding, None
                self._results[test] = self._masked(Result(test, "failed", failure=failures.get(test)))
        self.conclude()

    def save(self) -> None:
        """Trouble with the store costs a notice, never an exception."""
        workspace, last = self.workspace, self.last
        if self.is_discarded or (self.sweeps and last.ending):
            return
        self.fails_gate = not self.sweeps and untested.fails_gate(workspace, last)
        self._count_missed()
        self._note_left_out()
        last.ended = Real.now()
        if workspace.writable and workspace.state.last_run is last:
            self._note_passes()
            self._mask_earlier_failures()
            if self.sweeps and not any(cause.new for cause in last.causes):
                workspace.set_last_run(self._run_before, ran_tests=False)  # That one has the edits and the proofs.
            try:
                workspace.save()
            except UserError as error:
                workspace.notify(f"this run was not saved: {error}")
            else:
                kept_source.keep(workspace)
        self._journal.remove()

    def _masked(self, result: Result) -> Result:
        return result._replace(failure=self.secrets.masked_in(result.failure)) if result.failure else result

    def _mask_earlier_failures(self) -> None:
        """The run that stored them may not have known the secret, or was of a release that masked none."""
        for test in [test for test in self.workspace.state.records.unpacked if test.name not in self._results]:
            if test.failure and (failure := self.secrets.masked_in(test.failure)) != test.failure:
                self.workspace.set_record(test._replace(failure=failure))
        self.last.causes = [cause._replace(message=self.secrets.masked(cause.message)) for cause in self.last.causes]

    def _note_passes(self) -> None:
        workspace, notes = self.workspace, self.workspace.state.notes
        records, latest = workspace.state.records, workspace.state.latest
        if self._results or not self.last.ending:
            passing = (t for t in records.unpacked if t.ran_at == latest and not (t.is_failing or t.incomplete))
            packed = (summary.numbers for summary in records.summaries if summary.ran_at == latest)
            workspace.set_passes(BitMap(test.number for test in passing).union(*packed))

        def failing(tests: Sequence[str]) -> list[str]:
            return sorted({test for test in tests if test in records and records[test].is_failing})

        workspace.set_notes(
            notes._replace(real_failures=failing(notes.real_failures), fail_alone=failing(notes.fail_alone))
        )

    def _carry_forward(self, present: int) -> None:
        """A record that no edit reaches is as good as one of the present inputs, whether or not its test ran."""
        workspace = self.workspace
        if workspace.change_override:
            return
        records, unwatched = workspace.state.records, dict[int | None, FrozenBitMap]()
        for snapshot in records.snapshots() - {present}:  # Its tests may have entered a library that was not watched.
            new = workspace.files.keys() - workspace.state.files(snapshot).keys()
            parts = (workspace.files[key] for key in new if ENTERED_HOLDER.has(key))
            unwatched[snapshot] = FrozenBitMap(block for part in parts for block in part.ids)
        records.unpack(summary.module for summary in records.summaries if unwatched.get(summary.ran_at))
        for record in selection.unreached(workspace, selection.candidates(workspace)):
            if record.ran_at != present:
                passing = record.passing and record.passing | unwatched[record.ran_at]
                workspace.set_record(record._replace(ran_at=present, passing=passing))
        workspace.carry_summaries_forward()

    def _update_records(self, present: int) -> None:
        workspace, results, last = self.workspace, self._results, self.last
        for name in [*self._own_order, *self._placements]:
            if name in results:
                workspace.record(name)  # New tests are numbered in the suite's own order, not in the run's.
        records = [self.earlier.setdefault(name, workspace.record(name)) for name in results]
        recovered = [record for record in records if record.is_failing and results[record.name].outcome == "passed"]
        timed = (name for name, result in results.items() if result.duration is not None)
        slowest, flakes = nlargest(SLOWEST, timed, key=lambda name: results[name].duration or 0.0), set[str]()
        if not workspace.environment_changed and not workspace.change_override:
            flakes = outcomes.flakes(recovered, present, lambda old, new: workspace.change_since([old], new))
        for record, result in zip(records, results.values(), strict=True):
            if result.outcome == "failed" or record.name in slowest:
                last.seconds[record.name] = result.duration or 0.0
            record = outcomes.updated(record, result, present, workspace.before, record.name in flakes, last.stamp)
            workspace.set_record(record._replace(placement=self._placements.get(record.name, record.placement)))
            last.outcomes[record.name] = LETTERS[result.outcome]
        workspace.set_own_order(list(self._placements))
        workspace.set_own_order(self._own_order)

    def _update_notes(self) -> None:
        workspace, records = self.workspace, self.workspace.state.records
        recorded = sum(result.ran is not None or result.outcome == "skipped" for result in self._results.values())
        if recorded and (workspace.settings.level == "method" or recorded == len(records)):
            workspace.note_environment(LEVEL, workspace.settings.level, affects_tests=False)
        notes = workspace.state.notes
        known = self.newly_altered.union(notes.altered)
        is_afresh = self._steps and recorded == len(records) and self.is_all_loaded
        if is_afresh:
            workspace.set_steps(self._steps.values())
        pairs = [pair for pair in notes.pairs if all(name in records for name in pair)]
        workspace.set_notes(
            notes._replace(splits=self._splits, pairs=pairs, partial_snapshots=(), altered=sorted(known))
        )

    def _count_missed(self) -> None:
        """A new failure that no edit affects is one that `--affected` has missed, or would have."""
        workspace, last, state = self.workspace, self.last, self.workspace.state
        new = [test for cause in last.failures if cause.new for test in cause.tests if test in self.earlier]
        new = [test for test in new if last.edits or self.earlier[test].number in state.left_out]
        if not workspace.settings.affected:
            last.missed = [test for test in new if test in self._unaffected]
            workspace.set_notes(
                state.notes._replace(
                    checked=state.notes.checked + len(new), missed=state.notes.missed + len(last.missed)
                )
            )

    def _note_left_out(self) -> None:
        workspace, records = self.workspace, self.workspace.state.records
        numbers = BitMap(workspace.state.left_out)
        if workspace.settings.affected:
            numbers.update(self._unimported, (records[name].number for name in self._unaffected if name in records))
        workspace.set_left_out(numbers - BitMap(records[name].number for name in self._results if name in records))
