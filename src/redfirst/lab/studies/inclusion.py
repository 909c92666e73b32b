"""The experiment of Gälli, Nierstrasz and Wuyts: when a test breaks, do the tests that cover it break too?"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from redfirst.core import hierarchy as partial_order
from redfirst.core.hierarchy import InclusionGraph
from redfirst.core.model.edit import Edit
from redfirst.core.model.suite import FAILED, Failure
from redfirst.core.rank.impact import Change
from redfirst.core.triage.outcomes import causes
from redfirst.errors import Unusable
from redfirst.lab.faults.fault import DELETION, Break, Fault
from redfirst.lab.faults.matrix import FaultMatrix, FaultRun, Row, sample
from redfirst.lab.faults.pool import Pool
from redfirst.lab.faults.study import Options, Program
from redfirst.lab.faults.versions import Version, record
from redfirst.lab.progress import say
from redfirst.runners import registry

DECOYS = 5
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}|@[0-9a-f]{5,8}\b")


class MutantCase(NamedTuple):
    """One mutant, and one covered test that is the first in its chain to run the mutated method."""

    fault: str
    operator: str
    test: str
    inner: str
    """How that test broke, or `passed`."""
    covering: int
    covering_broken: int
    others: int
    """Tests that run the method, but neither cover the inner test nor share its node."""
    others_broken: int
    same_messages: bool
    mixed: bool
    """The chain has both failures and errors."""

    @property
    def violated(self) -> bool:
        return self.inner != "passed" and self.covering_broken < self.covering


class Naming(NamedTuple):
    """Where triage put the mutated method among its first cause's suspects, from 1, or 0 for nowhere."""

    fault: str
    operator: str
    unaided: int
    among_decoys: int


@dataclass
class Results:
    matrix: FaultMatrix
    figures: dict[str, int]
    cases: list[MutantCase]
    namings: list[Naming]
    lines: list[tuple[float, float]]
    """For each covered node, the length of its tests and of those that cover it directly."""
    seconds: list[tuple[float, float]]
    unnoticed: list[Row]
    """Deletions that tests ran and none noticed."""


@dataclass
class InclusionStudy:
    programs: list[Results] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def run_study(programs: Sequence[Program], options: Options, pool: Pool) -> InclusionStudy:
    study = InclusionStudy()
    for program in programs:
        try:
            run = FaultRun(record(program, program.origins[-1], options), options, pool)
            study.programs.append(_examine(run))
            study.skipped += study.programs[-1].matrix.problems()
        except Unusable as problem:
            study.skipped.append(f"{program.title(program.origins[-1])} is skipped: {problem}")
            say(study.skipped[-1])
    return study


def _examine(run: FaultRun) -> Results:
    version, options = run.version, run.options
    tests = list(run.tests)
    hierarchy = partial_order.build(version.state.suite([version.state.records[t] for t in tests]).coverage())
    inner = innermost(hierarchy)
    methods = {name: function.blocks[0] for name, function in version.functions.items()}
    covered = {method for elements in hierarchy.sets for method in elements}
    covered_names = [name for name, method in methods.items() if method in covered]
    mutants = run.mutants(covered_names)
    deletions = [fault for fault in mutants if fault.operator == DELETION]
    finer = [f for f in mutants if f.operator != DELETION and methods[f.unit] in inner and run.affected(f)]
    matrix = run.matrix([f for kind in (deletions, finer) for f in sample(kind, options.max_faults, options.seed)])
    rows = [row for row in matrix.rows if row.trial.status == "complete"]
    cases = [
        case
        for row in rows
        for node in inner.get(methods[row.fault.unit], ())
        for case in chain_cases(hierarchy, tests, node, methods[row.fault.unit], row.fault, row.trial.broken)
    ]
    lengths = {
        unit.name: len(set(unit.step_lines))
        for source in version.state.files(version.state.latest).values()
        for unit in source.units
    }
    return Results(
        matrix,
        hierarchy.stats()
        | {"methods": len(methods), "methods_covered": len(covered_names), "deletable": len(deletions)},
        cases,
        [_naming(version, tests, row, covered_names, options.seed) for row in rows if row.trial.broken],
        against_covering(hierarchy, [lengths.get(version.state.records[test].placement.unit) for test in tests]),
        against_covering(hierarchy, list(run.tests.values())),
        [row for row in rows if row.fault.operator == DELETION and not row.trial.broken],
    )


