"""A language's rules, which the core takes as data from `languages/`."""

from collections.abc import Callable
from typing import NamedTuple

from redfirst.core.change.mentions import Mentions


class Language(NamedTuple):
    name: str = ""
    copies_constants: bool = False
    """Its compiler writes a constant's value into the code that uses it, so that code changes with it."""
    step: str = "line"
    """What one step of a unit is."""
    suffixes: tuple[str, ...] = ()
    """How the names of its source files end."""
    content: Callable[[str], str] = str
    """The part of a digest that depends on the file alone, and not on the release that analysed it."""
    has_values: bool = False
    """Selection compares the values that its imports leave. Otherwise it follows mentions."""
    mentions: type[Mentions] = Mentions
    """Makes the index that says what a name in these files may refer to."""
