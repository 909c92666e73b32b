"""A project's records as a matrix."""

from collections.abc import Iterable

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model.view import StateView
from redfirst.formats.matrix import Matrix


def to_matrix(state: StateView, level: str = "method") -> Matrix:
    """The code under test that each test runs. A function's later blocks are named `function@1` and so on."""
    elements: dict[int, str] = {}
    for source in state.file_versions.values():
        for unit, ids in source.numbered() if source.under_test else ():
            if unit.kind == "function":
                elements[ids[0]] = unit.name
                for place, block in enumerate(ids[1:] if level == "block" else (), 1):
                    elements[block] = f"{unit.name}@{place}"
    return Matrix(list(state.records), state.suite().coverage(level), dict(sorted(elements.items())))


def joined(matrices: Iterable[Matrix]) -> Matrix:
    """One matrix in which tests and elements of the same name are the same."""
    numbers: dict[str, int] = {}
    covered: dict[str, BitMap] = {}
    for matrix in matrices:
        new = {old: numbers.setdefault(name, len(numbers)) for old, name in matrix.elements.items()}
        for test, elements in zip(matrix.tests, matrix.sets, strict=True):
            covered.setdefault(test, BitMap()).update(map(new.__getitem__, elements))
    return Matrix(list(covered), list(map(FrozenBitMap, covered.values())), dict(enumerate(numbers)))
