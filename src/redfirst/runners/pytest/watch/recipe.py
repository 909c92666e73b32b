"""How `redfirst watch` starts a pytest that stands by."""

import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from redfirst.errors import UserError
from redfirst.languages.python.project import SKIPPED_AT_TOP
from redfirst.options import JVM_ONLY
from redfirst.runners.pytest.runner import PROGRAMS

PLUGIN = f"{__package__}.plugin"
# A plugin's package that was imported ahead keeps its plain assertions, which is no reason to fail.
IMPORTED_AHEAD = "-Wignore::pytest.PytestAssertRewriteWarning"
FRESH = "REDFIRST_FRESH"
CONFIGURATION = frozenset(
    ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
)


class PytestRecipe:
    def __init__(self, root: Path, command: Sequence[str], options: Mapping[str, object], fresh: bool) -> None:
        self.root = root
        self.command = command
        self._fresh = fresh
        words = command or ([sys.executable, "-m", "pytest"] if importlib.util.find_spec("pytest") else ["pytest"])
        names = [Path(word).name.removesuffix(".exe") for word in words]
        after = next((place for place, name in enumerate(names, 1) if name in PROGRAMS), None)
        if after is None:
            raise UserError(f"{words[0]!r} is not a pytest command; use one such as `pytest tests`")
        self._words = [*words[:after], "-p", PLUGIN, IMPORTED_AHEAD, "--redfirst", *_flags(options), *words[after:]]

    def launch(self, memory: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        if direct := memory.get("direct"):
            return direct["command"], {**direct["environment"], FRESH: "1" * self._fresh}
        return self._words, {**os.environ, FRESH: "1" * self._fresh}

    def is_source(self, path: str) -> bool:
        return path.endswith(".py") or os.path.basename(path) in CONFIGURATION

    def is_generated(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return name in SKIPPED_AT_TOP and Path(folder) == self.root and not Path(path, "__init__.py").exists()


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = ["-x"] if options.get("fail-fast") else []
    for name, value in options.items():
        if value is not None and name not in JVM_ONLY:
            values = value if isinstance(value, list) else [value]
            flags += [f"--redfirst-{name}" if item is True else f"--redfirst-{name}={item}" for item in values]
    return flags
