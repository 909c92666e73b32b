"""The work that is done once and that later tests live on. Each has a record, as a test has."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pyroaring import FrozenBitMap

from redfirst.core.model.code import NOTHING

StepKind = Literal["import", "collection", "start-up", "fill", "state", "kept", "loader", "unwatched"]
"""import: of a module. collection: of the tests in a file. start-up: all else that comes before the tests.
fill: a function computes something and keeps it. kept: a library reads a file and may keep it.
state: tests add to a container or an attribute that outlasts them, and no fill explains it.
loader: a library imports a module by its name, and may then read it.
unwatched: tests may have met a class with no sign of that in their records."""


class Step(NamedTuple):
    kind: StepKind
    name: str
    """The path of the module or file, the unit that fills, or the behaviour of the tests that add to a state."""
    ran: FrozenBitMap = NOTHING
    users: FrozenBitMap = NOTHING
    """A test that runs one of these blocks may live on the result."""
    fillers: FrozenBitMap = NOTHING
    """The blocks at which a fill begins."""
    names: Sequence[str] = ()
    """Those under which a fill may keep its result."""
    is_for_all: bool = False
    """Python's own cache keeps a fill's result. What a library read may reach any test."""

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name

    def joined(self, other: "Step") -> "Step":
        blocks = self.ran | other.ran, self.users | other.users, self.fillers | other.fillers
        return Step(
            self.kind, self.name, *blocks, sorted({*self.names, *other.names}), self.is_for_all or other.is_for_all
        )
