"""How this pytest was started, taken down before any conftest or test can change it."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import pytest

from redfirst.runners.pytest.commands import FRAMEWORK
from redfirst.runners.python.invocation import Invocation

WATCH_PLUGIN = f"{__package__}.watch.plugin"


def invocation_of(config: pytest.Config) -> Invocation:
    words, folder = [str(word) for word in config.invocation_params.args], config.invocation_params.dir
    if WATCH_PLUGIN in words:
        del words[words.index(WATCH_PLUGIN) - 1 : words.index(WATCH_PLUGIN) + 1]
    # `python -m pytest` can import from its folder, and `pytest` cannot.
    options = [] if str(folder) in sys.path or "" in sys.path else ["-P"]
    return Invocation.of_this_process(FRAMEWORK, [*options, "-m", "pytest", *words], folder)


def among_arguments(config: pytest.Config, modules: Iterable[str]) -> set[str]:
    """Those of these test files that lie in the files and folders which pytest was given."""
    here = config.invocation_params.dir
    places = tuple(_as_folder(here / word.partition("::")[0]) for word in config.args)
    return {module for module in modules if _as_folder(config.rootpath / module).startswith(places)}


def _as_folder(path: Path) -> str:
    return os.path.join(os.path.abspath(path), "")
