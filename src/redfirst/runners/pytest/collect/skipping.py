"""--affected: leave test files unimported where the record shows that none of their tests is needed."""

from redfirst.engine import planning, selection
from redfirst.engine.workspace import Workspace


def unneeded_modules(workspace: Workspace, filter_digest: str) -> dict[str, list[str]]:
    """The test files that need not be imported, with their tests."""
    records = list(workspace.state.records.values())
    spared = planning.spared_by_affected(workspace, planning.with_demands(workspace, records))
    notes = workspace.state.notes
    whole = [*notes.whole_modules, *notes.whole_under_filter.get(filter_digest, ())]
    modules: dict[str, list[str]] = {module: [] for module in whole}
    for record in records:
        if record.name not in spared:
            modules.pop(record.placement.module, None)
        elif record.placement.module in modules:
            modules[record.placement.module].append(record.name)
    edited = {edit.path for edit in selection.change_for(workspace, records).edits()}
    if len(spared) == len(records) and not edited and all(record.placement.module in modules for record in records):
        return modules
    return {module: tests for module, tests in modules.items() if module not in edited and not _acts(workspace, module)}


def _acts(workspace: Workspace, path: str) -> bool:
    """Whether importing the file may do something that the tests of other files rest on."""
    version = workspace.files.get(path)
    if version is None or not version.may_hold("acts"):
        return False
    symbols = (unit.symbol for unit in version.units if "acts" in unit.traits)
    return any("." not in symbol and not symbol.startswith("Test") for symbol in symbols)
