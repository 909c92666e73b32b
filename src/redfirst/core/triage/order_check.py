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


class Turns:
    """Which tests ran before which. Tests of different processes cannot see each other's memory, so neither did."""

    def __init__(self, processes: Sequence[Sequence[str]]) -> None:
        self._processes = processes
        self._places = {name: (number, turn) for number, ran in enumerate(processes) for turn, name in enumerate(ran)}

    def of(self, test: str) -> int:
        return self._places[test][1]

    def before(self, test: str) -> Sequence[str]:
        process, turn = self._places[test]
        return self._processes[process][:turn]

    def is_before(self, other: str, test: str) -> bool:
        process, turn = self._places[test]
        return (process, 0) <= self._places.get(other, (-1, 0)) < (process, turn)


def check_order(
    trial: Trial, own: Sequence[Record], processes: Sequence[Sequence[str]], failed: Collection[str], seconds: float
) -> Iterator[OrderFinding]:
    """`own` is the suite's own order, and `processes` ours in each. The first trial's tests may take `seconds`."""
    place = {test.name: index for index, test in enumerate(own)}
    processes = [[name for name in dict.fromkeys(ran) if name in place] for ran in processes]
    turns, disturbed = Turns(processes), []
    for ran in processes:
        latest = -1
        for index, name in enumerate(ran):
            if name in failed and (place[name] != index or latest >= index):
                disturbed.append(name)
            latest = max(latest, place[name])
    if not disturbed:
        return
    names = _neighbours(own, turns, disturbed, seconds)
    passed = trial(names)
    left = [name for name in disturbed if passed.get(name)]
    yield from (OrderFinding(name, "passes again") for name in left)
    while left:
        test = left.pop(0)
        finding = _explain(trial, test, names, turns.before(test), place)
        yield finding
        if finding.others and left:
            # The same test usually explains the other failures too.
            passed = trial([*finding.others, *(name for name in left if name not in finding.others)])
            alike = [
                name
                for name in left
                if passed.get(name) == (finding.kind == "needs") and _was_moved(finding, name, place, turns)
            ]
            yield from (finding._replace(test=name) for name in alike)
            left = [name for name in left if name not in alike]


def _neighbours(own: Sequence[Record], turns: Turns, failed: Sequence[str], seconds: float) -> list[str]:
    """The failed tests with as many of those before them as there is time for, in the suite's own order."""
    wanted = set(failed)
    last = {test.home: index for index, test in enumerate(own) if test.name in wanted}
    latest_first = sorted((test for test in own if test.name in wanted), key=lambda test: -turns.of(test.name))
    earliest = {test.home: test.name for test in latest_first}
    before = own[: max(last.values()) + 1]
    at_home = [test for index, test in enumerate(before) if index <= last.get(test.home, -1)]
    overtaken = [test for test in at_home if test.name in wanted or not turns.is_before(test.name, earliest[test.home])]
    for tests in (before, at_home, overtaken):
        if sum(test.duration or 0 for test in tests if test.name not in wanted) <= seconds:
            return [test.name for test in tests]
    return [test.name for test in before if test.name in wanted]


def _explain(trial: Trial, test: str, tried: list[str], ours: Sequence[str], place: Mapping[str, int]) -> OrderFinding:
    def passes(before: Sequence[str]) -> bool:
        return trial([*before, test]).get(test, False)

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


def _was_moved(finding: OrderFinding, test: str, place: Mapping[str, int], turns: Turns) -> bool:
    """Whether we also swapped this test with those of the finding."""
    is_needed = finding.kind == "needs"
    return any(
        (place[other] < place[test]) == is_needed and turns.is_before(other, test) != is_needed
        for other in finding.others
        if other != test
    )
