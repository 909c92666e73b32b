import random
from itertools import combinations

import pytest
from pyroaring import FrozenBitMap

from redfirst.core import hierarchy
from redfirst.report.layout import NODE_HEIGHT, layout


@pytest.mark.parametrize("seed", range(60))
def test_nodes_never_overlap_and_arrows_join_their_ends(seed):
    rng = random.Random(seed)
    elements = range(rng.randint(5, 14))
    built = hierarchy.build([FrozenBitMap(rng.sample(elements, rng.randint(1, 5))) for _ in range(seed + 1)])
    widths = {node: 2 * rng.randint(80, 140) for node in range(len(built.nodes))}
    drawn = layout(widths, built.edges)
    nodes = drawn["nodes"]
    assert nodes.keys() == widths.keys()
    for x, y, width in nodes.values():
        assert width / 2 <= x <= drawn["width"] - width / 2
        assert NODE_HEIGHT / 2 <= y <= drawn["height"] - NODE_HEIGHT / 2
    for (x, y, width), (other_x, other_y, other_width) in combinations(nodes.values(), 2):
        assert abs(x - other_x) > (width + other_width) / 2 or abs(y - other_y) > NODE_HEIGHT
    assert sorted((upper, lower) for upper, lower, _ in drawn["edges"]) == sorted(built.edges)
    for upper, lower, path in drawn["edges"]:
        (x, y, width), (to_x, to_y, to_width) = nodes[upper], nodes[lower]
        assert to_x < x
        assert path.startswith(f"M{x - width // 2},{y}H")
        assert path.endswith(f",{to_y}H{to_x + to_width // 2}")
    assert layout(widths, built.edges) == drawn
