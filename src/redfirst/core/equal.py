"""Grouping equal sets."""

from collections import defaultdict
from collections.abc import Sequence

from pyroaring import FrozenBitMap


def equal_groups(sets: Sequence[FrozenBitMap]) -> list[list[int]]:
    """The indexes of the non-empty sets, grouped by equality, in order of first appearance."""
    # A bitmap's own hash sees only its last 32 elements, which many tests share, so a dict of them is quadratic.
    alike = defaultdict(list)
    for index, elements in enumerate(sets):
        if elements:
            alike[elements.to_array().tobytes()].append(index)
    return list(alike.values())
