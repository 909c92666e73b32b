"""The tests and the steps, as sets of numbers, by what their records hold."""

from collections.abc import Iterable, Mapping, Sequence

from pyroaring import AbstractBitMap, BitMap, FrozenBitMap

from redfirst.core.model.code import NOTHING, FileVersion
from redfirst.core.model.signs import UNWATCHED
from redfirst.core.model.steps import Step
from redfirst.core.model.suite import Record

FIRST_STEP = 1 << 31
"""A test has its own number, and the steps are numbered from here."""
BATCH = 32
"""Neighbours run much the same code, so one look at the union of this many records mostly rules them all out."""


class Readers:
    def __init__(
        self, tests: Sequence[Record], steps: Iterable[Step], files: Mapping[str, FileVersion], are_files: bool = False
    ) -> None:
        """With `are_files`, each record stands for all the tests of a file."""
        self.records = tests
        self._are_files = are_files
        self.steps = dict(enumerate(steps, FIRST_STEP))
        self.tests = FrozenBitMap(test.number for test in tests)
        self._files = files
        self._numbers = {step.key: number for number, step in self.steps.items()}
        ran = [(test.number, self._all_that_ran(test)) for test in tests]
        ran += [(number, step.ran) for number, step in self.steps.items()]
        batches = (ran[start : start + BATCH] for start in range(0, len(ran), BATCH))
        self._batches = [(NOTHING.union(*(blocks for _, blocks in batch)), batch) for batch in batches]
        self._running: dict[FrozenBitMap, BitMap] = {}
        self._behaviours: dict[str, BitMap] = {}

    def running(self, blocks: AbstractBitMap) -> BitMap:
        key = FrozenBitMap(blocks)
        if key not in self._running:
            meets = key.intersect
            batches = [batch for whole, batch in self._batches if meets(whole)]
            self._running[key] = BitMap([number for batch in batches for number, ran in batch if meets(ran)])
        return self._running[key].copy()

    def surely_running(self, blocks: AbstractBitMap) -> BitMap:
        """For ruling tests out. If one test of a file runs these blocks, that says nothing of the others."""
        return self.running(blocks) - self.tests if self._are_files else self.running(blocks)

    def with_behaviour(self, behaviour: str) -> BitMap:
        if behaviour not in self._behaviours:
            self._behaviours[behaviour] = self.running(
                BitMap(self._files[behaviour].ids) if behaviour in self._files else NOTHING
            )
        return self._behaviours[behaviour]

    def entering(self, parts: AbstractBitMap) -> BitMap:
        """Those that entered these parts of libraries, or of which we cannot tell."""
        return self.running(parts) | self.with_behaviour(UNWATCHED)

    def step(self, kind: str, name: str) -> BitMap:
        return BitMap([self._numbers[kind, name]] if (kind, name) in self._numbers else ())

    def of_kind(self, *kinds: str) -> BitMap:
        return BitMap(number for number, step in self.steps.items() if step.kind in kinds)

    def _all_that_ran(self, test: Record) -> FrozenBitMap:
        ran = test.ran | test.failing if test.failing else test.ran
        if test.placement.unit.endswith("__doc__"):  # A doctest's code is in no block, but its text is a unit.
            file = self._files.get(test.placement.unit.partition("::")[0])
            ran |= FrozenBitMap(
                ids[0] for unit, ids in (file.numbered() if file else ()) if unit.name == test.placement.unit
            )
        return ran
