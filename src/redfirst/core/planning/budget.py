"""The head of an order that fits a budget."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from redfirst.core.model.suite import Record
from redfirst.core.planning.schedule import bundles


class Budget(NamedTuple):
    seconds: float | None = None
    share: float = 1.0


def within(
    budget: Budget,
    order: Sequence[int],
    urgent: int,
    tests: Sequence[Record],
    cost: Sequence[float],
    setup_seconds: Mapping[str, float],
) -> list[int]:
    """The head of `order` that fits. After its urgent tests come those that have waited longest."""
    allowance = sum(cost[i] for i in order) * budget.share if budget.seconds is None else budget.seconds
    if budget.seconds is None and budget.share == 1:
        return list(order)
    queue = bundles([*order[:urgent], *sorted(order[urgent:], key=lambda i: tests[i].stamp)], tests)
    chosen: list[int] = []
    entered: set[str] = set()
    for bundle in queue:
        scopes = {scope for i in bundle for scope in tests[i].placement.scopes} - entered
        allowance -= sum(cost[i] for i in bundle) + sum(setup_seconds.get(scope, 0) for scope in scopes)
        if allowance < -1e-9 and chosen:
            break
        entered |= scopes
        chosen += bundle
    # Even if failures fill the budget, each run must take one step through the suite.
    oldest = min(queue, key=lambda bundle: min(tests[i].stamp for i in bundle), default=[])
    return list(dict.fromkeys([*chosen, *oldest]))
