"""A suite's records. Those of a test file may stay packed, so that a small change costs little in a large suite."""

from collections.abc import Callable, Collection, ItemsView, Iterable, Iterator, KeysView, Mapping, Sequence, ValuesView
from itertools import count
from typing import NamedTuple

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model.code import NOTHING
from redfirst.core.model.suite import Record


class Summary(NamedTuple):
    """Stands for the tests of a file, all of which passed and have complete records of one snapshot."""

    module: str
    numbers: FrozenBitMap
    ran: FrozenBitMap
    """All that any of them ran."""
    ran_at: int
    passed_at: Mapping[int, float]
    """For each snapshot on which some last passed, when the latest of those ran."""
    paths: Sequence[str]
    """The files that hold the tests' own functions."""
    scopes: Sequence[str]

    @classmethod
    def of(cls, tests: Sequence[Record]) -> "Summary | None":
        """None if one of the tests may have to run for a reason other than what it ran."""
        module, ran_at = tests[0].placement.module, tests[0].ran_at
        passed_at: dict[int, float] = {}
        for test in tests:
            place = test.placement
            is_whole = test.passing is not None and not (test.incomplete or test.failing or test.is_failing)
            is_bound = place.after or place.together or place.unit.endswith("__doc__")
            if not is_whole or is_bound or test.ran_at != ran_at or module_of(test.name) != module:
                return None
            passed_at[test.passed_at or 0] = max(test.stamp, passed_at.get(test.passed_at or 0, 0.0))
        if ran_at is None:
            return None
        paths = sorted({module_of(test.placement.unit) for test in tests})
        scopes = sorted({scope for test in tests for scope in test.placement.scopes})
        numbers, ran = FrozenBitMap(test.number for test in tests), NOTHING.union(*(test.ran for test in tests))
        return cls(module, numbers, ran, ran_at, passed_at, paths, scopes)


Unpack = Callable[[Summary], Iterable[Record]]


def module_of(name: str) -> str:
    return name.partition("::")[0]


class Records(Mapping[str, Record]):
    """By name, in the suite's own order.

    Asking for a name unpacks its file, and going through them unpacks all. So code that knows nothing of summaries is
    right, and only slower than code that looks at `unpacked` and `summaries`.
    """

    def __init__(
        self,
        tests: Iterable[Record] = (),
        summaries: Iterable[Summary] = (),
        unpack: Unpack | None = None,
        order: Sequence[int] = (),
    ) -> None:
        """With summaries, `order` has the numbers of all tests."""
        self._tests = {test.name: test for test in tests}
        self._summaries = {summary.module: summary for summary in summaries}
        self._unpack = unpack
        self._order = order if self._summaries else None
        """It holds until all are unpacked, which any change to it begins with."""
        self._places: dict[int, int] = {}

    @property
    def unpacked(self) -> list[Record]:
        return list(self._tests.values())

    @property
    def summaries(self) -> list[Summary]:
        return list(self._summaries.values())

    def modules(self) -> set[str]:
        return {test.placement.module for test in self._tests.values()}.union(self._summaries)

    def snapshots(self) -> set[int]:
        """Those that the tests last ran against."""
        return {each.ran_at for tests in (self._tests, self._summaries) for each in tests.values() if each.ran_at}

    def numbers_in(self, modules: Collection[str]) -> BitMap:
        numbers = BitMap(test.number for test in self._tests.values() if test.placement.module in modules)
        return numbers.union(*(self._summaries[module].numbers for module in self._summaries.keys() & modules))

    def numbers(self) -> Sequence[int]:
        """In the suite's own order."""
        return self._order or [test.number for test in self._tests.values()]

    def unpack(self, modules: Iterable[str]) -> None:
        for module in list(modules):
            if self._unpack and module in self._summaries:
                self._tests.update((test.name, test) for test in self._unpack(self._summaries.pop(module)))

    def __len__(self) -> int:
        return len(self._order or self._tests)

    def __getitem__(self, name: str) -> Record:
        if name not in self._tests and self._summaries:
            self.unpack([module_of(name)])
        return self._tests[name]

    def __contains__(self, name: object) -> bool:
        if name not in self._tests and self._summaries and isinstance(name, str):
            self.unpack([module_of(name)])
        return name in self._tests

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def keys(self) -> KeysView[str]:
        return self._whole().keys()

    def values(self) -> ValuesView[Record]:
        return self._whole().values()

    def items(self) -> ItemsView[str, Record]:
        return self._whole().items()

    def _whole(self) -> dict[str, Record]:
        if self._order:
            self.unpack(self._summaries)
            by_number = {test.number: test for test in self._tests.values()}
            self._tests = {test.name: test for test in map(by_number.__getitem__, self._order)}
            self._order, self._unpack = None, None
        return self._tests


class ChangingRecords(Records):
    def put(self, record: Record) -> None:
        (self._tests if record.name in self else self._whole())[record.name] = record

    def pop(self, name: str) -> Record:
        return self._whole().pop(name)

    def carry_forward(self, snapshot: int) -> None:
        """The tests that are still packed count as having run against this snapshot."""
        self._summaries = {module: summary._replace(ran_at=snapshot) for module, summary in self._summaries.items()}

    def arrange(self, names: Sequence[str]) -> None:
        """Adopt the order of `names`, which may be part of the suite, as the suite's own."""
        listed = dict.fromkeys(name for name in names if name in self)
        if self._order:
            self._places = self._places or dict(zip(self._order, count()))
            places = [self._places[self._tests[name].number] for name in listed]
            if places == sorted(places):
                return
        tests = self._whole()
        if len(listed) < len(tests):
            slots = iter(listed)
            listed = dict.fromkeys(next(slots) if name in listed else name for name in tests)
        self._tests = {name: tests[name] for name in listed}