def innermost(hierarchy: InclusionGraph) -> dict[int, list[int]]:
    """For each method, the covered nodes that run it although no node that they cover does."""
    nodes: dict[int, list[int]] = {}
    for node, elements in enumerate(hierarchy.sets):
        if hierarchy.above[node]:
            for lower in hierarchy.below[node]:
                elements = elements - hierarchy.sets[lower]
            for method in elements:
                nodes.setdefault(method, []).append(node)
    return nodes


def chain_cases(
    hierarchy: InclusionGraph, tests: Sequence[str], node: int, method: int, fault: Fault, broken: Mapping[str, Break]
) -> Iterator[MutantCase]:
    uppers = set(hierarchy.covering(node))
    covering = [tests[test] for upper in uppers for test in hierarchy.nodes[upper]]
    others = [
        tests[test]
        for other, elements in enumerate(hierarchy.sets)
        if method in elements and other != node and other not in uppers
        for test in hierarchy.nodes[other]
    ]
    above = [broken[test] for test in covering if test in broken]
    messages = {_ADDRESS.sub("", how.message) for how in above}
    asserted = {how.kind == "failure" for how in above}
    counts = len(covering), len(above), len(others), sum(test in broken for test in others)
    for test in map(tests.__getitem__, hierarchy.nodes[node]):
        if how := broken.get(test):
            same = messages <= {_ADDRESS.sub("", how.message)}
            mixed = len(asserted | {how.kind == "failure"}) > 1
            yield MutantCase(fault.name, fault.operator, test, how.kind, *counts, same, mixed)
        else:
            yield MutantCase(fault.name, fault.operator, test, "passed", *counts, False, False)


def tally(cases: Sequence[MutantCase]) -> Counter[str]:
    broke = [case for case in cases if case.inner != "passed"]
    whole = [case for case in broke if not case.violated]
    return Counter(
        mutants=len({case.fault for case in cases}),
        cases=len(cases),
        all_broke=len(whole),
        covering_passed=len(broke) - len(whole),
        inner_survived=len(cases) - len(broke),
        same_messages=sum(case.same_messages for case in whole),
        different_messages=sum(not case.same_messages for case in whole),
        mixed=sum(case.mixed for case in broke),
        mutants_breaking=len({case.fault for case in broke}),
        mutants_violating=len({case.fault for case in broke if case.violated}),
        covering=sum(case.covering for case in broke),
        covering_broken=sum(case.covering_broken for case in broke),
        others=sum(case.others for case in broke),
        others_broken=sum(case.others_broken for case in broke),
    )


def against_covering(hierarchy: InclusionGraph, values: Sequence[float | None]) -> list[tuple[float, float]]:
    """For each covered node, the median of its tests' values and that of the tests directly above."""
    pairs = []
    for node, uppers in enumerate(hierarchy.above):
        own = [value for test in hierarchy.nodes[node] if (value := values[test])]
        above = [value for upper in uppers for test in hierarchy.nodes[upper] if (value := values[test])]
        if own and above:
            pairs.append((median(own), median(above)))
    return pairs


def _naming(version: Version, tests: Sequence[str], row: Row, methods: Sequence[str], seed: int) -> Naming:
    """Triage the mutant's failures, first with no change known, then with harmless changes around it."""
    state, guilty = version.state, row.fault.unit
    failing = []
    for test, how in row.trial.broken.items():
        failure = Failure(how.message, how.site, how.frames, error=how.kind != "failure")
        failing.append(state.records[test]._replace(failure=failure, history=state.records[test].history + FAILED))
    passing = [state.records[test] for test in tests if test not in row.trial.broken]
    chance = random.Random(f"{seed} {row.fault.name}")
    innocent = [method for method in methods if method != guilty]
    changed = [guilty, *chance.sample(innocent, min(DECOYS, len(innocent)))]
    chance.shuffle(changed)
    places = []
    for given in (None, Change.of([Edit(name, version.functions[name].blocks[0]) for name in changed])):
        language = registry.kind_named(state.runner).language
        first = causes(state, language, given or Change(is_open_ended=True), failing, passing)[0]
        places.append(next((n for n, suspect in enumerate(first.suspects, 1) if suspect.name == guilty), 0))
    return Naming(row.fault.name, row.fault.operator, *places)
