"""How this pytest was started, taken down before any conftest or test can change it."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pytest

from redfirst.worker.inside import protocol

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
        variables = {name: value for name, value in os.environ.items() if name != protocol.VARIABLE}
        return cls([sys.executable, *options, "-m", "pytest", *words], folder, variables)


def among_arguments(config: pytest.Config, modules: Iterable[str]) -> set[str]:
    """Those of these test files that lie in the files and folders which pytest was given."""
    here = config.invocation_params.dir
    places = tuple(_as_folder(here / word.partition("::")[0]) for word in config.args)
    return {module for module in modules if _as_folder(config.rootpath / module).startswith(places)}


def _as_folder(path: Path) -> str:
    return os.path.join(os.path.abspath(path), "")
