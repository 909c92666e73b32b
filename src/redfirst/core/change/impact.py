"""The change as each test sees it, from that test's own snapshot to the present one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.change.diff import edits_between
from redfirst.core.change.language import Language
from redfirst.core.change.reach import Link, links
from redfirst.core.model.edit import Edit
from redfirst.core.model.suite import Record
from redfirst.core.model.view import StateView

# Looking behind caches takes a pass over all records for each edit, so a sweeping change goes without.
MAX_CACHE_WORK = 200_000


@dataclass
class Change:
    views: Mapping[int | None, Sequence[Edit]] = field(default_factory=dict)
    """The edits since each snapshot. Those under None apply to every test whose snapshot is not listed."""
    links: Mapping[str, Sequence[Link]] = field(default_factory=dict)
    """By the name of the edit."""
    is_open_ended: bool = False
    """Anything may have changed: there is no source to compare, or the installed packages differ."""

    @classmethod
    def of(cls, edits: Sequence[Edit]) -> "Change":
        """The same edits for every test."""
        return cls({None: edits})

    def since(self, snapshot: int | None) -> Sequence[Edit]:
        return self.views.get(snapshot, self.views.get(None, ()))

    def edits(self) -> list[Edit]:
        """Each edited unit once."""
        return list({edit.name: edit for view in self.views.values() for edit in view}.values())

    def reach(self, snapshot: int | None) -> FrozenBitMap:
        """The units that tie a test at this snapshot to the change."""
        ids = BitMap()
        for edit in self.since(snapshot):
            ids.add(edit.id)
            ids.update(link.id for link in self.links.get(edit.name, ()) if link.firm)
        return FrozenBitMap(ids)


def measure(
    state: StateView,
    language: Language,
    present: int,
    snapshots: set[int | None],
    only_runners: Callable[[Edit], bool] = lambda _: False,
) -> Change:
    """The change from each of `snapshots` to the present, with the code that depends on it.

    Following mentions is slow. `only_runners` picks the functions for which the tests that run them are enough.
    """
    views: dict[int | None, Sequence[Edit]] = {
        snapshot: edits_between(state, snapshot, present, language)
        for snapshot in sorted(s for s in snapshots if s is not None)
    }
    change = Change(views)
    edits = change.edits()
    if not edits:
        return change
    files = state.files(present)
    mentions = language.mentions(files)
    records = list(state.records.values())
    everything = _union(records)
    thorough = len(edits) * len(records) <= MAX_CACHE_WORK
    found = {}
    for edit in [edit for edit in edits if not edit.moved]:
        hidden = edit.id not in everything or any(block in state.imported for block in edit.old_blocks)
        if edit.kind == "function" and edit.status == "changed" and not hidden and only_runners(edit):
            continue
        seen = everything
        if thorough and edit.id in everything:
            seen = _union([record for record in records if edit.id not in record.ran])
        readers = [name for version in state.versions(edit.path).values() for name in version.readers]
        found[edit.name] = [link for link in links(edit, mentions, readers, seen, hidden) if link.id in seen]
    for edit in edits:
        for constant in edit.copy_of:
            found[constant].append(Link(edit.id, edit.name, 1.0, True))
    change.links = found
    return change


def _union(records: Sequence[Record]) -> BitMap:
    return BitMap().union(*(record.ran for record in records))
