"""The side of a standby process that `redfirst watch` sees."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol


class Recipe(Protocol):
    """How to watch one project with one test command."""

    root: Path
    command: Sequence[str]
    """What `redfirst prove` needs after `--` to run tests in the same way."""

    def launch(self, memory: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        """The command and the environment of a standby process. `memory` is what earlier ones asked us to keep."""

    def is_source(self, path: str) -> bool:
        """Whether a file is code or configuration, and so matters even if no test is known to read it."""

    def is_generated(self, path: str) -> bool:
        """Whether this is a folder of a build's products."""
