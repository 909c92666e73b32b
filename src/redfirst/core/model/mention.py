"""A name or a string in one unit that may refer to another."""

from collections import namedtuple
from enum import StrEnum
from functools import lru_cache

from redfirst.core.model.signs import text_mark


class Form(StrEnum):
    """How something is mentioned. Each value begins the mention's text in stores and in the JVM agent's outlines."""

    LOCAL = ""
    """A unit or a global of the same file, such as `Class.method`."""
    MEMBER = ":"
    """An attribute of a top-level name of the same file, or of `self`."""
    IMPORT = "@"
    """A name that is reached through an import. A relative one keeps its dots."""
    ATTRIBUTE = "."
    """A member of something unknown, and so of any file."""
    FIXTURE = "="
    """A parameter that the runner fills."""
    INHERITED = "^"
    """In Python a base class, as it is written. On the JVM, a method that a supertype in the JDK has."""
    SUPERTYPE = ".^"
    """On the JVM, a supertype that is not the JDK's."""
    STRING = "#"
    """The hash of a word in a string."""
    PACKAGE = "package:"
    """An installed package, which another requires or a class path lists."""
    WILDCARD = "*"
    """Any of many names. `signs.py` has these."""


class Mention(namedtuple("Mention", "form name")):  # Child processes load this module, and must not use `typing`.
    __slots__ = ()
    form: Form
    name: str

    @property
    def text(self) -> str:
        return self.form + self.name

    @property
    def last_word(self) -> str:
        return self.name.rpartition(".")[2]

    def bare(self) -> "Mention":
        """The same for all the ways to mention one word."""
        return self if self.form == Form.STRING else Mention(Form.LOCAL, self.last_word)


_LONGEST_FIRST = sorted(Form, key=len, reverse=True)


@lru_cache(maxsize=1 << 16)
def parse_mention(text: str) -> Mention:
    form = next(filter(text.startswith, _LONGEST_FIRST))
    return Mention(form, text.removeprefix(form))


def of_string(word: str) -> Mention:
    return parse_mention(text_mark(word))
