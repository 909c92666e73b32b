"""What every way to select shares: the tests whose own records hold an edit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap

from redfirst.core.model.edit import Edit
from redfirst.core.model.rules import Rule
from redfirst.core.model.suite import Record

Declared = Callable[[str], Iterable[str]]
"""From a path to the tests that the setting `depends` ties to it."""


class Selected(NamedTuple):
    edit: Edit
    rule: Rule
    tests: AbstractBitMap
    """By their numbers."""


def edited_blocks(edit: Edit, by_block: bool) -> BitMap:
    """A record that holds one of these is out of date. Without `by_block`, records hold only whole functions."""
    if edit.kind == "function" and edit.status == "changed" and by_block:
        return BitMap(edit.blocks.old)
    return BitMap([edit.id, *edit.blocks.old])


def by_name(edits: Sequence[Edit], tests: Sequence[Record], declared: Declared) -> Iterator[Selected]:
    """The tests whose own code was edited, which a skipped one has not even run, and those that the user has named."""
    cases: dict[str, list[int]] = {}
    for test in tests:
        cases.setdefault(test.placement.unit, []).append(test.number)
    numbers = {test.name: test.number for test in tests}
    for edit in edits:
        yield Selected(edit, Rule.EDITED, BitMap(() if edit.extent.is_quiet else cases.get(edit.name, ())))
        yield Selected(edit, Rule.DECLARED, BitMap(numbers[name] for name in declared(edit.path)))
