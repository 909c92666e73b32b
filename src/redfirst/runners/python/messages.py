"""What the process that runs tests tells the one that keeps the store. Plain values, so that xdist can carry them."""

from collections.abc import Collection
from typing import Any, TypedDict

from redfirst.core.model.suite import Outcome

VERSION = 3
"""Raise it with any change to these messages."""

ATTRIBUTE = "redfirst_messages"


class Collected(TypedDict):
    placements: dict[str, tuple[Any, ...]]
    """The selected tests, in the suite's own order."""
    existing: list[str]
    """Deselected tests too."""
    whole_modules: list[str]
    """The files of which every test is among `existing`."""
    unimported: list[str]
    """The test files that `--affected` did not import."""
    own_order: bool
    """The tests run as listed."""


class Finished(TypedDict):
    name: str
    outcome: Outcome
    seconds: float
    hits: Collection[int] | None
    fixtures: list[str]
    failure: tuple[Any, ...] | None
    xfailed: bool


class Message(TypedDict, total=False):
    """Blocks are numbered as the sender's recorder numbers them."""

    files: list[tuple[str, str, int, bytes | None]]
    """Newly loaded: path, digest, first block, and packed units or None for an input that is not code."""
    readers: list[tuple[str, str]]
    written: list[str]
    steps: list[tuple[Any, ...]]
    """The fields of each `Step` that has grown."""
    values: tuple[bytes, list[str]]
    """The packed values, and the modules of the libraries that hold some."""
    libraries: list[str]
    """The top-level modules that are loaded, other than the project's."""
    lazy_imports: dict[str, str]
    altered: list[str]
    shared: list[tuple[str, str, Collection[int], float]]
    """Set-ups and tear-downs: the fixture's key, its scope's key, its hits and its seconds."""
    collected: Collected
    finished: Finished
