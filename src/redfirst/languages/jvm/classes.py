"""What is known of one class file."""

from collections.abc import Iterator, Sequence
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
    """The block of its definition, or -1 for an anonymous class. The next is that of its shape."""
    methods: list[list[Any]]
    """The rows of its `Method`s, in the order of their probes."""
    statics: dict[str, list[int]]
    """For each class that it needs without running it, as by reading a static field, the blocks that do."""
    named: dict[str, list[int]]
    """Likewise for each class that it names without initializing it, as in a cast."""
    on_objects: list[int]
    """The first blocks of the methods that need an object."""
    holds: list[str]
    """The classes in the types of its members."""
    inlined: list[tuple[int, str, int]]
    """Each block that holds a copy of an inline function, with the class and the line of the original."""
    target: int

    def each_method(self) -> Iterator[Method]:
        return map(Method._make, self.methods)

    def blocks_at(self, line: int) -> Sequence[int]:
        """The ids of the entry and the blocks of every method that spans a line."""
        ids, methods = self.source.ids, self.each_method()
        spanning = [m for m in methods if m.unit >= 0 and m.first_line <= line <= m.last_line and m.name[0] != "<"]
        return [block for m in spanning for block in (ids[m.entry_block], *ids[m.first_block :][: m.blocks])]
