"""Group failures by their likely cause, and name the test to read and the changes to suspect."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence

from pyroaring import FrozenBitMap

from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LikelyCause, Suspect
from redfirst.core.model.suite import PASSED, Failure, Record
from redfirst.core.model.words import unit_words, words
from redfirst.core.rank.impact import Change
from redfirst.core.triage.evidence import Candidate, Scorer
from redfirst.core.triage.grouping import MAX_SUSPECTS, Grouper, Locate, least_included

# A suspect with less than this share of the first one's score is not worth the reader's time.
LEAST_SHARE = 0.3
# Without a change, places to look cost a pass over all records, so only the largest causes get them.
MAX_SEARCHED = 20


def triage(
    failing: Sequence[Record],
    passing: Sequence[Record],
    functions: FrozenBitMap,
    change: Change,
    locate: Locate,
    edits_of: Callable[[Record], Sequence[Edit]] | None = None,
) -> list[LikelyCause]:
    """Find the causes, best first. `passing` are the tests that passed in the same run."""
    edits_of = edits_of or (lambda test: change.since(test.passed_at))
    left = set(range(len(failing)))
    causes = []
    for members, suspects in _by_change(failing, Scorer(failing, passing, change), edits_of, left):
        causes.append(_cause(failing, members, functions)._replace(suspects=suspects, basis="change"))
    grouper = Grouper(failing, passing, functions) if left else None
    for place, group in enumerate(sorted(grouper.alike(left), key=len, reverse=True) if grouper else ()):
        cause, first = _cause(failing, set(group), functions), failing[group[0]]
        passed_before = all(PASSED in failing[test].history for test in group)
        if unplaced := _unplaced(change, edits_of(first), first, len(group), len(passing)):
            cause = cause._replace(suspects=unplaced, basis="change")
        else:
            is_comparable = not change.is_open_ended and not first.incomplete
            cause = cause._replace(
                suspects=grouper.common_code(group, locate) if grouper and place < MAX_SEARCHED else [],
                unexplained=passed_before and not change.is_open_ended,
                same_inputs=passed_before and is_comparable and bool(first.passed_at) and not edits_of(first),
            )
        causes.append(cause)
    return causes


def _by_change(
    failing: Sequence[Record], scorer: Scorer, edits_of: Callable[[Record], Sequence[Edit]], left: set[int]
) -> Iterator[tuple[set[int], list[Suspect]]]:
    """Take from `left` the failures that the best edit explains, again and again."""
    candidates = scorer.candidates(edits_of)
    touching: dict[int, list[int]] = {}
    for number, candidate in enumerate(candidates):
        for test in candidate.reached(left):
            touching.setdefault(test, []).append(number)
    by_fixture: dict[str, list[int]] = {}
    for index, record in enumerate(failing):
        if record.failure and record.failure.fixture:
            by_fixture.setdefault(record.failure.fixture, []).append(index)

    def entry(number: int) -> tuple[float, int]:
        # Without the factor that all scores share, a score only falls as failures are taken, so a stale one is a bound.
        return -round(scorer.score(candidates[number], left) * math.sqrt(len(left)), 9), number

    heap = sorted(map(entry, range(len(candidates))))
    while heap and left:
        fresh = entry(heapq.heappop(heap)[1])
        if not fresh[0]:
            continue
        if heap and fresh > heap[0]:
            heapq.heappush(heap, fresh)
            continue
        best = candidates[fresh[1]]
        numbers = {number for test in best.reached(left) for number in touching[test]} - {fresh[1]}
        rivals = [candidates[number] for number in sorted(numbers)]
        members = _explained(scorer, best, rivals, left)
        fixtures = {failure.fixture for test in members if (failure := failing[test].failure)}
        members |= {test for fixture in fixtures for test in by_fixture.get(fixture, ()) if test in left}
        least = LEAST_SHARE * scorer.score(best, members)
        scores = {rival: scorer.score(rival, members) for rival in rivals}
        others = sorted((rival for rival in rivals if scores[rival] >= least), key=lambda rival: -scores[rival])
        by_name = {candidate.edit.name: candidate for candidate in reversed([best, *others])}
        names = list(dict.fromkeys(candidate.edit.name for candidate in [best, *others]))[:MAX_SUSPECTS]
        yield members, [by_name[name].suspect(members) for name in names]
        left -= members
        heapq.heappush(heap, fresh)


def _explained(scorer: Scorer, best: Candidate, rivals: Sequence[Candidate], among: set[int]) -> set[int]:
    """The tests that reach an edit, without those that do not run it and that another edit explains better."""
    members = best.reached(among)
    surest = members & best.unit.failing or best.run_or_linked(members)
    for rival in rivals if surest and surest != members else ():
        if (rest := members - surest) and scorer.score(rival, rest) > scorer.score(best, rest):
            members -= rival.reached(rest)
    return members


def _unplaced(change: Change, edits: Sequence[Edit], test: Record, failing: int, passing: int) -> list[Suspect]:
    """The edits that are linked to no test, for a failure that nothing else explains."""
    told = words(test.name) | words(test.failure.message if test.failure else "")
    unplaced = [edit for edit in edits[: 100 * MAX_SUSPECTS] if not edit.moved and change.is_unplaced(edit)]
    return [
        Suspect(
            edit.name,
            edit.path,
            edit.text.first_line or edit.line,
            edit.status,
            failing,
            passing,
            False,
            edit.versions,
            False,
        )
        for edit in heapq.nlargest(MAX_SUSPECTS, unplaced, key=lambda edit: len(told & unit_words(edit.name)))
    ]


def _cause(failing: Sequence[Record], members: set[int], functions: FrozenBitMap) -> LikelyCause:
    tests = [failing[index] for index in sorted(members)]
    # A failing test stops early, so it is the passing record that says how specific the test is.
    sets = [test.ran & functions for test in tests]
    below = least_included(sets)
    minimal = [i for i in range(len(tests)) if below[i] and sets[below[i][0]] == sets[i]]
    specific = [tests[i] for i in sorted(minimal or range(len(tests)), key=lambda i: len(sets[i]))]
    failure = specific[0].failure or Failure()
    return LikelyCause(
        specific[0].name,
        [test.name for test in specific],
        [test.name for test in tests],
        [],
        failure.message,
        "fixture" if failure.fixture else "code",
        site=failure.site,
    )
