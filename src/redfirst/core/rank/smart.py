"""The default order: the greatest chance of a new failure per second."""

import heapq
from collections.abc import Iterator, Sequence

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model import history
from redfirst.core.model.code import NOTHING
from redfirst.core.model.edit import Edit
from redfirst.core.model.keys import is_list_of_variables
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.suite import SKIPPED, Record, RecordedSuite
from redfirst.core.model.words import unit_words
from redfirst.core.rank.affinity import Affinities
from redfirst.core.rank.head import LENGTH, POOL, Piece, by_home, head
from redfirst.core.rank.impact import Change
from redfirst.core.rank.ranking import Ranking, costs
from redfirst.core.rank.reach import Link

# Weights beside the 1 that a function's changed blocks share. docs/benchmarks.md shows what each one earns.
LINKED = 0.5
UNLINKED = 0.5
RECENT_FAILURE = 0.5
# More users of one definition than this count as one piece.
MAX_LINK_PIECES = 16
# Of the new and edited tests, this many are moved by themselves, and the rest with their files.
MAX_FRESH = 10
MAX_BROAD = 500


def smart(suite: RecordedSuite, change: Change) -> Ranking:
    """A short head of single tests, then the files that reach the change, then known failures, then the rest."""
    tests = suite.tests
    cost = costs(tests)
    known = {
        i for i, test in enumerate(tests) if history.failed_last(test.history) and not history.is_flaky(test.history)
    }
    viewers: dict[int | None, list[int]] = {}
    for index, test in enumerate(tests):
        if index not in known and (not test.history.endswith(SKIPPED) or test.passed_at == test.ran_at):
            viewers.setdefault(test.ran_at, []).append(index)
    pieces = [*_pieces(suite, change, viewers), *_recent_failures(tests, known)]
    # Tests that stand in no file, as those of an imported matrix do, have no neighbours to disturb.
    length = LENGTH if any(test.home != test.name for test in tests[:1]) else 2 * LENGTH
    likely = head(pieces, cost, lambda one, other: _jaccard(tests[one].ran, tests[other].ran), length)

    fresh = {index: why for index, why in _fresh(tests, change).items() if index not in known}
    # One case of each function first, so that a long parameter list does not hold up the others.
    firsts = _spread([*(index for index in likely.placed if index in fresh), *fresh], tests)[:MAX_FRESH]
    failed_last = dict.fromkeys(sorted(known), Reason(Why.FAILED_LAST))
    reasons = {index: fresh[index] for index in firsts}  # In order.
    if len(firsts) == len(fresh) and not change.edits():  # No new failure is to be expected.
        reasons |= failed_last
    reasons |= {index: fresh.get(index) or likely.reasons[index] for index in likely.placed}
    for index in by_home(likely.gains | dict.fromkeys(fresh, 1.0), tests, cost, reasons.keys() | known):
        reasons[index] = fresh.get(index) or likely.reasons.get(index) or Reason(Why.WITH_HOME)
    at_risk = [] if not known or not change.reaches else [i for i, test in enumerate(tests) if change.affects(test)]
    urgent = len(reasons.keys() | known)
    rest = Reason(Why.KEEPS_PLACE if change.is_open_ended else Why.OUT_OF_REACH)
    for index in at_risk:
        if index not in known:
            reasons.setdefault(index, Reason(Why.KEEPS_PLACE))
    reasons |= failed_last
    if change.is_open_ended:
        reasons.update(
            dict.fromkeys(_broadest(suite, cost, reasons, MAX_BROAD if length > LENGTH else LENGTH), Reason(Why.BROAD))
        )

    def reason(index: int) -> Reason:
        return reasons.get(index) or (Reason(Why.KEEPS_PLACE) if change.affects(tests[index]) else rest)

    return Ranking([*reasons, *(index for index in range(len(tests)) if index not in reasons)], reason, urgent)


def _pieces(suite: RecordedSuite, change: Change, viewers: dict[int | None, list[int]]) -> Iterator[Piece]:
    tests, edits = suite.tests, change.edits()
    if not edits:
        return
    # Tests at different snapshots share a piece wherever they see the same edit.
    runners: dict[tuple[Reason, FrozenBitMap], list[int]] = {}
    changed_blocks = FrozenBitMap(block for edit in edits for block in edit.blocks.old)
    reached = BitMap().union(*(test.ran & changed_blocks for test in tests)) if changed_blocks else BitMap()
    details: dict[tuple[Reason, FrozenBitMap], tuple[float, frozenset[str], Edit]] = {}
    for snapshot, indexes in viewers.items():
        by_id: dict[int, list[list[int]]] = {}
        for edit in change.since(snapshot):
            if edit.extent.is_quiet or is_list_of_variables(edit.name):
                continue
            for ids, weight, words, reason in _targets(edit, change.reach_of(edit).links, reached):
                details[reason, ids] = weight, words, edit
                for block in ids:
                    by_id.setdefault(block, []).append(runners.setdefault((reason, ids), []))
            if declared := change.reach_of(edit).declared:
                key = Reason(Why.DECLARED, edit.name, edit.status), NOTHING
                details[key] = 1.0, unit_words(edit.name), edit
                runners.setdefault(key, []).extend(index for index in indexes if tests[index].name in declared)
        wanted = FrozenBitMap(by_id)
        for index in indexes if wanted else ():
            for block in tests[index].ran & wanted:
                for found in by_id[block]:
                    found.append(index)
    has_words = any(words for _, words, _ in details.values())
    affinities = Affinities(suite, change, has_words or not details)
    for (reason, ids), found in runners.items():
        weight, words, edit = details[reason, ids]
        yield Piece(weight, affinities.of(found, words, edit), reason)
    wide = [edit for edit in edits if change.reach_of(edit).indirect]
    if wide and (has_words or not details):
        yield _unlinked(suite, change, wide, affinities, [i for indexes in viewers.values() for i in indexes])


