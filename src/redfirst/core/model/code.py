"""The code that tests run: units, their blocks, and the files that hold them."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from pyroaring import FrozenBitMap

from redfirst.core.model.mention import Mention, parse_mention

Kind = Literal["function", "definition", "shape", "data", "folder", "path", "config", "package", "variable", "habit"]
"""Besides code: all that reflection can list of a compiled class, a file's content, a folder's list of names, whether a
path exists, the runner's configuration or one of its options, an installed package, an environment variable, and a
behaviour. Stores hold these words and those of `Trait`, so they never change."""
BEHAVIOUR_KIND: Kind = "habit"
"""Something that only some tests do, such as giving a warning. Their records have it, so a setting can find them."""

Trait = Literal[
    "acts", "keeps", "wrapped by a cache", "injected", "class", "dispatches", "found late", "has lambdas", "ordered"
]
"""The first is `signs.SIDE_EFFECTS`.
keeps: it stores a result for later calls. wrapped by a cache: later calls do not even enter it.
injected: the runner hands it to whoever has a parameter of its name. dispatches: it calls methods by computed names.
found late: a file that was not compared until a test read it, so that its first appearance is no change.
has lambdas: it is a definition, but tests may run parts of it. ordered: it is a constant of an enum."""

Effect = tuple[int, str, int, Sequence[str]]
"""A statement that calls or alters something imported and binds no name: the index of its block, what the import
stands for, its fingerprint, and the names in it."""

Part = tuple[int, Sequence[Mention]]
"""The fingerprint of a decorator or of one entry of a table, and what that mentions."""

NOTHING = FrozenBitMap()

OUTSIDE = ""
"""Among an input's readers: code that is not the project's, such as a framework."""

WHOLE_FILE = "<module>"
"""The symbol of a file's top-level code that defines no name. All of the file depends on it."""


class Unit(NamedTuple):
    """A function, a top-level definition (a constant, an import, a class's header) or an input that is not code."""

    name: str
    """As users spell it: `src/pkg/mod.py::Class.method` or `pkg.Class#method(descriptor)`."""
    kind: Kind = "function"
    version: int = 0
    """A fingerprint that ignores comments, formatting and line numbers."""
    line: int = 0
    blocks: Sequence[int] = (0,)
    """A fingerprint for each basic block. Block 0 is the entry: it is hit whenever any of the unit runs."""
    steps: Sequence[int] = ()
    """A fingerprint for each line or instruction, to measure how much an edit changed."""
    step_lines: Sequence[int] = ()
    symbol: str = ""
    """Its name within its file, such as `Class.method`. Other files know it by the last part."""
    uses: Sequence[Mention] = ()
    block_lines: Sequence[int] = ()
    """The line on which each block begins."""
    parts: Sequence[Part] = ()
    traits: Sequence[Trait] = ()
    target: str = ""
    """For an import, the name that it stands for. For a package, the modules that it provides."""
    inlined: tuple[int, Sequence[str]] | None = None
    """If a compiler copied functions into it: the fingerprint of its own code, and the bare names of those."""
    header: int = 0
    """A fingerprint of what loading it evaluates, with its docstring. For `WHOLE_FILE`, of all that in the file."""
    loads: Sequence[Sequence[str]] = ()
    """The text of each mention that a block loads, with the attributes after it. They are many, and seldom needed."""
    effects: Sequence[Effect] = ()
    declaration: int = 0
    """A fingerprint of all that a class file says of it, apart from its code. It is 0 where that is not known."""

    def bare_uses(self) -> set[Mention]:
        return {use.bare() for use in self.uses}


@dataclass(slots=True, eq=False)
class FileVersion:
    """One version of one file. Block ids are store-wide, and a unit's id is that of its entry block."""

    number: int
    path: str
    """For an input that is no file, its key (`keys.py`)."""
    digest: str
    under_test: bool = False
    outline: bytes | None = None
    """The packed units, or None for a file that no test has loaded."""
    ids: Sequence[int] = ()
    """The id of every block, unit after unit."""
    functions: FrozenBitMap = NOTHING
    blocks: FrozenBitMap = NOTHING
    """The blocks of the functions."""
    readers: Sequence[str] = ()
    """The units that were seen to read this input, or to import this module by a computed name."""
    _units: list[Unit] | None = field(default=None, repr=False)
    _first_blocks: dict[str, int] | None = field(default=None, repr=False)
    _text: str | None = field(default=None, repr=False)

    @property
    def units(self) -> list[Unit]:
        if self.outline is None:
            return []
        if self._units is None:
            self._units = list(map(unit_from_row, json.loads(self._json())))
        return self._units

    def numbered(self) -> Iterator[tuple[Unit, Sequence[int]]]:
        """Yield each unit with the ids of its blocks."""
        start = 0
        for unit in self.units:
            end = start + len(unit.blocks)
            yield unit, self.ids[start:end]
            start = end

    def first_blocks(self) -> dict[str, int]:
        """The id of each unit, by its name."""
        if self._first_blocks is None or self._units is None:
            self._first_blocks = {unit.name: ids[0] for unit, ids in self.numbered()}
        return self._first_blocks

    def may_hold(self, text: str) -> bool:
        """Whether a name or a mention here could contain `text`. This is far cheaper than unpacking the units."""
        return self.outline is not None and _escaped(text) in self._json()

    def holds(self, name: str) -> bool:
        """Whether a unit here seems to have just this name, again without unpacking."""
        return self.outline is not None and f'[{json.dumps(name)},"' in self._json()

    def _json(self) -> str:
        if self._text is None:
            self._text = zlib.decompress(self.outline or b"").decode()
        return self._text


@lru_cache(maxsize=64)
def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1]


def pack(units: Sequence[Unit]) -> bytes:
    return zlib.compress(json.dumps(list(map(_row_of, units)), separators=(",", ":")).encode(), 1)


def _row_of(unit: Unit) -> tuple[object, ...]:
    """The columns of a packed unit are part of the store's format. New ones go at the end."""
    identity = unit.name, unit.kind, unit.version, unit.line
    uses = [use.text for use in unit.uses]
    row = *identity, unit.blocks, unit.steps, unit.step_lines, unit.symbol, uses, unit.block_lines
    details = [(part, [use.text for use in named]) for part, named in unit.parts], unit.traits, unit.target
    if unit.loads or unit.declaration:
        return *row, *details, unit.inlined, unit.header, unit.loads, unit.effects, unit.declaration
    if unit.inlined:
        return *row, *details, unit.inlined
    return (*row, *details) if any(details) else row


def unit_from_row(row: Sequence[Any]) -> Unit:
    parts, traits, target = row[10:13] or ((), (), "")
    header, loads, effects = row[14:17] or (0, (), ())
    return Unit(
        name=row[0],
        kind=row[1],
        version=row[2],
        line=row[3],
        blocks=row[4],
        steps=row[5],
        step_lines=row[6],
        symbol=row[7],
        uses=list(map(parse_mention, row[8])),
        block_lines=row[9],
        parts=[(part, list(map(parse_mention, named))) for part, named in parts],
        traits=traits,
        target=target,
        inlined=row[13] if len(row) > 13 else None,
        header=header,
        loads=loads,
        effects=effects,
        declaration=row[17] if len(row) > 17 else 0,
    )
