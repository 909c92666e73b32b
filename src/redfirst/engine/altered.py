"""An edit can make a test alter a value that others read. That shows only once the test has run."""

from collections.abc import Collection, Sequence

from pyroaring import BitMap

from redfirst.core.model.signs import OF_PROCESS
from redfirst.core.model.suite import Record
from redfirst.core.select.loads import Index, Loads
from redfirst.core.select.readers import Readers
from redfirst.engine.workspace import LEVEL, Workspace


def readers_of(workspace: Workspace, names: Collection[str], tests: Sequence[Record]) -> set[str]:
    """The tests that load one of these names, or run a function that has one, such as a fixture."""
    if any(name.startswith(OF_PROCESS) for name in names):
        return {test.name for test in tests}
    readers, files = Readers(tests, (), workspace.files), workspace.files.values()
    own = BitMap(ids[0] for file in files for unit, ids in file.numbered() if unit.symbol.rpartition(".")[2] in names)
    found = Loads(Index(files, workspace.state.notes.environment.get(LEVEL) != "method"), readers).of_words(names)
    found |= readers.running(own)
    return {test.name for test in tests if test.number in found}


def spared_by_order(readers: Collection[str], own_order: Sequence[str], ran: Sequence[str]) -> list[str]:
    """The readers that did not come after all the tests that have run and that precede them in their own order."""
    turns = {name: turn for turn, name in enumerate(ran)}
    latest, spared = -1, []
    for name in own_order:
        if name in readers and turns.get(name, -1) < latest:
            spared.append(name)
        latest = max(latest, turns.get(name, -1))
    return spared
