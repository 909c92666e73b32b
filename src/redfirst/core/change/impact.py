"""The change as each test sees it, from that test's own snapshot to the present one."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap, FrozenBitMap

from redfirst.core.change.diff import edits_between
from redfirst.core.change.language import Language
from redfirst.core.change.reach import Company, Link, Reach, Walk
from redfirst.core.model.code import NOTHING, FileVersion
from redfirst.core.model.edit import Edit
from redfirst.core.model.suite import Record
from redfirst.core.model.view import StateView

# Finding caches exactly takes a pass over all records for each edit. A larger change gets one pass for all its edits.
MAX_CACHE_WORK = 200_000
# All the walks of one change share this many steps, so that their cost does not grow with the square of a project.
MAX_STEPS = 150_000
LEAST_STEPS = 100
CHILD_PROCESS = "habit:child process"
"""The habit of tests that start another program, which may read anything."""

Declared = Callable[[str], Iterable[str]]
"""From a path to the tests that the setting `depends` ties to it."""


class Net(NamedTuple):
    """Catches the tests that run one of some blocks, stand in some files, have some names, or are edited themselves."""

    blocks: FrozenBitMap = NOTHING
    modules: frozenset[str] = frozenset()
    tests: frozenset[str] = frozenset()
    units: frozenset[str] = frozenset()
    everything: bool = False

    def catches(self, test: Record) -> bool:
        return (
            self.everything
            or self.blocks.intersect(test.ran)
            or (test.failing is not None and self.blocks.intersect(test.failing))
            or test.placement.unit in self.units
            or test.placement.module in self.modules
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
    _nets: dict[object, Net] = field(default_factory=dict)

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
        is_run = any(block in self.covered for block in [edit.id, *edit.old_blocks])
        return bool(self.files) and not (is_run or reach.declared or any(link.firm for link in reach.links))

    def linked(self, edits: Sequence[Edit], by_block: bool = False) -> Net:
        """Catches the tests that are linked to these edits. `by_block` spares those that miss the changed blocks."""
        blocks, tests, units = BitMap(), set[str](), {edit.name for edit in edits}
        for edit in edits:
            is_partly = by_block and edit.kind == "function" and edit.status == "changed" and edit.old_blocks
            blocks.update(edit.old_blocks if is_partly else [edit.id, *edit.old_blocks])
            links = [link for link in self.reach_of(edit).links if link.firm and (link.selects or not by_block)]
            blocks.update(link.id for link in links)
            units.update(link.name for link in links)
            tests |= self.reach_of(edit).declared
        return Net(FrozenBitMap(blocks), tests=frozenset(tests), units=frozenset(units))

    def bound(self, edits: Sequence[Edit]) -> Net:
        """Catches the tests that these edits might touch although no link leads there."""
        reaches = [self.reach_of(edit) for edit in edits]
        if any(reach.unbounded for reach in reaches):
            return Net(everything=True)
        paths = frozenset().union(*(reach.loaded_by for reach in reaches))
        if paths not in self._nets:
            blocks = BitMap().union(*(BitMap(self.files[path].ids) for path in paths if path in self.files))
            self._nets[paths] = Net(FrozenBitMap(blocks), paths)
        return self._nets[paths]

    def is_linked(self, test: Record) -> bool:
        if (key := ("linked", test.ran_at)) not in self._nets:
            self._nets[key] = self.linked(self.since(test.ran_at))
        return self._nets[key].catches(test)

    def can_reach(self, test: Record, by_block: bool = True) -> bool:
        """Whether the change since the test last ran could alter its outcome."""
        if (key := ("reach", test.ran_at, by_block)) not in self._nets:
            edits = self.since(test.ran_at)
            linked, bound = self.linked(edits, by_block), self.bound(edits)
            everything = bound.everything or self.is_open_ended
            self._nets[key] = linked._replace(
                blocks=linked.blocks | bound.blocks, modules=bound.modules, everything=everything
            )
        return self._nets[key].catches(test)


def measure(
    state: StateView, language: Language, present: int, snapshots: set[int], declared: Declared = lambda _: ()
) -> Change:
    """The change from each of `snapshots` to the present, with the code that depends on it."""
    known = sorted(snapshots)
    change = Change({snapshot: edits_between(state, snapshot, present, language) for snapshot in known})
    if edits := change.edits():
        finder = ReachFinder(state, language, present, edits)
        change.files, change.covered = finder.files, finder.covered
        change.reaches = finder.reaches(declared, _new_users(change.views.values()))
        # A folder's list of names has changed because a file came or went, and that file is the one to name.
        explained = {container for edit in edits for container in _containers(edit)}
        change.views = {at: [edit for edit in view if edit.key not in explained] for at, view in change.views.items()}
    return change


class ReachFinder:
    def __init__(self, state: StateView, language: Language, present: int, edits: Sequence[Edit]) -> None:
        self._state = state
        self._edits = edits
        self._records = list(state.records.values())
        self.files = state.files(present)
        self.covered = _union(self._records)
        self._mentions = language.mentions(self.files, self._readers)
        self._walk = Walk(self._mentions, state.imported)

    def reaches(
        self, declared: Declared = lambda _: (), new_users: Mapping[str, set[int]] | None = None
    ) -> dict[tuple[str, str], Reach]:
        found = {
            edit.key: self._reach(edit, (new_users or {}).get(edit.name, ()))._replace(
                declared=frozenset(declared(edit.path))
            )
            for edit in self._edits
        }
        tests = {record.placement.unit for record in self._records}  # A skipped test runs not even its own code.
        ids = {edit.key: edit.id for edit in self._edits}
        for edit in self._edits:
            for original in edit.copy_of:
                key = ("definition" if ("definition", original) in found else "function", original)
                found[key] = _joined(found[key], Reach([Link(edit.id, edit.name, 1.0, True)]))
            for key in (key for key in _containers(edit) if key in found):
                found[edit.key] = _joined(found[edit.key], found[key], Reach([Link(ids[key], key[1], 1.0, True)]))
        for edit in self._edits:
            reach = found[edit.key]
            links = [link for link in reach.links if link.id in self.covered or link.name in tests]
            # A file that we never saw read may be read from C, unless something else has told us who needs it.
            is_mystery = edit.unread and edit.kind == "data" and not links and not reach.declared
            found[edit.key] = reach._replace(links=links, unbounded=reach.unbounded or is_mystery)
        return found

    def _reach(self, edit: Edit, new_users: Container[int]) -> Reach:
        if edit.moved and not edit.acts:
            return Reach()
        steps = max(MAX_STEPS // len(self._edits), LEAST_STEPS)
        reach = self._walk.reach(edit, self._mentions.key_of(edit), steps, self._company, new_users)
        if edit.unread and not edit.old_blocks and edit.kind != "data" and (habit := self.files.get(CHILD_PROCESS)):
            return _joined(reach, Reach([Link(habit.ids[0], CHILD_PROCESS, 0.1, True)]))
        return reach

    def _readers(self, key: str) -> list[str]:
        return sorted({name for version in self._state.versions(key).values() for name in version.readers})

    def _company(self, units: BitMap) -> Company:
        if len(self._edits) * len(self._records) > MAX_CACHE_WORK:
            return Company(self._run_by_the_unedited, None)
        runners = _union([record for record in self._records if units.intersect(record.ran)])
        if units.intersect(self._state.imported):
            runners |= self._state.imported
        return Company(_union([record for record in self._records if not units.intersect(record.ran)]), runners)

    @cached_property
    def _run_by_the_unedited(self) -> BitMap:
        edited = BitMap(edit.id for edit in self._edits)
        return _union([record for record in self._records if not edited.intersect(record.ran)])


def _new_users(views: Iterable[Sequence[Edit]]) -> dict[str, set[int]]:
    """For each added unit, the functions that every test which sees it added also sees changed to mention it."""
    found: dict[str, set[int]] = {}
    for view in views:
        by_word: dict[str, set[int]] = {}
        for edit in view:
            for word in edit.turnover if edit.status == "changed" and edit.kind == "function" else ():
                by_word.setdefault(word, set()).add(edit.id)
        for edit in view:
            users = by_word.get(edit.symbol.rpartition(".")[2], set()) if edit.status == "added" else set()
            found[edit.name] = found.get(edit.name, users) & users
    return found


def _containers(edit: Edit) -> list[tuple[str, str]]:
    """The keys of the inputs that change when this edit's file comes or goes: its existence, and its folders' lists."""
    if not edit.is_of_whole_file:
        return []
    parts = edit.path.split("/")
    folders = ["/".join(parts[:depth]) or "." for depth in range(len(parts))]
    return [
        ("path", edit.path),
        *(("path", folder) for folder in folders),
        *(("folder", f"{name}/") for name in folders),
    ]


def _joined(*reaches: Reach) -> Reach:
    return Reach(
        [link for reach in reaches for link in reach.links],
        frozenset().union(*(reach.declared for reach in reaches)),
        frozenset().union(*(reach.loaded_by for reach in reaches)),
        any(reach.unbounded for reach in reaches),
    )


def _union(records: Sequence[Record]) -> BitMap:
    return BitMap().union(*(record.ran for record in records))
