"""The expected values are those printed in Tables 3 to 5 of Do, Rothermel and Kinnear."""

import random

import pandas
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from redfirst.lab.studies import statistics
from redfirst.lab.studies.statistics import Anova, Sample, Term, TooFew


def test_the_papers_critical_points():
    assert statistics.dunnett_critical(6, 123) == pytest.approx(2.603, abs=0.002)
    assert statistics.tukey_critical(6, 105) == pytest.approx(2.903, abs=0.001)


@pytest.mark.parametrize("freedom", [4, 20, 500])
def test_one_comparison_is_a_t_test(freedom):
    assert statistics.dunnett_critical(1, freedom) == pytest.approx(stats.t.ppf(0.975, freedom), abs=0.002)


def test_the_papers_f_test():
    term = statistics.f_test("Technique", 7943, 6, Term("Residuals", 77584, 123))
    assert (round(term.f, 2), round(term.p, 3)) == (2.10, 0.058)


def test_the_papers_comparisons_with_untreated():
    means = {"T1": 0, "T4": 15.0, "T5": 44.6, "T6": 14.6, "T7": 43.0, "T8": 19.3, "T9": 31.8}
    contrasts = statistics.dunnett(Anova([Term("Residuals", 728 * 123, 123)], means, 19), "T1").contrasts
    t5 = contrasts[1]
    assert (round(t5.error, 2), round(t5.low, 1), round(t5.high, 1)) == (8.75, 21.8, 67.4)
    assert [c.first for c in contrasts if c.significant] == ["T5", "T7", "T9"]


def test_the_papers_pairwise_comparisons():
    means = {"T4": 0, "T5": 29.7, "T6": -0.332, "T7": 28.1, "T8": 4.34, "T9": 16.8}
    contrasts = statistics.tukey(Anova([Term("Residuals", 71112, 105)], means, 19)).contrasts
    assert round(contrasts[0].error, 2) == 8.44
    significant = [f"{c.first}-{c.second}" for c in contrasts if c.significant]
    assert significant == ["T4-T5", "T4-T7", "T5-T6", "T5-T8", "T6-T7"]


def samples(versions, groups=7):
    chance = random.Random(1)
    return [
        Sample(f"T{group}", f"P{program}", chance.gauss(50 + 3 * group + 5 * program, 10))
        for program, count in enumerate(versions)
        for _ in range(count)
        for group in range(groups)
    ]


def test_the_papers_design_gives_the_reference_table():
    data = samples([8, 3, 5, 3])
    terms = statistics.anova(data).terms
    reference = anova_lm(ols("value ~ group + program", pandas.DataFrame(data)).fit(), typ=2)
    assert [term.freedom for term in terms] == [6, 3, 123]
    assert [term.squares for term in terms] == pytest.approx(list(reference["sum_sq"]))
    assert [term.p for term in terms[:2]] == pytest.approx(list(reference["PR(>F)"])[:2])


def test_one_program_is_a_one_way_analysis():
    data = samples([5], groups=3)
    model = statistics.anova(data)
    groups = [[s.value for s in data if s.group == group] for group in model.means]
    assert [term.source for term in model.terms] == ["Technique", "Residuals"]
    assert model.terms[0].p == pytest.approx(stats.f_oneway(*groups).pvalue)
    low = stats.tukey_hsd(*groups).confidence_interval().low[0, 1]
    assert statistics.tukey(model).contrasts[0].low == pytest.approx(low)


def test_too_little_data_is_a_message():
    with pytest.raises(TooFew, match="there are 2"):
        statistics.anova(samples([2]))
    with pytest.raises(TooFew, match="do not vary"):
        statistics.anova([sample._replace(value=50) for sample in samples([4])])
    with pytest.raises(TooFew):
        statistics.sign_test(5, 0)
    with pytest.raises(TooFew):
        statistics.rates_differ((1, 4), (10, 100))
