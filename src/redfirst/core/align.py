"""Which parts of two sequences correspond."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

# Exact matching is quadratic, so a stretch with more pairs than this is first cut at anchors.
MAX_PAIRS = 2500
# A stretch that is still too long after this many rounds of cutting counts as rewritten.
MAX_ROUNDS = 4

AlignedSpan = tuple[bool, range, range]


def align(old: Sequence[int], new: Sequence[int]) -> Iterator[AlignedSpan]:
    """Cut two sequences into stretches: (whether equal, the old indexes, the new indexes)."""
    return _trimmed(old, new, MAX_ROUNDS)


def _trimmed(old: Sequence[int], new: Sequence[int], rounds: int) -> Iterator[AlignedSpan]:
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, range(head), range(head)
    for equal, before, after in _middle(old[head:old_end], new[head:new_end], rounds):
        yield equal, _shifted(before, head), _shifted(after, head)
    yield True, range(old_end, len(old)), range(new_end, len(new))


def _middle(old: Sequence[int], new: Sequence[int], rounds: int) -> Iterator[AlignedSpan]:
    if not old and not new:
        return
    if len(old) * len(new) <= MAX_PAIRS:
        for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            yield tag == "equal", range(old_from, old_to), range(new_from, new_to)
    elif rounds and (anchors := _anchors(old, new)):
        # Each piece begins with an anchor, apart from the first.
        for (i, j), (old_end, new_end) in zip([(0, 0), *anchors], [*anchors, (len(old), len(new))], strict=True):
            for equal, before, after in _trimmed(old[i:old_end], new[j:new_end], rounds - 1):
                yield equal, _shifted(before, i), _shifted(after, j)
    else:
        yield False, range(len(old)), range(len(new))


def _anchors(old: Sequence[int], new: Sequence[int]) -> list[tuple[int, int]]:
    """Pair the first, second and later places of each value, and keep the longest series of pairs that do not cross."""
    places: dict[int, list[int]] = {}
    for index in reversed(range(len(new))):
        places.setdefault(new[index], []).append(index)
    ends: list[int] = []
    partner: dict[int, int] = {}
    previous: dict[int, int] = {}
    for index, value in enumerate(old):
        if places.get(value):
            place = places[value].pop()
            length = bisect_left(ends, place)
            ends[length : length + 1] = [place]
            partner[place], previous[place] = index, ends[length - 1] if length else -1
    series, place = [], ends[-1] if ends else -1
    while place >= 0:
        series.append((partner[place], place))
        place = previous[place]
    return series[::-1]


def _shifted(stretch: range, offset: int) -> range:
    return range(stretch.start + offset, stretch.stop + offset)
