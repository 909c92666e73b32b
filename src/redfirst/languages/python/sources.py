"""A module's units, and whether it is code under test."""

import marshal
import os
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from redfirst.core.model import keys
from redfirst.core.model.code import Unit, unit_from_row
from redfirst.languages.python.analysis.outline import Outline

TEST_FOLDERS = frozenset(("tests", "test", "testing"))
TEST_FILES = ("test_*.py", "*_test.py", "conftest.py", "tests.py")


def units(path: str, outline: Outline | bytes) -> list[Unit]:
    """The units of a module, from its outline or from that outline's packed rows."""
    rows = marshal.loads(outline if isinstance(outline, bytes) else outline.packed_rows)
    return [unit_from_row([f"{path}::{name}", *fields]) for name, *fields in rows]


class Roles:
    """Tells the code under test from test code."""

    def __init__(self, root: Path, sources: Sequence[Path], paths: Collection[str]) -> None:
        self._sources = [PurePosixPath(Path(os.path.relpath(source, root.resolve()))) for source in sources]
        self._paths = paths
        self._patterns = list(TEST_FILES)
        self._holds_tests: dict[PurePosixPath, bool] = {}

    def add_patterns(self, patterns: Iterable[str]) -> None:
        self._patterns += [pattern for pattern in patterns if pattern != "*.py"]

    def under_test(self, path: str) -> bool:
        file = PurePosixPath(path)
        if not keys.is_module(path):
            return False
        if file in self._sources:
            return True
        home = next((source for source in self._sources if source in file.parents), None)
        if (self._sources and home is None) or self._is_test_file(file.name):
            return False
        folders = [folder for folder in file.parents if home is None or home in folder.parents]
        return not any(folder.name in TEST_FOLDERS and self._has_tests(folder) for folder in folders)

    def _is_test_file(self, name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in self._patterns)

    def _has_tests(self, folder: PurePosixPath) -> bool:
        """A package's own `testing` helpers, with no tests among them, are part of the product."""
        if folder not in self._holds_tests:
            inside = (path.rpartition("/")[2] for path in self._paths if path.startswith(f"{folder}/"))
            self._holds_tests[folder] = folder.name == "tests" or any(map(self._is_test_file, inside))
        return self._holds_tests[folder]
