"""How `redfirst watch` starts a Python that stands by."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from redfirst import tree
from redfirst.runners.python import configuration
from redfirst.runners.python.invocation import Invocation
from redfirst.worker.launcher import found


class PythonRecipe:
    def __init__(self, root: Path, command: Sequence[str], worker: Invocation, fresh: bool, loads_ahead: bool) -> None:
        self.root = root
        self.command = command
        self.is_fresh = fresh
        self.loads_ahead = loads_ahead and not fresh
        self._worker = worker

    def launch(self, memory: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        if direct := memory.get("direct"):
            return direct["command"], direct["environment"]
        return found(self._worker.command), dict(self._worker.variables)

    def is_source(self, path: str) -> bool:
        return path.endswith(".py") or os.path.basename(path) in configuration.FILES

    def is_generated(self, path: str) -> bool:
        return Path(path).parent == self.root and tree.is_build_output(path)
