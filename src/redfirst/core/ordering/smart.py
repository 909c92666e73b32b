"""The default order: the greatest chance of a new failure per second."""

import heapq
from collections.abc import Iterator, Sequence

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.change.impact import Change
from redfirst.core.change.reach import Link
from redfirst.core.model import history
from redfirst.core.model.edit import Edit
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.suite import SKIPPED, Record, RecordedSuite
from redfirst.core.model.words import Vocabulary, unit_words
from redfirst.core.ordering.head import LENGTH, POOL, Piece, head
from redfirst.core.ordering.ranking import Ranking, costs

# Weights beside the 1 that a function's changed blocks share.
FUNCTION = 0.1
# A test that runs a function but none of its changed blocks can hardly notice the change.
UNCHANGED_PART = 0.001
LINKED = 0.5
MOVED = 0.2
RECENT_FAILURE = 0.5
# More users of one definition than this count as one piece.
MAX_LINK_PIECES = 16


def smart(suite: RecordedSuite, change: Change) -> Ranking:
    tests = suite.tests
    cost = costs(tests)
    reasons: dict[int, Reason] = {}  # in the order of placing

    def place(indexes: Sequence[int], reason: Reason) -> None:
        for index in indexes:
            reasons.setdefault(index, reason)

    viewers: dict[int | None, list[int]] = {}
    for index, test in enumerate(tests):
        if not test.history.endswith(SKIPPED):
            viewers.setdefault(test.ran_at, []).append(index)
    risks = {index: risk for index, test in enumerate(tests) if test.history and (risk := history.risk(test.history))}
    pieces = [*_pieces(suite, change, viewers), *_recent_failures(tests, risks)]
    likely, why = head(pieces, cost, lambda one, other: _jaccard(tests[one].ran, tests[other].ran))

    failed = [i for i in risks if history.failed_last(tests[i].history) and not history.is_flaky(tests[i].history)]
    place(sorted(failed, key=cost.__getitem__), Reason(Why.FAILED_LAST))
    edited = _edited(tests, change)
    new = [i for i, test in enumerate(tests) if test.ran_at is None]
    if len(new) == len(tests):
        new = []
    # One case of each function first, so that a long parameter list does not hold up the others.
    for index in _spread([*(i for i in likely if i in edited), *sorted(edited), *new], tests):
        reasons.setdefault(index, Reason(Why.EDITED if index in edited else Why.NEW))
    for index in likely:
        reasons.setdefault(index, why[index])
    for snapshot, indexes in viewers.items():
        for edit in change.since(snapshot):
            faint = FrozenBitMap(link.id for link in change.links.get(edit.name, ()) if not link.firm)
            if faint:
                near = [i for i in indexes if i not in reasons and faint.intersect(tests[i].ran)]
                place(sorted(near, key=cost.__getitem__), Reason(Why.MENTIONS, edit.name))
    urgent = len(reasons)
    if change.is_open_ended:
        place(_broadest(suite, cost, reasons), Reason(Why.BROAD))
    order = [*reasons, *(index for index in range(len(tests)) if index not in reasons)]
    rest = Reason(Why.KEEPS_PLACE if change.is_open_ended else Why.OUT_OF_REACH)
    return Ranking(order, lambda index: reasons.get(index, rest), urgent)


