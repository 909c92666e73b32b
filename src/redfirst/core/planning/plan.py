"""From scores to the tests that will really run: rank, cut to a shard or a budget, and schedule."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from redfirst.core.model.edit import Edit
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.rules import Because
from redfirst.core.model.suite import Record
from redfirst.core.planning.budget import Budget, within
from redfirst.core.planning.schedule import schedule
from redfirst.core.planning.shard import Shard, split
from redfirst.core.rank.ranking import Ranking, costs

CLOSE = frozenset((Why.EDITED, Why.NEW, Why.RUNS_BLOCK, Why.RUNS, Why.OPENS, Why.RUNS_USER, Why.DEPENDS, Why.DECLARED))
FIRST_STAGE_SECONDS = 0.1


class Plan(NamedTuple):
    tests: list[str]
    """What to run, in order."""
    reasons: Mapping[str, Reason]
    edits: Sequence[Edit] = ()
    reaching: Sequence[str] = ()
    """The listed tests that the edits affect."""
    linked: Sequence[str] = ()
    """The affected tests that run an edit, or code that is linked to one."""
    because: Sequence[Because] = ()
    unplaced: Sequence[Edit] = ()
    """The edits that are linked to no test."""
    unaffected: Sequence[str] = ()
    """The listed tests that `--affected` leaves out, or would."""
    unrecorded: frozenset[str] = frozenset()
    """The tests whose record still holds, so that they need no new one."""
    listed: int = 0
    cold: bool = False
    """None of the tests has a record."""
    left_out: Sequence[str] = ()
    """What the budget leaves for later runs."""
    elsewhere: Sequence[str] = ()
    """What other shards run."""
    digest: str = ""
    """Equal in all shards that split the suite alike."""
    splits: Mapping[str, Sequence[int]] = {}
    """The earlier splits and this one: for the digest of each suite, the shard of every test in order of name."""
    urgent: int = 0
    """About how many tests at the front have a reason of their own to run now."""
    is_bound: bool = False
    """Some tests must keep an order among themselves."""
    closest: int = 0
    """How many tests at the front make up the first stage, which gives a first answer."""


def arranged(
    ranking: Ranking,
    tests: Sequence[Record],
    setup_seconds: Mapping[str, float],
    budget: Budget | None = None,
    shard: Shard | None = None,
    splits: Mapping[str, Sequence[int]] | None = None,
) -> Plan:
    """`splits` are those made earlier, so that shards run one after another from one store still agree."""
    order, urgent = ranking.order, ranking.urgent
    elsewhere: list[str] = []
    digest = ""
    splits = dict(splits or {})
    if shard:
        by_name = sorted(order, key=lambda index: tests[index].name)
        suite = _digest([shard.of, *(tests[index].name for index in by_name)])
        if suite not in splits:
            homes = _split(shard.of, ranking, tests, by_name)
            splits[suite] = [homes[index] for index in by_name]
        digest = _digest([suite, *splits[suite]])
        mine = {index for index, home in zip(by_name, splits[suite], strict=True) if home == shard.number}
        elsewhere = [tests[index].name for index in sorted(order) if index not in mine]
        order, urgent = [index for index in order if index in mine], len(mine.intersection(order[:urgent]))
    chosen = within(budget, order, urgent, tests, costs(tests), setup_seconds) if budget else order
    kept = set(chosen)
    early = {index for index in order[:urgent] if tests[index].placement.floats}
    if early:
        tests = [t._replace(placement=t.placement._replace(tier=0)) if i in early else t for i, t in enumerate(tests)]
    final = schedule(chosen, tests, setup_seconds)
    return Plan(
        [tests[index].name for index in final],
        {tests[index].name: ranking.reason(index) for index in final},
        listed=len(tests),
        left_out=[tests[index].name for index in order if index not in kept],
        elsewhere=elsewhere,
        digest=digest,
        splits=splits,
        urgent=urgent,
        is_bound=any(test.placement.together or test.placement.after or test.placement.tier for test in tests),
    )


def closest(plan: Plan, records: Mapping[str, Record]) -> int:
    """The place of the last test that is close to an edit or waits for its mending, within a short time."""
    seconds, found = 0.0, 0
    for count, name in enumerate(plan.tests, 1):
        seconds += (records[name].duration or 0.0) if name in records else 0.0
        if plan.reasons[name].why in (*CLOSE, Why.FAILED_LAST) and (not found or seconds <= FIRST_STAGE_SECONDS):
            found = count
        if seconds > FIRST_STAGE_SECONDS and (found or count >= plan.urgent):
            break
    return found


def _split(count: int, ranking: Ranking, tests: Sequence[Record], by_name: list[int]) -> dict[int, int]:
    # Beyond the urgent tests, go by name: a plugin may have shuffled the suite's own order in each shard.
    order = list(dict.fromkeys([*ranking.order[: ranking.urgent], *by_name]))
    return split(count, order, tests, costs(tests))


def _digest(parts: Sequence[object]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
