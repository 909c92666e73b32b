"""The edits since a test passed, each in the form in which it can be undone, and which of them need each other."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from redfirst.core.proof.hunks import FileChange, Hunk, Section, SectionChange, is_binary, lines_of

WORD = re.compile(rb"[\w\x80-\xff]+")


class Undo(NamedTuple):
    """One edited definition, or one file that has no definitions or can only be undone whole."""

    names: Sequence[str]
    """The units that it changes, or else its path."""
    path: str
    hunks: Sequence[Hunk]
    is_divisible: bool = True
    """Whether some of its hunks may be undone without the others."""
    is_import: bool = False
    restores: Collection[str] = ()
    removes: Collection[str] = ()
    """The names that undoing it defines, and those that it takes away."""
    will_mention: Collection[str] = ()
    stops_mentioning: Collection[str] = ()
    """The words that undoing it brings back, and those that it takes out."""


class Undoable(NamedTuple):
    """All that differs between the project as a test last passed against it and the working tree."""

    changes: Mapping[str, FileChange] = {}
    undos: Sequence[Undo] = ()
    edited: Collection[str] = ()
    """The paths of all files that differ, in their text or in what a compiler makes of it."""
    lost: Sequence[str] = ()
    """Those whose earlier text is not known for sure."""
    private: Sequence[str] = ()
    """Those that git ignores, which are never kept."""
    others: Sequence[str] = ()
    """The names of changes that are no files, such as packages."""
    outside: Sequence[str] = ()
    """Edited files outside the project, which no patch can name."""


def undos_of(change: FileChange, pieces: Sequence[tuple[SectionChange, Sequence[str]]]) -> list[Undo]:
    """One undo for each changed section, which comes with the names of its edited units."""
    before, after = ([] if is_binary(text) else lines_of(text) for text in (change.old, change.new))

    def words(lines: Sequence[bytes], section: Section | None) -> set[str]:
        text = b"".join(lines[section.lines.start : section.lines.stop]) if section else b""
        return {word.decode(errors="replace") for word in set(WORD.findall(text))}

    undos = []
    for (old, new, hunks), names in pieces:
        had, has = (set(section.defines if section else ()) for section in (old, new))
        said, says = words(before, old), words(after, new)
        is_moved = bool(old and new) and any(hunk.old_lines and hunk.start not in _reach(new) for hunk in hunks)
        is_import = any(section.is_import for section in (old, new) if section)
        facts = had - has, has - had, said - says, says - said
        undos.append(Undo(names or [change.path], change.path, hunks, not is_moved, is_import, *facts))
    return undos


def _reach(section: Section | None) -> range:
    return range(section.lines.start, section.lines.stop + 1) if section else range(0)


def needs_of(undos: Sequence[Undo]) -> list[set[int]]:
    """For each undo, the others without which the code would probably name something that does not exist."""
    restoring: dict[tuple[str, str], list[int]] = defaultdict(list)
    dropping: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, undo in enumerate(undos):
        # An import defines its names for its own file alone.
        for name in undo.restores:
            restoring[undo.path if undo.is_import else "", name].append(index)
        for word in undo.stops_mentioning:
            dropping["", word].append(index)
            dropping[undo.path, word].append(index)
    return [
        {
            *(
                other
                for word in undo.will_mention
                for home in ("", undo.path)
                for other in restoring.get((home, word), ())
            ),
            *(
                other
                for name in undo.removes
                for other in dropping.get((undo.path if undo.is_import else "", name), ())
            ),
        }
        - {index}
        for index, undo in enumerate(undos)
    ]
