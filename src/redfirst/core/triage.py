"""Group failures by their likely cause, and name the test to read and the changes to suspect."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.change import Edit
from redfirst.core.clusters import clusters
from redfirst.core.code import NOTHING
from redfirst.core.findings import Cause, Suspect
from redfirst.core.impact import Change
from redfirst.core.suite import PASSED, Failure, Record
from redfirst.core.words import unit_words, words

MOST_SUSPECTS = 5
# Without a change, suspects cost a pass over all records, so only the largest causes get them.
MOST_SEARCHED = 20
MOST_CANDIDATES = 200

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
class _Trail:
    """The tests that reach an edit in one way."""

    ids: FrozenBitMap
    trust: float
    direct: bool
    failing: set[int] = field(default_factory=set)
    passing: int = 0


@dataclass
class _Lead:
    edit: Edit
    trails: list[_Trail]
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
) -> list[Cause]:
    """Find the causes, best first. `passing` is what each test that passed in the same run ran."""
    case = _Case(failing, passing, functions)
    leads = case.leads(change, edits_of or (lambda test: change.since(test.baseline)))
    left = set(range(len(failing)))
    causes = []
    while left:
        ranked = sorted(leads, key=lambda lead: -case.score(lead, left))
        leads = [lead for lead in ranked if case.score(lead, left)]
        if not leads:
            break
        members = case.with_same_fixture(case.explained(leads[0], leads[1:], left), left)
        others = sorted(leads[1:], key=lambda lead: -case.score(lead, members))
        if case.firmly(leads[0], members):
            others = [lead for lead in others if case.firmly(lead, members)]
        likely = [lead for lead in [leads[0], *others[: MOST_SUSPECTS - 1]] if case.score(lead, members)]
        causes.append(case.cause(members, [case.suspect(lead, members) for lead in likely], by_change=True))
        left -= members
    for place, group in enumerate(sorted(case.alike(left), key=len, reverse=True)):
        suspects = case.common_code(group, locate) if place < MOST_SEARCHED else []
        cause = case.cause(set(group), suspects, by_change=False)
        passed_before = all(PASSED in failing[test].history for test in group)
        causes.append(cause._replace(unexplained=passed_before and not change.unknown))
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


class _Case:
    def __init__(self, failing: Sequence[Record], passing: Sequence[FrozenBitMap], functions: FrozenBitMap) -> None:
        self._failing = failing
        self._passing = passing
        self._failures = [test.failure or Failure() for test in failing]
        # A failing test stops early: the whole passing record says how specific it is, the failing one what it reached.
        self._coverage = [test.ran & functions for test in failing]
        self._reached = [test.ran if test.failing is None else test.failing for test in failing]
        self._functions = functions

    def leads(self, change: Change, edits_of: Callable[[Record], Sequence[Edit]]) -> list[_Lead]:
        leads: dict[str, _Lead] = {}
        # Of code that was moved and edited, the new place is the one to look at.
        arrived = {edit.symbol for edit in change.edits() if edit.status == "added"} - {""}
        for index, test in enumerate(self._failing):
            frames, message = self._failures[index].frames, self._failures[index].message.partition("\n")[0]
            for edit in edits_of(test):
                if edit.copy_of or (edit.status == "deleted" and edit.symbol in arrived):
                    continue
                if edit.name not in leads:
                    leads[edit.name] = _Lead(edit, list(_trails(edit, change)))
                lead = leads[edit.name]
                ran = test.ran if edit.status == "deleted" else self._reached[index]
                for trail in lead.trails:
                    if trail.ids.intersect(ran):
                        trail.failing.add(index)
                # A call that no longer fits a signature fails before the function starts, and names it.
                is_called = bool(edit.symbol) and f" {edit.symbol}() " in message
                is_missed = edit.status == "deleted" and f"'{edit.symbol.rpartition('.')[2]}'" in message
                if is_called or is_missed or edit.name in frames or edit.name == test.listing.unit:
                    lead.in_traceback.add(index)
                    lead.trails[1].failing.add(index)
                elif index in lead.trails[1].failing and any(f"'{name}'" in message for name in edit.dropped):
                    lead.in_traceback.add(index)
                if test.passing and any(block in ran and block not in test.passing for block in edit.kept_blocks):
                    lead.rerouted.add(index)
                # An edit can also do its harm by sending a test past the blocks that it used to run.
                if index in lead.trails[1].failing and any(block in test.ran for block in edit.old_blocks):
                    lead.trails[0].failing.add(index)
        trails = [trail for lead in leads.values() for trail in lead.trails if trail.failing]
        by_id: dict[int, list[int]] = {}
        for place, trail in enumerate(trails):
            for block in trail.ids:
                by_id.setdefault(block, []).append(place)
        wanted = FrozenBitMap(by_id)
        for hits, count in Counter(tuple(ran & wanted) for ran in filter(wanted.intersect, self._passing)).items():
            for place in {place for block in hits for place in by_id[block]}:
                trails[place].passing += count
        for lead in leads.values():
            if 2 * lead.trails[-1].passing > len(self._passing):
                lead.trails[-1].failing.clear()  # A faint link that most passing tests share tells nothing.
        return list(leads.values())

    def score(self, lead: _Lead, among: set[int]) -> float:
        best = max(t.trust * _ochiai(len(t.failing & among), len(among), t.passing) for t in lead.trails)
        if not best:
            return 0.0
        if lead.in_traceback & among:
            best *= IN_TRACEBACK
        reached = self.reached(lead, among)
        best *= 1 + REROUTES * len(lead.rerouted & among) / len(reached)
        first = self._failing[min(reached)]
        best *= 1 + PER_SHARED_WORD * len(unit_words(lead.edit.name) & words(first.name) - {"test"})
        return best * (MOVED if lead.edit.moved else 1)

    def reached(self, lead: _Lead, among: set[int]) -> set[int]:
        return self.firmly(lead, among) | lead.trails[-1].failing & among

    def firmly(self, lead: _Lead, among: set[int]) -> set[int]:
        return {test for trail in lead.trails[:-1] for test in trail.failing & among}

    def explained(self, lead: _Lead, rivals: Sequence[_Lead], among: set[int]) -> set[int]:
        """The tests that reach a lead, without those that do not run it and that another explains better."""
        members = self.reached(lead, among)
        direct = members & lead.trails[1].failing
        for rival in rivals if direct else ():
            if (rest := members - direct) and self.score(rival, rest) > self.score(lead, rest):
                members -= self.reached(rival, rest)
        return members

    def with_same_fixture(self, members: set[int], among: set[int]) -> set[int]:
        fixtures = {self._failures[test].fixture for test in members} - {""}
        return members | {test for test in among if self._failures[test].fixture in fixtures} if fixtures else members

    def suspect(self, lead: _Lead, members: set[int]) -> Suspect:
        trail = max(lead.trails[1:], key=lambda trail: (len(trail.failing & members), trail.direct, trail.trust))
        edit = lead.edit
        line = edit.first_line or edit.line
        return Suspect(edit.name, edit.path, line, edit.status, len(trail.failing), trail.passing, trail.direct)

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
        if len(counts) > MOST_CANDIDATES:
            for ran in self._passing[:: max(len(self._passing) // 500, 1)]:
                common.update(ran)
        step = max(len(self._passing) // 500, 1)
        promising = sorted(counts, key=lambda f: -_ochiai(counts[f], len(group), common[f] * step))
        wanted = FrozenBitMap(promising[: MOST_CANDIDATES if len(self._passing) < 10_000 else 4 * MOST_SUSPECTS])
        passes: Counter[int] = Counter()
        for ran in filter(wanted.intersect, self._passing):
            passes.update(ran & wanted)
        best = sorted(wanted, key=lambda f: -_ochiai(counts[f], len(group), passes[f]))
        frames = self._failures[group[0]].frames
        suspects = [
            Suspect(*place, "unchanged", counts[f], passes[f]) for f in best[:MOST_SUSPECTS] if (place := locate(f))
        ]
        return sorted(suspects, key=lambda s: (-_ochiai(s.failing, len(group), s.passing), s.name not in frames[-1:]))

    def cause(self, members: set[int], suspects: list[Suspect], by_change: bool) -> Cause:
        tests = sorted(members)
        sets = [self._coverage[test] for test in tests]
        below = least_included(sets)
        minimal = [test for i, test in enumerate(tests) if below[i] and sets[below[i][0]] == sets[i]]
        specific = sorted(minimal or tests, key=lambda test: len(self._coverage[test]))
        failure = self._failures[specific[0]]
        return Cause(
            self._failing[specific[0]].name,
            [self._failing[test].name for test in specific],
            [self._failing[test].name for test in tests],
            suspects,
            failure.message,
            "change" if by_change else "fixture" if failure.fixture else "code",
            site=failure.site,
        )


def _trails(edit: Edit, change: Change) -> Iterator[_Trail]:
    """The changed blocks, the unit, its firm links from the nearest outward, and last its faint links."""
    yield _Trail(FrozenBitMap(edit.new_blocks[:1] if edit.status == "added" else edit.new_blocks), 1.0, True)
    yield _Trail(FrozenBitMap([edit.id]), FUNCTION_ONLY if edit.version and edit.status != "deleted" else 1.0, True)
    links = change.links.get(edit.name, ())
    for weight in sorted({link.weight for link in links if link.firm}, reverse=True):
        ids = [edit.id, *(link.id for link in links if link.firm and link.weight >= weight)]
        trust = LINKED * math.sqrt(weight) * (FUNCTION_ONLY if edit.kind == "function" else 1)
        yield _Trail(FrozenBitMap(ids), trust, False)
    yield _Trail(FrozenBitMap(link.id for link in links if not link.firm), FAINTLY_LINKED, False)
