"""The items of a container are paired as a search of all pairings would pair them."""

import random

import pytest

from redfirst.core.model.values import Node, Sort
from redfirst.core.select.matching import Matcher


def chains(numbers):
    """For each number, an object that shows it only three edges down. The first of each chain comes first."""
    size = len(numbers)
    links = [Node(Sort.OBJECT, "", 0, 0, {"next": place + size}) for place in range(2 * size)]
    return [*links, *(Node(Sort.OBJECT, "", 0, 0, {"number": -10 - number}) for number in numbers)]


@pytest.mark.parametrize("seed", range(30))
def test_as_many_members_of_a_set_are_paired_with_their_equals_as_can_be(seed):
    rng = random.Random(seed)
    old, new = ([rng.randrange(6) for _ in range(8)] for _ in range(2))
    edges = {f"7 key {place}": place for place in range(8)}
    matched, moved = Matcher(chains(old), chains(new)).matched(edges, edges)
    assert sorted(matched.values()) == list(range(8))
    assert moved is None, "a set has no order"
    most = sum(min(old.count(number), new.count(number)) for number in range(6))
    assert sum(old[matched[label]] == new[place] for label, place in edges.items()) == most


def test_a_list_that_is_rearranged_differs_in_its_order():
    old, new = ([Node(Sort.OBJECT, "", 0, 0, {"number": -n}) for n in numbers] for numbers in ((4, 5, 6), (4, 6, 5)))
    edges = {"0": 0, "1": 1, "2": 2}
    assert Matcher(old, new).matched(edges, edges) == ({"0": 0, "1": 2, "2": 1}, "1")
    assert Matcher(old, old).matched(edges, edges) == (edges, None)
