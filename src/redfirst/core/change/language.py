"""A language's rules, which the core takes as data from `languages/`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from redfirst.core.change.reach import Mentions
from redfirst.core.model.code import FileVersion


class Language(NamedTuple):
    name: str = ""
    copies_constants: bool = False
    """Its compiler writes a constant's value into the code that uses it, so that code changes with it."""
    step: str = "line"
    """What one step of a unit is."""
    mentions: Callable[[Mapping[str, FileVersion]], Mentions] = Mentions
    """Makes the index that says what a name in these files may refer to."""
