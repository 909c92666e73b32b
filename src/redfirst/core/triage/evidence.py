"""The evidence that ties each edit to the failing tests, and its score."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from pyroaring import FrozenBitMap

from redfirst.core.model.code import NOTHING
from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import Suspect
from redfirst.core.model.keys import TEXT, is_list_of_variables
from redfirst.core.model.suite import Failure, Record
from redfirst.core.model.words import unit_words, words
from redfirst.core.rank.impact import Change
from redfirst.core.select.loads import module_word

# How far each kind of evidence is trusted, beside running a changed block.
# docs/benchmarks.md shows what each one earns.
FUNCTION_ONLY = 0.4
LINKED = 0.4
UNLINKED = 0.4
# Libraries read source files to word their errors, and list all variables to find their own.
INCIDENTAL = 0.1
IN_TRACEBACK = 1.5
PER_SHARED_WORD = 0.15

NAMED_AS_CODE = re.compile(r"'([\w.]+)'|([\w.]+)\(\)")


@dataclass(eq=False)
class Evidence:
    """The tests that reach an edit in one way."""

    ids: FrozenBitMap
    trust: float
    failing: set[int] = field(default_factory=set)
    passing: int = 0

    def score(self, among: set[int]) -> float:
        return self.trust * ochiai(len(self.failing & among), len(among), self.passing)


@dataclass(eq=False)
class Candidate:
    edit: Edit
    blocks: Evidence
    """The tests that run its changed blocks."""
    unit: Evidence
    """Those that run any of it."""
    links: list[Evidence]
    """Those that depend on it, from the nearest links outward."""
    unlinked: Evidence
    """Those that it affects though no link leads there."""
    is_observed: bool
    """Those were seen to use what it changes."""
    in_traceback: set[int] = field(default_factory=set)

    @property
    def direct_or_linked(self) -> list[Evidence]:
        return [self.blocks, self.unit, *self.links]

    @property
    def every(self) -> list[Evidence]:
        return [*self.direct_or_linked, self.unlinked]

    def run_or_linked(self, among: set[int]) -> set[int]:
        return {test for evidence in self.direct_or_linked for test in evidence.failing & among}

    def reached(self, among: set[int]) -> set[int]:
        return {test for evidence in self.every for test in evidence.failing & among}

    def suspect(self, members: set[int]) -> Suspect:
        edit = self.edit
        ways = [self.unit, *self.links, self.unlinked]
        best = max(ways if not self.run_or_linked(members) else ways[:-1], key=lambda way: len(way.failing & members))
        return Suspect(
            edit.name,
            edit.path,
            edit.text.first_line or edit.line,
            edit.status,
            len(best.failing & members),
            best.passing,
            direct=best is self.unit,
            versions=edit.versions,
            placed=best is not self.unlinked or self.is_observed,
        )


def ochiai(failing: int, all_failing: int, passing: int) -> float:
    return failing / math.sqrt(all_failing * (failing + passing)) if failing else 0.0


class Scorer:
    """Failing tests go by their indexes."""

    def __init__(self, failing: Sequence[Record], passing: Sequence[Record], change: Change) -> None:
        self._failing = failing
        self._passing = passing
        self._change = change
        self._candidates: dict[tuple[str, str], Candidate] = {}

    def candidates(self, edits_of: Callable[[Record], Sequence[Edit]]) -> list[Candidate]:
        """`edits_of` gives the edits that may have broken a test, as the same object for tests that share them."""
        groups: dict[int, tuple[Sequence[Edit], list[int]]] = {}
        for index, test in enumerate(self._failing):
            edits = edits_of(test)
            groups.setdefault(id(edits), (edits, []))[1].append(index)
        # Of code that was moved and edited, the new place is the one to look at.
        arrived = {edit.symbol for edit in self._change.edits() if edit.status == "added"} - {""}
        for edits, indexes in groups.values():
            edits = [e for e in edits if not e.copy_of and not (e.status == "deleted" and e.symbol in arrived)]
            self._gather([self._candidate(edit) for edit in edits], indexes)
        found = [candidate for candidate in self._candidates.values() if any(e.failing for e in candidate.every)]
        self._count_passing(found)
        return found

    def score(self, candidate: Candidate, among: set[int]) -> float:
        best = max(evidence.score(among) for evidence in candidate.every)
        if not best:
            return 0.0
        reached = candidate.reached(among)
        if not candidate.in_traceback.isdisjoint(reached):
            best *= IN_TRACEBACK
        first = self._failing[min(reached)]
        best *= 1 + PER_SHARED_WORD * len(unit_words(candidate.edit.name) & words(first.name) - {"test"})
        return best * INCIDENTAL if self._is_incidental(candidate.edit) else best

    def _is_incidental(self, edit: Edit) -> bool:
        is_source_text = edit.kind == "data" and TEXT.key(edit.path) in self._change.files
        return is_source_text or is_list_of_variables(edit.name)

    def _candidate(self, edit: Edit) -> Candidate:
        if edit.key not in self._candidates:
            is_code_that_ran = edit.kind == "function" and edit.version and edit.status != "deleted"
            # A new class does harm only through the edit that began to use it.
            trust = FUNCTION_ONLY if edit.kind == "definition" and edit.status == "added" else 1.0
            self._candidates[edit.key] = Candidate(
                edit,
                Evidence(FrozenBitMap(edit.blocks.new[:1] if edit.status == "added" else edit.blocks.new), trust),
                Evidence(
                    FrozenBitMap(() if edit.extent.is_quiet else [edit.id, *(edit.blocks.old if edit.unread else ())]),
                    FUNCTION_ONLY if is_code_that_ran else trust,
                ),
                list(_rings(edit, self._change)),
                Evidence(NOTHING, UNLINKED),
                self._change.reach_of(edit).is_observed,
            )
        return self._candidates[edit.key]

    def _gather(self, candidates: list[Candidate], indexes: list[int]) -> None:
        by_block: dict[int, list[tuple[Candidate, Evidence]]] = {}
        by_name: dict[str, list[Candidate]] = {}
        for candidate in candidates:
            for evidence in candidate.every:
                for block in evidence.ids:
                    by_block.setdefault(block, []).append((candidate, evidence))
            for name in set(_names_of(candidate.edit)):
                by_name.setdefault(name, []).append(candidate)
        wanted = FrozenBitMap(by_block)
        for index in indexes:
            test = self._failing[index]
            # A failing test stops early, so what it reached is in its failing record.
            now = test.ran if test.failing is None else test.failing
            touched = set()
            for block in (now | test.ran) & wanted:
                for candidate, evidence in by_block[block]:
                    if block in now or _counts_from_before(candidate.edit):
                        evidence.failing.add(index)
                        touched.add(candidate)
            for candidate in {
                candidate for name in _names_in(test) for candidate in _meant(by_name.get(name, []), test)
            }:
                candidate.in_traceback.add(index)
                candidate.unit.failing.add(index)
                touched.add(candidate)
            for candidate in touched:
                _note_what_is_gone(candidate, index, test)
        for candidate in candidates:
            reach = self._change.reach_of(candidate.edit)
            if reach.declared:
                candidate.unit.failing.update(i for i in indexes if self._failing[i].name in reach.declared)
            if reach.indirect:
                candidate.unlinked.failing.update(i for i in indexes if self._failing[i].number in reach.indirect)

    def _count_passing(self, candidates: list[Candidate]) -> None:
        by_block: dict[int, list[Evidence]] = {}
        for evidence in (evidence for candidate in candidates for evidence in candidate.every if evidence.failing):
            for block in evidence.ids:
                by_block.setdefault(block, []).append(evidence)
        wanted = FrozenBitMap(by_block)
        for hits, count in Counter(
            tuple(test.ran & wanted) for test in self._passing if wanted.intersect(test.ran)
        ).items():
            for evidence in {evidence for block in hits for evidence in by_block[block]}:
                evidence.passing += count
        numbers = FrozenBitMap(test.number for test in self._passing)
        for candidate in candidates:
            reach = self._change.reach_of(candidate.edit)
            if reach.declared:
                candidate.unit.passing = sum(test.name in reach.declared for test in self._passing)
            candidate.unlinked.passing = numbers.intersection_cardinality(reach.indirect)


def _counts_from_before(edit: Edit) -> bool:
    """Whether it is enough that the test reached this when it passed. An edit to a table can keep it from its code."""
    return edit.kind != "function" or edit.status == "deleted" or edit.extent.has_side_effects


def _note_what_is_gone(candidate: Candidate, index: int, test: Record) -> None:
    """An edit can also do its harm by sending a test past the blocks that it used to run, or by dropping a name."""
    edit = candidate.edit
    if index in candidate.unit.failing:
        if not edit.unread and any(block in test.ran for block in edit.blocks.old):
            candidate.blocks.failing.add(index)
        if test.failure and any(f"'{name}'" in test.failure.message for name in edit.mentions.dropped):
            candidate.in_traceback.add(index)


def _rings(edit: Edit, change: Change) -> Iterator[Evidence]:
    """The links, by halves of their weight. Each ring includes those inside it."""
    links = change.reach_of(edit).links
    is_body = edit.kind == "function" and edit.status == "changed" and not edit.extent.has_side_effects
    for weight in sorted({2.0 ** math.floor(math.log2(min(link.weight, 1))) for link in links}, reverse=True):
        ids = [edit.id, *(link.id for link in links if link.weight >= weight)]
        yield Evidence(FrozenBitMap(ids), LINKED * weight**0.25 * (FUNCTION_ONLY if is_body else 1))


def _names_of(edit: Edit) -> Iterator[str]:
    """How a traceback or a message would name the edit."""
    yield edit.name
    if edit.kind == "definition" and edit.status != "deleted":
        yield f"{edit.path}:{edit.line}"  # One line may define several names, and a traceback names only the first.
    if edit.kind == "function" and edit.symbol:
        yield f"{edit.symbol}()"  # A call that no longer fits a signature fails before the function starts.
    if edit.status == "deleted" and edit.symbol:
        yield f"'{edit.symbol.rpartition('.')[2]}'"


def _meant(namesakes: list[Candidate], test: Record) -> list[Candidate]:
    """A name may have gone from several files, as in a rename. The failure tells in which it is missed."""
    failure = test.failure or Failure()
    told, raised_in = set(re.findall(r"\w+", failure.message.partition("\n")[0])), failure.site.rpartition(":")[0]
    named = [each for each in namesakes if module_word(each.edit.path) in told]
    return named or [each for each in namesakes if each.edit.path == raised_in] or namesakes


def _names_in(test: Record) -> Iterator[str]:
    failure = test.failure or Failure()
    yield from (*failure.frames, test.placement.unit, failure.site, failure.site.rpartition(":")[0])
    for quoted, called in NAMED_AS_CODE.findall(failure.message.partition("\n")[0]):
        yield f"'{quoted}'" if quoted else f"{called}()"
