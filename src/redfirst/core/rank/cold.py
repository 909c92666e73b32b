"""The default order for tests that have never run: from the edits, the names and who mentions whom."""

import heapq
import math
from collections.abc import Sequence

from redfirst.core.change.mentions import Mentions
from redfirst.core.model.edit import Edit
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.suite import Record
from redfirst.core.model.words import Vocabulary, unit_words, words
from redfirst.core.rank.head import LENGTH, Piece, by_home, head
from redfirst.core.rank.ranking import Ranking

MAX_EDITS = 100
MAX_STEPS = 1500
NAME_ALONE = 0.02


def cold(tests: Sequence[Record], edits: Sequence[Edit], mentions: Mentions) -> Ranking:
    vocabulary = Vocabulary([test.name for test in tests])
    pieces = []
    for edit in sorted(edits, key=lambda edit: -edit.text.lines)[:MAX_EDITS]:
        near = _nearness(edit, mentions)
        own_words = unit_words(edit.name)
        affinities = {}
        for index, test in enumerate(tests):
            shared = vocabulary.shared(index, own_words)
            if affinity := near.get(test.placement.unit, 0) * (1 + shared) + NAME_ALONE * shared:
                affinities[index] = affinity
        pieces.append(Piece(1, affinities, Reason(Why.NAME_POINTS, edit.name)))
    cost = [1.0] * len(tests)
    found = head(pieces, cost, lambda one, other: _resemblance(tests[one], tests[other]), LENGTH)
    moved = [*found.placed, *by_home(found.gains, tests, cost, set(found.placed))]
    order = list(dict.fromkeys([*moved, *range(len(tests))]))
    return Ranking(order, lambda index: found.reasons.get(index, Reason(Why.NO_RECORD)), len(moved))


def _nearness(edit: Edit, mentions: Mentions) -> dict[str, float]:
    """How likely each unit is to lead to the edit. A name that many mention says little about each."""
    near: dict[str, float] = {}
    heap = [(-1.0, edit.name, edit.path, edit.symbol)]
    while heap and len(near) < MAX_STEPS:
        weight, name, path, symbol = heapq.heappop(heap)
        if name not in near:
            near[name] = -weight
            users = mentions.users(path, symbol) if symbol else []
            for user in users:
                step = weight / math.sqrt(1 + len(users))
                heapq.heappush(heap, (step, user.unit.name, user.source.path, user.unit.symbol))
    return near


def _resemblance(one: Record, other: Record) -> float:
    if one.placement.unit == other.placement.unit:
        return 1.0
    first, second = words(one.name), words(other.name)
    return len(first & second) / (len(first | second) or 1)
