"""Is a failure real, flaky or the order's doing? Find out by running the test among chosen others."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from redfirst.core.triage.culprits import culprits

Passes = Callable[[Sequence[str]], bool]
"""Runs these tests and then the one in question, in a fresh process, and tells whether that one passed."""


class Verdict(NamedTuple):
    kind: Literal["real", "flaky", "order-dependent", "passes"]
    alone: Sequence[bool]
    in_own_order: bool
    polluted_by: Sequence[str] = ()
    needs: Sequence[str] = ()


def recheck(passes: Passes, own: Sequence[str], failing: Sequence[str] | None, repeats: int) -> Verdict:
    """`own` are the tests before it in the suite's own order, and `failing` those before it when it failed."""
    alone = [passes(()) for _ in range(repeats)]
    in_own_order = passes(own) if own else alone[0]
    flaky = Verdict("flaky", alone, in_own_order)
    if len(set(alone)) > 1:
        return flaky
    if not alone[0]:
        if not in_own_order:
            return Verdict("real", alone, in_own_order)
        needs = culprits(own, passes, repeats - 1)
        return Verdict("order-dependent", alone, in_own_order, needs=needs) if needs else flaky
    if in_own_order and failing is None:
        return Verdict("passes", alone, in_own_order)
    if in_own_order and (not failing or passes(failing)):
        return flaky
    polluters = culprits(failing if in_own_order and failing else own, lambda tests: not passes(tests), repeats - 1)
    return Verdict("order-dependent", alone, in_own_order, polluted_by=polluters) if polluters else flaky
