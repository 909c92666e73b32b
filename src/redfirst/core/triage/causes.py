"""Group failures by their likely cause, and name the test to read and the changes to suspect."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.change.impact import Change
from redfirst.core.clusters import clusters
from redfirst.core.model.code import NOTHING
from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LikelyCause, Suspect
from redfirst.core.model.suite import PASSED, Failure, Record
from redfirst.core.model.words import unit_words, words

MAX_SUSPECTS = 5
# Without a change, suspects cost a pass over all records, so only the largest causes get them.
MAX_SEARCHED = 20
MAX_CANDIDATES = 200

# How far each kind of evidence is trusted, beside running a changed block.
FUNCTION_ONLY = 0.4
LINKED = 0.7
FAINTLY_LINKED = 0.1
MOVED = 0.3
IN_TRACEBACK = 1.5
REROUTES = 1.0
PER_SHARED_WORD = 0.15

Locate = Callable[[int], tuple[str, str, int] | None]
"""From a function's id to its name, path and line."""


@dataclass
class Evidence:
    """The tests that reach an edit in one way."""

    ids: FrozenBitMap
    trust: float
    direct: bool
    failing: set[int] = field(default_factory=set)
    passing: int = 0


@dataclass
class Candidate:
    edit: Edit
    trails: list[Evidence]
    in_traceback: set[int] = field(default_factory=set)
    rerouted: set[int] = field(default_factory=set)
    """The tests that now enter an unedited block of it which they did not. A harmless edit leaves paths alone."""


def triage(
    failing: Sequence[Record],
    passing: Sequence[FrozenBitMap],
    functions: FrozenBitMap,
    change: Change,
    locate: Locate,
    edits_of: Callable[[Record], Sequence[Edit]] | None = None,
) -> list[LikelyCause]:
    """Find the causes, best first. `passing` is what each test that passed in the same run ran."""
    scorer = Scorer(failing, passing, functions)
    candidates = scorer.candidates(change, edits_of or (lambda test: change.since(test.passed_at)))
    left = set(range(len(failing)))
    causes = []
    while left:
        ranked = sorted(candidates, key=lambda candidate: -scorer.score(candidate, left))
        candidates = [candidate for candidate in ranked if scorer.score(candidate, left)]
        if not candidates:
            break
        members = scorer.with_same_fixture(scorer.explained(candidates[0], candidates[1:], left), left)
        others = sorted(candidates[1:], key=lambda candidate: -scorer.score(candidate, members))
        if scorer.firmly(candidates[0], members):
            others = [candidate for candidate in others if scorer.firmly(candidate, members)]
        likely = [
            candidate for candidate in [candidates[0], *others[: MAX_SUSPECTS - 1]] if scorer.score(candidate, members)
        ]
        causes.append(
            scorer.cause(members, [scorer.suspect(candidate, members) for candidate in likely], by_change=True)
        )
        left -= members
    for place, group in enumerate(sorted(scorer.alike(left), key=len, reverse=True)):
        suspects = scorer.common_code(group, locate) if place < MAX_SEARCHED else []
        cause = scorer.cause(set(group), suspects, by_change=False)
        passed_before = all(PASSED in failing[test].history for test in group)
        causes.append(cause._replace(unexplained=passed_before and not change.is_open_ended))
    return causes


def least_included(sets: Sequence[FrozenBitMap]) -> list[list[int]]:
    """For each set, the minimal non-empty sets that it includes, each by the index of its first occurrence."""
    minimal: dict[int, list[int]] = {}
    keys = BitMap()
    found: list[list[int]] = [[] for _ in sets]
    for index in sorted(range(len(sets)), key=lambda index: len(sets[index])):
        ran = sets[index]
        found[index] = [small for key in keys & ran for small in minimal[key] if sets[small] <= ran]
        if ran and not found[index]:
            found[index] = [index]
            # Any member would do as the key; late ids tend to be the rarer ones.
            minimal.setdefault(ran.max(), []).append(index)
            keys.add(ran.max())
    return found


def _ochiai(failing: int, all_failing: int, passing: int) -> float:
    return failing / math.sqrt(all_failing * (failing + passing)) if failing else 0.0


