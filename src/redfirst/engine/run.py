"""One run of a suite, for every runner: it plans the tests, takes the runner's events, then triages and saves."""

import time
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import LETTERS, Placement, Record, Result
from redfirst.core.planning.plan import Plan
from redfirst.core.triage import outcomes
from redfirst.engine import diagnosis, events, kept_source, planning, selection
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError


class Run:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._last = LastRun(time.time(), workspace.settings.order)
        self._results: dict[str, Result] = {}
        self._placements: dict[str, Placement] = {}
        self._own_order: Sequence[str] = ()
        self._load_errors: list[Record] = []
        self._unaffected: set[str] = set()
        self._unimported: set[str] = set()
        self._earlier_records: dict[str, Record] = {}
        """Of the failed tests."""
        self._splits: dict[str, Sequence[int]] = {}

    @property
    def results(self) -> Mapping[str, Result]:
        return self._results

    @property
    def planned(self) -> Sequence[str]:
        return self._last.planned

    def order(self, tests: Mapping[str, Placement], as_listed: bool = False, module: str = "") -> Plan:
        """Plan these tests, which come in the suite's own order. A JVM build calls this once for each module."""
        self._placements.update(tests)
        known, last = self.workspace.state.records, self._last
        records = [(known.get(name) or Record(name))._replace(placement=tests[name]) for name in tests]
        plan = planning.plan_for(self.workspace, records, as_listed=as_listed)
        last.planned = list(dict.fromkeys([*last.planned, *plan.tests]))
        last.reasons = {**plan.reasons, **last.reasons}
        last.left_out += plan.left_out
        last.edits = list({edit.key: edit for edit in [*last.edits, *plan.edits]}.values())
        last.reaching += plan.reaching
        last.unplaced = list(dict.fromkeys([*last.unplaced, *(edit.name for edit in plan.unplaced)]))
        last.skipped += len(plan.unaffected) if self.workspace.settings.affected else 0
        self._unaffected.update(plan.unaffected)
        self._splits.update(plan.splits)
        if plan.digest:
            shard = str(self.workspace.settings.shard)
            part = f"{quote(module)}={plan.digest}" if module else plan.digest
            last.shards[shard] = " ".join(sorted({*last.shards.get(shard, "").split(), part}))
        return plan

    def handle(self, event: events.Event) -> None:
        workspace, last = self.workspace, self._last
        match event:
            case Result():
                self.add_result(event)
            case events.LoadFailed(name, failure):
                self._load_errors.append(Record(name, passed_at=workspace.before, failure=failure))
            case events.SetupMeasured(scope, seconds):
                workspace.set_setup_seconds(scope, seconds)
            case events.ImportRan(blocks):
                workspace.add_imported(blocks)
            case events.InputRead(path, readers):
                workspace.add_readers(path, readers)
            case events.TestsGone(dead, born):
                workspace.retire(dead, born)
            case events.RanAhead(reasons):
                last.planned += reasons
                last.reasons.update(reasons)
            case events.NotImported(tests):
                last.skipped += len(tests)
                self._unimported.update(tests)
            case events.Stopped(ending):
                last.ending = last.ending or ending
            case events.LeftOut(tests):
                last.left_out += tests
            case events.SuiteSeen(own_order, placements, unreached):
                self._own_order = own_order
                self._placements.update(placements)
                last.planned = [*self._results, *unreached]
                last.left_out = [name for name in last.left_out if name not in self._results]

    def add_result(self, result: Result) -> None:
        earlier = self._results.get(result.name)
        self._results[result.name] = outcomes.combined(earlier, result) if earlier else result

    def begin(self) -> None:
        """From now on, this counts as a run that crashed, until it is saved."""
        self.workspace.mark_started(self._last.stamp, "crash")

    def give_up(self) -> None:
        """Nothing of this run will be saved, because of trouble inside redfirst."""
        self.workspace.mark_started(self._last.stamp, "unrecorded")

    def conclude(self) -> LastRun:
        """Write the results into the records, and triage the failures."""
        workspace, last = self.workspace, self._last
        state, present = workspace.state, workspace.present()
        earlier = state.last_run or LastRun()
        has_moved_on = bool(self._results) or not last.ending
        if has_moved_on:
            self._carry_forward(present)
        self._update_records(present)
        still = set(earlier.waiting if earlier.waiting and present == state.latest else last.left_out)
        last.waiting = [name for name in last.left_out if name in still]
        last.causes = diagnosis.causes_of(workspace, last, earlier.causes, self._load_errors)
        if not last.edits and self._load_errors:
            last.edits = workspace.edits(workspace.before)
        if has_moved_on:
            records = state.records.values()
            workspace.set_passes(t for t in records if t.ran_at == present and not t.is_failing and not t.incomplete)
            self._update_notes()
        workspace.set_last_run(last, ran_tests=has_moved_on)
        return last

    def check_order(self, trial: diagnosis.TimedTrial, processes: Sequence[Sequence[str]] = ()) -> None:
        """Find out whether our order is behind any of the new failures, and if so, say so in their causes.

        If several processes shared the tests, `processes` has those of each, in the order in which it ran them.
        """
        own = list(dict.fromkeys([*self._own_order, *self._placements]))
        if self._unimported:  # A failing test may need one of these, and only the records know where they stand.
            known = self._unimported.union(own)
            own = [name for name in self.workspace.state.records if name in known]
        diagnosis.check_order(
            self.workspace, self._last, own, processes or [list(self._results)], trial, self._earlier_records
        )

    def save(self) -> None:
        """Trouble with the store costs a notice, never an exception."""
        workspace, last = self.workspace, self._last
        self._count_missed()
        last.ended = time.time()
        if workspace.writable and workspace.state.last_run is last:
            try:
                workspace.save()
            except UserError as error:
                workspace.notify(f"this run was not saved: {error}")
            else:
                kept_source.keep(workspace)

    def _carry_forward(self, present: int) -> None:
        """A record that no edit reaches is as good as one of the present inputs, whether or not its test ran."""
        workspace = self.workspace
        if not workspace.change_override:
            for record in selection.unreached(workspace, list(workspace.state.records.values())):
                if record.ran_at != present:
                    workspace.set_record(record._replace(ran_at=present))

    def _update_records(self, present: int) -> None:
        workspace, results, last = self.workspace, self._results, self._last
        for name in [*self._own_order, *self._placements]:
            if name in results:
                workspace.record(name)  # New tests are numbered in the suite's own order, not in the run's.
        records = [workspace.record(name) for name in results]
        recovered = [record for record in records if record.is_failing and results[record.name].outcome == "passed"]
        flakes = set[str]()
        if not workspace.environment_changed and not workspace.change_override:
            flakes = outcomes.flakes(recovered, present, lambda old, new: workspace.change_since([old], new))
        for record, result in zip(records, results.values(), strict=True):
            if result.outcome == "failed":
                self._earlier_records[record.name] = record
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
            workspace.note_environment(selection.LEVEL, workspace.settings.level, affects_tests=False)
        notes = workspace.state.notes
        pairs = [pair for pair in notes.pairs if all(name in records for name in pair)]
        workspace.set_notes(notes._replace(splits=self._splits, pairs=pairs, partial_snapshots=()))

    def _count_missed(self) -> None:
        """Each full run is a trial of `--affected`: would it have run the new failures?"""
        workspace, last, notes = self.workspace, self._last, self.workspace.state.notes
        if not workspace.settings.affected and last.edits:
            new = [
                test
                for cause in last.causes
                if cause.new and cause.basis != "order" and not cause.same_inputs
                for test in cause.tests
            ]
            last.missed = [test for test in new if test in self._unaffected]
            workspace.set_notes(
                notes._replace(checked=notes.checked + len(new), missed=notes.missed + len(last.missed))
            )