def _unlinked(
    suite: RecordedSuite, change: Change, edits: Sequence[Edit], affinities: Affinities, indexes: list[int]
) -> Piece:
    """Where no link leads to the tests at risk, a test is likelier the more it runs and the more its name agrees."""
    affected, tests = BitMap().union(*(change.reach_of(edit).indirect for edit in edits)), suite.tests
    words = frozenset().union(*(unit_words(edit.name) for edit in edits))
    unplaced = [edit for edit in edits if not change.reach_of(edit).links]
    at_risk = {
        i: affinities.by_name(i, words) * len(tests[i].ran) ** 0.5
        for i in indexes
        if tests[i].ran and tests[i].number in affected
    }
    named = (unplaced or edits)[0]
    return Piece(
        UNLINKED if unplaced else UNLINKED / 4, at_risk, Reason(Why.MIGHT_TOUCH, named.name, named.status), False
    )


def _targets(
    edit: Edit, links: Sequence[Link], reached: BitMap
) -> Iterator[tuple[FrozenBitMap, float, frozenset[str], Reason]]:
    """The ids whose runners an edit puts at risk: (ids, weight, words, reason)."""
    words = unit_words(edit.name)
    why = Why.RUNS if edit.kind in ("function", "definition") else Why.OPENS
    status = "moved" if edit.moved else edit.status
    blocks = [block for block in edit.blocks.old if block in reached]
    if edit.unread or not blocks:  # A record at the level of methods has no blocks but the first.
        yield FrozenBitMap(blocks or [edit.id]), 1.0, words, Reason(why, edit.name, status)
    for block in () if edit.unread else blocks:
        part = Why.RUNS_BLOCK if status == "changed" and edit.kind == "function" else why
        yield FrozenBitMap([block]), 1 / len(blocks), words, Reason(part, edit.name, status)
    links = sorted(links, key=lambda link: (-link.weight, link.id))
    total = max(sum(link.weight for link in links), 1)
    for link in links[:MAX_LINK_PIECES]:
        reason = Reason(Why.RUNS_USER, edit.name, status, link.name)
        yield (
            FrozenBitMap([link.id]),
            LINKED * link.weight / total,
            words | unit_words(link.name),
            reason,
        )
    if others := links[MAX_LINK_PIECES:]:
        weight = LINKED * sum(link.weight for link in others) / total
        yield FrozenBitMap(link.id for link in others), weight, words, Reason(Why.DEPENDS, edit.name, status)


def _recent_failures(tests: Sequence[Record], known: set[int]) -> Iterator[Piece]:
    for index, test in enumerate(tests):
        if index not in known and (weight := RECENT_FAILURE * history.risk(test.history) ** 2):
            why = Why.FLAKY if history.is_flaky(test.history) else Why.FAILED_RECENTLY
            yield Piece(weight, {index: 1}, Reason(why), False)


def _fresh(tests: Sequence[Record], change: Change) -> dict[int, Reason]:
    """The edited tests, and then the new ones unless all are new."""
    names = {
        snapshot: {
            edit.name for edit in change.since(snapshot) if edit.status == "changed" and not edit.extent.is_quiet
        }
        for snapshot in {test.ran_at for test in tests}
    }
    edited = [index for index, test in enumerate(tests) if test.placement.unit in names[test.ran_at]]
    new = [index for index, test in enumerate(tests) if test.ran_at is None and not test.history.endswith(SKIPPED)]
    return dict.fromkeys(edited, Reason(Why.EDITED)) | dict.fromkeys(
        new if len(new) < len(tests) else (), Reason(Why.NEW)
    )


def _spread(indexes: Sequence[int], tests: Sequence[Record]) -> list[int]:
    firsts: dict[str, int] = {}
    for index in indexes:
        firsts.setdefault(tests[index].placement.unit or tests[index].name, index)
    return list(dict.fromkeys([*firsts.values(), *indexes]))


def _broadest(suite: RecordedSuite, cost: Sequence[float], placed: dict[int, Reason], most: int) -> list[int]:
    """With no known change, cover as much as possible as soon as possible."""
    rates = ((-len(test.ran) / cost[i], i) for i, test in enumerate(suite.tests) if i not in placed)
    heap = heapq.nsmallest(4 * POOL, rates)
    uncovered = BitMap(suite.blocks)
    order: list[int] = []
    while heap and len(order) < most:
        _, index = heapq.heappop(heap)
        ran = suite.tests[index].ran
        entry = (-uncovered.intersection_cardinality(ran) / cost[index], index)
        if not entry[0]:
            continue
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            order.append(index)
            uncovered -= ran
    return order


def _jaccard(one: FrozenBitMap, other: FrozenBitMap) -> float:
    return one.jaccard_index(other) if one else 0.0