class Scorer:
    def __init__(self, failing: Sequence[Record], passing: Sequence[FrozenBitMap], functions: FrozenBitMap) -> None:
        self._failing = failing
        self._passing = passing
        self._failures = [test.failure or Failure() for test in failing]
        # A failing test stops early: the whole passing record says how specific it is, the failing one what it reached.
        self._coverage = [test.ran & functions for test in failing]
        self._reached = [test.ran if test.failing is None else test.failing for test in failing]
        self._functions = functions

    def candidates(self, change: Change, edits_of: Callable[[Record], Sequence[Edit]]) -> list[Candidate]:
        candidates: dict[str, Candidate] = {}
        # Of code that was moved and edited, the new place is the one to look at.
        arrived = {edit.symbol for edit in change.edits() if edit.status == "added"} - {""}
        for index, test in enumerate(self._failing):
            frames, message = self._failures[index].frames, self._failures[index].message.partition("\n")[0]
            for edit in edits_of(test):
                if edit.copy_of or (edit.status == "deleted" and edit.symbol in arrived):
                    continue
                if edit.name not in candidates:
                    candidates[edit.name] = Candidate(edit, list(_trails(edit, change)))
                candidate = candidates[edit.name]
                ran = test.ran if edit.status == "deleted" else self._reached[index]
                for evidence in candidate.trails:
                    if evidence.ids.intersect(ran):
                        evidence.failing.add(index)
                # A call that no longer fits a signature fails before the function starts, and names it.
                is_called = bool(edit.symbol) and f" {edit.symbol}() " in message
                is_missed = edit.status == "deleted" and f"'{edit.symbol.rpartition('.')[2]}'" in message
                if is_called or is_missed or edit.name in frames or edit.name == test.placement.unit:
                    candidate.in_traceback.add(index)
                    candidate.trails[1].failing.add(index)
                elif index in candidate.trails[1].failing and any(f"'{name}'" in message for name in edit.dropped):
                    candidate.in_traceback.add(index)
                if test.passing and any(block in ran and block not in test.passing for block in edit.kept_blocks):
                    candidate.rerouted.add(index)
                # An edit can also do its harm by sending a test past the blocks that it used to run.
                if index in candidate.trails[1].failing and any(block in test.ran for block in edit.old_blocks):
                    candidate.trails[0].failing.add(index)
        trails = [evidence for candidate in candidates.values() for evidence in candidate.trails if evidence.failing]
        by_id: dict[int, list[int]] = {}
        for place, evidence in enumerate(trails):
            for block in evidence.ids:
                by_id.setdefault(block, []).append(place)
        wanted = FrozenBitMap(by_id)
        for hits, count in Counter(tuple(ran & wanted) for ran in filter(wanted.intersect, self._passing)).items():
            for place in {place for block in hits for place in by_id[block]}:
                trails[place].passing += count
        for candidate in candidates.values():
            if 2 * candidate.trails[-1].passing > len(self._passing):
                candidate.trails[-1].failing.clear()  # A faint link that most passing tests share tells nothing.
        return list(candidates.values())

    def score(self, candidate: Candidate, among: set[int]) -> float:
        best = max(t.trust * _ochiai(len(t.failing & among), len(among), t.passing) for t in candidate.trails)
        if not best:
            return 0.0
        if candidate.in_traceback & among:
            best *= IN_TRACEBACK
        reached = self.reached(candidate, among)
        best *= 1 + REROUTES * len(candidate.rerouted & among) / len(reached)
        first = self._failing[min(reached)]
        best *= 1 + PER_SHARED_WORD * len(unit_words(candidate.edit.name) & words(first.name) - {"test"})
        return best * (MOVED if candidate.edit.moved else 1)

    def reached(self, candidate: Candidate, among: set[int]) -> set[int]:
        return self.firmly(candidate, among) | candidate.trails[-1].failing & among

    def firmly(self, candidate: Candidate, among: set[int]) -> set[int]:
        return {test for evidence in candidate.trails[:-1] for test in evidence.failing & among}

    def explained(self, candidate: Candidate, rivals: Sequence[Candidate], among: set[int]) -> set[int]:
        """The tests that reach a candidate, without those that do not run it and that another explains better."""
        members = self.reached(candidate, among)
        direct = members & candidate.trails[1].failing
        for rival in rivals if direct else ():
            if (rest := members - direct) and self.score(rival, rest) > self.score(candidate, rest):
                members -= self.reached(rival, rest)
        return members

    def with_same_fixture(self, members: set[int], among: set[int]) -> set[int]:
        fixtures = {self._failures[test].fixture for test in members} - {""}
        return members | {test for test in among if self._failures[test].fixture in fixtures} if fixtures else members

    def suspect(self, candidate: Candidate, members: set[int]) -> Suspect:
        evidence = max(
            candidate.trails[1:],
            key=lambda evidence: (len(evidence.failing & members), evidence.direct, evidence.trust),
        )
        edit = candidate.edit
        line = edit.first_line or edit.line
        return Suspect(
            edit.name, edit.path, line, edit.status, len(evidence.failing), evidence.passing, evidence.direct
        )

    def alike(self, among: set[int]) -> list[list[int]]:
        """Group by fixture, by crash site, by inclusion, and by code that only failing tests run."""
        tests = sorted(among)
        below = dict(zip(tests, least_included([self._coverage[test] for test in tests]), strict=True))
        exclusive = NOTHING
        if tests and self._passing:
            exclusive = self._functions - BitMap().union(*self._passing)

        def keys(test: int) -> Iterator[Hashable]:
            failure = self._failures[test]
            if failure.fixture:
                yield "fixture", failure.fixture
                return
            if failure.site:
                yield "site", failure.site
            yield from (("includes", small) for small in below[test])
            yield from self._reached[test] & exclusive

        return clusters(tests, keys)

    def common_code(self, group: list[int], locate: Locate) -> list[Suspect]:
        """The functions that best tell these failures from the passing tests."""
        counts: Counter[int] = Counter()
        for test in group:
            counts.update(self._reached[test] & self._functions)
        # Of functions that the group runs equally often, those that an even sample of passing tests misses are best.
        common: Counter[int] = Counter()
        if len(counts) > MAX_CANDIDATES:
            for ran in self._passing[:: max(len(self._passing) // 500, 1)]:
                common.update(ran)
        step = max(len(self._passing) // 500, 1)
        promising = sorted(counts, key=lambda f: -_ochiai(counts[f], len(group), common[f] * step))
        wanted = FrozenBitMap(promising[: MAX_CANDIDATES if len(self._passing) < 10_000 else 4 * MAX_SUSPECTS])
        passes: Counter[int] = Counter()
        for ran in filter(wanted.intersect, self._passing):
            passes.update(ran & wanted)
        best = sorted(wanted, key=lambda f: -_ochiai(counts[f], len(group), passes[f]))
        frames = self._failures[group[0]].frames
        suspects = [
            Suspect(*place, "unchanged", counts[f], passes[f]) for f in best[:MAX_SUSPECTS] if (place := locate(f))
        ]
        return sorted(suspects, key=lambda s: (-_ochiai(s.failing, len(group), s.passing), s.name not in frames[-1:]))

    def cause(self, members: set[int], suspects: list[Suspect], by_change: bool) -> LikelyCause:
        tests = sorted(members)
        sets = [self._coverage[test] for test in tests]
        below = least_included(sets)
        minimal = [test for i, test in enumerate(tests) if below[i] and sets[below[i][0]] == sets[i]]
        specific = sorted(minimal or tests, key=lambda test: len(self._coverage[test]))
        failure = self._failures[specific[0]]
        return LikelyCause(
            self._failing[specific[0]].name,
            [self._failing[test].name for test in specific],
            [self._failing[test].name for test in tests],
            suspects,
            failure.message,
            "change" if by_change else "fixture" if failure.fixture else "code",
            site=failure.site,
        )


def _trails(edit: Edit, change: Change) -> Iterator[Evidence]:
    """The changed blocks, the unit, its firm links from the nearest outward, and last its faint links."""
    yield Evidence(FrozenBitMap(edit.new_blocks[:1] if edit.status == "added" else edit.new_blocks), 1.0, True)
    yield Evidence(FrozenBitMap([edit.id]), FUNCTION_ONLY if edit.version and edit.status != "deleted" else 1.0, True)
    links = change.links.get(edit.name, ())
    for weight in sorted({link.weight for link in links if link.firm}, reverse=True):
        ids = [edit.id, *(link.id for link in links if link.firm and link.weight >= weight)]
        trust = LINKED * math.sqrt(weight) * (FUNCTION_ONLY if edit.kind == "function" else 1)
        yield Evidence(FrozenBitMap(ids), trust, False)
    yield Evidence(FrozenBitMap(link.id for link in links if not link.firm), FAINTLY_LINKED, False)
