"""One run of a suite, for every runner: it plans the tests, takes the runner's events, then triages and saves."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from redfirst.core.model.findings import LastRun, LikelyCause
from redfirst.core.model.suite import FAILED, FLAKY, LETTERS, PASSED, Placement, Record, Result
from redfirst.core.planning.plan import Plan
from redfirst.core.triage import outcomes
from redfirst.engine import events, planning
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
        self._splits: dict[str, Sequence[int]] = {}

    @property
    def results(self) -> Mapping[str, Result]:
        return self._results

    @property
    def planned(self) -> Sequence[str]:
        return self._last.planned

    def order(self, tests: Mapping[str, Placement], as_listed: bool = False) -> Plan:
        """Plan these tests, which come in the suite's own order. A JVM build calls this once for each module."""
        self._placements.update(tests)
        known, last = self.workspace.state.records, self._last
        records = [(known.get(name) or Record(name))._replace(placement=tests[name]) for name in tests]
        plan = planning.plan_for(self.workspace, records, as_listed=as_listed)
        last.planned = list(dict.fromkeys([*last.planned, *plan.tests]))
        last.reasons = {**plan.reasons, **last.reasons}
        last.left_out += plan.left_out
        last.edits = list({edit.name: edit for edit in [*last.edits, *plan.edits]}.values())
        self._splits.update(plan.splits)
        if plan.digest:
            shard = str(self.workspace.settings.shard)
            last.shards[shard] = " ".join(sorted({*last.shards.get(shard, "").split(), plan.digest}))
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

    def conclude(self) -> LastRun:
        """Write the results into the records, and triage the failures."""
        workspace, last = self.workspace, self._last
        state, present = workspace.state, workspace.present()
        self._update_records(present)
        earlier = state.last_run
        still = set(earlier.waiting if earlier and earlier.waiting and present == state.latest else last.left_out)
        last.waiting = [name for name in last.left_out if name in still]
        last.causes = causes_of(workspace, last, self._load_errors)
        if not last.edits and self._load_errors:
            last.edits = workspace.edits(workspace.before)
        if self._results or self._load_errors:
            workspace.set_notes(state.notes._replace(splits=self._splits))
            workspace.set_last_run(last, ran_tests=bool(self._results))
        return last

    def save(self) -> None:
        """Trouble with the store costs a notice, never an exception."""
        if self.workspace.writable and self.workspace.state.last_run is self._last:
            try:
                self.workspace.save()
            except UserError as error:
                self.workspace.notify(f"this run was not saved: {error}")

    def _update_records(self, present: int) -> None:
        workspace, results = self.workspace, self._results
        for name in [*self._own_order, *self._placements]:
            if name in results:
                workspace.record(name)  # New tests are numbered in the suite's own order, not in the run's.
        records = [workspace.record(name) for name in results]
        recovered = [r for r in records if r.history.endswith(FAILED) and results[r.name].outcome == "passed"]
        is_comparable = not workspace.environment_changed and not workspace.change_override
        flakes = outcomes.flakes(workspace.state, workspace.language, recovered, present) if is_comparable else set()
        for record, result in zip(records, results.values(), strict=True):
            record = outcomes.updated(
                record, result, present, workspace.before, record.name in flakes, self._last.stamp
            )
            workspace.set_record(record._replace(placement=self._placements.get(record.name, record.placement)))
            self._last.outcomes[record.name] = LETTERS[result.outcome]
        workspace.set_own_order(list(self._placements))
        workspace.set_own_order(self._own_order)


def causes_of(workspace: Workspace, run: LastRun, load_errors: Sequence[Record] = ()) -> list[LikelyCause]:
    records = workspace.state.records
    ran = [(records[name], letter) for name, letter in run.outcomes.items() if name in records]
    failing = [*load_errors, *(record for record, letter in ran if letter == FAILED)]
    passing = [record for record, letter in ran if letter in (PASSED, FLAKY)]
    known = workspace.change_override, workspace.environment_changed
    return outcomes.causes(workspace.state, workspace.language, workspace.present(), failing, passing, *known)


def triage_again(workspace: Workspace) -> None:
    """Find the last run's causes anew, after a merge or against a change that the user named."""
    if last := workspace.state.last_run:
        edits = workspace.change_override.edits() if workspace.change_override else last.edits
        workspace.set_last_run(replace(last, causes=causes_of(workspace, last), edits=edits), ran_tests=False)
