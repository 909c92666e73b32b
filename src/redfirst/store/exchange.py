"""Between a matrix and a ledger. A matrix's elements become functions of one block each."""

import hashlib
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.code import Source, Unit, pack
from redfirst.core.ledger import IMPORTED_PATHS, Ledger
from redfirst.core.suite import UNLISTED, Record
from redfirst.store.matrix import Matrix
from redfirst.store.naming import Matcher, listing_of

# A look-up by name unpacks only the sources that may hold it, so they are kept small.
ELEMENTS_PER_SOURCE = 1000
LARGEST_DIRECT_ID = 2**28


def add_elements(ledger: Ledger, elements: Mapping[int, str]) -> list[Source]:
    """Add sources that hold these elements, by ascending id. The ids must be new to the ledger."""
    sources: list[Source] = []
    ids, names = array("I", elements), list(elements.values())
    for start in range(0, len(ids), ELEMENTS_PER_SOURCE):
        part = slice(start, start + ELEMENTS_PER_SOURCE)
        outline = pack([Unit(name) for name in names[part]])
        source = ledger.source(f"{IMPORTED_PATHS}{len(sources)}", hashlib.sha256(outline).hexdigest()[:16])
        source.under_test, source.outline, source.ids = True, outline, ids[part]
        source.functions = source.blocks = FrozenBitMap(ids[part])
        sources.append(source)
    ledger.counters["block"] = max(ledger.counters["block"], *ids[-1:], 0)
    return sources


def successor(old: Ledger) -> Ledger:
    """An empty ledger to save over `old`. Numbers of tests and sources are not used twice; block ids start again."""
    ledger = Ledger(counters=old.counters.copy())
    ledger.counters["block"] = 0
    return ledger


def fill(ledger: Ledger, matrix: Matrix) -> None:
    """Give a ledger that has no blocks yet the matrix's elements and tests."""
    if max(matrix.elements, default=0) < LARGEST_DIRECT_ID:
        elements = {number + 1: name for number, name in matrix.elements.items()}
        sets: Iterable[FrozenBitMap] = (numbers.shift(1) for numbers in matrix.sets)
    else:
        ids = {number: place for place, number in enumerate(matrix.elements, 1)}
        elements = dict(enumerate(matrix.elements.values(), 1))
        sets = (FrozenBitMap([ids[number] for number in numbers]) for numbers in matrix.sets)
    cover(ledger, add_elements(ledger, elements), zip(matrix.tests, sets, strict=True))


def cover(ledger: Ledger, sources: Iterable[Source], tests: Iterable[tuple[str, FrozenBitMap]]) -> None:
    """Record that these tests ran these blocks of a project made of `sources`."""
    ledger.latest = ledger.snapshot(sources)
    for name, ran in tests:
        record = ledger.record(name)
        record.passing, record.listing = ran, listing_of(name)
        record.snapshot = record.baseline = ledger.latest


def inherit(ledger: Ledger, old: Ledger) -> dict[str, str]:
    """Carry numbers, durations and outcomes over from the ledger that this one replaces.

    Tests known only from reports stay even if they match none. Returns the new name of each test kept.
    """
    covered = sum(record.passing is not None for record in old.records.values())
    matcher = Matcher(ledger.records)
    renamed: dict[str, str] = {}
    heirs = set()
    for name, record in old.records.items():
        if name.isdecimal() and covered not in (0, len(ledger.records)):
            continue  # The lines have shifted, so the same number is another test.
        heir = name if name in ledger.records else None
        if heir is None and record.passing is None:
            classname, _, method = name.partition("#") if "#" in name else ("", "", name)
            heir = matcher.match(classname, method) or name
        if heir is None:
            continue
        renamed[name] = heir
        if heir in heirs:
            _add_outcome(ledger.records[heir], record)
        else:
            heirs.add(heir)
            fresh = ledger.record(heir)
            ledger.records[heir] = replace(
                fresh,
                number=record.number,
                duration=record.duration,
                history=record.history,
                stamp=record.stamp,
                failure=record.failure,
                listing=fresh.listing if record.listing is UNLISTED else record.listing,
            )
    return renamed


def to_matrix(ledger: Ledger, level: str = "method") -> Matrix:
    """The code under test that each test runs. A function's later blocks are named `function@1` and so on."""
    elements: dict[int, str] = {}
    for source in ledger.sources.values():
        for unit, ids in source.numbered() if source.under_test else ():
            if unit.kind == "function":
                elements[ids[0]] = unit.name
                for place, block in enumerate(ids[1:] if level == "block" else (), 1):
                    elements[block] = f"{unit.name}@{place}"
    return Matrix(list(ledger.records), ledger.suite().coverage(level), dict(sorted(elements.items())))


def joined(matrices: Iterable[Matrix]) -> Matrix:
    """One matrix in which tests and elements of the same name are the same."""
    numbers: dict[str, int] = {}
    covered: dict[str, BitMap] = {}
    for matrix in matrices:
        new = {old: numbers.setdefault(name, len(numbers)) for old, name in matrix.elements.items()}
        for test, elements in zip(matrix.tests, matrix.sets, strict=True):
            covered.setdefault(test, BitMap()).update(map(new.__getitem__, elements))
    return Matrix(list(covered), list(map(FrozenBitMap, covered.values())), dict(enumerate(numbers)))


def _add_outcome(record: Record, other: Record) -> None:
    """Several reported cases make up one test of the matrix."""
    record.duration = (record.duration or 0) + (other.duration or 0)
    if other.failure and not record.failure:
        record.failure, record.history = other.failure, other.history
