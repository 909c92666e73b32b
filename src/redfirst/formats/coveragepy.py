"""coverage.py's data files, measured with a context for each test."""

import ast
import re
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.progress import Progress, silent
from redfirst.errors import UserError
from redfirst.formats.matrix import Matrix

CoveredLines = dict[str, dict[str, BitMap]]
"""By file and then by test, the lines that ran. The test "" is what ran outside any."""

HOW = "measure with `COVERAGE_CORE=ctrace pytest --cov --cov-context=test`"
SYSMON = "coverage.py's sysmon core, the default from Python 3.14, credits a line only to the first test that runs it"
_PHASE = re.compile(r"\|(setup|run|teardown)$")
# Code that can pause, or that holds code which runs later.
_RESUMABLE = (ast.Yield, ast.YieldFrom, ast.Lambda, ast.GeneratorExp, ast.FunctionDef, ast.AsyncFunctionDef)
_SHARED_ARC = "SELECT 1 FROM arc GROUP BY file_id, fromno, tono HAVING count(*) > 1"


class Measurement(NamedTuple):
    tests: list[str]
    """Sorted by name."""
    lines: CoveredLines
    shares_nothing: bool
    """Whether there are several tests, and no two ran the same code. The file does not say which core wrote it."""


def read_lines(path: Path, progress: Progress = silent) -> Measurement:
    """A test's set-up and teardown count as part of it."""
    try:
        import coverage
    except ImportError:
        raise UserError("reading this file needs coverage.py; `pip install coverage`") from None
    lines: CoveredLines = {}
    is_shared = False
    with tempfile.TemporaryDirectory() as folder:
        try:
            # coverage.py writes its tables into a database that lacks them, so it gets a copy.
            data = coverage.CoverageData(shutil.copyfile(path, Path(folder, "data")))
            data.read()
            tests = {context: _test(context) for context in data.measured_contexts()}
            files = sorted(data.measured_files())
            for file in files:
                progress("Reading", len(lines), len(files))
                lines[file] = defaultdict(BitMap)
                for line, contexts in data.contexts_by_lineno(file).items():
                    is_shared = is_shared or (line > 0 and len(contexts) > 1)
                    for context in contexts if line > 0 else ():
                        lines[file][tests[context]].add(line)
            if data.has_arcs():  # Two branches from one line put that line in two contexts, under any core.
                with closing(sqlite3.connect(data.data_filename())) as database:
                    is_shared = database.execute(_SHARED_ARC).fetchone() is not None
            data.erase()
        except OSError as error:
            raise UserError(f"cannot read {path} ({error.strerror or error}); check the path") from error
        except coverage.CoverageException as error:
            cause = str(error).rpartition("': ")[2]
            raise UserError(f"{path} is not a coverage.py data file ({cause}); give the .coverage file") from error
    if not any(test for ran in lines.values() for test in ran):
        raise UserError(f"{path} has no lines with a test context; {HOW}")
    names = sorted(set(tests.values()) - {""})
    return Measurement(names, lines, len(names) > 1 and not is_shared)


def entered_midway(tree: ast.Module, ran: dict[str, BitMap]) -> str | None:
    """A test that is said to have run a later line of a plain function without its first, if there is one."""
    openings: dict[int, range] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first, *_ = [statement for statement in node.body if _is_executed(statement)] or node.body
            if not any(isinstance(inner, _RESUMABLE) for statement in node.body for inner in ast.walk(statement)):
                end = first.body[0].lineno - 1 if hasattr(first, "body") else first.end_lineno or 0
                opening = range(first.lineno, max(end, first.lineno) + 1)
                openings.update(dict.fromkeys(range(opening.stop, (node.end_lineno or 0) + 1), opening))
    for test, lines in ran.items():
        needed = {openings[line] for line in lines if line in openings} if test else set()
        if any(not lines.range_cardinality(opening.start, opening.stop) for opening in needed):
            return test
    return None


def _is_executed(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr | ast.AnnAssign):
        return statement.value is not None and not isinstance(statement.value, ast.Constant)
    return not isinstance(statement, ast.Global | ast.Nonlocal)


def as_matrix(tests: list[str], lines: CoveredLines) -> Matrix:
    """Each line as an element named `file:line`, for when the source is not at hand."""
    elements: dict[int, str] = {}
    covered = {test: BitMap() for test in tests}
    for file, ran in lines.items():
        start = next(reversed(elements), 0)
        elements.update((start + line, f"{file}:{line}") for line in BitMap().union(*ran.values()))
        for test in covered.keys() & ran.keys():
            covered[test] |= ran[test].shift(start)
    return Matrix(tests, list(map(FrozenBitMap, covered.values())), elements)


def _test(context: str) -> str:
    """A context is `static|dynamic`, with a phase after that under pytest-cov. Parameters may hold bars too."""
    name = _PHASE.sub("", context)
    head, bracket, parameters = name.partition("[")
    return head.rpartition("|")[2] + bracket + parameters
