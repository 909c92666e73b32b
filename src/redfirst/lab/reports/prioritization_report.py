"""A prioritization study as HTML, CSV and JSON."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from redfirst.lab.document import Folded, Heading, Part, Plot, Table, as_text, write_csv, write_html
from redfirst.lab.reports import matrix_report, plots
from redfirst.lab.studies.analysis import PAIRWISE, EffectTest, StudyAnalysis, by_stratum
from redfirst.lab.studies.prioritization import GRANULARITIES, Observation, PrioritizationStudy
from redfirst.lab.studies.scoring import TECHNIQUES, label, score_table
from redfirst.lab.studies.statistics import Anova, TooFew

MEASURES = ("apfd", "apfdc", "first_failure")
COLUMNS = ["program", "version", "granularity", "technique", *MEASURES, "tests", "faults", "exact"]
HINDSIGHT = "The orders were given each version's own coverage, which a real run does not have."
CAVEAT = "Mutants are not real faults, and the times come from the runs of this study."


def write(study: PrioritizationStudy, folder: Path) -> tuple[list[str], dict[str, Any]]:
    """Write the files, and return what to print as text and as JSON."""
    write_csv(folder / "observations.csv", COLUMNS, list(map(_row, study.observations)))
    stratified = [(name, *_row(observation)) for name, found in study.strata.items() for observation in found]
    write_csv(folder / "strata.csv", ["detected_by", *COLUMNS], stratified)
    matrices = [pair.matrix for pair in study.pairs]
    matrix_report.write_matrices(folder, matrices)
    analysis = StudyAnalysis(study.observations)
    data: dict[str, Any] = {
        "pairs": [matrix_report.summary(p.matrix) | {"previous": p.previous, "fates": p.fates} for p in study.pairs],
        "skipped": study.skipped,
        "design": study.design._asdict(),
    }
    verdict = ["No recommendation: no version gave a usable fault. The reasons are below."]
    parts: list[Part] = []
    lines = []
    if study.observations:
        verdict = [*analysis.recommendation(), CAVEAT]
        verdict += ["Only the tests that both versions of a pair have were used."] * (study.design.tests == "common")
        verdict += [HINDSIGHT] * (study.design.coverage == "own")
        parts += _results(study, analysis)
        lines = ["", *as_text(score_table("Means at test-method level", analysis.means("method")))]
        data |= _figures(analysis)
        data["strata"] = {name: stratum._asdict() for name, stratum in by_stratum(study.strata).items()}
    parts += [Heading("Versions and faults"), _pairs(study), matrix_report.overview(matrices)]
    if study.skipped:
        parts += [Heading("Skipped or in doubt"), *study.skipped]
    page = write_html(folder, "prioritization", "Which test order finds faults first?", verdict, parts)
    return [*verdict, *lines, "", f"report: {page}"], {"recommendation": verdict, **data, "report": str(page)}


def _row(o: Observation) -> tuple[object, ...]:
    return *o[:4], *(round(getattr(o.score, m), 4) for m in MEASURES), o.tests, o.faults, int(o.score.exact)


def strata_table(strata: Mapping[str, Sequence[Observation]]) -> Table:
    found = by_stratum(strata)
    rows: list[list[object]] = [["Faults", *(stratum.faults for stratum in found.values())]]
    rows += [[label(name), *(f"{stratum.apfd[name]:.1f}" for stratum in found.values())] for name in TECHNIQUES]
    caption = "APFD at test-method level, by the share of the tests that detect a fault. Each fault counts once."
    return Table(caption, ["", *found], rows)


def _results(study: PrioritizationStudy, analysis: StudyAnalysis) -> Iterator[Part]:
    yield Heading("Scores")
    yield (
        "Each observation is one order on one version. APFD is how early "
        "faults are found, counting tests; APFDc counts time. Higher is better. Time to first failure is the share "
        "of the suite's time until a fault shows. Where chance enters, a score is the mean over "
        f"{study.chance.seeds} seeds, or for the random order {len(study.chance.seeds_for('random'))}. "
        "The optimal order knows the faults, and is optimal for APFD alone."
    )
    for granularity in GRANULARITIES:
        yield score_table(f"Means at test-{granularity} level", analysis.means(granularity))
    yield strata_table(study.strata)
    yield _boxes(analysis, "apfd", "all programs", None)
    curves = {g: {name: score.curve for name, score in analysis.means(g).items()} for g in GRANULARITIES}
    yield Plot("detection", "Faults detected as the suite runs, averaged over versions", plots.detection_curves(curves))
    if len(analysis.programs) > 1:
        for number, program in enumerate(analysis.programs, 1):
            tables = [score_table(f"Means at test-{g} level", analysis.means(g, program)) for g in GRANULARITIES]
            yield Folded(program, [_boxes(analysis, f"apfd-{number}", program, program), *tables])
    yield Heading("Beside Do, Rothermel and Kinnear")
    columns = ["Question", "The paper", "This study"]
    yield Table("APFD at test-method level, unless classes are named; 5% significance", columns, analysis.findings(), 3)
    yield Heading("Analysis of APFD")
    for (granularity, control), test in analysis.tests.items():
        against = (
            "the heuristics with each other (Tukey)"
            if control == PAIRWISE
            else f"{control} with the heuristics (Dunnett)"
        )
        title = f"Test-{granularity} level: {against}"
        yield Folded(title, [str(test)] if isinstance(test, TooFew) else list(_test_tables(test)))
    yield _granularity_table(analysis.granularity)


def _boxes(analysis: StudyAnalysis, name: str, title: str, program: str | None) -> Plot:
    panels = {g: {t: [s.apfd for s in analysis.scores(g, t, program)] for t in TECHNIQUES} for g in GRANULARITIES}
    caption = f"APFD across versions, {title}. Grey: controls. Blue: the paper's heuristics. Red: redfirst's own."
    return Plot(name, caption, plots.box_plots(panels))


def _test_tables(test: EffectTest) -> Iterator[Table]:
    terms = [
        (t.source, f"{t.squares:.0f}", t.freedom, f"{t.mean_square:.1f}", "" if t.f is None else f"{t.f:.2f}", _p(t.p))
        for t in test.model.terms
    ]
    yield Table("ANOVA", ["Source", "SS", "d.f.", "MS", "F", "p"], terms)
    contrasts = [
        (f"{label(c.first)} less {label(c.second)}", *(f"{v:.2f}" for v in c[2:]), "yes" if c.significant else "")
        for c in test.comparisons.contrasts
    ]
    columns = ["Comparison", "Estimate", "Std. error", "Lower bound", "Upper bound", "Significant"]
    yield Table(f"Critical point {test.comparisons.critical:.3f}", columns, contrasts)


def _granularity_table(models: Mapping[str, Anova | TooFew]) -> Part:
    rows = [
        (label(name), f"{m.means['method']:.1f}", f"{m.means['class']:.1f}", f"{m.terms[0].f:.2f}", _p(m.terms[0].p))
        for name, m in models.items()
        if isinstance(m, Anova)
    ]
    title = "Test-method against test-class level"
    return Table(title, ["Order", "Method", "Class", "F", "p"], rows) if rows else f"{title}: {models['untreated']}"


def _p(p: float | None) -> str:
    return "" if p is None else "< 0.0001" if p < 0.0001 else f"{p:.4f}"


def _pairs(study: PrioritizationStudy) -> Table:
    columns = ["Program", "From", "To", "Test classes", "New tests", "Functions changed", "Added", "Deleted"]
    rows = [
        [
            *(p.matrix.program, p.previous, p.matrix.version, p.classes, p.new_tests),
            *(p.changed[status] for status in ("changed", "added", "deleted")),
            *(p.fates[fate] for fate in ("undetected", "too easy", "used")),
        ]
        for p in study.pairs
    ]
    caption = "Version pairs. A fault is too easy if over 20% of the tests detect it at both granularities."
    return Table(caption, [*columns, "Faults undetected", "Too easy", "Used"], rows, 3)


def _figures(analysis: StudyAnalysis) -> dict[str, Any]:
    def model(found: Anova | TooFew) -> dict[str, Any]:
        return {"message": str(found)} if isinstance(found, TooFew) else {"anova": [t._asdict() for t in found.terms]}

    tests: dict[str, Any] = {granularity: {} for granularity in GRANULARITIES}
    for (granularity, control), test in analysis.tests.items():
        tests[granularity][control] = model(test if isinstance(test, TooFew) else test.model)
        if isinstance(test, EffectTest):
            contrasts = [c._asdict() | {"significant": c.significant} for c in test.comparisons.contrasts]
            tests[granularity][control] |= {"critical": test.comparisons.critical, "comparisons": contrasts}
    return {
        "best": analysis.best()[0],
        "means": {
            g: {m: {name: getattr(score, m) for name, score in analysis.means(g).items()} for m in MEASURES}
            for g in GRANULARITIES
        },
        "findings": [dict(zip(("question", "paper", "here"), row, strict=True)) for row in analysis.findings()],
        "analysis": tests,
        "granularity": {name: model(found) for name, found in analysis.granularity.items()},
    }
