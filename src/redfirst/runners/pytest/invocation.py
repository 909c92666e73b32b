"""How this pytest was started, taken down before any conftest or test can change it."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

WATCH_PLUGIN = f"{__package__}.watch.plugin"


class Invocation(NamedTuple):
    command: list[str]
    folder: Path
    variables: dict[str, str]

    @classmethod
    def of(cls, config: pytest.Config) -> "Invocation":
        words, folder = [str(word) for word in config.invocation_params.args], config.invocation_params.dir
        if WATCH_PLUGIN in words:
            del words[words.index(WATCH_PLUGIN) - 1 : words.index(WATCH_PLUGIN) + 1]
        # `python -m pytest` can import from its folder, and `pytest` cannot.
        options = [] if str(folder) in sys.path or "" in sys.path else ["-P"]
        options += ["-" + "O" * sys.flags.optimize] if sys.flags.optimize else []
        options += [f"-W{option}" for option in sys.warnoptions]
        options += [f"-X{name}" if value is True else f"-X{name}={value}" for name, value in sys._xoptions.items()]
        return cls([sys.executable, *options, "-m", "pytest", *words], folder, dict(os.environ))
