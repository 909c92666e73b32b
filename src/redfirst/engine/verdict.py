"""Makes a run's verdict the plain run's: it tries the tests whose outcome may be our order's doing."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from redfirst.core.model.findings import Finding
from redfirst.core.model.suite import PASSED, Failure, Record
from redfirst.core.proof.trials import Attempt, Observation, Trials, TrialsEnded
from redfirst.core.triage.order_check import OrderCheck, Passed
from redfirst.engine.doubts import MAX_REMEMBERED, Doubts
from redfirst.engine.run import Run
from redfirst.engine.undoing import earlier_files
from redfirst.engine.workspace import Workspace
from redfirst.report.text import counted

# Tests are cheap to run again if they take this share of the run's own tests' time, or these few seconds.
CHEAP_SHARE, CHEAP_SECONDS = 0.25, 0.2
MAX_CASES = 20


def check_order(run: Run, doubts: Doubts, trials: Trials) -> list[Finding]:
    """Amend a concluded run, and return the findings on the tests that now count otherwise."""
    workspace = run.workspace
    records, notes, passed = workspace.state.records, workspace.state.notes, doubts.passed
    edits = {edit.name for edit in run.last.edits}
    tests = [test for group in doubts.groups for test in group]
    edited = {t for t in tests if not passed[t] and (records[t].placement.unit in edits or not _has_passed(run, t))}
    known_alone = [t for t in notes.fail_alone if passed.get(t)] + [t for t in notes.pass_alone if not passed.get(t)]
    own = [records.get(name) or Record(name) for name in doubts.turns.place]
    findings: dict[str, Finding] = {}
    why = f"{workspace.settings.order_check:g} s were not enough"
    bench = _Bench(run, trials)
    check = OrderCheck(bench, own, doubts.turns, passed, set(known_alone), edited, set(run.last.reaching))
    try:
        for finding in check.findings(doubts.groups):
            findings[finding.test] = _among_workers(finding, run, doubts.processes)
    except TrialsEnded as reason:
        why = str(reason)
    except KeyboardInterrupt:
        why = "the check was interrupted"
    if unsettled := [test for test in tests if test not in findings or findings[test].kind == "unsettled"]:
        what = "fail" if not all(map(passed.get, unsettled)) else "pass"
        workspace.notify(
            f"it is not settled whether {counted(len(unsettled), 'test')} would {what} in the suite's own order "
            f"too ({why}), so this run's outcome stands: redfirst recheck"
        )
    _remember(workspace, list(findings.values()), check)
    turned = [finding for finding in findings.values() if finding.others]
    flaky = [finding for finding in findings.values() if finding.kind == "flaky" and not passed[finding.test]]
    for finding in (finding for finding in turned if passed[finding.test]):
        how = "does not run after" if finding.kind == "needs" else "runs after"
        workspace.notify(
            f"{finding.test} passes only if it {how} {', '.join(finding.others)}; it fails in the suite's own "
            "order, so it counts as failed, and later runs keep that order for these tests"
        )
    if turned or flaky:
        run.amend([*turned, *flaky], bench.failures)
    return turned


def _has_passed(run: Run, test: str) -> bool:
    return PASSED in run.earlier[test].history or run.earlier[test].passing is not None


def _among_workers(finding: Finding, run: Run, processes: Sequence[Sequence[str]]) -> Finding:
    """A plain run with several workers also parts the tests of different files."""
    records, mine = run.workspace.state.records, next((ran for ran in processes if finding.test in ran), ())
    elsewhere = [name for name in finding.others if len(processes) > 1 and name in run.results and name not in mine]
    if elsewhere:
        run.workspace.notify(
            f"{finding.test} needs {elsewhere[0]}, which xdist gave to another worker, and no order can prevent "
            "that; keep them together with --dist loadfile, or with an xdist_group mark and --dist loadgroup"
        )
    is_apart = any(records[name].home != records[finding.test].home for name in elsewhere)
    return Finding(finding.test, "stands") if is_apart else finding


def _remember(workspace: Workspace, findings: Sequence[Finding], check: OrderCheck) -> None:
    notes = workspace.state.notes
    pairs = [*map(tuple, notes.pairs), *(pair for finding in findings for pair in pairwise(finding.sequence))]
    tests = list(workspace.state.records.values())
    for finding in (finding for finding in findings if finding.kind == "polluted"):
        # The other cases of a polluting function are likely to do the same.
        units = {test.placement.unit for test in tests if test.name in finding.others} - {""}
        later = tests[tests.index(workspace.state.records[finding.test]) + 1 :]
        pairs += [(finding.test, test.name) for test in later if test.placement.unit in units][:MAX_CASES]
    alone = [*check.alone.items(), *check.alone_earlier.items()]
    passing = dict.fromkeys([*notes.pass_alone, *(test for test, has_passed in alone if has_passed)])
    needy = {finding.test for finding in findings if finding.kind == "needs"}
    workspace.set_notes(
        notes._replace(
            pairs=list(dict.fromkeys(pairs))[-MAX_REMEMBERED:],
            real_failures=[*notes.real_failures, *(finding.test for finding in findings if finding.kind == "stands")],
            fail_alone=[*notes.fail_alone, *(test for test, has_passed in check.alone.items() if not has_passed)],
            pass_alone=[test for test in passing if test not in needy][-MAX_REMEMBERED:],
        )
    )


class _Bench:
    def __init__(self, run: Run, trials: Trials) -> None:
        self._run, self._trials = run, trials
        self._earlier = cache(lambda snapshot: earlier_files(run.workspace, snapshot))
        spent = sum(result.duration or 0 for result in run.results.values())
        self._cheap_seconds = max(CHEAP_SHARE * spent, CHEAP_SECONDS)
        self.failures: dict[str, Failure] = {}
        """How each test last failed in a trial."""

    def run(self, tests: Sequence[str], load: Sequence[str] = ()) -> Passed:
        seen = self._observed(Attempt(tests, load=load))
        self.failures |= {name: result.failure for name, result in seen.results.items() if result.failure}
        passed = _passed(seen)
        if seen.escape and not passed.get(tests[-1]):
            raise TrialsEnded(f"trials cannot use the working tree, and {seen.escape}")
        return passed

    def run_earlier(self, tests: Sequence[str], load: Sequence[str] = ()) -> Passed | None:
        test, fails = self._run.earlier[tests[-1]], self._run.results[tests[-1]].outcome == "failed"
        snapshot = self._run.workspace.state.records[test.name].passed_at if fails else test.ran_at
        if snapshot not in self._run.workspace.state.snapshots:
            return None
        files = self._earlier(snapshot)
        if not files.variant and (fails or not files.is_whole):
            return {} if files.is_whole else None
        attempt = Attempt(tests, files.variant, files.edited, executable=files.executable, load=load)
        passed = _passed(self._observed(attempt))
        return passed if files.is_whole or passed.get(test.name) is fails else None

    def is_cheap(self, seconds: float) -> bool:
        return seconds <= self._cheap_seconds and self.has_time_for(2 * seconds)

    def has_time_for(self, seconds: float) -> bool:
        return seconds < self._trials.seconds_left

    def _observed(self, attempt: Attempt) -> Observation:
        own = self._run.results.get(attempt.tests[-1])
        if not attempt.variant and own and not self.has_time_for(own.duration or 0):
            raise TrialsEnded(f"{self._run.workspace.settings.order_check:g} s were not enough")
        return self._trials.run([attempt._replace(may_reuse=True)])[0]


def _passed(seen: Observation) -> Passed:
    return {name: result.outcome != "failed" for name, result in seen.results.items() if result.outcome != "skipped"}
