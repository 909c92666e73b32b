"""Coverage matrices: a line of element numbers per test, or a CSV of test and element names."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.progress import Progress, silent
from redfirst.errors import UserError
from redfirst.formats import tables
from redfirst.formats.grid import TOTALS, Row, read_grid
from redfirst.formats.tables import refuse, shown

MAX_ELEMENT = 2**32 - 1
MAX_TESTS = 5_000_000

_TEST_COLUMN = re.compile(r"(test|testcase|case|spec|node|context|testmethod|testclass)s?(name|id)?")
_ELEMENT_COLUMN = re.compile(
    r"(covered|code)?(element|function|func|method|block|line|unit|statement|branch|file|entity)s?(name|id)?"
    r"|covers|covered|coverage"
)
_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789 ")
_GAPS = re.compile(r"[\s,;|]+")


class Matrix(NamedTuple):
    tests: list[str]
    """In the suite's own order. A file of numbers names each test by its 0-based line."""
    sets: list[FrozenBitMap]
    """The numbers of the elements that each test covers."""
    elements: Mapping[int, str]
    """The name of each element, by ascending number."""


def read_matrix(path: Path, progress: Progress = silent, notify: Callable[[str], None] = lambda _: None) -> Matrix:
    """`notify` hears of each row or column that was left out, or that may not be what it was taken for."""
    with tables.open_lines(path, progress) as lines:
        head = list(islice(lines, tables.MAX_TITLE_LINES))
        if header := tables.find_header(head, lambda names: any(map(_TEST_COLUMN.fullmatch, names))):
            number, separator, columns = header
            rows = tables.rows(path, chain(head[number:], lines), separator, number)
            matrix = _named(path, number, columns, rows, notify)
        else:
            matrix = _numbered(path, chain(head, lines))
    if not any(matrix.sets):
        raise UserError(f"{path} has no test that covers anything; check the program that wrote it")
    return matrix


def read_names(path: Path, count: int) -> list[str]:
    """The names of a numbered matrix's tests, one a line."""
    names: dict[str, int] = {}
    with tables.open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            if (name := line.strip()) and names.setdefault(name, number) != number:
                refuse(path, number, f"{shown(name)} is also on line {names[name]}; name each test once")
    if len(names) != count:
        raise UserError(f"{path} names {len(names)} tests, but the matrix has {count}; give one name a line")
    return list(names)


def is_numbered(names: Iterable[str]) -> bool:
    """Whether these names of elements could stand in a file of numbers as they are."""
    return all(re.fullmatch("0|[1-9][0-9]{0,9}", name) and int(name) <= MAX_ELEMENT for name in names)


def write_numbered(matrix: Matrix, out: TextIO, progress: Progress = silent) -> None:
    name = matrix.elements.__getitem__
    for done, elements in enumerate(matrix.sets):
        out.write(" ".join(map(name, elements)) + "\n")
        progress("Writing", done, len(matrix.sets))


def write_csv(matrix: Matrix, out: TextIO, progress: Progress = silent) -> None:
    """A row for each test and element that it covers. An empty test has one row with no element."""
    out.write("test,element\n")
    cells = {number: tables.quoted(name) for number, name in matrix.elements.items()}
    for done, (test, elements) in enumerate(zip(matrix.tests, matrix.sets, strict=True)):
        start = tables.quoted(test) + ","
        out.write(start + f"\n{start}".join(map(cells.__getitem__, elements)) + "\n")
        progress("Writing", done, len(matrix.sets))


def _numbered(path: Path, lines: Iterable[str]) -> Matrix:
    sets = []
    everything = BitMap()
    for number, line in enumerate(lines, 1):
        if number > MAX_TESTS:
            refuse(path, number, f"more than the limit of {MAX_TESTS:,} tests")
        sets.append(FrozenBitMap(_numbers(path, number, line.strip())))
        everything |= sets[-1]
    return Matrix([str(test) for test in range(len(sets))], sets, {e: str(e) for e in everything})


def _numbers(path: Path, number: int, line: str) -> "array[int]":
    if not line.translate(_WITHOUT_NUMBERS):
        try:
            # The JSON parser reads integers about twice as fast as `int` does.
            return array("I", json.loads(f"[{line.replace(' ', ',')}]"))
        except (ValueError, OverflowError):
            pass
    fields = [field for field in _GAPS.split(line) if field]
    for field in fields:
        if not (field.isascii() and field.isdigit()):
            refuse(
                path,
                number,
                f"{shown(field)} is not an element number; list whole numbers from 0 up, or"
                " for names use a CSV with the header `test,element`",
            )
        if len(field) > 20 or int(field) > MAX_ELEMENT:
            refuse(path, number, f"{shown(field)} is above the limit of {MAX_ELEMENT}; use a CSV of names")
    return array("I", map(int, fields))


def _named(path: Path, line: int, columns: list[str], rows: Iterable[Row], notify: Callable[[str], None]) -> Matrix:
    test_at, element_at = _columns(path, line, columns)
    rows = _checked(path, columns, rows, test_at, element_at or 0)
    if element_at is None:
        numbers, covered = read_grid(path, columns, rows, test_at, notify)
    else:
        numbers, covered = {}, defaultdict(BitMap)
        for number, cells in rows:
            test, element = cells[test_at], cells[element_at]
            if test not in covered and element.isdecimal() and TOTALS.fullmatch(tables.words(test)):
                notify(f"{path}, line {number}: took {shown(test)} for a test; if it is a row of totals, remove it")
            elements = covered[test]
            if element:
                elements.add(numbers.setdefault(element, len(numbers)))
    return Matrix(
        [tables.from_cell(test) for test in covered],
        [FrozenBitMap(elements) for elements in covered.values()],
        {number: tables.from_cell(name) for name, number in numbers.items()},
    )


def _checked(path: Path, columns: list[str], rows: Iterable[Row], test_at: int, element_at: int) -> Iterable[Row]:
    """The rows that name a test, without repeats of the header."""
    width = len(columns)
    for number, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                refuse(path, number, f"{len(cells)} cells under {width} columns; quote names with separators")
            if len(cells) <= max(test_at, element_at):
                refuse(path, number, "a cell is missing; give a test, the separator, and an element or nothing")
        if not cells[test_at]:
            refuse(path, number, "the test's name is missing; repeat it on each of its rows")
        if cells != columns:
            yield number, cells


def _columns(path: Path, line: int, columns: Sequence[str]) -> tuple[int, int | None]:
    """Where the test and the element stand. A grid has no element column: its header names the elements."""
    names = [tables.words(column) for column in columns]
    tests = [at for at, name in enumerate(names) if _TEST_COLUMN.fullmatch(name)]
    elements = [at for at, name in enumerate(names) if _ELEMENT_COLUMN.fullmatch(name)]
    test_at = names.index("test") if names.count("test") == 1 else tests[0]
    others = [at for at, name in enumerate(names) if name and at != test_at]
    if names.count("element") == 1:
        elements = [names.index("element")]
    if len(elements) > 1 or (len(tests) > 1 and names.count("test") != 1):
        refuse(path, line, "several columns could be meant; name one column `test` and one `element`")
    return test_at, next(iter(elements or (others if len(others) == 1 else [])), None)
