"""What the imports of a project leave in memory, as a graph of fingerprints. It holds no value itself."""

import json
import zlib
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple


class Sort(IntEnum):
    """The values are stored, so they never change."""

    BAG = 0
    """A container. Whoever has it may read all of it."""
    OBJECT = 1
    LIBRARY_OBJECT = 2
    """An instance of an installed package's class."""
    MODULE = 3
    CLASS = 4
    WATCHED_CLASS = 5
    """The records show which tests met it."""
    FUNCTION = 6
    LIBRARY = 7
    """A module, class or function that is not the project's."""
    UNREADABLE = 8
    MUTABLE_BAG = 9


BAGS = frozenset((Sort.BAG, Sort.MUTABLE_BAG))
ORDER_BITS = 32


class Node(NamedTuple):
    sort: int
    name: str
    """A module's path, the unit of a class or function, or a library's top-level module."""
    shape: int
    """A fingerprint of its size and keys."""
    content: int
    """A fingerprint of the items that are plain values, and in the low `ORDER_BITS` one of their order."""
    edges: dict[str, int]
    """By attribute or key, the index of another node, or for a plain value a negative fingerprint."""


# How the labels of the first node's edges begin.
MODULE_ROOT = "module:"
TEST_ROOT = "test:"
"""All that the runner has prepared for one test function: its cases, marks and fixtures."""
SHARED_ROOT = "all:"
"""What every test runs under, such as the runner's hooks."""
GLOBAL_ROOT = "global:"
"""A library's own object, which the project has too."""
HELD_ROOT = "held:"
"""The project's classes and functions that a library has been given."""

# Edges that every reader of a node follows.
ORIGINS = ("__class__", "__bases__", "__code__")
DESCRIPTIONS = ("__doc__", "__annotations__", "__signature__")
CAPTURED = ("__defaults__", "__closure__")
SUBCLASSES = "__subclasses__"


class Values(NamedTuple):
    nodes: Sequence[Node]
    """The first is the root."""
    holders: Mapping[str, Sequence[str]]
    """For the roots of libraries, the modules through which a test may read them. With none, any test may."""
    makers: Sequence[int]
    """For each node, the first of the project's modules that had it once it was imported, or else the root."""
    unloaded: Sequence[str] = ()
    """The modules that tests import, and that could not be imported ahead of them."""


class StoredValues(NamedTuple):
    scope: str
    """A digest of the arguments that said which tests to collect."""
    packed: bytes


def pack(values: Values) -> bytes:
    return zlib.compress(json.dumps(values, separators=(",", ":")).encode(), 1)


def unpack(packed: bytes) -> Values:
    nodes, *others = json.loads(zlib.decompress(packed))
    return Values([tuple.__new__(Node, node) for node in nodes], *others)
