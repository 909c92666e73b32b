import random
from itertools import combinations

import pytest
from pyroaring import FrozenBitMap

from redfirst.core import hierarchy
from redfirst.report.layout import ARROW_HEAD, NODE_HEIGHT, NODE_WIDTH, layout


@pytest.mark.parametrize("seed", range(30))
def test_nodes_never_overlap_and_arrows_join_their_ends(seed):
    rng = random.Random(seed)
    elements = range(rng.randint(6, 30))
    most, count = rng.randint(2, len(elements)), rng.choice([1, 40, 40, 100, 120])
    built = hierarchy.build([FrozenBitMap(rng.sample(elements, rng.randint(1, most))) for _ in range(count)])
    nodes = list(range(len(built.nodes)))
    drawn = layout(nodes, built.edges)
    centres, half = drawn["nodes"], NODE_WIDTH // 2
    assert sorted(centres) == nodes
    for x, y in centres.values():
        assert half <= x <= drawn["width"] - half
        assert NODE_HEIGHT / 2 <= y <= drawn["height"] - NODE_HEIGHT / 2
    for (x, y), (other_x, other_y) in combinations(centres.values(), 2):
        assert abs(x - other_x) > NODE_WIDTH or abs(y - other_y) > NODE_HEIGHT
    assert sorted((upper, lower) for upper, lower, _ in drawn["edges"]) == sorted(built.edges)
    for upper, lower, path in drawn["edges"]:
        (x, y), (to_x, to_y) = centres[upper], centres[lower]
        assert to_x < x
        assert path.startswith(f"M{x - half},{y}H")
        assert path.endswith(f" {to_x + half + ARROW_HEAD},{to_y}h-{ARROW_HEAD}")
    assert layout(nodes, built.edges) == drawn


def test_a_shuffled_tree_is_drawn_with_no_crossing():
    nodes = random.Random(0).sample(range(31), 31)
    edges = [(child, (child - 1) // 2) for child in nodes if child]
    centres = layout(nodes, edges)["nodes"]
    for (one, parent), (other, other_parent) in combinations(edges, 2):
        if centres[one][0] == centres[other][0]:
            assert (centres[one][1] - centres[other][1]) * (centres[parent][1] - centres[other_parent][1]) >= 0
