"""Did our order make a test fail? Find out by running it after the tests that it has in the suite's own order."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from redfirst.core.model.suite import Record
from redfirst.core.triage.recheck import recheck

Trial = Callable[[Sequence[str]], Mapping[str, bool]]
"""Runs these tests in this order in a fresh process, and tells for each whether it passed."""

REPEATS = 2


class OrderFinding(NamedTuple):
    test: str
    kind: Literal["passes again", "flaky", "polluted", "needs"]
    """`passes again` comes first for each test, and another kind follows unless time runs out."""
    others: Sequence[str] = ()


def check_order(
    trial: Trial, own: Sequence[Record], ran: Sequence[str], failed: Collection[str], seconds: float
) -> Iterator[OrderFinding]:
    """`own` is the suite's own order and `ran` ours. The first trial's tests may take `seconds`."""
    place = {test.name: index for index, test in enumerate(own)}
    ran = [name for name in ran if name in place]
    turn = {name: index for index, name in enumerate(ran)}
    latest, disturbed = -1, []
    for index, name in enumerate(ran):
        if name in failed and (place[name] != index or latest >= index):
            disturbed.append(name)
        latest = max(latest, place[name])
    if not disturbed:
        return
    names = _neighbours(own, turn, disturbed, seconds)
    passed = trial(names)
    left = [name for name in disturbed if passed.get(name)]
    yield from (OrderFinding(name, "passes again") for name in left)
    while left:
        finding = _explain(trial, left.pop(0), names, ran, place)
        yield finding
        if finding.others and left:
            # The same test usually explains the other failures too.
            passed = trial([*finding.others, *(name for name in left if name not in finding.others)])
            alike = [
                name
                for name in left
                if passed.get(name) == (finding.kind == "needs") and _was_moved(finding, name, place, turn)
            ]
            yield from (finding._replace(test=name) for name in alike)
            left = [name for name in left if name not in alike]


def _neighbours(own: Sequence[Record], turn: Mapping[str, int], failed: Sequence[str], seconds: float) -> list[str]:
    """The failed tests with as many of those before them as there is time for, in the suite's own order."""
    wanted = set(failed)
    last = {test.home: index for index, test in enumerate(own) if test.name in wanted}
    earliest = {
        test.home: turn[test.name] for test in sorted((t for t in own if t.name in wanted), key=lambda t: -turn[t.name])
    }
    before = own[: max(last.values()) + 1]
    at_home = [test for index, test in enumerate(before) if index <= last.get(test.home, -1)]
    overtaken = [
        test for test in at_home if test.name in wanted or turn.get(test.name, len(turn)) > earliest[test.home]
    ]
    for tests in (before, at_home, overtaken):
        if sum(test.duration or 0 for test in tests if test.name not in wanted) <= seconds:
            return [test.name for test in tests]
    return [test.name for test in before if test.name in wanted]


def _explain(trial: Trial, test: str, tried: list[str], ran: list[str], place: Mapping[str, int]) -> OrderFinding:
    def passes(before: Sequence[str]) -> bool:
        return trial([*before, test]).get(test, False)

    ours = ran[: ran.index(test)]
    moved_ahead = [name for name in ours if place[name] > place[test]]
    # Whatever else ran before it also does so in the suite's own order, so only these can be our doing.
    verdict = recheck(passes, tried[: tried.index(test)], moved_ahead, REPEATS)
    if verdict.kind == "flaky" and all(verdict.alone) and ours != moved_ahead:
        verdict = recheck(passes, [], ours, REPEATS)
    if polluters := [name for name in verdict.polluted_by if name in moved_ahead]:
        return OrderFinding(test, "polluted", polluters)
    if not set(verdict.needs) <= set(ours):
        return OrderFinding(test, "needs", verdict.needs)
    return OrderFinding(test, "flaky" if verdict.kind == "flaky" else "passes again")


def _was_moved(finding: OrderFinding, test: str, place: Mapping[str, int], turn: Mapping[str, int]) -> bool:
    """Whether we also swapped this test with those of the finding."""
    is_needed = finding.kind == "needs"
    return any(
        (place[other] < place[test]) == is_needed and (turn.get(other, len(turn)) > turn[test]) == is_needed
        for other in finding.others
        if other != test
    )
