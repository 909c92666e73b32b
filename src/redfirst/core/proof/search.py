"""Delta debugging in the suspects' order: a set of edits that mends a test, and from which none can be left out."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

MAX_SINGLES = 8

Chosen = frozenset[int]
"""Edits by their places in a list that has the likeliest first."""
FirstMending = Callable[[Iterable[Chosen]], Chosen | None]
"""Tries the sets in turn, and returns the first whose undoing mends the test."""


def grow(needs: Sequence[Collection[int]], first_mending: FirstMending) -> Chosen | None:
    """Some set that mends the test: the likeliest edit with all that it needs, then two, four and so on up to all."""

    def candidates() -> Iterator[Chosen]:
        size = 1
        while size < len(needs):
            yield _closure(range(size), needs)
            size *= 2
        yield frozenset(range(len(needs)))
        # Undoing too much can break the test in another way, as when it has come to rely on one of the edits.
        for index in range(min(len(needs), MAX_SINGLES)):
            yield _closure([index], needs)
            yield frozenset([index])

    return first_mending(candidates()) if needs else None


def shrink(chosen: Chosen, needs: Sequence[Collection[int]], first_mending: FirstMending) -> Chosen:
    """Leave out ever smaller stretches of a mending set, the least likely first, until no single edit can go."""
    needed_by: list[set[int]] = [set() for _ in needs]
    for index in chosen:
        for other in needs[index]:
            needed_by[other].add(index)

    def without_stretches(size: int) -> Iterator[Chosen]:
        ordered = sorted(chosen, reverse=True)
        stretches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
        yield from (chosen - _closure(stretch, needed_by) for stretch in stretches)
        if size == 1:  # What an edit needs is only a guess.
            yield from (chosen.difference(stretch) for stretch in stretches)

    size = len(chosen) // 2
    while size:
        smaller = first_mending(filter(None, without_stretches(size)))
        chosen = smaller or chosen
        size = min(size, len(chosen) // 2) if smaller else size // 2
    return chosen


def _closure(start: Iterable[int], links: Sequence[Collection[int]]) -> Chosen:
    found = set(start)
    pending = list(found)
    while pending:
        new = set(links[pending.pop()]) - found
        found |= new
        pending += new
    return frozenset(found)
