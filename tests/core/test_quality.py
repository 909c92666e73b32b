"""The order and triage on generated faults. These show that each weight has its effect, and not what it is worth.

benchmarks/python/heuristics.py judges the weights on real failures.
"""

import runpy
from pathlib import Path
from statistics import mean

import pytest

from redfirst.core.rank import affinity, head, smart
from redfirst.core.triage import evidence
from redfirst.core.triage.causes import triage

# These projects have no text, so the weights that need some are not here.
ORDERING = [
    (smart, "LINKED", 0),
    (smart, "UNLINKED", 0),
    (smart, "RECENT_FAILURE", 0),
    (affinity, "WORDS", 0),
    (smart, "MAX_FRESH", 0),
    (head, "SIMILARITY", 0),
]
TRIAGE = [
    (evidence, "FUNCTION_ONLY", 1),
    (evidence, "LINKED", 0),
    (evidence, "UNLINKED", 0),
    (evidence, "IN_TRACEBACK", 1),
    (evidence, "PER_SHARED_WORD", 0),
]


@pytest.fixture(scope="module")
def cases():
    return runpy.run_path(str(Path(__file__).with_name("generated.py")))["cases"](420)


def time_to_first_failure(cases):
    """The mean share of the suite's time."""

    def share(case):
        order = smart.smart(case.suite, case.change).order
        seconds = [case.suite.tests[index].duration for index in order]
        return sum(seconds[: min(map(order.index, case.failing)) + 1]) / sum(seconds)

    return mean(map(share, cases))


def rank_of_the_guilty(cases):
    """The mean of 1 for the first suspect, 1/2 for the second, and so on."""

    def score(case):
        passing = [test for index, test in enumerate(case.suite.tests) if index not in case.failing]
        causes = triage(list(case.failing.values()), passing, case.suite.functions, case.change, lambda _: None)
        names = [suspect.name for suspect in causes[0].suspects]
        return 1 / (names.index(case.guilty) + 1) if case.guilty in names else 0

    return mean(score(case) for case in cases if case.guilty)


@pytest.fixture(scope="module")
def with_all(cases):
    return time_to_first_failure(cases), rank_of_the_guilty(cases)


def test_the_results_are_good_with_all_heuristics(with_all):
    share, rank = with_all
    assert share < 0.1
    assert rank > 0.7


@pytest.mark.parametrize(("module", "name", "off"), ORDERING, ids=[name for _, name, _ in ORDERING])
def test_the_first_failure_comes_later_without(module, name, off, cases, with_all, monkeypatch):
    monkeypatch.setattr(module, name, off)
    assert time_to_first_failure(cases) > with_all[0]


@pytest.mark.parametrize(("module", "name", "off"), TRIAGE, ids=[name for _, name, _ in TRIAGE])
def test_the_guilty_edit_ranks_lower_without(module, name, off, cases, with_all, monkeypatch):
    monkeypatch.setattr(module, name, off)
    assert rank_of_the_guilty(cases) < with_all[1]
