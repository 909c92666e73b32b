import random
from itertools import permutations

import pytest

from redfirst.core.metrics import apfd
from redfirst.core.rank.optimal import optimal

# Test 0 detects the most, but tests 1 and 2 detect everything between them.
GREEDY_TRAP = 3 * [{0, 1}, {0, 2}] + 2 * [{1}, {2}]


@pytest.mark.parametrize("seed", range(8))
def test_no_permutation_scores_higher(seed):
    chance = random.Random(seed)
    for _ in range(25):
        count = chance.randint(1, 6)
        faults = [chance.sample(range(count), chance.randint(1, min(count, 3))) for _ in range(chance.randint(1, 14))]
        order, exact = optimal(count, faults)
        assert exact
        assert sorted(order) == list(range(count))
        assert apfd(order, faults) == pytest.approx(max(apfd(p, faults) for p in permutations(range(count))))


def test_beats_greedy():
    assert optimal(3, GREEDY_TRAP) in [([1, 2, 0], True), ([2, 1, 0], True)]


def test_says_when_it_is_only_greedy():
    order, exact = optimal(3, GREEDY_TRAP, effort=0)
    assert (order[0], exact) == (0, False)


def test_many_independent_faults_are_solved_exactly():
    faults = GREEDY_TRAP + [{3 + fault // 2} for fault in range(400)]
    order, exact = optimal(300, faults)
    assert exact
    assert set(order[:2]) == {1, 2}


def test_undetected_faults_leave_the_order_alone():
    assert optimal(3, [set()]) == ([0, 1, 2], True)
