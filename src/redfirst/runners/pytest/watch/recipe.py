"""How `redfirst watch` starts a pytest that stands by."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from redfirst import tree
from redfirst.runners.pytest import commands
from redfirst.runners.python import configuration

PLUGIN = f"{__package__}.plugin"
# A plugin's package that was imported ahead keeps its plain assertions, which is no reason to fail.
IMPORTED_AHEAD = "-Wignore::pytest.PytestAssertRewriteWarning"


class PytestRecipe:
    def __init__(self, root: Path, command: Sequence[str], options: Mapping[str, object], fresh: bool) -> None:
        self.root = root
        self.command = command
        self.is_fresh = fresh
        flags = ["-p", PLUGIN, IMPORTED_AHEAD, "--redfirst", *commands.flags_for(options)]
        self._words = commands.found(commands.with_flags(command or commands.default(), flags))

    def launch(self, memory: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        if direct := memory.get("direct"):
            return direct["command"], direct["environment"]
        return self._words, dict(os.environ)

    def is_source(self, path: str) -> bool:
        return path.endswith(".py") or os.path.basename(path) in configuration.FILES

    def is_generated(self, path: str) -> bool:
        return Path(path).parent == self.root and tree.is_build_output(path)
