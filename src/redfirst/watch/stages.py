"""A run answers in stages: first for the tests closest to the change, then for the other affected ones."""

from typing import NamedTuple

from redfirst.report.text import counted


class Stage(NamedTuple):
    tests: str
    """Which they are, in words."""
    failed: int
    skipped: int


class Stages:
    def __init__(self, tests: int, closest: int) -> None:
        """With no test that is close to a change, there are no stages."""
        self.tests, self._closest = tests, closest
        self._done: set[str] = set()
        self._failed = self._skipped = 0

    def done(self, test: str, has_failed: bool, is_skipped: bool) -> Stage | None:
        """The stage that ends with this test, if one does."""
        if test in self._done:
            return None
        self._done.add(test)
        self._failed += has_failed
        self._skipped += is_skipped
        count, closest = len(self._done), self._closest
        if not closest or count not in (closest, self.tests):
            return None
        tests = f"the {counted(closest, 'test')} closest to the change"
        if count == self.tests:
            tests = f"the {'other ' * (count > closest)}{counted(count - closest or count, 'affected test')}"
        stage = Stage(tests, self._failed, self._skipped)
        self._failed = self._skipped = 0
        return stage
