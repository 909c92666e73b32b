"""For any two snapshots, the tests that the edits between them affect, and by which rules."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from pyroaring import AbstractBitMap, BitMap

from redfirst.core.change.diff import edits_between
from redfirst.core.change.language import Language
from redfirst.core.model.libraries import Libraries
from redfirst.core.model.rules import Rule
from redfirst.core.model.suite import Placement, Record
from redfirst.core.model.values import StoredValues, unpack
from redfirst.core.model.view import StateView, readers_of
from redfirst.core.select.differences import unsteady_places
from redfirst.core.select.mentioned import by_mentions
from redfirst.core.select.observed import Observed
from redfirst.core.select.readers import Readers
from redfirst.core.select.selected import Declared, Selected, by_name

_unpacked = lru_cache(maxsize=2)(unpack)


class Selector:
    """It keeps what it has found, so it serves only while the steps and the values stay as they are."""

    def __init__(
        self,
        state: StateView,
        language: Language,
        libraries: Libraries,
        declared: Declared,
        by_block: bool,
        compares: bool,
    ) -> None:
        """Unless it `compares` values, an edit that may change one affects every test."""
        self._state, self._language, self._libraries = state, language, libraries
        self._declared, self._by_block, self._compares = declared, by_block, compares
        self._observed: dict[tuple[int, int], Observed] = {}
        self._outlines: dict[tuple[int, int], Observed] = {}
        self._selected: dict[tuple[int, int], list[Selected]] = {}
        self._compared: set[tuple[int, int]] = set()

    def between(self, old: int, new: int) -> list[Selected]:
        if (old, new) not in self._selected:
            self._selected[old, new] = [found for found in self._select(old, new) if found.tests]
        return self._selected[old, new]

    def add(self, old: int, new: int, rule: Rule, tests: AbstractBitMap) -> None:
        """These tests turned out to be affected, by whichever of the edits."""
        edits = edits_between(self._state, old, new, self._language)
        self.between(old, new).extend(Selected(edit, rule, tests) for edit in edits)

    def unsteady_in(self, snapshot: int, second: bytes) -> set[str]:
        """Where a `second` packed graph of a snapshot's values differs from the stored one."""
        first = self.values_at(snapshot)
        return unsteady_places(_unpacked(first.packed), unpack(second)) if first else set()

    def values_at(self, snapshot: int) -> StoredValues | None:
        """Its own, or those of a snapshot from which no edit leads to other values."""
        values: Mapping[int, StoredValues] = self._state.values
        if snapshot in values or not self._language.has_values:
            return values.get(snapshot)
        nearest = sorted(values, key=lambda other: len(self._state.snapshots[other] ^ self._state.snapshots[snapshot]))
        return next((values[n] for n in nearest[:2] if not self.is_outdated(n, snapshot)), None)

    def is_outdated(self, old: int, new: int) -> bool:
        """Whether the imports may leave other values after the edits."""
        return bool((self._outline(old, new) if self._state.records.summaries else self.observed(old, new)).outdating)

    def has_yet_to_compare(self, old: int, new: int) -> bool:
        return (old, new) not in self._compared and self.is_outdated(old, new) and self.values_at(old) is not None

    def observed(self, old: int, new: int) -> Observed:
        if (old, new) not in self._observed:
            self._unpack_reached(old, new)
            self._observed[old, new] = self._observe(old, new, self._state.records.unpacked, are_files=False)
        return self._observed[old, new]

    def _outline(self, old: int, new: int) -> Observed:
        """For the test files whose records are packed, each as if it were one test."""
        if (old, new) not in self._outlines:
            files = [
                Record(each.module, each.numbers.min(), each.ran, placement=Placement(each.module))
                for each in self._state.records.summaries
            ]
            self._outlines[old, new] = self._observe(old, new, files, are_files=True)
        return self._outlines[old, new]

    def _observe(self, old: int, new: int, tests: Sequence[Record], are_files: bool) -> Observed:
        state, edits = self._state, edits_between(self._state, old, new, self._language)
        before, files = state.files(old), state.files(new)
        readers = Readers(tests, state.steps.values(), before | files, are_files)
        return Observed(edits, before, files, readers, self._libraries, state.notes.altered, self._by_block)

    def _unpack_reached(self, old: int, new: int) -> None:
        """Afterwards the edits affect no test that is still packed."""
        records = self._state.records
        if not records.summaries:
            return
        if not self._language.has_values or (outline := self._outline(old, new)).outdating:
            records.unpack(each.module for each in records.summaries)
            return
        reached = BitMap().union(*(each.tests for each in outline.selected))
        paths = {edit.path for edit in edits_between(self._state, old, new, self._language)}
        records.unpack(
            s.module for s in records.summaries if s.numbers.intersect(reached) or paths.intersection(s.paths)
        )

    def _select(self, old: int, new: int) -> list[Selected]:
        state, edits = self._state, edits_between(self._state, old, new, self._language)
        if not edits:
            return []
        self._unpack_reached(old, new)
        declared = {edit.path: list(self._declared(edit.path)) for edit in edits}  # This may unpack more.
        tests = state.records.unpacked
        named = list(by_name(edits, tests, declared.__getitem__))
        if not self._language.has_values:
            mentions = self._language.mentions(state.files(new), lambda key: readers_of(state, key))
            found = by_mentions(edits, mentions, Readers(tests, (), mentions.files), self._by_block)
            placed = {each.edit.key for each in named if each.tests}
            return [*named, *(each for each in found if each.rule != Rule.UNSEEN_FILE or each.edit.key not in placed)]
        observed = self.observed(old, new)
        if observed.outdating and self._compares and (after := self.values_at(new)) and (before := self.values_at(old)):
            observed.compare(_unpacked(before.packed), _unpacked(after.packed), set(state.notes.unsteady))
            self._compared.add((old, new))
        else:
            observed.give_up_comparing()
        return [*named, *observed.selected]
