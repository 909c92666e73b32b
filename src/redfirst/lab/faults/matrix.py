"""A fault run: find the sound tests, choose those that each fault can affect, run them, and check the choice."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pyroaring import FrozenBitMap

from redfirst.core.model.code import FileVersion
from redfirst.errors import Unusable
from redfirst.lab.faults.bench import Job
from redfirst.lab.faults.fault import PATCH, Fault, Trial
from redfirst.lab.faults.pool import Journal, Pool
from redfirst.lab.faults.seeding import SEEDERS
from redfirst.lab.faults.study import Options
from redfirst.lab.faults.versions import Version
from redfirst.lab.progress import say
from redfirst.report.text import counted


class Row(NamedTuple):
    fault: Fault
    trial: Trial
    ran: int
    """How many tests were run against it."""
    checked: bool = False
    """It was run again in full, and `trial` is that run."""
    disagreed: Sequence[str] = ()
    """The tests that broke in only one of the two runs."""


@dataclass
class FaultMatrix:
    program: str
    version: str
    title: str
    tests: Mapping[str, float]
    """The sound tests in the suite's own order, with their seconds."""
    excluded: Mapping[str, str]
    """The other tests, each with the reason."""
    rows: Sequence[Row]

    @cached_property
    def place(self) -> dict[str, int]:
        return {test: place for place, test in enumerate(self.tests)}

    def detecting(self, row: Row) -> list[int]:
        return sorted(self.place[test] for test in row.trial.broken)

    def problems(self) -> list[str]:
        found = []
        for row in self.rows:
            where = f"{self.title}: {row.fault.name}"
            if row.trial.status != "complete":
                found.append(f"{where} is skipped: {row.trial.note}")
            if row.disagreed:
                found.append(
                    f"{where}: a full run differs in {counted(len(row.disagreed), 'test')}, such as {row.disagreed[0]}."
                    " Tests that share state can feel code that they never run. Raise --check to find more"
                )
        return found


def sample(faults: Sequence[Fault], most: int, seed: int) -> list[Fault]:
    """Up to `most` faults, or all for 0. A larger sample includes a smaller one, so no work is lost."""
    drawn = sorted(faults, key=lambda fault: random.Random(f"{seed} {fault.name}").random())
    chosen = {fault.name for fault in drawn[: most or None]}
    return [fault for fault in faults if fault.name in chosen]


class FaultRun:
    def __init__(self, version: Version, options: Options, pool: Pool) -> None:
        self.version, self.options, self._pool = version, options, pool
        self._journal = Journal(version.journal)
        self.tests: dict[str, float] = {}
        self.excluded = {
            t: f"{outcome} when recorded" for t, outcome in version.outcomes.items() if outcome != "passed"
        }
        self.excluded |= dict.fromkeys(version.subject.details["unsound"], "flaky or order-dependent: failed backward")
        self._slack = 0.0
        self._cached = FrozenBitMap(version.subject.details["cached"])
        self._baseline()
        self._seeder = SEEDERS[version.subject.language](version)
        self._runners: dict[frozenset[int], list[str]] = {}

    def _baseline(self) -> None:
        """Run with no fault, forward and backward, to expose tests that flake or lean on others."""
        names = [test for test in self.version.outcomes if test not in self.excluded]
        if not names:
            raise Unusable("none of its tests passes both forward and backward")
        slowest = max(self._timed(names).values())
        jobs = [
            Job(None, self._timed(names[:: (-1) ** turn]), fresh=turn == 0, round=turn, slack=2 * slowest)
            for turn in range(self.options.repeats)
        ]
        trials = self._run(jobs, "runs with no fault")
        for test in names:
            broken = next((trial.broken[test] for trial in trials if test in trial.broken), None)
            if all(test in trial.passed for trial in trials):
                self.tests[test] = min(trial.passed[test] for trial in trials)
            else:
                self.excluded[test] = (
                    f"flaky or order-dependent: {broken.message}"
                    if broken
                    else "was not there when run again; its id may vary"
                )
        # A test that was slow in only one direction was the first to need something that is then kept.
        spreads = (max(trial.passed[test] for trial in trials) - least for test, least in self.tests.items())
        self._slack = 2 * max(spreads, default=0.0)
        if not self.tests:
            self.version.journal.unlink(missing_ok=True)
            why = next((trial.note for trial in trials if trial.note), self.excluded[names[0]])
            raise Unusable(f"none of its tests passes when run again with no fault ({why})")
        if unsound := [test for test, why in self.excluded.items() if not why.startswith("skipped")]:
            tests = counted(len(unsound), "test")
            say(f"{self.version.title}: left out {tests} that broke with no fault, such as {unsound[0]}")

    def mutants(self, units: Collection[str] | None = None) -> list[Fault]:
        """The mutants of these functions, or of all under test."""
        wanted = self.version.functions.keys() if units is None else self.version.functions.keys() & units
        sources: dict[FileVersion, None] = {self.version.functions[unit].source: None for unit in sorted(wanted)}
        found = self._seeder.mutants(list(sources)) if self.options.operators and sources else []
        return [fault for fault in found if fault.unit in wanted and fault.operator in self.options.operators]

    def affected(self, fault: Fault) -> list[str]:
        return self._running(self._seeder.reach(fault))

    def _running(self, blocks: FrozenBitMap | None) -> list[str]:
        if blocks is None or blocks.intersect(self._cached):
            return list(self.tests)
        if (key := frozenset(blocks)) not in self._runners:
            records = self.version.state.records
            self._runners[key] = [test for test in self.tests if blocks.intersect(records[test].ran)]
        return self._runners[key]

    def _job(self, fault: Fault) -> Job:
        blocks = self._seeder.reach(fault)
        return Job(fault, self._timed(self._running(blocks)), fresh=blocks is None, slack=self._slack)

    def matrix(self, faults: Sequence[Fault]) -> FaultMatrix:
        jobs = {fault.name: self._job(fault) for fault in faults}
        reached = [fault for fault in faults if jobs[fault.name].tests or fault.operator == PATCH]
        rows = {fault.name: Row(fault, Trial({}, {}), 0) for fault in faults}
        for fault, trial in zip(reached, self._run([jobs[fault.name] for fault in reached], "faults"), strict=True):
            rows[fault.name] = Row(fault, trial, len(jobs[fault.name].tests))
        shortened = [f for f in faults if not jobs[f.name].fresh and rows[f.name].trial.status == "complete"]
        checked = sample(shortened, self.options.check, self.options.seed) if self.options.check else []
        full = [Job(fault, self._timed(self.tests), fresh=True, slack=self._slack) for fault in checked]
        for fault, trial in zip(checked, self._run(full, "full runs to check"), strict=True):
            if trial.status == "complete":
                disagreed = sorted(trial.broken.keys() ^ rows[fault.name].trial.broken.keys())
                rows[fault.name] = rows[fault.name]._replace(trial=trial, checked=True, disagreed=disagreed)
        matrix = FaultMatrix(
            self.version.program, self.version.label, self.version.title, self.tests, self.excluded, list(rows.values())
        )
        for problem in matrix.problems():
            say(problem)
        return matrix

    def _timed(self, tests: Collection[str]) -> dict[str, float]:
        # In a selection, any test may be the one that pays for a shared set-up.
        state = self.version.state
        set_up = max(state.setup_seconds.values(), default=0.0)
        return {test: (state.records[test].duration or 0.0) + set_up for test in tests}

    def _run(self, jobs: Sequence[Job], title: str) -> list[Trial]:
        return self._pool.run(self.version.subject, jobs, self._journal, f"{self.version.title}: {title}")
