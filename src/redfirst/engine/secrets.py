"""Keeps the values of variables and options that look secret out of the messages that are stored."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from redfirst.core.model.suite import Failure

MASK = "***"
SHORTEST = 6
"""A shorter value would be found in any message."""
SECRET_NAME = re.compile(
    r"secret|token(?!iz)|passw|passphrase|credential|(api|access|private|license)key|authorization|cookie|webhook"
    r"|(?<![a-z])(key|pass|auth|pat|dsn|salt)(?![a-z])|[_.-]pwd",
    re.IGNORECASE,
)
PASSWORD_IN_ADDRESS = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
# pytest and JUnit shorten long values, and leave a beginning and an end around the dots.
CUT = re.compile(r"\.\.\.")


class Secrets:
    def __init__(self, arguments: Sequence[str] = ()) -> None:
        self._values = set(_in_words(arguments))
        self._seen: set[tuple[str, str]] = set()
        self._read_variables()

    def masked_in(self, failure: Failure) -> Failure:
        return failure._replace(message=self.masked(failure.message), fixture=self.masked(failure.fixture))

    def values(self) -> list[str]:
        """The longest first."""
        self._read_variables()  # A conftest may have loaded more of them.
        return sorted((value for value in self._values if len(value) >= SHORTEST), key=len, reverse=True)

    def masked(self, text: str) -> str:
        values = self.values()
        for value in values:
            text = text.replace(value, MASK).replace(repr(value)[1:-1], MASK)
        pieces = CUT.split(text)
        for value in values if len(pieces) > 1 else ():
            for place in range(len(pieces) - 1):
                pieces[place] = _without_start(pieces[place], value)
                pieces[place + 1] = _without_start(pieces[place + 1][::-1], value[::-1])[::-1]
        return "...".join(pieces)

    def _read_variables(self) -> None:
        for name, value in os.environ.items() - self._seen:
            self._seen.add((name, value))
            self._values.update(_in_words(value.split()))  # Such as the options in PYTEST_ADDOPTS or MAVEN_OPTS.
            self._values.update(_in_setting(name, value))


def _in_words(words: Sequence[str]) -> Iterator[str]:
    for word in words:
        yield from PASSWORD_IN_ADDRESS.findall(word)
        for name, value in re.findall(r"(?=(?:^|[=\s])([\w.-]+)=(\S+))", word):
            yield from _in_setting(name, value.strip("'\""))
    for flag, value in pairwise(words):
        if flag.startswith("--") and "=" not in flag and not value.startswith("-"):
            yield from _in_setting(flag, value.strip("'\""))


def _in_setting(name: str, value: str) -> Iterable[str]:
    is_place = os.path.isabs(value) and os.path.exists(value)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.removeprefix("-D"))
    if is_place or not (SECRET_NAME.search(name) or SECRET_NAME.search(spaced)):
        return ()
    return value, *map(str.strip, value.splitlines())


def _without_start(text: str, value: str) -> str:
    """The text, with a mask for as much of the value's beginning as it ends in."""
    lengths = range(min(len(value), len(text)), SHORTEST - 1, -1)
    return next((text[:-length] + MASK for length in lengths if text.endswith(value[:length])), text)
