"""The change as each test sees it, from that test's own snapshot to the present one."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap, FrozenBitMap

from redfirst.core.change.diff import containers_of, edits_between
from redfirst.core.change.language import Language
from redfirst.core.model.code import NOTHING, FileVersion
from redfirst.core.model.edit import Edit
from redfirst.core.model.rules import DIRECT, UNOBSERVED, Rule
from redfirst.core.model.suite import Record
from redfirst.core.model.view import StateView, readers_of
from redfirst.core.rank.reach import Coverage, Link, Reach, Walk
from redfirst.core.select.selected import Declared, Selected

# Finding caches exactly takes a pass over all records for each edit. A larger change gets one pass for all its edits.
MAX_CACHE_WORK = 200_000
# All the walks of one change share this many steps, so that their cost does not grow with the square of a project.
MAX_STEPS = 150_000
MOST_STEPS_OF_ONE = 20_000
LEAST_STEPS = 100


class Linked(NamedTuple):
    """The tests that run one of some blocks, have some names, or are edited themselves."""

    blocks: FrozenBitMap
    tests: frozenset[str]
    units: frozenset[str]

    def has(self, test: Record) -> bool:
        return (
            self.blocks.intersect(test.ran)
            or (test.failing is not None and self.blocks.intersect(test.failing))
            or test.placement.unit in self.units
            or test.name in self.tests
        )


@dataclass
class Change:
    views: Mapping[int | None, Sequence[Edit]] = field(default_factory=dict)
    """The edits since each snapshot. Those under None apply to every test whose snapshot is not listed."""
    reaches: Mapping[tuple[str, str], Reach] = field(default_factory=dict)
    """By the key of the edit."""
    is_open_ended: bool = False
    """Anything may have changed, since there is no source or environment to compare."""
    files: Mapping[str, FileVersion] = field(default_factory=dict)
    covered: AbstractBitMap = NOTHING
    """All that any test runs."""
    affected: Mapping[int | None, AbstractBitMap] | None = None
    """By snapshot, the numbers of the tests that the edits since affect. None for a change that the user named."""
    _linked: dict[int | None, Linked] = field(default_factory=dict)

    @classmethod
    def of(cls, edits: Sequence[Edit]) -> "Change":
        """The same edits for every test."""
        return cls({None: edits})

    def since(self, snapshot: int | None) -> Sequence[Edit]:
        return self.views.get(snapshot, self.views.get(None, ()))

    def edits(self) -> list[Edit]:
        """Each edited unit once."""
        return list({edit.key: edit for view in self.views.values() for edit in view}.values())

    def reach_of(self, edit: Edit) -> Reach:
        return self.reaches.get(edit.key) or Reach()

    def is_unplaced(self, edit: Edit) -> bool:
        """Whether no test is linked to the edit."""
        reach = self.reach_of(edit)
        is_run = any(block in self.covered for block in [edit.id, *edit.blocks.old])
        is_linked = reach.declared or reach.is_observed or reach.links
        return bool(self.files) and not (is_run or is_linked)

    def is_linked(self, test: Record) -> bool:
        """Whether it runs an edited unit or one that is linked to an edit, if only in other blocks."""
        if test.ran_at not in self._linked:
            edits = [edit for edit in self.since(test.ran_at) if not edit.extent.is_quiet]
            links = [link for edit in edits for link in self.reach_of(edit).links]
            self._linked[test.ran_at] = Linked(
                FrozenBitMap(
                    [*(b for edit in edits for b in (edit.id, *edit.blocks.old)), *(link.id for link in links)]
                ),
                frozenset().union(*(self.reach_of(edit).declared for edit in edits)),
                frozenset([*(edit.name for edit in edits), *(link.name for link in links)]),
            )
        return self._linked[test.ran_at].has(test)

    def affects(self, test: Record) -> bool:
        """Whether the change since the test last ran could alter its outcome."""
        if self.is_open_ended or self.affected is None:
            return self.is_open_ended or self.is_linked(test)
        return test.number in self.affected.get(test.ran_at, NOTHING)


def measure(
    state: StateView,
    language: Language,
    present: int,
    selected: Mapping[int, Sequence[Selected]],
    declared: Declared = lambda _: (),
) -> Change:
    """The change to the present from each snapshot of `selected`, with the code that is linked to it."""
    change = Change(affected={at: BitMap().union(*(each.tests for each in found)) for at, found in selected.items()})
    by_edit: dict[tuple[str, str], list[Selected]] = {}
    for each in (each for found in selected.values() for each in found):
        by_edit.setdefault(each.edit.key, []).append(each)
    change.views = {
        at: [
            edit
            for edit in edits_between(state, at, present, language)
            if not edit.extent.is_quiet or edit.key in by_edit
        ]
        for at in sorted(selected)
    }
    if edits := change.edits():
        # Fills have records, so the search for caches is needed only for an edit that has reached one.
        cached = {key for key, found in by_edit.items() if any(each.rule == Rule.CACHE for each in found)}
        finder = LinkFinder(state, language, present, edits, cached)
        change.files, change.covered, links = finder.files, finder.covered, finder.links()
        reaches = change.reaches = {}
        for edit in edits:
            found = [each for key in (edit.key, *containers_of(edit)) for each in by_edit.get(key, ())]
            indirect = BitMap().union(*(each.tests for each in found if each.rule not in DIRECT))
            is_observed = any(each.rule not in UNOBSERVED for each in found)
            reaches[edit.key] = Reach(links[edit.key], frozenset(declared(edit.path)), indirect, is_observed)
        # A folder's list of names has changed because a file came or went, and that file is the one to name.
        explained = {container for edit in edits for container in containers_of(edit)}
        change.views = {at: [edit for edit in view if edit.key not in explained] for at, view in change.views.items()}
    return change


class LinkFinder:
    def __init__(
        self,
        state: StateView,
        language: Language,
        present: int,
        edits: Sequence[Edit],
        cached: Container[object] | None = None,
    ) -> None:
        """`cached` has the keys of the edits whose results a cache may hold. None stands for all."""
        self._state, self._cached = state, cached
        self._edits = edits
        # No edit affects the tests that are packed, so it is enough to know what each of their files runs.
        self._records = [*state.records.unpacked, *(Record(s.module, passing=s.ran) for s in state.records.summaries)]
        self.files = state.files(present)
        self.covered = _union(self._records)
        self._mentions = language.mentions(self.files, lambda key: readers_of(state, key))
        self._walk = Walk(self._mentions, state.imported)

    def links(self) -> dict[tuple[str, str], list[Link]]:
        """By the key of each edit, its links to code that tests run."""
        found = {edit.key: self._links(edit) for edit in self._edits}
        tests = {record.placement.unit for record in self._records}  # A skipped test runs not even its own code.
        ids = {edit.key: edit.id for edit in self._edits}
        for edit in self._edits:
            for original in edit.copy_of:
                key = ("definition" if ("definition", original) in found else "function", original)
                found[key].append(Link(edit.id, edit.name, weight=1.0))
            for key in (key for key in containers_of(edit) if key in found):
                found[edit.key] += [*found[key], Link(ids[key], key[1], weight=1.0)]
        return {key: [k for k in links if k.id in self.covered or k.name in tests] for key, links in found.items()}

    def _links(self, edit: Edit) -> list[Link]:
        if edit.extent.is_quiet or (edit.moved and not edit.extent.has_side_effects):
            return []
        steps = min(max(MAX_STEPS // len(self._edits), LEAST_STEPS), MOST_STEPS_OF_ONE)
        coverage = self._coverage_around if self._cached is None or edit.key in self._cached else None
        return self._walk.links(edit, self._mentions.key_of(edit), steps, coverage)

    def _coverage_around(self, units: BitMap) -> Coverage:
        if len(self._edits) * len(self._records) > MAX_CACHE_WORK:
            return Coverage(self._run_by_the_unedited, None)
        runners = _union([record for record in self._records if units.intersect(record.ran)])
        if units.intersect(self._state.imported):
            runners |= self._state.imported
        return Coverage(_union([record for record in self._records if not units.intersect(record.ran)]), runners)

    @cached_property
    def _run_by_the_unedited(self) -> BitMap:
        edited = BitMap(edit.id for edit in self._edits)
        return _union([record for record in self._records if not edited.intersect(record.ran)])


def _union(records: Sequence[Record]) -> BitMap:
    return BitMap().union(*(record.ran for record in records))
