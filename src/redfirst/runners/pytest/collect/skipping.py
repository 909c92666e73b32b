"""--affected: leave test files unimported where the record shows that none of their tests is needed."""

from redfirst.core.change.mentions import Mentions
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
    change = selection.change_for(workspace, records)
    edits = change.edits()
    if len(spared) == len(records) and not edits and all(record.placement.module in modules for record in records):
        return modules
    mentions = workspace.language.mentions(workspace.files)
    needed = {record.placement.module for record in records} - modules.keys()
    # An edit outside a function's body can make an import fail, or add a test to each file that inherits from it.
    outside = [edit for edit in edits if edit.kind != "function" or edit.status != "changed" or edit.acts]
    with_tests = {edit.path for edit in outside if not edit.under_test or "test" in edit.symbol.lower()}
    for path in {edit.path for edit in outside if edit.path.endswith(".py")}:
        loaders = mentions.loaders(path)
        found = modules.keys() if loaders is None else modules.keys() & loaders
        if path in with_tests:
            needed.update(found)
        elif loaders is None or needed.isdisjoint(loaders):
            needed.update(sorted(found)[:1])
    needed.update(edit.path for edit in edits)
    return {module: tests for module, tests in modules.items() if module not in needed and not _acts(mentions, module)}


def _acts(mentions: Mentions, path: str) -> bool:
    """Whether importing the file may do something that the tests of other files rest on."""
    version = mentions.files.get(path)
    if version is None or not version.may_hold("acts"):
        return False
    units = [node.unit for node in mentions.nodes(path) if "acts" in node.unit.traits]
    return any(not unit.symbol.startswith("pytestmark") and "." not in unit.symbol for unit in units)
