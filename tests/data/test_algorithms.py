"""The orders, the hierarchy and the scores against their definitions, written out naively."""

import random

import pytest
from pyroaring import FrozenBitMap

from redfirst.core import hierarchy, metrics
from redfirst.core.equal import equal_groups
from redfirst.core.rank import greedy

SEEDS = range(120)


def random_sets(seed, most=60):
    """Sparse, dense, nested, equal and empty sets, over ids near together or far apart."""
    rng = random.Random(seed)
    universe = rng.sample(range(rng.choice([100, 2**32])), rng.choice([1, 4, 9, 30, 90]))
    density = rng.choice([0.05, 0.3, 0.8])
    sets = []
    for _ in range(rng.randint(0, most)):
        fresh = {element for element in universe if rng.random() < density}
        old = rng.choice(sets) if sets else set()
        sets.append(rng.choice([fresh, fresh, fresh, old, old | fresh, old & fresh]))
    return sets


def bitmaps(sets):
    return [FrozenBitMap(elements) for elements in sets]


def naive_additional(sets):
    left = [index for index, elements in enumerate(sets) if elements]
    order, covered = [], set()
    while left:
        best = max(left, key=lambda index: len(sets[index] - covered))
        if sets[best] <= covered:
            covered = set()
            continue
        order.append(best)
        left.remove(best)
        covered |= sets[best]
    return order + [index for index, elements in enumerate(sets) if not elements]


def check_hierarchy(sets):
    nodes = list(dict.fromkeys(frozenset(elements) for elements in sets if elements))
    under = [{b for b, lower in enumerate(nodes) if lower < upper} for upper in nodes]
    edges = [(a, b) for a in range(len(nodes)) for b in sorted(under[a].difference(*(under[c] for c in under[a])))]
    chains = {}
    for node in sorted(range(len(nodes)), key=lambda node: len(under[node])):
        chains[node] = 1 + max((chains[lower] for lower in under[node]), default=0)
    members = [[test for test, elements in enumerate(sets) if elements == node] for node in nodes]
    covered = set().union(*under)

    built = hierarchy.build(bitmaps(sets))

    assert (built.nodes, built.edges) == (members, edges)
    assert built.empty == [test for test, elements in enumerate(sets) if not elements]
    for node in range(len(nodes)):
        assert sorted(built.covered(node)) == sorted(under[node])
        assert sorted(built.covering(node)) == [a for a in range(len(nodes)) if node in under[a]]
    assert built.stats() == {
        "tests": len(sets),
        "empty": sets.count(set()),
        "nodes": len(nodes),
        "edges": len(edges),
        "equivalent_groups": sum(len(tests) > 1 for tests in members),
        "equivalent_tests": sum(len(tests) for tests in members if len(tests) > 1),
        "incomparable": len(nodes) - len({node for edge in edges for node in edge}),
        "covered_by_another": len(covered),
        "covered_by_none": len(nodes) - len(covered),
        "longest_chain": max(chains.values(), default=0),
    }


def test_total_order():
    for sets in map(random_sets, SEEDS):
        assert greedy.total(bitmaps(sets)) == sorted(range(len(sets)), key=lambda i: (-len(sets[i]), i))


@pytest.mark.parametrize("sliced", [False, True])
def test_additional_order_by_either_method(sliced, monkeypatch):
    monkeypatch.setattr(greedy, "_sliced_is_cheaper", lambda left, *_: sliced and left > 0)
    for sets in map(random_sets, SEEDS):
        assert greedy.additional(bitmaps(sets)) == naive_additional(sets)


def test_hierarchy():
    for seed in SEEDS:
        check_hierarchy(random_sets(seed))


def test_many_tests_over_few_elements():
    """The shape that makes the order change its method, and the hierarchy extend its index."""
    rng = random.Random(1)
    sets = [set(rng.sample(range(24), rng.randint(8, 20))) for _ in range(700)]
    assert greedy.additional(bitmaps(sets)) == naive_additional(sets)
    check_hierarchy(sets)


def test_equal_sets_are_grouped_however_they_are_packed():
    plain, packed = FrozenBitMap(list(range(500)), optimize=False), FrozenBitMap(range(500))
    assert plain.serialize() != packed.serialize()
    assert equal_groups([plain, FrozenBitMap(), FrozenBitMap([1]), packed]) == [[0, 3], [2]]


def test_apfd_of_a_worked_example():
    # The first detections are at 1, 3, 3, 3, 1, 2, 2, 5, 5, 5, and then at 1 (seven times) and 2 (three times).
    faults = ["ABC", "C", "C", "C", "ABCD", "BC", "BC", "E", "E", "E"]
    assert metrics.apfd("ABCDE", faults) == pytest.approx(50)
    assert metrics.apfd("CEBAD", faults) == pytest.approx(84)


def test_undetected_faults_are_left_out():
    assert metrics.apfd("AB", ["A", "", "Z"]) == 75
    assert metrics.apfd("AB", [""]) is None
    assert metrics.apfdc("AB", [], {"A": 1, "B": 1}) is None
    assert metrics.time_to_first_failure("AB", [], {"A": 1, "B": 1}) is None


def test_apfdc_follows_its_formula():
    for seed in SEEDS:
        rng = random.Random(seed)
        order = rng.sample(range(12), 12)
        seconds = {test: rng.random() for test in order}
        faults = [rng.sample(order, rng.randint(1, 3)) for _ in range(4)]
        firsts = [min(map(order.index, fault)) for fault in faults]
        area = sum(sum(seconds[test] for test in order[first:]) - seconds[order[first]] / 2 for first in firsts)
        assert metrics.apfdc(order, faults, seconds) == pytest.approx(100 * area / 4 / sum(seconds.values()))
        for equal in (0, 2.5):
            assert metrics.apfdc(order, faults, dict.fromkeys(order, equal)) == pytest.approx(
                metrics.apfd(order, faults)
            )


def test_time_to_first_failure_includes_the_failing_test():
    assert metrics.time_to_first_failure("ABC", "CB", {"A": 1, "B": 2, "C": 7}) == pytest.approx(30)
