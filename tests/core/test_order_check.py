"""The order check on simulated suites, against simply running them in their own order."""

import random

import pytest

from redfirst.core.model.suite import Record
from redfirst.core.triage.order_check import OrderCheck
from redfirst.core.triage.turns import Turns

NAMES = [f"test_{number // 4}.py::test_{number}" for number in range(16)]
RECORDS = [Record(name, placement=Record(name).placement._replace(module=name.partition("::")[0])) for name in NAMES]


class Suite:
    """The edit breaks one test. Another passes unless `spoils` says otherwise of the tests before it."""

    def __init__(self, broken, victim=None, spoils=None, is_cheap=True):
        self.broken, self.victim, self.spoils, self.trials, self.cheap = broken, victim, spoils, [], is_cheap

    def outcomes(self, order, is_edited=True):
        return {
            name: not (is_edited and name in self.broken) and not (name == self.victim and self.spoils(order[:turn]))
            for turn, name in enumerate(order)
        }

    def run(self, tests, load=()):
        self.trials.append(list(tests))
        return self.outcomes(list(tests))

    def run_earlier(self, tests, load=()):
        self.trials.append(list(tests))
        return self.outcomes(list(tests), is_edited=False)

    def is_cheap(self, seconds):
        return self.cheap

    def has_time_for(self, seconds):
        return True

    def check(self, processes, groups=None):
        passed = {name: outcome for ran in processes for name, outcome in self.outcomes(ran).items()}
        groups = groups or [[name] for name in passed if not passed[name]]
        check = OrderCheck(self, RECORDS, Turns(NAMES, processes, True), passed, (), (), ())
        return passed, {finding.test: finding for finding in check.findings(groups)}


def dependency(kind, rng):
    """The victim, the tests to name, and its rule. In the suite's own order it passes."""
    first, second, third = sorted(rng.sample(NAMES, 3), key=NAMES.index)

    def is_left_dirty(before):
        return first in before and second not in before[before.index(first) :]

    return {
        "polluted": (first, {second}, lambda before: second in before),
        "polluted by two": (first, {second, third}, lambda before: second in before and third in before),
        "needs": (second, {first}, lambda before: first not in before),
        "needs two": (third, {first, second}, lambda before: not {first, second} <= set(before)),
        "cleaned up": (third, {first}, is_left_dirty),
        "needs and polluted": (second, {first, third}, lambda before: first not in before or third in before),
    }[kind]


@pytest.mark.parametrize("is_cheap", [True, False])
@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    "kind", ["polluted", "polluted by two", "needs", "needs two", "cleaned up", "needs and polluted"]
)
def test_the_verdict_is_that_of_the_own_order_and_the_named_tests_are_guilty(kind, workers, is_cheap):
    rng, cleared = random.Random(kind), 0
    for _ in range(150):
        victim, guilty, spoils = dependency(kind, rng)
        suite = Suite({rng.choice(NAMES)}, victim, spoils, is_cheap)
        ours = rng.sample(NAMES, len(NAMES))
        passed, findings = suite.check([ours[worker::workers] for worker in range(workers)])
        assert {
            name: passed[name] != bool(name in findings and findings[name].others) for name in NAMES
        } == suite.outcomes(NAMES)
        for finding in (finding for finding in findings.values() if finding.others):
            assert set(finding.others) <= guilty
            assert suite.outcomes(list(finding.sequence))[victim]
            cleared += 1
    assert cleared > 2


def test_a_real_cause_takes_two_trials_of_one_test_and_one_if_that_ran_first():
    for broken, trials in ((NAMES[5:12], 2), (NAMES[-1:], 1)):
        suite = Suite(set(broken))
        _, findings = suite.check([NAMES[::-1]], [broken])
        assert {name: finding.kind for name, finding in findings.items()} == dict.fromkeys(broken, "stands")
        assert suite.trials == [suite.trials[0][:1]] * trials


def test_a_victim_that_triage_put_with_real_failures_is_found():
    suite = Suite(set(NAMES[12:]), NAMES[2], lambda before: NAMES[9] in before)
    _, findings = suite.check([NAMES[::-1]], [[*NAMES[12:], NAMES[2]]])
    assert {name: list(finding.others) for name, finding in findings.items() if finding.kind != "stands"} == {
        NAMES[2]: [NAMES[9]]
    }


def test_a_test_that_fails_by_chance_is_seldom_cleared():
    rng, cleared = random.Random(1), 0
    for _ in range(400):
        _, findings = Suite(set(), NAMES[3], lambda _: rng.random() < 0.5).check([NAMES[::-1]])
        cleared += any(finding.others for finding in findings.values())
    assert cleared < 8
