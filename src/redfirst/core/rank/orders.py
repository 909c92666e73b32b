"""Every order, by name and at any granularity."""

import random
from collections.abc import Callable, Sequence

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model import history
from redfirst.core.model.code import NOTHING
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.suite import Record, RecordedSuite
from redfirst.core.progress import Progress, silent
from redfirst.core.rank import greedy
from redfirst.core.rank.impact import Change
from redfirst.core.rank.ranking import Ranking, costs
from redfirst.core.rank.smart import smart

Groups = list[list[int]]


def rank(
    name: str,
    suite: RecordedSuite,
    change: Change | None = None,
    seed: int = 0,
    ties: str = "random",
    granularity: str = "method",
    progress: Progress = silent,
) -> Ranking:
    """Order a suite. With no `change`, anything may have changed."""
    change = change or Change(is_open_ended=True)
    if name == "untreated":
        return Ranking(list(range(len(suite.tests))), lambda _: Reason(Why.OWN_ORDER))
    if name == "smart":
        return gathered(smart(suite, change), suite.tests, granularity)
    units = grouped(suite.tests, granularity)
    if name == "random" or (ties == "random" and name != "failed"):
        random.Random(seed).shuffle(units)
    order, reason = _order_units(name, suite, change, units, progress)
    unit_of = {test: unit for unit, tests in enumerate(units) for test in tests}
    return Ranking([test for unit in order for test in units[unit]], lambda test: reason(unit_of[test]))


def grouped(tests: Sequence[Record], granularity: str) -> Groups:
    """The indexes of the tests of each unit that moves."""
    if granularity == "method":
        return [[index] for index in range(len(tests))]
    groups: dict[str, list[int]] = {}
    for index, test in enumerate(tests):
        key = (granularity == "class" and test.placement.cls) or test.placement.module or test.name
        groups.setdefault(key, []).append(index)
    return list(groups.values())


def gathered(ranking: Ranking, tests: Sequence[Record], granularity: str) -> Ranking:
    """Move each class or module, in its own order, to the place of its best test."""
    if granularity == "method":
        return ranking
    groups = grouped(tests, granularity)
    group_of = {test: index for index, members in enumerate(groups) for test in members}
    order = dict.fromkeys(group_of[test] for test in ranking.order)
    urgent = {group_of[test] for test in ranking.order[: ranking.urgent]}
    return Ranking(
        [test for group in order for test in groups[group]],
        ranking.reason,
        sum(len(groups[group]) for group in urgent),
    )


def _order_units(
    name: str, suite: RecordedSuite, change: Change, units: Groups, progress: Progress
) -> tuple[list[int], Callable[[int], Reason]]:
    """Order single tests or groups of them. Ties go to the earlier in `units`."""
    indexes = list(range(len(units)))
    if name == "random":
        return indexes, lambda _: Reason(Why.RANDOM)
    if name in ("fastest", "failed"):
        cost = costs(suite.tests)
        seconds = [sum(cost[test] for test in unit) for unit in units]
        if name == "fastest":
            return sorted(indexes, key=seconds.__getitem__), lambda u: Reason(Why.DURATION, figures=(seconds[u],))
        risks = [max(history.risk(suite.tests[test].history) for test in unit) for unit in units]
        order = sorted(indexes, key=lambda u: (risks[u] < 1, -risks[u] / seconds[u]))
        return order, lambda u: Reason(Why.FAILED_RECENTLY if risks[u] else Why.NOT_FAILED)

    level = "block" if name.startswith("block") else "method"
    sets = _unions(suite.coverage(level), units)
    if name == "specific":
        # A set is smaller than any that includes it, so covered tests come before those that cover them.
        order = sorted(indexes, key=lambda u: len(sets[u]) or float("inf"))
    elif "diff" not in name:
        order = greedy.total(sets) if name.endswith("total") else greedy.additional(sets, progress)
    else:
        changed = _unions(_changed_methods(suite, change), units)
        reaching = [unit for unit in indexes if changed[unit]]
        rest = [unit for unit in indexes if not changed[unit]]
        if name == "method-diff-total":
            order = sorted(indexes, key=lambda u: (-len(changed[u]), not sets[u]))
        else:
            order = [reaching[i] for i in greedy.additional([changed[unit] for unit in reaching])]
            order += [rest[i] for i in greedy.additional([sets[unit] for unit in rest], progress)]
        return order, lambda u: Reason(Why.COVERS_CHANGED, figures=(len(changed[u]), len(sets[u])))
    why = Why.COVERS_BLOCKS if level == "block" else Why.COVERS_METHODS
    return order, lambda u: Reason(why, figures=(len(sets[u]),))


def _changed_methods(suite: RecordedSuite, change: Change) -> list[FrozenBitMap]:
    changed = {
        snapshot: FrozenBitMap(edit.id for edit in change.since(snapshot)) & suite.functions
        for snapshot in {test.ran_at for test in suite.tests}
    }
    return [test.ran & changed[test.ran_at] or NOTHING for test in suite.tests]


def _unions(sets: Sequence[FrozenBitMap], units: Groups) -> list[FrozenBitMap]:
    return [
        sets[unit[0]] if len(unit) == 1 else FrozenBitMap(BitMap().union(*(sets[test] for test in unit)))
        for unit in units
    ]
