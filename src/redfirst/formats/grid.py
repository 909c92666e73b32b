"""A coverage table with a column for each element, as a spreadsheet or a data frame saves it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pyroaring import BitMap

from redfirst.formats.tables import refuse, shown, words

Row = tuple[int, list[str]]
"""A line's number and its cells."""

TOTALS = re.compile(r"(grand|sub|row|column)?(total|sum|count)s?(tests|hits|covered)?|all|overall|average|mean")
_COUNT = re.compile(r"\d{1,19}([.,]0*)?|\d([.,]\d+)?[eE]\+\d\d", re.ASCII)
_MARKS = {
    **dict.fromkeys(("", "0", "-", "false", "no", "na", "n/a", "nan", "<na>"), 0),
    **dict.fromkeys(("1", "x", "true", "yes"), 1),
}


def read_grid(
    path: Path, columns: list[str], rows: Iterable[Row], test_at: int, notify: Callable[[str], None]
) -> tuple[dict[str, int], dict[str, BitMap]]:
    """The number of each element, and the numbers that each test covers.

    A test or a function may be called `total`. So a row or column is left out only if its numbers also add up.
    """
    places = [at for at, column in enumerate(columns) if column and at != test_at]
    names = [columns[at] for at in places]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    covered: dict[str, BitMap] = defaultdict(BitMap)
    margins = [at for at, name in enumerate(names) if TOTALS.fullmatch(words(name))]
    above, largest, last_sum = _Sums(len(places)), 0, None
    for line, cells in rows:
        test = cells[test_at]
        counts = [_count(path, line, columns[at], cells[at]) if at < len(cells) else 0 for at in places]
        is_sum = above.equal(counts, margins)
        if TOTALS.fullmatch(words(test)):
            if is_sum and any(counts):
                notify(f"{path}, line {line}: left out {shown(test)}, which adds up the rows above it")
                continue
            if test not in covered:
                notify(f"{path}, line {line}: took {shown(test)} for a test; if it is a row of totals, remove it")
        # A row of totals in another language.
        last_sum = (line, test) if is_sum and len(covered) > 1 and any(counts) else None
        margins = [at for at in margins if _is_total(counts, at)]
        largest = max([largest, *(counts[at] for at in margins)])
        above.add(counts)
        covered[test].update(numbers[name] for name, count in zip(names, counts, strict=True) if count)
    if last_sum:
        line, test = last_sum
        notify(f"{path}, line {line}: took {shown(test)} for a test, though it adds up the rows above it")
    for name in dict.fromkeys(names[at] for at in margins):
        if largest > 1:
            notify(f"{path}: left out the column {shown(name)}, which adds up the others")
            number = numbers.pop(name)
            for elements in covered.values():
                elements.discard(number)
        else:
            notify(f"{path}: took the column {shown(name)} for an element; if it holds totals, remove it")
    return numbers, covered


class _Sums:
    """For each column, the sum of its cells so far, and how many of them are marked."""

    def __init__(self, width: int) -> None:
        self._sums = [0] * width
        self._marked = [0] * width

    def add(self, counts: Sequence[int]) -> None:
        for at, count in enumerate(counts):
            if count:
                self._sums[at] += count
                self._marked[at] += 1

    def equal(self, counts: Sequence[int], margins: Sequence[int]) -> bool:
        """The corner under a column of totals may hold anything."""
        return any(
            all(count == totals[at] or at in margins for at, count in enumerate(counts))
            for totals in (self._sums, self._marked)
        )


def _is_total(counts: list[int], at: int) -> bool:
    others = counts[:at] + counts[at + 1 :]
    return counts[at] in (sum(others), len(others) - others.count(0))


def _count(path: Path, line: int, column: str, cell: str) -> int:
    if (mark := _MARKS.get(cell.lower())) is not None:
        return mark
    if not _COUNT.fullmatch(cell):
        refuse(
            path,
            line,
            f"{shown(cell)} under {shown(column)} is not a whole count; remove any row or column that is not"
            " coverage, or if that column holds what the test covers, name it `element`",
        )
    return int(float(cell.replace(",", ".")))
