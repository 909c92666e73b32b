"""With no record there are no earlier classes to compare, so the edited lines of the sources must serve."""

import hashlib
from collections.abc import Mapping

from redfirst.core.align import align
from redfirst.core.model.code import Unit
from redfirst.engine.base import NoHistoryError, edited_files
from redfirst.engine.workspace import Workspace


def earlier_texts(workspace: Workspace) -> Mapping[str, bytes | None]:
    """What git has of each Java source that differs from the base, if this run needs that."""
    if workspace.state.records or workspace.settings.order != "smart":
        return {}
    try:
        return edited_files(workspace.root, workspace.settings.base, "*.java")
    except NoHistoryError as error:
        if workspace.settings.base:
            workspace.notify(f"{error}, so --base has no effect")
        return {}


def compare_with(workspace: Workspace, texts: Mapping[str, bytes | None]) -> None:
    """Take as what came before a project in which just the units on edited lines were different."""
    before = dict(workspace.files)
    for path in texts.keys() & before.keys():
        source, text = before.pop(path), texts[path]
        if text is not None:
            lines = _edited_lines(text, (workspace.root / path).read_bytes())
            before[path] = source
            if source.outline is not None:
                units = [_without(unit, lines) for unit in source.units]
                digest = f"git {hashlib.sha256(text).hexdigest()[:20]}"
                before[path] = workspace.set_units(path, digest, units.copy, source.under_test)
    workspace.compare_with(before.values())


def _edited_lines(old: bytes, new: bytes) -> set[int]:
    before, after = ([hash(line.strip()) for line in text.splitlines()] for text in (old, new))
    # A deletion is put down to the line that follows it.
    stretches = (inserted or [inserted.start] for equal, _, inserted in align(before, after) if not equal)
    return {index + 1 for stretch in stretches for index in stretch}


def _without(unit: Unit, lines: set[int]) -> Unit:
    kept = [(step, line) for step, line in zip(unit.steps, unit.step_lines, strict=True) if line not in lines]
    if len(kept) == len(unit.steps):
        return unit
    return unit._replace(version=unit.version + 1, steps=[s for s, _ in kept], step_lines=[n for _, n in kept])
