"""How alike two names are, by the rare words that they share."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
EXTENSION = re.compile(r"\.\w+::")
LONGEST_NAME = 300


@lru_cache(maxsize=1 << 16)
def _split(text: str) -> frozenset[str]:
    return frozenset(word.lower().removesuffix("s") for word in WORD.findall(text) if len(word) > 1)


def words(name: str) -> frozenset[str]:
    # The cases of a parametrized test share their first part, which is then split once.
    function, _, parameters = name[:LONGEST_NAME].partition("[")
    return _split(function) | _split(parameters) if parameters else _split(function)


def unit_words(name: str) -> frozenset[str]:
    """The words of a unit's module and function, without its folders, extension or descriptor."""
    return words(EXTENSION.sub(" ", name.partition("(")[0].rpartition("/")[2]))


class Vocabulary:
    """The words of a suite's test names, each weighted by its inverse document frequency."""

    def __init__(self, names: Sequence[str]) -> None:
        self.words = [words(name) for name in names]
        counts = Counter(word for found in self.words for word in found)
        self._weights = {word: math.log(len(names) / count) for word, count in counts.items()}

    def shared(self, test: int, other: frozenset[str]) -> float:
        # fsum does not depend on the order of a set, which differs between processes.
        common = self.words[test] & other
        return math.fsum(map(self._weights.__getitem__, common)) if common else 0.0
