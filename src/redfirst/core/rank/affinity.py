"""Of the tests that run an edit, which ones are about it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from redfirst.core.model.edit import Edit
from redfirst.core.model.mention import Form, Mention
from redfirst.core.model.suite import RecordedSuite
from redfirst.core.model.words import Vocabulary, words
from redfirst.core.rank.impact import Change

# What a test gains from a word that its name shares with the unit's, and from what the changed lines mention.
WORDS = 1.0
TURNOVER = 1.0
# How steeply its affinity falls as it runs more functions.
FOCUS = 1.0
# Up to this many names are searched for in the packed test files. For more, unpacking them all is quicker.
MAX_SEARCHES = 40


class Affinities:
    def __init__(self, suite: RecordedSuite, change: Change, has_words: bool) -> None:
        """Without `has_words`, no unit has a word in its name, and the tests' names need not be split."""
        self._suite = suite
        self._vocabulary = Vocabulary([test.name for test in suite.tests] if has_words else [])
        self._focus: dict[int, float] = {}
        self._mentioners = _mentioners(suite, change) if has_words else {}
        self._has_words = has_words

    def of(self, tests: Iterable[int], name_words: frozenset[str], edit: Edit) -> dict[int, float]:
        """For tests that run the edit or its user, whose name has these words."""
        found = {test: self._focus.get(test) or self._focus_of(test) for test in tests}
        if not self._has_words:
            return found
        changed_words = frozenset().union(
            *(words(use.name) for use in edit.mentions.turnover if use.form != Form.STRING)
        )
        rarity: Counter[int] = Counter()
        for mentioners in filter(None, map(self._mentioners.get, edit.mentions.turnover)):
            weight = math.log(len(self._suite.tests) / len(mentioners))
            rarity.update(dict.fromkeys(found.keys() & mentioners, weight))
        shared = self._vocabulary.shared
        return {
            test: focus * self.by_name(test, name_words) * (1 + TURNOVER * (shared(test, changed_words) + rarity[test]))
            for test, focus in found.items()
        }

    def by_name(self, test: int, name_words: frozenset[str]) -> float:
        return 1 + WORDS * self._vocabulary.shared(test, name_words)

    def _focus_of(self, test: int) -> float:
        functions = self._suite.tests[test].ran.intersection_cardinality(self._suite.functions)
        self._focus[test] = (functions or 1) ** -FOCUS
        return self._focus[test]


def _mentioners(suite: RecordedSuite, change: Change) -> dict[Mention, Sequence[int]]:
    """For each name that an edit began or ceased to mention, the tests whose own code mentions it."""
    wanted = {name for edit in change.edits() for name in edit.mentions.turnover}
    if not wanted:
        return {}
    cases: dict[str, list[int]] = {}
    for index, test in enumerate(suite.tests):
        cases.setdefault(test.placement.unit, []).append(index)
    found: dict[Mention, list[int]] = {}
    for version in change.files.values():
        if not version.under_test and (len(wanted) > MAX_SEARCHES or any(version.may_hold(use.name) for use in wanted)):
            for unit in version.units:
                for name in unit.bare_uses() & wanted if unit.name in cases else ():
                    found.setdefault(name, []).extend(cases[unit.name])
    return dict(found)
