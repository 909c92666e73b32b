"""An inclusion study as HTML, CSV and JSON."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from redfirst.lab.document import (
    Folded,
    Heading,
    Part,
    Plot,
    Table,
    as_text,
    fraction,
    p_value,
    share,
    write_csv,
    write_html,
)
from redfirst.lab.faults.fault import DELETION, FINER
from redfirst.lab.reports import matrix_report, plots
from redfirst.lab.studies import statistics
from redfirst.lab.studies.inclusion import DECOYS, InclusionStudy, MutantCase, Naming, Results, tally
from redfirst.lab.studies.statistics import TooFew

FIGURES = {
    "tests": "Tests",
    "empty": "Empty tests",
    "nodes": "Nodes",
    "edges": "Edges",
    "equivalent_groups": "Groups of equivalent tests",
    "incomparable": "Incomparable nodes",
    "covered_by_another": "Nodes covered by another",
    "covered_by_none": "Nodes covered by none",
    "longest_chain": "Longest chain",
    "methods": "Methods",
    "methods_covered": "Methods that tests run",
}
TALLIES = {
    "mutants": "Mutants",
    "cases": "Cases",
    "all_broke": "All tests broke",
    "covering_passed": "The inner test broke, a covering one passed",
    "inner_survived": "The inner test survived",
    "same_messages": "All broke with the same message",
    "different_messages": "All broke, with different messages",
    "mixed": "Failures and errors mixed",
}
FATES = ("all_broke", "covering_passed", "inner_survived")
# The paper's worst study: 23 of the 183 mutants that broke the inner test.
AS_IN_THE_PAPER = 0.87
FEWEST_MUTANTS = 5


def write(study: InclusionStudy, folder: Path) -> tuple[list[str], dict[str, Any]]:
    """Write the files, and return what to print as text and as JSON."""
    programs = study.programs
    write_csv(
        folder / "cases.csv",
        ["program", *MutantCase._fields],
        [(r.matrix.program, *c) for r in programs for c in r.cases],
    )
    write_csv(
        folder / "triage.csv",
        ["program", *Naming._fields],
        [(r.matrix.program, *n) for r in programs for n in r.namings],
    )
    matrix_report.write_matrices(folder, [results.matrix for results in programs])
    figures = [_figures(results) for results in programs]
    verdict = [_verdict(own) for own in figures] or ["No result: no program could be studied."]
    tables = [
        _across("Deleted method bodies", figures, _tally_rows("deletion")),
        _across("Finer faults", figures, _tally_rows("finer")),
    ]
    parts = list(_parts(programs, figures, tables)) if programs else []
    if study.skipped:
        parts += [Heading("Skipped or in doubt"), *study.skipped]
    page = write_html(
        folder, "inclusion", "Can the test hierarchy be trusted?", [*verdict, "Mutants are not real faults."], parts
    )
    lines = [line for table in tables if programs for line in ["", *as_text(table)]]
    return [*verdict, *lines, "", f"report: {page}"], {
        "verdict": verdict,
        "programs": figures,
        "skipped": study.skipped,
        "report": str(page),
    }


def _figures(results: Results) -> dict[str, Any]:
    cases, namings = results.cases, results.namings
    return {
        "program": results.matrix.program,
        "faults": matrix_report.summary(results.matrix),
        "hierarchy": results.figures,
        "deletion": tally([case for case in cases if case.operator == DELETION]),
        "finer": tally([case for case in cases if case.operator != DELETION]),
        "operators": {name: tally([case for case in cases if case.operator == name]) for name in FINER},
        "kinds": _kinds(cases),
        "lines": _smaller(results.lines),
        "seconds": _smaller(results.seconds),
        "triage": {
            "mutants": len(namings),
            "first_unaided": sum(naming.unaided == 1 for naming in namings),
            "listed_unaided": sum(naming.unaided > 0 for naming in namings),
            "first_among_decoys": sum(naming.among_decoys == 1 for naming in namings),
        },
        "deletions": sum(r.fault.operator == DELETION and r.trial.status == "complete" for r in results.matrix.rows),
        "unnoticed": [row.fault.unit for row in results.unnoticed],
    }


def _kinds(cases: Sequence[MutantCase]) -> dict[str, Any]:
    """How often the order holds after a failure and after an error."""
    # One case stands for each mutant, as its cases are not independent.
    broke = [case for case in cases if case.inner != "passed"]
    random.Random(0).shuffle(broke)
    chosen = {case.fault: case for case in broke}.values()
    held = [
        [not case.violated for case in chosen if (case.inner == "failure") == asserted] for asserted in (True, False)
    ]
    failure, error = ((sum(side), len(side)) for side in held)
    return {"failure": failure, "error": error, **_tested(lambda: statistics.rates_differ(failure, error))}


def _smaller(pairs: Sequence[tuple[float, float]]) -> dict[str, Any]:
    less, more = sum(own < above for own, above in pairs), sum(own > above for own, above in pairs)
    ratio = median(own / above for own, above in pairs) if pairs else None
    return {
        "nodes": len(pairs),
        "less": less,
        "more": more,
        "ratio": ratio,
        **_tested(lambda: statistics.sign_test(less, more)),
    }


def _tested(test: Callable[[], float]) -> dict[str, Any]:
    try:
        return {"p": test()}
    except TooFew as reason:
        return {"message": str(reason)}


def _verdict(figures: Mapping[str, Any]) -> str:
    name, deletion, finer = figures["program"], figures["deletion"], figures["finer"]
    if not figures["hierarchy"]["edges"]:
        return f"{name}: no test covers another, so there is no hierarchy to trust or doubt."
    if deletion["mutants_breaking"] < FEWEST_MUTANTS:
        return (
            f"{name}: too few observations for a verdict. It takes {FEWEST_MUTANTS} deletions that break a covered "
            f"test, and this has {deletion['mutants_breaking']}."
        )
    held = deletion["all_broke"] / _broke(deletion)
    answer = "yes" if held >= AS_IN_THE_PAPER else "mostly" if held >= 0.5 else "no"
    return (
        f"{name}: {answer}. When a deleted method broke a test, all that cover it broke too in {_held(deletion)} "
        f"cases; with finer faults, in {_held(finer)}."
    )


def _broke(counts: Mapping[str, int]) -> int:
    return counts["all_broke"] + counts["covering_passed"]


def _held(counts: Mapping[str, int]) -> str:
    return fraction(counts["all_broke"], _broke(counts))


Cell = Callable[[Any], object]


def _across(caption: str, figures: Sequence[Mapping[str, Any]], rows: Mapping[str, Cell]) -> Table:
    """A table with a column for each program."""
    columns = ["", *(own["program"] for own in figures)]
    return Table(caption, columns, [[title, *map(cell, figures)] for title, cell in rows.items()])


def _at(group: str, key: str, shown: Cell = str) -> Cell:
    return lambda figures: shown(figures[group][key])


def _tally_rows(kind: str) -> dict[str, Cell]:
    return {title: _at(kind, key) for key, title in TALLIES.items()} | {
        "Mutants that broke the order in some case": lambda f: fraction(
            f[kind]["mutants_violating"], f[kind]["mutants_breaking"]
        ),
        "Covering tests that broke with the inner one": lambda f: share(
            f[kind]["covering_broken"], f[kind]["covering"]
        ),
        "Other tests of the method that did": lambda f: share(f[kind]["others_broken"], f[kind]["others"]),
    }


def _significance(group: str) -> Cell:
    return lambda f: p_value(f[group]["p"]) if "p" in f[group] else "too few observations"


def _size_rows(group: str, less: str, more: str) -> dict[str, Cell]:
    return {
        less: lambda f: fraction(f[group]["less"], f[group]["nodes"]),
        more: lambda f: fraction(f[group]["more"], f[group]["nodes"]),
        f"Median ratio of {group}": _at(group, "ratio", lambda ratio: "n/a" if ratio is None else f"{ratio:.2f}"),
        f"Sign test of {group}": _significance(group),
    }


def _parts(
    programs: Sequence[Results], figures: Sequence[Mapping[str, Any]], tallies: Sequence[Table]
) -> Iterator[Part]:
    yield Heading("The experiment of Gälli, Nierstrasz and Wuyts")
    yield (
        "A case is a test that another covers, with a mutant of a method that it runs and no test below it does. "
        "In the paper's three studies, the inner test broke while a covering one passed in 3 of 46, 23 of 251 and "
        "3 of 41 cases."
    )
    bars = [
        (f"{f['program']}, {kind}", [f[kind][fate] for fate in FATES])
        for f in figures
        for kind in ("deletion", "finer")
        if f[kind]["cases"]
    ]
    if bars:
        yield Plot("cases", "What became of each case", plots.stacked_shares(bars, [TALLIES[fate] for fate in FATES]))
    yield tallies[0]
    yield Heading("Do finer faults respect the order?")
    yield tallies[1]
    by_operator = {name: _at("operators", name, _held) for name in FINER}
    yield _across("Cases in which all covering tests broke with the inner one", figures, by_operator)
    yield Heading("Do errors differ from failures?")
    yield _across(
        "Mutants for which all covering tests broke with the inner one, taking one case of each at random",
        figures,
        {
            "The inner test failed an assertion": _at("kinds", "failure", lambda pair: fraction(*pair)),
            "It raised an error, hung or crashed": _at("kinds", "error", lambda pair: fraction(*pair)),
            "Fisher's exact test": _significance("kinds"),
        },
    )
    yield Heading("Are more specific tests smaller and quicker?")
    sizes = _size_rows("lines", "Fewer lines", "More lines") | _size_rows("seconds", "Quicker", "Slower")
    yield _across("Covered nodes against the tests directly above them", figures, sizes)
    yield Heading("Does triage name the mutated method?")
    namings = {
        f"First suspect, among {DECOYS} harmless changes": "first_among_decoys",
        "First suspect, with no change known": "first_unaided",
        "Any suspect of the first cause, with no change known": "listed_unaided",
    }
    rows = [
        [title, *(fraction(f["triage"][key], f["triage"]["mutants"]) for f in figures)]
        for title, key in namings.items()
    ]
    yield Table("Detected mutants", tallies[0].columns, rows)
    yield Heading("Methods whose deletion no test notices")
    for results, own in zip(programs, figures, strict=True):
        title = f"{own['program']}: {fraction(len(own['unnoticed']), own['deletions'])}"
        listed = [(row.fault.unit, row.fault.line, row.ran) for row in results.unnoticed]
        yield (
            Folded(title, [Table("Run by tests, and not missed", ["Method", "Line", "Tests run"], listed)])
            if listed
            else title
        )
    yield Heading("The hierarchy and the fault runs")
    yield _across(
        "The hierarchy of the sound tests", figures, {title: _at("hierarchy", key) for key, title in FIGURES.items()}
    )
    yield matrix_report.overview([results.matrix for results in programs])
