"""What is known of one class file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from redfirst.core.model.code import FileVersion
from redfirst.languages.jvm.layout import Folder


class Method(NamedTuple):
    """A method of a class file. Blocks are indexes into its source's ids; all are -1 if it is not recorded."""

    name: str
    unit: int
    first_block: int
    entry_block: int
    blocks: int
    first_line: int
    last_line: int


@dataclass(slots=True, eq=False)
class Class:
    """What the outliner found in one class file."""

    name: str
    folder: Folder
    source: FileVersion
    checksum: int
    parents: list[str]
    concrete: bool
    annotations: list[str]
    marked: dict[str, list[str]]
    """The annotations of each method that could be a test, by name and descriptor."""
    header: int
    """The block of its definition, or -1 for an anonymous class."""
    methods: list[list[Any]]
    """The rows of its `Method`s, in the order of their probes."""
    statics: dict[str, list[int]]
    """For each class whose static fields it reaches, the blocks that do."""
    target: int

    def each_method(self) -> Iterator[Method]:
        return map(Method._make, self.methods)
