"""What a prioritization study shows: the paper's tests, its findings tried again, and a recommendation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from redfirst.lab.document import p_value
from redfirst.lab.studies import scoring, statistics
from redfirst.lab.studies.prioritization import GRANULARITIES, Observation
from redfirst.lab.studies.scoring import HEURISTICS, OPTIMAL, TECHNIQUES, Score
from redfirst.lab.studies.statistics import ALPHA, Anova, Comparisons, Sample, TooFew
from redfirst.report.text import counted

CONTROLS = ("untreated", "random")
PAIRWISE = "pairwise"


class EffectTest(NamedTuple):
    model: Anova
    comparisons: Comparisons


class Stratum(NamedTuple):
    faults: int
    apfd: dict[str, float]
    """For each technique, at test-method level."""


def by_stratum(strata: Mapping[str, Sequence[Observation]]) -> dict[str, Stratum]:
    """A version has few faults in a stratum, so it counts by their number. Empty strata are left out."""
    found = {}
    for name, observations in strata.items():
        sums: defaultdict[str, float] = defaultdict(float)
        faults = 0
        for o in (o for o in observations if o.granularity == "method"):
            sums[o.technique] += o.score.apfd * o.faults
            faults += o.faults * (o.technique == OPTIMAL)
        if faults:
            found[name] = Stratum(faults, {technique: total / faults for technique, total in sums.items()})
    return found


class StudyAnalysis:
    def __init__(self, observations: Sequence[Observation]) -> None:
        self.observations = observations
        self.programs = list(dict.fromkeys(o.program for o in observations))

    def scores(self, granularity: str, technique: str, program: str | None = None) -> list[Score]:
        return [
            o.score
            for o in self.observations
            if (o.granularity, o.technique) == (granularity, technique) and program in (None, o.program)
        ]

    def means(self, granularity: str, program: str | None = None) -> dict[str, Score]:
        return {name: scoring.mean(self.scores(granularity, name, program)) for name in TECHNIQUES}

    @cached_property
    def tests(self) -> dict[tuple[str, str], EffectTest | TooFew]:
        """By granularity and control. Without a control, all pairs of heuristics are compared."""
        return {(g, control): self._test(g, control) for g in GRANULARITIES for control in (*CONTROLS, PAIRWISE)}

    def _test(self, granularity: str, control: str) -> EffectTest | TooFew:
        samples = [
            Sample(o.technique, o.program, o.score.apfd)
            for o in self.observations
            if o.granularity == granularity and o.technique in (control, *HEURISTICS)
        ]
        try:
            model = statistics.anova(samples)
        except TooFew as reason:
            return reason
        return EffectTest(model, statistics.tukey(model) if control == PAIRWISE else statistics.dunnett(model, control))

    @cached_property
    def granularity(self) -> dict[str, Anova | TooFew]:
        """For each technique, class against method level."""
        found: dict[str, Anova | TooFew] = {}
        for name in TECHNIQUES:
            samples = [Sample(o.granularity, o.program, o.score.apfd) for o in self.observations if o.technique == name]
            try:
                found[name] = statistics.anova(samples, "Granularity")
            except TooFew as reason:
                found[name] = reason
        return found

    def findings(self) -> list[tuple[str, str, str]]:
        """Each question of the paper, its answer there, and its answer here."""
        feedback = [("block-addtl", "block-total"), ("method-addtl", "method-total")]
        blocks = [("block-total", "method-total"), ("block-addtl", "method-addtl")]
        change = [("method-diff-total", "method-total"), ("method-diff-addtl", "method-addtl")]
        return [
            (
                "Which beat the suite's own order?",
                "T5, T7 and T9, by 32 to 45 points",
                self._winners("method", "untreated"),
            ),
            ("Which beat a random order?", "T5 and T7, by 21 to 23 points", self._winners("method", "random")),
            ("Does feedback help?", "Yes, by 28 to 30 points", self._differences(feedback)),
            ("Are blocks better than methods?", "No significant difference", self._differences(blocks)),
            ("Does change information help?", "No significant difference", self._differences(change)),
            ("Which beat a random order of classes?", "None", self._winners("class", "random")),
            ("Where does granularity matter?", "T5 and T7 do better with methods", self._granularity_effects()),
        ]

    def _winners(self, granularity: str, control: str) -> str:
        test = self.tests[granularity, control]
        if isinstance(test, TooFew):
            return str(test)
        found = [c for c in test.comparisons.contrasts if c.significant]
        better = ", ".join(f"{_code(c.first)} by {c.estimate:.1f}" for c in found if c.estimate > 0) or "None"
        worse = ", ".join(f"{_code(c.first)} by {-c.estimate:.1f}" for c in found if c.estimate < 0)
        return f"{better}; worse: {worse}" if worse else better

    def _differences(self, pairs: Sequence[tuple[str, str]]) -> str:
        test = self.tests["method", PAIRWISE]
        if isinstance(test, TooFew):
            return str(test)
        significant = {frozenset(c[:2]) for c in test.comparisons.contrasts if c.significant}
        means = test.model.means
        return "; ".join(
            f"{_code(a)} less {_code(b)}: {means[a] - means[b]:+.1f}, "
            f"{'' if {a, b} in significant else 'not '}significant"
            for a, b in pairs
        )

    def _granularity_effects(self) -> str:
        models = {name: model for name in HEURISTICS if isinstance(model := self.granularity[name], Anova)}
        if not models:
            return str(self.granularity[HEURISTICS[0]])
        effects = [
            f"{_code(name)} {model.means['method'] - model.means['class']:+.1f} with methods"
            for name, model in models.items()
            if (model.terms[0].p or 0) < ALPHA
        ]
        return ", ".join(effects) or "Nowhere significantly"

    def best(self, granularity: str = "method", program: str | None = None) -> list[str]:
        """The orders that one can really use, soonest failure first. The suite's own wins a tie."""
        means = self.means(granularity, program)
        return sorted((name for name in TECHNIQUES if name != OPTIMAL), key=lambda n: round(means[n].first_failure, 6))

    def recommendation(self) -> list[str]:
        means = self.means("method")
        best, second, *_ = self.best()
        if best == "untreated":
            return [
                f"Keep the suite's own order: it shows a fault after {means[best].first_failure:.1f}% of the "
                "suite's time, and no other order is sooner.",
                self._evidence(best, second),
            ]
        sentences = [
            f"Use --order {best}. On average it shows a fault after {means[best].first_failure:.1f}% of the suite's "
            f"time, against {means['untreated'].first_failure:.1f}% in the suite's own order.",
            self._evidence(best, "untreated"),
        ]
        if second != "untreated":
            sentences.append(
                f"The runner-up is {second}, at {means[second].first_failure:.1f}%. {self._evidence(best, second)}"
            )
        whole = self.best("class")[0]
        sentences.append(
            f"If test classes must stay whole, {whole} is best, at {self.means('class')[whole].first_failure:.1f}%."
        )
        if len(self.programs) > 1:
            sentences.append(f"By program: {'; '.join(f'{p}, {self.best(program=p)[0]}' for p in self.programs)}.")
        return sentences

    def _evidence(self, one: str, other: str) -> str:
        pairs = list(zip(self.scores("method", one), self.scores("method", other), strict=True))
        wins = sum(a.first_failure < b.first_failure for a, b in pairs)
        losses = sum(a.first_failure > b.first_failure for a, b in pairs)
        record = f"{one} was sooner than {other} in {wins} of {counted(len(pairs), 'version pair')}"
        try:
            p = statistics.sign_test(wins, losses)
        except TooFew:
            return f"{record}: too few to rule out chance, so give more versions."
        return f"{record}, which {'is unlikely to' if p < ALPHA else 'may'} be chance (sign test, {p_value(p)})."


def _code(technique: str) -> str:
    return scoring.label(technique).partition(" ")[0]
