"""Which parts of two sequences correspond."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

# Matching is quadratic at worst, so past this many pairs a stretch counts as rewritten.
MAX_PAIRS = 4_000_000

AlignedSpan = tuple[bool, range, range]


def align(old: Sequence[int], new: Sequence[int]) -> Iterator[AlignedSpan]:
    """Cut two sequences into stretches: (whether equal, the old indexes, the new indexes)."""
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, range(head), range(head)
    if (old_end - head) * (new_end - head) > MAX_PAIRS:
        yield False, range(head, old_end), range(head, new_end)
    else:
        matcher = SequenceMatcher(None, old[head:old_end], new[head:new_end], autojunk=False)
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
            yield tag == "equal", range(head + old_from, head + old_to), range(head + new_from, head + new_to)
    yield True, range(old_end, len(old)), range(new_end, len(new))
