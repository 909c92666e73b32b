"""From a snapshot in which a test passed, and the working tree, to the edits that can be undone."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from redfirst.core.model.code import FileVersion
from redfirst.core.model.edit import Edit
from redfirst.core.proof.hunks import FileChange, Section, SectionChange, lines_of, section_changes
from redfirst.core.proof.undo import Undo, Undoable, undos_of
from redfirst.engine import kept_source, source_history
from redfirst.engine.kept_source import KeptSource
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import sections as java
from redfirst.languages.python import sections as python

MAX_FILE_BYTES = 16 << 20
SECTIONS: dict[str, Callable[[bytes], list[Section]]] = {".py": python.sections, ".java": java.sections}


def undoable_since(workspace: Workspace, snapshot: int) -> Undoable:
    before, edits = workspace.state.files(snapshot), workspace.edits(snapshot)
    by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        by_path.setdefault(edit.path, []).append(edit)
    paths = sorted(filter(kept_source.is_file, before.keys() | workspace.files.keys()))
    edited = [path for path in paths if _differs(workspace, before.get(path), path, by_path.get(path, ()))]
    private = source_history.private(workspace.root, edited)
    changes, undos, lost = {}, [], []
    with kept_source.opened(workspace) as kept:
        for path in (path for path in edited if path not in private):
            old, own_edits, present = before.get(path), by_path.get(path, ()), _present_text(workspace, path)
            text = _earlier_text(workspace, kept, old) if old else None
            is_guess = old is not None and text is None
            if is_guess and own_edits and all(edit.copy_of for edit in own_edits):
                continue  # Only a constant from another file changed in it.
            if is_guess or (present is None and (workspace.root / path).exists()):
                lost.append(path)
                # Another committed text may still mend the test, which a trial will show.
                committed = islice(source_history.committed_texts(workspace.root, path), 3)
                if (text := next((text for text in committed if text != present), None)) is None or present is None:
                    continue
            if text != present:
                changes[path] = FileChange(path, text, present)
                undos += _undos(changes[path], old, workspace.files.get(path), own_edits, is_guess)
    others = [edit.name for edit in edits if edit.path not in edited and edit.kind not in ("folder", "path")]
    return Undoable(changes, undos, edited, lost, sorted(private), others)


def _present_text(workspace: Workspace, path: str) -> bytes | None:
    """None if there is no such file, or it is too large to undo."""
    file = workspace.root / path
    with suppress(OSError):
        return file.read_bytes() if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES else None
    return None


def _earlier_text(workspace: Workspace, kept: KeptSource, version: FileVersion) -> bytes | None:
    text = kept.text(version)
    return source_history.text_with_digest(workspace.root, version.path, version.digest) if text is None else text


def _differs(workspace: Workspace, old: FileVersion | None, path: str, edits: Sequence[Edit]) -> bool:
    if old is None:
        # A data file may be new to the store only because a test has now opened it.
        return PurePosixPath(path).suffix in SECTIONS or any(edit.status == "added" for edit in edits)
    if not (workspace.root / path).exists():
        return True
    now = workspace.files.get(path)
    if old.digest and now and now.digest != old.digest:
        return True
    # A module that no longer parses keeps its earlier version in the workspace.
    text = _present_text(workspace, path) if path.endswith(".py") else None
    return text is not None and source_history.has_digest(text, old.digest) is False


def _undos(
    change: FileChange, old: FileVersion | None, new: FileVersion | None, edits: Collection[Edit], is_guess: bool
) -> list[Undo]:
    path = PurePosixPath(change.path)

    def outline(text: bytes | None) -> Section:
        members = SECTIONS[path.suffix](text) if text and path.suffix in SECTIONS else []
        module = path.parent.name if path.stem == "__init__" else path.stem
        defines = [module, *(name for member in members if not member.is_import for name in member.defines)]
        return Section("", range(len(lines_of(text))), defines, members=members)

    edited = {edit.name for edit in edits}
    old_units, new_units = (_units_by_line(version, edited) for version in (old, new))

    def names(piece: SectionChange) -> list[str]:
        if change.is_whole:
            return []
        sides = (piece.new, new_units), (piece.old, {} if is_guess and piece.new else old_units)
        found = [name for section, units in sides if section for line in section.lines for name in units.get(line, ())]
        symbols = {symbol for section, _ in sides if section and not section.is_import for symbol in section.defines}
        # A compiler gives a constant no line.
        unlined = [e.name for e in edits if e.kind == "definition" and e.symbol.rpartition(".")[2] in symbols]
        return list(dict.fromkeys(found or unlined))

    pieces = section_changes(change, outline(change.old), outline(change.new))
    return undos_of(change, [(piece, names(piece)) for piece in pieces])


def _units_by_line(version: FileVersion | None, names: Collection[str]) -> dict[int, list[str]]:
    """For each line, counted from 0, those of the named units that have code on it."""
    found: dict[int, list[str]] = {}
    for unit in version.units if version else ():
        for line in set(unit.step_lines) if unit.name in names else ():
            found.setdefault(line - 1, []).append(unit.name)
    return found
