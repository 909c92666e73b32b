"""One changed, added or deleted unit."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from redfirst.core.model.code import Kind
from redfirst.core.model.mention import Mention

Status = Literal["changed", "added", "deleted"]


class EditedBlocks(NamedTuple):
    """For finding the tests that run an edit."""

    old: Sequence[int] = ()
    """The blocks of the old version that were edited, removed or are next to an insertion."""
    new: Sequence[int] = ()
    """The same for the new version."""
    kept: Sequence[int] = ()
    """The blocks that both versions have, apart from the entry."""


class EditedText(NamedTuple):
    """For telling the user how large an edit is, and where."""

    lines: int = 0
    """How many lines changed."""
    steps: int = 0
    """How many lines, or on the JVM instructions, were inserted, removed or replaced."""
    first_line: int = 0
    """Where the new version first differs, if that is known."""
    block_lines: Sequence[int] = ()
    """Where the new blocks begin."""
    swaps: Sequence[tuple[int, int]] = ()
    """If all that changed is some steps for others, those pairs."""


class EditedMentions(NamedTuple):
    """For following links."""

    dropped: Sequence[str] = ()
    """The names that the old version mentioned and the new one does not."""
    turnover: Sequence[Mention] = ()
    """The bare names and words of strings that only one of the two versions mentions."""
    entries: Sequence[Sequence[Mention]] = ()
    """What each changed decorator or table entry mentions, in its old and its new form."""


class Extent(NamedTuple):
    """For selection: what an edit changes beyond the bodies of functions."""

    is_outside: bool = False
    """It is not only in a function's body, so it changes what loading its file does."""
    has_side_effects: bool = False
    """It changes what loading the unit does beyond defining its name."""
    is_whole_file: bool = False
    """Its file was added or deleted."""
    is_quiet: bool = False
    """It changes no code and no value, but something like a docstring or the order of definitions."""


class Edit(NamedTuple):
    name: str
    id: int
    status: Status = "changed"
    kind: Kind = "function"
    path: str = ""
    line: int = 0
    symbol: str = ""
    version: int = 0
    under_test: bool = True
    moved: bool = False
    """The same code was deleted in one place and added in another."""
    unread: bool = False
    """This stands for a whole file whose units are unknown: no test loaded it, or it does not parse."""
    copy_of: Sequence[str] = ()
    """The edited constants or inline functions that explain all of this edit, because a compiler copied them here."""
    versions: Sequence[str] = ()
    """For a package, its old and its new version. One is empty if it was added or removed."""
    blocks: EditedBlocks = EditedBlocks()
    text: EditedText = EditedText()
    mentions: EditedMentions = EditedMentions()
    extent: Extent = Extent()

    @property
    def key(self) -> tuple[str, str]:
        """A file's content and its existence have the same name, so the name alone does not identify an edit."""
        return self.kind, self.name
