"""Fault matrices: a table of version, fault, and the tests that detect it."""

import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from redfirst.errors import UserError
from redfirst.formats import tables
from redfirst.formats.tables import refuse, shown

COLUMNS = ("version", "fault", "tests")


class KnownFault(NamedTuple):
    version: str
    name: str
    tests: frozenset[int]
    """The tests that detect it, as 0-based places in the suite. There may be none."""


def read_faults(path: Path, tests: Sequence[str]) -> list[KnownFault]:
    """Read the faults of a suite with these tests, which the file gives by name or by 0-based number."""
    places = {str(place): place for place in range(len(tests))}
    places.update((name, place) for place, name in enumerate(tests))
    faults: dict[tuple[str, str], KnownFault] = {}
    with tables.open_lines(path) as lines:
        head = list(islice(lines, tables.MAX_TITLE_LINES))
        header = tables.find_header(head, lambda names: set(COLUMNS) <= set(names))
        if not header:
            refuse(path, 1, "no header found; start with the columns `version`, `fault` and `tests`")
        above, separator, columns = header
        names = [tables.words(column) for column in columns]
        version_at, fault_at, tests_at = map(names.index, COLUMNS)
        for line, cells in tables.rows(path, chain(head[above:], lines), separator, above):
            cells += [""] * (len(names) - len(cells))
            key = cells[version_at], cells[fault_at]
            if not all(key):
                refuse(path, line, "the version or the fault is missing; give both on each row")
            if key in faults:
                refuse(path, line, f"fault {shown(key[1])} of version {shown(key[0])} is listed twice")
            if tests_at != len(names) - 1 and any(cells[len(names) :]):
                refuse(path, line, "more cells than columns; separate the tests with spaces")
            listed = " ".join([cells[tests_at], *cells[len(names) :]]).strip()
            detecting = [listed] if listed in places else re.findall(r"[^\s,;]+", listed)
            for test in detecting:
                if test not in places:
                    refuse(path, line, f"no test {shown(test)}; the matrix has tests 0 to {len(tests) - 1}")
            faults[key] = KnownFault(*key, frozenset(places[test] for test in detecting))
    if not faults:
        raise UserError(f"{path} lists no faults; add a row for each below the header")
    return list(faults.values())
