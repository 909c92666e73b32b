"""Compare the order that ran with the one asked for, since a runner that we failed to hook says nothing."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from redfirst.runners.junit.protocol.frames import Frame


def first_inversion(
    tests: Sequence[Frame], of_test: Mapping[str, int], of_class: Mapping[str, int]
) -> tuple[str, str] | None:
    """Two tests, or two classes, that ran in this order against their ranks.

    Within a build a class runs whole, at the place of its best test. The tool that hands out classes knows
    that only from the plan, and JUnit from the tests that it really has, so either may have decided.
    """
    if len(set(of_test.values())) < 2:
        return None
    best: dict[tuple[str, ...], int] = {}
    groups: dict[tuple[tuple[str, ...], bool], dict[tuple[str, ...], None]] = {}
    for test in tests:
        if test.name in of_test and test.variant:
            path = (*dict.fromkeys(scope.name for scope in test.scopes() if scope.name), test.name)
            for depth in range(1, len(path) + 1):
                best[path[:depth]] = min(best.get(path[:depth], of_test[test.name]), of_test[test.name])
                engine = test.variant.partition("/")[0] if test.variant.startswith("[engine:") else ""
                groups.setdefault(((engine, *path[: depth - 1]), depth == len(path)), {})[path[:depth]] = None
    for siblings in groups.values():
        for before, after in pairwise(siblings):
            planned = of_class.get(before[-1], best[before]), of_class.get(after[-1], best[after])
            if best[before] > best[after] and planned[0] > planned[1]:
                return before[-1], after[-1]
    return None
