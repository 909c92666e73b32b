"""The experiment of Do, Rothermel and Kinnear: how early does each order find faults seeded in a change?"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from redfirst.core.align import align
from redfirst.core.model.suite import Record, RecordedSuite
from redfirst.core.model.view import StateView
from redfirst.core.rank.impact import Change
from redfirst.engine import importing, selection
from redfirst.engine.workspace import Workspace
from redfirst.errors import Unusable
from redfirst.lab.faults.fault import DELETION
from redfirst.lab.faults.matrix import FaultMatrix, FaultRun, sample
from redfirst.lab.faults.pool import Pool
from redfirst.lab.faults.study import Options, Program
from redfirst.lab.faults.versions import STORE, Version, record
from redfirst.lab.progress import say
from redfirst.lab.studies import scoring
from redfirst.lab.studies.scoring import Chance, Score
from redfirst.runners import registry
from redfirst.settings import Settings

GRANULARITIES = ("method", "class")
TOO_EASY = 0.2
STRATA = {"up to 0.25%": 0.0025, "0.25 to 1%": 0.01, "1 to 5%": 0.05, "over 5%": 1.0}
"""Of faults, by the share of the tests that detect them."""


class Design(NamedTuple):
    """The defaults are what a user meets. The others take away one difficulty each, to show what it costs."""

    tests: str = "all"
    """Or `common`: only those that the previous version has too."""
    coverage: str = "previous"
    """Or `own`: that of the version with the faults, which nobody has before its tests have run."""


class Observation(NamedTuple):
    program: str
    version: str
    granularity: str
    technique: str
    score: Score
    tests: int
    faults: int


class Pair(NamedTuple):
    """One version, as a change from the one before."""

    previous: str
    matrix: FaultMatrix
    classes: int
    new_tests: int
    changed: Counter[str]
    """How many functions under test were changed, added and deleted."""
    fates: Counter[str]
    """How many faults were `used`, `too easy`, `undetected`, `invalid` and `abandoned`."""


@dataclass
class PrioritizationStudy:
    chance: Chance
    design: Design
    observations: list[Observation] = field(default_factory=list)
    strata: dict[str, list[Observation]] = field(default_factory=lambda: {name: [] for name in STRATA})
    """The same orders, scored on one stratum's faults alone."""
    pairs: list[Pair] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def skip(self, message: str) -> None:
        self.skipped.append(message)
        say(message)


def run_study(
    programs: Sequence[Program], options: Options, chance: Chance, design: Design, pool: Pool
) -> PrioritizationStudy:
    study = PrioritizationStudy(chance, design)
    for program in programs:
        previous = None
        for origin in program.origins:
            try:
                version = record(program, origin, options, previous)
                if previous:
                    _observe(study, previous, FaultRun(version, options, pool))
                previous = version
            except Unusable as problem:
                study.skip(f"{program.title(origin)} is skipped: {problem}")
    return study


