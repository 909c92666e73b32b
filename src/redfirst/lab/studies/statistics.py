"""The analysis of Do, Rothermel and Kinnear: a two-way ANOVA, then Dunnett's or Tukey's comparisons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats
from statsmodels.regression.linear_model import OLS

ALPHA = 0.05
FEWEST_PER_GROUP = 3


class TooFew(Exception):
    """The data cannot support a statistic. The message stands in its place."""


class Sample(NamedTuple):
    group: str
    program: str
    value: float


class Term(NamedTuple):
    """One row of an ANOVA table."""

    source: str
    squares: float
    freedom: int
    f: float | None = None
    p: float | None = None

    @property
    def mean_square(self) -> float:
        return self.squares / self.freedom


class Contrast(NamedTuple):
    first: str
    second: str
    estimate: float
    error: float
    low: float
    high: float

    @property
    def significant(self) -> bool:
        return self.low > 0 or self.high < 0


class Comparisons(NamedTuple):
    critical: float
    contrasts: list[Contrast]


@dataclass(frozen=True)
class Anova:
    terms: list[Term]
    """The factor, the program if there are several, and the residual."""
    means: dict[str, float]
    size: int
    """Observations per group."""

    @property
    def residual(self) -> Term:
        return self.terms[-1]


def anova(samples: Sequence[Sample], factor: str = "Technique") -> Anova:
    """Fit group + program, with no interaction. Every group must have been observed on the same versions."""
    groups = list(dict.fromkeys(sample.group for sample in samples))
    programs = list(dict.fromkeys(sample.program for sample in samples))
    size = len(samples) // max(len(groups), 1)
    if size < FEWEST_PER_GROUP or len(groups) < 2:
        raise TooFew(
            f"Too few observations: this needs at least {FEWEST_PER_GROUP} version pairs with a usable "
            f"fault, and there {'is' if size == 1 else 'are'} {size}. Give more versions."
        )
    values = np.array([sample.value for sample in samples])
    by_group = np.array([[sample.group == group for group in groups] for sample in samples], float)
    by_program = np.array([[sample.program == name for name in programs[1:]] for sample in samples], float)
    total = float(((values - values.mean()) ** 2).sum())
    after_groups = float(OLS(values, by_group).fit().ssr)
    full = OLS(values, np.hstack([by_group, by_program])).fit()
    residual = Term("Residuals", float(full.ssr), round(full.df_resid))
    if residual.squares < 1e-9:
        raise TooFew("The scores do not vary between versions, so there is no error to test against.")
    terms = [f_test(factor, max(total - after_groups, 0.0), len(groups) - 1, residual)]
    if len(programs) > 1:
        terms.append(f_test("Program", max(after_groups - full.ssr, 0.0), len(programs) - 1, residual))
    means = {group: fmean(s.value for s in samples if s.group == group) for group in groups}
    return Anova([*terms, residual], means, size)


def f_test(source: str, squares: float, freedom: int, residual: Term) -> Term:
    f = float(squares / freedom / residual.mean_square)
    return Term(source, float(squares), freedom, f, float(stats.f.sf(f, freedom, residual.freedom)))


def dunnett(model: Anova, control: str) -> Comparisons:
    """Compare each group with the control, on the two-way model's residual."""
    pairs = [(group, control) for group in model.means if group != control]
    return _compare(model, pairs, dunnett_critical(len(pairs), model.residual.freedom))


def tukey(model: Anova) -> Comparisons:
    """Compare all pairs of groups, on the two-way model's residual."""
    pairs = list(combinations(model.means, 2))
    return _compare(model, pairs, tukey_critical(len(model.means), model.residual.freedom))


def _compare(model: Anova, pairs: Sequence[tuple[str, str]], critical: float) -> Comparisons:
    error = math.sqrt(2 * model.residual.mean_square / model.size)
    estimates = [(first, second, model.means[first] - model.means[second]) for first, second in pairs]
    margin = critical * error
    return Comparisons(critical, [Contrast(a, b, d, error, d - margin, d + margin) for a, b, d in estimates])


@cache
def tukey_critical(groups: int, freedom: int) -> float:
    return float(stats.studentized_range.ppf(1 - ALPHA, groups, freedom)) / math.sqrt(2)


@cache
def dunnett_critical(comparisons: int, freedom: int) -> float:
    """The two-sided point for equal groups, by quadrature: SciPy's multivariate t is only simulated."""
    control, control_weights = np.polynomial.hermite_e.hermegauss(64)
    control_weights = control_weights / control_weights.sum()
    quantiles, scale_weights = np.polynomial.legendre.leggauss(256)
    scales = np.sqrt(stats.chi2.ppf((quantiles + 1) / 2, freedom) / freedom)[:, None]

    def excess(point: float) -> float:
        reach = math.sqrt(2) * point * scales
        within = special.ndtr(control + reach) - special.ndtr(control - reach)
        return float(scale_weights / 2 @ within**comparisons @ control_weights) - (1 - ALPHA)

    return float(optimize.brentq(excess, 1, 100))


def sign_test(wins: int, losses: int) -> float:
    """The two-sided p-value that wins and losses are equally likely."""
    # With fewer than six, not even a clean sweep reaches the 5% level.
    if wins + losses < 6:
        raise TooFew(f"Too few observations: a sign test needs 6 that differ, and has {wins + losses}.")
    return float(stats.binomtest(wins, wins + losses).pvalue)


def rates_differ(first: tuple[int, int], second: tuple[int, int]) -> float:
    """Fisher's exact p-value for two rates, each given as hits and trials."""
    if (fewest := min(first[1], second[1])) < 5:
        raise TooFew(f"Too few observations: each side needs 5, and one has {fewest}.")
    return float(stats.fisher_exact([[hits, trials - hits] for hits, trials in (first, second)]).pvalue)
