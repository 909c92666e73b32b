"""coverage.py's data files, measured with a context for each test."""

import re
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.progress import Progress, silent
from redfirst.errors import UserError
from redfirst.formats.matrix import Matrix

CoveredLines = dict[str, dict[str, BitMap]]
"""By file and then by test, the lines that ran. The test "" is what ran outside any."""

HOW = "measure with `pytest --cov --cov-context=test`, or set `dynamic_context = test_function`"
_PHASE = re.compile(r"\|(setup|run|teardown)$")


def read_lines(path: Path, progress: Progress = silent) -> tuple[list[str], CoveredLines]:
    """The tests, sorted by name, and their lines. A test's set-up and teardown count as part of it."""
    try:
        import coverage
    except ImportError:
        raise UserError("reading this file needs coverage.py; `pip install coverage`") from None
    lines: CoveredLines = {}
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
                    for context in contexts if line > 0 else ():
                        lines[file][tests[context]].add(line)
            data.erase()
        except OSError as error:
            raise UserError(f"cannot read {path} ({error.strerror or error}); check the path") from error
        except coverage.CoverageException as error:
            cause = str(error).rpartition("': ")[2]
            raise UserError(f"{path} is not a coverage.py data file ({cause}); give the .coverage file") from error
    if not any(test for ran in lines.values() for test in ran):
        raise UserError(f"{path} has no lines with a test context; {HOW}")
    return sorted(set(tests.values()) - {""}), lines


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
