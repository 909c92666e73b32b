"""What differs between two versions of a file: units, their blocks and their lines."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from redfirst.core.code import WHOLE_FILE, Kind, Source, Unit

# Matching is quadratic at worst, so past this many pairs a stretch counts as rewritten.
MOST_PAIRS = 4_000_000

Stretch = tuple[bool, range, range]


class Edit(NamedTuple):
    """One changed, added or deleted unit."""

    name: str
    id: int
    status: Literal["changed", "added", "deleted"] = "changed"
    kind: Kind = "function"
    path: str = ""
    line: int = 0
    lines: int = 0
    """How many lines changed."""
    steps: int = 0
    """How many lines, or on the JVM instructions, were inserted, removed or replaced."""
    old_blocks: Sequence[int] = ()
    """The blocks of the old version that were edited, removed or are next to an insertion."""
    new_blocks: Sequence[int] = ()
    """The same for the new version."""
    under_test: bool = True
    symbol: str = ""
    version: int = 0
    moved: bool = False
    """The same code was deleted in one place and added in another."""
    block_lines: Sequence[int] = ()
    """Where the new blocks begin."""
    dropped: Sequence[str] = ()
    """The names that the old version mentioned and the new one does not."""
    kept_blocks: Sequence[int] = ()
    """The blocks that both versions have, apart from the entry."""
    first_line: int = 0
    """Where the new version first differs, if that is known."""
    swaps: Sequence[tuple[int, int]] = ()
    """If all that changed is some steps for others, those pairs."""
    copy_of: Sequence[str] = ()
    """The edited constants that explain all of this edit, because a compiler copied them here."""


def align(old: Sequence[int], new: Sequence[int]) -> Iterator[Stretch]:
    """Cut two sequences into stretches: (whether equal, the old indexes, the new indexes)."""
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, range(head), range(head)
    if (old_end - head) * (new_end - head) > MOST_PAIRS:
        yield False, range(head, old_end), range(head, new_end)
    else:
        matcher = SequenceMatcher(None, old[head:old_end], new[head:new_end], autojunk=False)
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
            yield tag == "equal", range(head + old_from, head + old_to), range(head + new_from, head + new_to)
    yield True, range(old_end, len(old)), range(new_end, len(new))


def diff(old: Source | None, new: Source | None) -> list[Edit]:
    """Compare two versions of a file, of which one may not exist."""
    if any(source is not None and source.outline is None for source in (old, new)):
        return []  # No test loaded it, so none can tell the difference.
    before = {unit.name: (unit, ids) for unit, ids in old.numbered()} if old else {}
    edits = []
    if new:
        for unit, ids in new.numbered():
            earlier = before.pop(unit.name, None)
            if earlier and earlier[0].version != unit.version:
                edits.append(_changed(new, *earlier, unit, ids))
            elif not earlier and unit.kind != "data":  # A data file is new to us when first opened.
                edits.append(_whole(new, unit, ids)._replace(status="added", new_blocks=list(ids)))
    if old:
        for unit, ids in before.values():
            edits.append(_whole(old, unit, ids)._replace(status="deleted", old_blocks=list(ids[:1])))
    return [edit for edit in edits if edit.symbol != WHOLE_FILE or edit.status == "changed"]


def mark_moves(edits: list[Edit]) -> list[Edit]:
    """Flag the units that were deleted in one place and added unchanged in another."""
    added = {edit.version for edit in edits if edit.status == "added"}
    moved = added & {edit.version for edit in edits if edit.status == "deleted"}
    return [edit._replace(moved=edit.status != "changed" and edit.version in moved) for edit in edits]


def mark_copies(edits: list[Edit]) -> list[Edit]:
    """Flag the units in which a constant's old value gave way to its new one, and nothing else happened."""
    constants: dict[tuple[int, int], list[str]] = {}
    for edit in edits:
        if edit.kind == "definition" and len(edit.swaps) == 1:
            constants.setdefault(edit.swaps[0], []).append(edit.name)
    return [
        edit._replace(copy_of=[name for swap in edit.swaps for name in constants[swap]])
        if edit.kind == "function" and edit.swaps and constants.keys() >= set(edit.swaps)
        else edit
        for edit in edits
    ]


def _whole(source: Source, unit: Unit, ids: Sequence[int]) -> Edit:
    return Edit(
        unit.name,
        ids[0],
        kind=unit.kind,
        path=source.path,
        line=unit.line,
        lines=len(set(unit.step_lines)),
        steps=len(unit.steps),
        under_test=source.under_test,
        symbol=unit.symbol,
        version=unit.version,
    )


def _changed(source: Source, old: Unit, old_ids: Sequence[int], new: Unit, new_ids: Sequence[int]) -> Edit:
    old_blocks: set[int] = set()
    new_blocks: set[int] = set()
    for equal, removed, inserted in align(old.blocks, new.blocks):
        if not equal:
            old_blocks.update(_touched(old_ids, removed))
            new_blocks.update(_touched(new_ids, inserted))
    steps = 0
    lines: set[tuple[bool, int]] = set()
    places: list[int] = []
    for equal, removed, inserted in align(old.steps, new.steps):
        if not equal:
            steps += max(len(removed), len(inserted))
            places += new.step_lines[inserted.start : inserted.start + 1]
            # A replaced stretch counts once, by its longer side.
            lines |= max(_lines(new, inserted, True), _lines(old, removed, False), key=len)
    pairs = zip(old.steps, new.steps, strict=True) if len(old.steps) == len(new.steps) else ()
    return _whole(source, new, new_ids)._replace(
        swaps=sorted({pair for pair in pairs if pair[0] != pair[1]}),
        kept_blocks=sorted(set(old_ids[1:]).intersection(new_ids)),
        first_line=next(filter(None, places), 0),
        lines=len(lines),
        steps=steps,
        dropped=sorted({use.rpartition(".")[2] for use in set(old.uses).difference(new.uses)}),
        old_blocks=sorted(old_blocks),
        new_blocks=sorted(new_blocks),
        block_lines=[line for block, line in zip(new_ids, new.block_lines, strict=False) if block in new_blocks],
    )


def _touched(ids: Sequence[int], stretch: range) -> Sequence[int]:
    """The blocks in a stretch, or the neighbours of an empty one."""
    return ids[stretch.start : stretch.stop] if stretch else ids[max(stretch.start - 1, 0) : stretch.start + 1]


def _lines(unit: Unit, stretch: range, is_new: bool) -> set[tuple[bool, int]]:
    return {(is_new, line) for line in unit.step_lines[stretch.start : stretch.stop]}
