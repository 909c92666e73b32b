"""Would a test have ended otherwise in the suite's own order? docs/architecture.md gives the steps."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Literal, Protocol

from redfirst.core.model.findings import Finding
from redfirst.core.model.suite import Record
from redfirst.core.triage.culprits import culprits
from redfirst.core.triage.turns import Turns

REPEATS = 2
"""How often a pair must show its effect again, and the test without it none, so that a flaky test is not cleared."""
MAX_SIMILAR = 16
QUICK_SHARE = 0.2

Passed = Mapping[str, bool]
"""Whether each test passed. One that did not run to its end is absent."""


class Bench(Protocol):
    """Each trial starts from the state in which the run began. Any method may raise, if no more can be made."""

    def run(self, tests: Sequence[str], load: Sequence[str] = ()) -> Passed:
        """Run the tests in this order. It loads the files of the tests in `load`, or else the whole suite."""

    def run_earlier(self, tests: Sequence[str], load: Sequence[str] = ()) -> Passed | None:
        """The same on the files on which the last of them had its other outcome.

        None if that outcome is not to be expected, because something has changed that cannot be undone.
        """

    def is_cheap(self, seconds: float) -> bool:
        """Whether tests that take so long add little to this run."""

    def has_time_for(self, seconds: float) -> bool: ...


class OrderCheck:
    def __init__(
        self,
        bench: Bench,
        own: Sequence[Record],
        turns: Turns,
        passed: Passed,
        known_alone: Collection[str],
        edited: Collection[str],
        reaching: Collection[str],
    ) -> None:
        """`passed` is this run's result. Those `known_alone` have had their other outcome when they ran alone.

        The `edited` tests are new or have new code of their own, and the `reaching` ones are linked to an edit.
        """
        self._bench, self._own, self._turns, self._passed = bench, own, turns, passed
        self._known_alone, self._edited, self._reaching = known_alone, edited, reaching
        self._polluting_units: set[str] = set()
        self.alone: dict[str, bool] = {}
        """Whether each test that was tried alone passes so now."""
        self.alone_earlier: dict[str, bool] = {}
        """The same, on the files on which it had its other outcome."""

    def findings(self, groups: Sequence[Sequence[str]]) -> Iterator[Finding]:
        """Each group has tests whose outcome changed for one likely reason. A later finding on a test is the better."""
        chosen = {max(group, key=self._exposure): group for group in groups}
        doubtful = []
        for test in self._own_order(chosen):
            if self._edits_explain(test, list(chosen)):
                yield from (Finding(name, "stands") for name in chosen[test])
            else:
                doubtful.append(test)
        untried = [name for test, group in chosen.items() for name in group if name != test]
        unsure: set[str] = set()
        for finding in self._in_own_order(doubtful):
            yield finding
            if finding.kind == "unsettled" or (finding.kind == "stands" and not self.alone.get(finding.test)):
                yield from (finding._replace(test=name) for name in chosen[finding.test] if name in untried)
                continue
            unsure.update(chosen[finding.test], self._swapped(finding, untried))
            alike = self._alike(finding, untried)
            untried = [name for name in untried if name not in alike]
            yield from alike.values()
        yield from self._in_own_order([name for name in untried if name in unsure])

    def _exposure(self, test: str) -> tuple[bool, int]:
        """The test that is tried for its group is the one that most others could have disturbed, unless it is slow."""
        return self._bench.is_cheap(self._seconds([test])), len(self._turns.before(test))

    def _edits_explain(self, test: str, load: Sequence[str]) -> bool:
        """Whether it has each of its two outcomes when alone, too: one on the earlier files, and one on these."""
        if not self._passed[test]:
            is_known = self._turns.is_first(test)
            self.alone[test] = not is_known and self._bench.run([test], load).get(test, False)
            if self.alone[test] or test in self._edited:  # An edit may have made it lean on its neighbours.
                return False
        if test in self._known_alone:
            return True
        if test in (earlier := self._bench.run_earlier([test], load) or {}):
            self.alone_earlier[test] = earlier[test]
        return earlier.get(test) is (not self._passed[test])

    def _in_own_order(self, tests: Sequence[str]) -> Iterator[Finding]:
        """Try them among their neighbours, and after all that precedes them if that leaves a doubt."""
        left = self._own_order(tests)
        for is_last_resort in (False, True):
            if not left:
                return
            tried, is_whole = self._neighbours(left, is_last_resort)
            if not self._bench.has_time_for(self._seconds(tried)):
                break
            passed = self._bench.run(tried)
            same = [test for test in left if passed.get(test) == self._passed[test]]
            yield from self._explained([test for test in left if test in passed and test not in same], tried)
            left = [test for test in left if test not in passed]
            standing = same if is_whole else self._standing_among(same, tried)
            yield from (Finding(test, "stands") for test in standing)
            left += [test for test in same if test not in standing]
            if is_whole:
                break
        yield from (Finding(test, "unsettled") for test in left)

    def _neighbours(self, tests: Sequence[str], is_last_resort: bool) -> tuple[list[str], bool]:
        """The tests with some of those before them, in the suite's own order, and whether those are all."""
        wanted = set(tests)
        before = self._own[: max(map(self._turns.place.__getitem__, tests)) + 1]
        last = {test.home: index for index, test in enumerate(before) if test.name in wanted}
        at_home = {test.name for index, test in enumerate(before) if index <= last.get(test.home, -1)}
        every = [test.name for test in before]
        # Only a test that an edit reaches can have begun to pollute.
        near = [name for name in every if name in at_home or name in self._reaching]
        for names in (every, near):
            if is_last_resort or self._bench.is_cheap(self._seconds(name for name in names if name not in wanted)):
                return names, len(names) == len(every)
        return [name for name in every if name in at_home], len(at_home) == len(every)

    def _standing_among(self, tests: Sequence[str], tried: Sequence[str]) -> list[str]:
        """They had this run's outcome after only some of the tests before them. For which is that enough?"""
        unsure = [test for test in tests if test not in self._edited and not self.alone.get(test)]
        earlier = self._bench.run_earlier(tried[: tried.index(unsure[-1]) + 1]) if unsure else None
        return [t for t in tests if earlier is None or t not in unsure or earlier.get(t) is (not self._passed[t])]

    def _explained(self, tests: list[str], tried: Sequence[str]) -> Iterator[Finding]:
        while tests:
            test = tests.pop(0)
            yield (finding := self._explain(test, tried[: tried.index(test)]))
            alike = self._alike(finding, tests)
            tests = [name for name in tests if name not in alike]
            yield from alike.values()

    def _explain(self, test: str, own: Sequence[str]) -> Finding:
        """Find what made the difference for a test that has the other outcome after the `own` tests."""
        ours = self._turns.before(test)

        def is_as_plain(before: Sequence[str], load: Sequence[str] = ()) -> bool:
            return self._bench.run([*before, test], load).get(test, False) != self._passed[test]

        def found(kind: Literal["needs", "polluted"], others: Sequence[str], more: Sequence[str] = ()) -> Finding:
            sequence = self._own_order({test, *others, *more})
            return Finding(test, kind, others, sequence) if others else Finding(test, "flaky")

        needed: list[str] = []
        if not is_as_plain(()):
            needed = culprits(own, is_as_plain, REPEATS)
            if not needed or [name for name in ours if name in needed] != needed:
                return found("needs", needed)

        def spoils(others: Sequence[str]) -> bool:
            chosen = {*others, *needed}
            return not is_as_plain([name for name in ours if name in chosen])

        place, polluters = self._turns.place, list[str]()
        moved_ahead = [name for name in ours if place[name] > place[test]]
        guess = next((guess for guess in self._guesses(test, moved_ahead) if spoils(guess)), ())
        for suspects in dict.fromkeys(map(tuple, (guess, moved_ahead, [name for name in ours if name not in needed]))):
            if polluters := culprits(suspects, spoils, REPEATS):
                break
        if polluters:
            self._polluting_units.update(self._record(name).placement.unit or name for name in polluters)
            kept, cleaners = {*polluters, *needed}, list[str]()
            if all(place[name] < place[test] for name in polluters):
                # They come before it in a plain run too. Either it fails there, or another test cleans up after them.
                every = [record.name for record in self._own[: place[test]]]
                if every != list(own) and not is_as_plain(every):
                    return Finding(test, "stands")
                rest = [name for name in every[min(map(place.__getitem__, polluters)) :] if name not in kept]
                cleaners = culprits(rest, lambda names: is_as_plain(self._own_order({*kept, *names})), 0)
            return found("polluted", polluters, [*needed, *cleaners])
        if not self._turns.is_all_loaded and not is_as_plain(needed, [test, *needed]):
            firsts = {record.home: record.name for record in reversed(self._own)}
            files = self._own_order(firsts.values())
            return found("needs", culprits(files, lambda names: is_as_plain(needed, [*names, *needed, test]), REPEATS))
        return Finding(test, "flaky")

    def _guesses(self, test: str, suspects: Sequence[str]) -> Iterator[list[str]]:
        """Cheap choices of tests that are likely to hold the polluter, which would spare a search among all."""
        records, ran = list(map(self._record, suspects)), self._record(test).ran
        akin = [record for record in records if record.placement.unit in self._polluting_units]
        similar = sorted(records, key=lambda record: -record.ran.jaccard_index(ran) if ran else 0)[:MAX_SIMILAR]
        by_speed = sorted(records, key=lambda record: record.duration or 0)
        totals = list(accumulate(record.duration or 0 for record in by_speed))
        quick = by_speed[: bisect_right(totals, QUICK_SHARE * totals[-1])] if totals else []
        for guess in (akin, similar, quick):
            if 0 < len(guess) < len(suspects):
                chosen = {record.name for record in guess}
                yield [name for name in suspects if name in chosen]

    def _record(self, test: str) -> Record:
        return self._own[self._turns.place[test]]

    def _swapped(self, finding: Finding, tests: Sequence[str]) -> list[str]:
        """Those that the run also put on the wrong side of the finding's other tests."""
        place, is_needed = self._turns.place, finding.kind == "needs"

        def is_swapped(test: str, other: str) -> bool:
            has_run = other in self._turns.before(test)
            return other != test and (place[other] < place[test]) == is_needed and has_run != is_needed

        return [t for t in self._own_order(tests) if finding.others and all(is_swapped(t, o) for o in finding.others)]

    def _alike(self, finding: Finding, tests: Sequence[str]) -> dict[str, Finding]:
        """The same pair usually explains other tests too: they end as in this run without it, and otherwise with it."""
        swapped, is_needed = self._swapped(finding, tests), finding.kind == "needs"
        if not swapped or len(finding.sequence) > len(finding.others) + 1:
            return {}
        after_others, without = self._bench.run([*finding.others, *swapped]), self._bench.run(swapped)
        as_plain, as_ours = (after_others, without) if is_needed else (without, after_others)
        return {
            test: Finding(test, finding.kind, finding.others, self._own_order({test, *finding.others}))
            for test in swapped
            if as_ours.get(test) is self._passed[test] and as_plain.get(test) is (not self._passed[test])
        }

    def _own_order(self, tests: Iterable[str]) -> list[str]:
        return sorted(tests, key=self._turns.place.__getitem__)

    def _seconds(self, tests: Iterable[str]) -> float:
        return sum(self._record(name).duration or 0 for name in tests)
