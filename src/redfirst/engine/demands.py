"""Settings and pins that name no test, and so cannot take effect."""

from collections.abc import Collection, Iterator, Sequence

from redfirst.engine.workspace import Workspace
from redfirst.patterns import names_test
from redfirst.settings import PINS_FILE


def idle_settings(workspace: Workspace, listed: Sequence[str], whole_modules: Collection[str] = ()) -> Iterator[str]:
    """A notice for each. `whole_modules` are the files of which every test is `listed`."""
    settings = workspace.settings
    if not (settings.pins or settings.keep_order or settings.depends):
        return
    known = {*listed, *workspace.state.records}

    def may_be_elsewhere(name: str) -> bool:
        """Whether it may stand in a file that this run did not collect."""
        file = name.partition("::")[0]
        return file not in whole_modules and (workspace.root / file).is_file()

    for name in dict.fromkeys(name for pin in settings.pins for name in pin):
        if name not in known and not may_be_elsewhere(name):
            yield f"{PINS_FILE}: there is no test {name}, so its pin has no effect"
    patterns = [
        *(("keep-order", tests) for tests in settings.keep_order),
        *(("depends", tests) for tests, _ in settings.depends),
    ]
    for key, pattern in patterns:
        if not any(names_test(pattern, name) for name in known) and not may_be_elsewhere(pattern):
            yield f"{key}: no test matches {pattern!r}"