def _pieces(suite: RecordedSuite, change: Change, viewers: dict[int | None, list[int]]) -> Iterator[Piece]:
    tests = suite.tests
    # Tests at different snapshots share a piece wherever they see the same edit.
    runners: dict[tuple[Reason, FrozenBitMap], list[int]] = {}
    changed_blocks = FrozenBitMap(block for edit in change.edits() for block in edit.old_blocks)
    reached = BitMap().union(*(test.ran & changed_blocks for test in tests)) if changed_blocks else BitMap()
    details: dict[tuple[Reason, FrozenBitMap], tuple[float, frozenset[str], Reason]] = {}
    for snapshot, indexes in viewers.items():
        by_id: dict[int, list[list[int]]] = {}
        for edit in change.since(snapshot):
            for ids, weight, words, reason in _targets(edit, change.links.get(edit.name, ()), reached):
                key = reason, ids
                details[key] = weight, words, reason
                for block in ids:
                    by_id.setdefault(block, []).append(runners.setdefault(key, []))
        wanted = FrozenBitMap(by_id)
        for index in indexes if wanted else ():
            for block in tests[index].ran & wanted:
                for found in by_id[block]:
                    found.append(index)
    if not any(runners.values()):
        return
    has_words = any(words for _, words, _ in details.values())
    vocabulary = Vocabulary([test.name for test in tests] if has_words else [])
    reaching = sorted(set().union(*runners.values()))
    focus = {i: 1 / (tests[i].ran.intersection_cardinality(suite.functions) or 1) for i in reaching}
    for key, found in runners.items():
        weight, words, reason = details[key]
        if words:
            yield Piece(weight, {i: (1 + vocabulary.shared(i, words)) * focus[i] for i in found}, reason)
        else:
            yield Piece(weight, {i: focus[i] for i in found}, reason)


def _targets(
    edit: Edit, links: Sequence[Link], reached: BitMap
) -> Iterator[tuple[FrozenBitMap, float, frozenset[str], Reason]]:
    """The ids whose runners an edit puts at risk: (ids, weight, words, reason)."""
    scale = MOVED if edit.moved else 1.0
    words = unit_words(edit.name)
    why = Why.OPENS if edit.kind == "data" else Why.RUNS
    status = "moved" if edit.moved else edit.status
    blocks = [block for block in edit.old_blocks if block in reached]
    for block in blocks:
        part = Why.RUNS_BLOCK if status == "changed" and edit.kind == "function" else why
        yield FrozenBitMap([block]), scale / len(blocks), words, Reason(part, edit.name, status)
    yield (
        FrozenBitMap([edit.id]),
        scale * (UNCHANGED_PART if blocks else FUNCTION),
        words,
        Reason(why, edit.name, status),
    )
    firm = sorted((link for link in links if link.firm), key=lambda link: (-link.weight, link.id))
    total = max(sum(link.weight for link in firm), 1)
    for link in firm[:MAX_LINK_PIECES]:
        reason = Reason(Why.RUNS_USER, edit.name, status, link.name)
        yield (
            FrozenBitMap([link.id]),
            scale * LINKED * link.weight / total,
            words | unit_words(link.name),
            reason,
        )
    if others := firm[MAX_LINK_PIECES:]:
        weight = scale * LINKED * sum(link.weight for link in others) / total
        yield FrozenBitMap(link.id for link in others), weight, words, Reason(Why.DEPENDS, edit.name, status)


def _recent_failures(tests: Sequence[Record], risks: dict[int, float]) -> Iterator[Piece]:
    for index, risk in risks.items():
        flaky = history.is_flaky(tests[index].history)
        yield Piece(RECENT_FAILURE * risk**2, {index: 1}, Reason(Why.FLAKY if flaky else Why.FAILED_RECENTLY))


def _edited(tests: Sequence[Record], change: Change) -> set[int]:
    names = {
        snapshot: {edit.name for edit in change.since(snapshot) if edit.status == "changed"}
        for snapshot in {test.ran_at for test in tests}
    }
    return {index for index, test in enumerate(tests) if test.placement.unit in names[test.ran_at]}


def _spread(indexes: Sequence[int], tests: Sequence[Record]) -> list[int]:
    firsts: dict[str, int] = {}
    for index in indexes:
        firsts.setdefault(tests[index].placement.unit or tests[index].name, index)
    return [*firsts.values(), *indexes]


def _broadest(suite: RecordedSuite, cost: Sequence[float], placed: dict[int, Reason]) -> list[int]:
    """With no known change, cover as much as possible as soon as possible."""
    rates = ((-len(test.ran) / cost[i], i) for i, test in enumerate(suite.tests) if i not in placed)
    heap = heapq.nsmallest(4 * POOL, rates)
    uncovered = BitMap(suite.blocks)
    order: list[int] = []
    while heap and len(order) < 5 * LENGTH:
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