def _observe(study: PrioritizationStudy, previous: Version, run: FaultRun) -> None:
    version = run.version
    lines = changed_lines(previous.state, version.state)
    candidates = [
        fault
        for fault in run.mutants(lines.keys())
        if fault.operator == DELETION or not lines[fault.unit].isdisjoint([fault.line, fault.statement])
    ]
    reached = [fault for fault in candidates if run.affected(fault)]
    matrix = run.matrix([*sample(reached, run.options.max_faults, run.options.seed), *version.patches])
    study.skipped += matrix.problems()
    tests = [test for test in matrix.tests if study.design.tests == "all" or test in previous.outcomes]
    if not tests:
        study.skip(f"{version.title} gives no observation: it has no test in common with {previous.label}")
        return
    place = {test: index for index, test in enumerate(tests)}
    suite, change = as_foreseen(previous, version, tests)
    new_tests = sum(test.ran_at is None for test in suite.tests)
    if study.design.coverage == "own":
        suite = _with_own_coverage(suite, previous, version)
    class_of = scoring.units_of(suite, "class")
    fates: Counter[str] = Counter()
    faults = []
    for row in matrix.rows:
        detecting = sorted(place[test] for test in row.trial.broken if test in place)
        fates[fate := row.trial.status if row.trial.status != "complete" else judge(detecting, class_of)] += 1
        if fate == "used":
            faults.append(detecting)
    edits = change.since(previous.state.latest)
    changed: Counter[str] = Counter(edit.status for edit in edits if edit.kind == "function" and edit.under_test)
    study.pairs.append(Pair(previous.label, matrix, len(set(class_of)), new_tests, changed, fates))
    if not faults:
        counts = ", ".join(f"{count} {fate}" for fate, count in fates.items())
        why = f"no fault is usable ({counts})" if fates else "no test runs changed code that can be mutated"
        study.skip(f"{version.title} gives no observation: {why}")
        return
    seconds = [matrix.tests[test] for test in tests]
    groups: dict[str, list[list[int]]] = {"": faults}
    for fault in faults:
        groups.setdefault(stratum_of(len(fault) / len(tests)), []).append(fault)
    for granularity in GRANULARITIES:
        size = len(set(scoring.units_of(suite, granularity)))
        for technique, scores in scoring.score(suite, change, groups, seconds, granularity, study.chance):
            for name, score in scores.items():
                study.strata.get(name, study.observations).append(
                    Observation(version.program, version.label, granularity, technique, score, size, len(groups[name]))
                )


def stratum_of(share: float) -> str:
    return next(name for name, most in STRATA.items() if share <= most)


def _with_own_coverage(suite: RecordedSuite, previous: Version, version: Version) -> RecordedSuite:
    """The change stays that from the previous version, also for the tests that are new."""
    own, then = version.state.records, previous.state.latest
    tests = [test._replace(passing=own[test.name].ran, ran_at=then, passed_at=then) for test in suite.tests]
    return replace(suite, tests=tests)


def judge(detecting: Collection[int], class_of: Sequence[int]) -> str:
    """The paper leaves out a fault that more than 20% of the tests detect at both granularities."""
    if not detecting:
        return "undetected"
    by_method = len(detecting) / len(class_of)
    by_class = len({class_of[test] for test in detecting}) / len(set(class_of))
    return "too easy" if min(by_method, by_class) > TOO_EASY else "used"


def changed_lines(old: StateView, new: StateView) -> dict[str, set[int]]:
    """For each changed or added function under test, its lines that are new or border on a removal."""
    before = {unit.name: unit for source in old.files(old.latest).values() for unit in source.units}
    versions = {unit.version for unit in before.values()}
    found = {}
    for source in new.files(new.latest).values():
        for unit in source.units if source.under_test else ():
            earlier = before.get(unit.name)
            unchanged = earlier.version == unit.version if earlier else unit.version in versions
            if unit.kind == "function" and not unchanged:
                found[unit.name] = {
                    unit.step_lines[step] for step in _new_steps(earlier.steps if earlier else (), unit.steps)
                }
    return found


def _new_steps(old: Sequence[int], new: Sequence[int]) -> Iterator[int]:
    for equal, _, inserted in align(old, new):
        if not equal:
            yield from inserted or range(len(new))[max(inserted.start - 1, 0) : inserted.start + 1]


def as_foreseen(previous: Version, version: Version, tests: Collection[str]) -> tuple[RecordedSuite, Change]:
    """The suite and the change as the product sees them before the new version's tests have run."""
    old, new = previous.state, version.state
    settings = Settings(readonly=True, store=previous.folder / STORE)
    workspace = Workspace.for_query(version.folder, settings, registry.kind_named, say)
    importing.foresee(workspace, new)
    workspace.retire(
        [name for name in old.records if name not in version.outcomes],
        [name for name in version.outcomes if name not in old.records],
    )
    known = workspace.state.records
    records = [(known.get(name) or Record(name))._replace(placement=new.records[name].placement) for name in tests]
    change = selection.change_for(workspace, [*records, Record("", ran_at=old.latest)])
    return workspace.state.suite(records), change
