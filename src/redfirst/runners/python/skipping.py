"""--affected: leave test files unimported where the record shows that none of their tests is needed."""

from redfirst.core.model.signs import SIDE_EFFECTS
from redfirst.engine import planning, selection
from redfirst.engine.workspace import Workspace


def unneeded_modules(workspace: Workspace, filter_digest: str) -> list[str]:
    """The test files that need not be imported."""
    records, tests = workspace.state.records, selection.candidates(workspace)
    spared = planning.spared_by_affected(workspace, planning.with_demands(workspace, tests))
    notes = workspace.state.notes
    modules = {*notes.whole_modules, *notes.whole_under_filter.get(filter_digest, ())}
    modules -= {test.placement.module for test in tests if test.name not in spared}
    edited = {edit.path for edit in workspace.change_since(records.snapshots()).edits()}
    if len(spared) == len(tests) and not edited and modules >= records.modules():
        return sorted(modules)
    return sorted(module for module in modules - edited if not _has_side_effects(workspace, module))


def _has_side_effects(workspace: Workspace, path: str) -> bool:
    """Whether importing the file may do something that the tests of other files rest on."""
    version = workspace.files.get(path)
    if version is None or not version.may_hold(SIDE_EFFECTS):
        return False
    symbols = (unit.symbol for unit in version.units if SIDE_EFFECTS in unit.traits)
    return any("." not in symbol and not symbol.startswith("Test") for symbol in symbols)
