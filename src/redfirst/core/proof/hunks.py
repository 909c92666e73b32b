"""The difference between two texts of a file, cut into pieces that can be undone one by one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from typing import NamedTuple

from redfirst.core.align import align

MAX_LINES_TO_SPLIT = 12

Variant = Mapping[str, bytes | None]
"""The files in which a version of the project differs from the working tree. None means that one is absent."""


class Section(NamedTuple):
    """The lines of one definition or statement, counted from 0, with the comments above it."""

    key: str
    """What it is known by in both versions of the file."""
    lines: range
    defines: Sequence[str] = ()
    is_import: bool = False
    members: Sequence["Section"] = ()
    """If there are any, they cover all of its lines."""


class Hunk(NamedTuple):
    path: str
    start: int
    stop: int
    """The present lines from `start` up to `stop` stand where the old ones stood."""
    old_start: int
    old_lines: tuple[bytes, ...]


class FileChange(NamedTuple):
    path: str
    old: bytes | None
    new: bytes | None
    was_program: bool = False
    """It is deleted, and was executable."""

    @property
    def is_whole(self) -> bool:
        """Whether it can only be undone in one piece."""
        return self.old is None or self.new is None or is_binary(self.old) or is_binary(self.new)


class SectionChange(NamedTuple):
    """One section as it was and as it is, of which one may not exist."""

    old: Section | None
    new: Section | None
    hunks: Sequence[Hunk]


def lines_of(text: bytes | None) -> list[bytes]:
    return BytesIO(text or b"").readlines()


def is_binary(text: bytes | None) -> bool:
    return b"\0" in (text or b"")


def section_changes(change: FileChange, old: Section, new: Section) -> list[SectionChange]:
    """What differs between two outlines that each cover the whole of their text."""
    before, after = lines_of(change.old), lines_of(change.new)

    def hunk(removed: range, inserted: range) -> Hunk:
        return Hunk(
            change.path, inserted.start, inserted.stop, removed.start, tuple(before[removed.start : removed.stop])
        )

    def compare(old: Section, new: Section) -> Iterator[SectionChange]:
        old_lines, new_lines = before[old.lines.start : old.lines.stop], after[new.lines.start : new.lines.stop]
        if old_lines == new_lines:
            return
        if not (old.members and new.members):
            pairs = _differences(old_lines, new_lines)
            yield SectionChange(
                old, new, [hunk(old.lines[a.start : a.stop], new.lines[b.start : b.stop]) for a, b in pairs]
            )
            return
        starts = [*(member.lines.start for member in new.members), new.lines.stop]
        for equal, removed, inserted in _aligned([m.key for m in old.members], [m.key for m in new.members]):
            gone, come = old.members[removed.start : removed.stop], new.members[inserted.start : inserted.stop]
            if equal:
                for pair in zip(gone, come, strict=True):
                    yield from compare(*pair)
                continue
            place = starts[inserted.start]
            yield from (SectionChange(member, None, [hunk(member.lines, range(place, place))]) for member in gone)
            yield from (SectionChange(None, member, [hunk(range(0), member.lines)]) for member in come)

    if change.is_whole:
        whole = hunk(old.lines, new.lines)
        return [SectionChange(None if change.old is None else old, None if change.new is None else new, [whole])]
    return _with_moves_joined(compare(old, new))


def _with_moves_joined(changes: Iterable[SectionChange]) -> list[SectionChange]:
    """A definition that left one place and came to another is one change."""
    joined: list[SectionChange] = []
    waiting: dict[tuple[str, bool], int] = {}
    for change in changes:
        section = change.old or change.new
        if section and not (change.old and change.new):
            if (place := waiting.pop((section.key, change.old is not None), None)) is not None:
                other = joined[place]
                joined[place] = SectionChange(
                    change.old or other.old, change.new or other.new, [*other.hunks, *change.hunks]
                )
                continue
            waiting[section.key, change.old is None] = len(joined)
        joined.append(change)
    return joined


def _aligned(old: Sequence[object], new: Sequence[object]) -> Iterator[tuple[bool, range, range]]:
    numbers: dict[object, int] = {}
    return align(*([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new)))


def _differences(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[range, range]]:
    for equal, removed, inserted in _aligned(old, new):
        if not equal and len(removed) == len(inserted) <= MAX_LINES_TO_SPLIT:
            yield from ((range(a, a + 1), range(b, b + 1)) for a, b in zip(removed, inserted, strict=True))
        elif not equal:
            yield removed, inserted


def changed_lines(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[range, range]]:
    """The stretches in which two lists of lines differ: the old indexes and the new."""
    return ((removed, inserted) for equal, removed, inserted in _aligned(old, new) if not equal)


def undone(changes: Mapping[str, FileChange], hunks: Iterable[Hunk]) -> Variant:
    """The project with these hunks undone. Of hunks that overlap, the first counts."""
    by_path: dict[str, list[Hunk]] = {}
    for hunk in sorted(set(hunks)):
        by_path.setdefault(hunk.path, []).append(hunk)
    return {path: _undone(changes[path], chosen) for path, chosen in by_path.items()}


def _undone(change: FileChange, hunks: Sequence[Hunk]) -> bytes | None:
    if change.is_whole:
        return change.old
    present, pieces, done = lines_of(change.new), [], 0
    for hunk in hunks:
        if hunk.start >= done:
            pieces += [b"".join(present[done : hunk.start]), b"".join(hunk.old_lines)]
            done = hunk.stop
    pieces = list(filter(None, [*pieces, b"".join(present[done:])]))
    # A last line may lack its newline, and may no longer be the last.
    return b"".join([*(piece if piece.endswith(b"\n") else piece + b"\n" for piece in pieces[:-1]), *pieces[-1:]])
