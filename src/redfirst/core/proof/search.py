"""Delta debugging in the suspects' order: a set of edits that mends a test, and from which none can be left out."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

MAX_SINGLES = 8
MAX_FRUITLESS = 4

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
    chosen = _halve(chosen, needed_by, first_mending, None)
    # What an edit needs is only a guess, and one may have been needed only by another that has gone since.
    while (smaller := _sweep(chosen, 1, [()] * len(needs), first_mending, None)[0]) != chosen:
        chosen = smaller
    return chosen


def narrow(count: int, first_mending: FirstMending) -> Chosen:
    """The same for the hunks of those edits. A rewritten function has few to spare, so this gives up sooner."""
    return _halve(frozenset(range(count)), [()] * count, first_mending, MAX_FRUITLESS)


def _halve(
    chosen: Chosen, needed_by: Sequence[Collection[int]], first_mending: FirstMending, patience: int | None
) -> Chosen:
    size = len(chosen)
    while size > 1 and len(chosen) > 1:
        size = -(-min(size, len(chosen)) // 2)
        chosen, fruitless = _sweep(chosen, size, needed_by, first_mending, patience)
        if patience is not None and fruitless >= patience:
            break
    return chosen


def _sweep(
    chosen: Chosen, size: int, needed_by: Sequence[Collection[int]], first_mending: FirstMending, patience: int | None
) -> tuple[Chosen, int]:
    """Try once to do without each stretch. Also returns how many were tried in vain at the end."""
    ordered = sorted(chosen, reverse=True)
    stretches = [_closure(ordered[start : start + size], needed_by) for start in range(0, len(ordered), size)]
    while True:
        candidates = [chosen - stretch for stretch in stretches[:patience]]
        smaller = first_mending(candidate for candidate in candidates if candidate and candidate != chosen)
        if smaller is None:
            return chosen, len(candidates)
        chosen, stretches = smaller, stretches[candidates.index(smaller) + 1 :]


def _closure(start: Iterable[int], links: Sequence[Collection[int]]) -> Chosen:
    found = set(start)
    pending = list(found)
    while pending:
        new = set(links[pending.pop()]) - found
        found |= new
        pending += new
    return frozenset(found)
