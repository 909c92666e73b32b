"""From a snapshot in which a test passed, and the working tree, to the edits that can be undone."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from redfirst.core.model.code import BEHAVIOUR_KIND, FileVersion
from redfirst.core.model.edit import Edit
from redfirst.core.proof.hunks import FileChange, Section, SectionChange, Variant, lines_of, section_changes
from redfirst.core.proof.undo import Undo, Undoable, undos_of
from redfirst.engine import kept_source, source_history
from redfirst.engine.kept_source import KeptSource
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import sections as java
from redfirst.languages.python import sections as python

MAX_FILE_BYTES = 16 << 20
MAX_GUESSES = 3
LEAST_SHARED_LINES = 0.4
"""Of all the lines of a deleted and an added file, for the one to count as the other moved."""
SECTIONS: dict[str, Callable[[bytes], list[Section]]] = {".py": python.sections, ".java": java.sections}


class EarlierFiles(NamedTuple):
    variant: Variant
    edited: Collection[str]
    executable: Collection[str]
    is_whole: bool
    """Nothing else is known to have changed."""


def earlier_files(workspace: Workspace, snapshot: int) -> EarlierFiles:
    """The project with every edit since a snapshot undone, as far as its earlier texts are known for sure."""
    found, _ = _changes(workspace, snapshot, may_guess=False)
    variant = {path: change.old for path, change in found.changes.items()}
    programs = [path for path, change in found.changes.items() if change.was_program]
    return EarlierFiles(variant, found.edited, programs, not (found.lost or found.private or found.others))


def undoable_since(workspace: Workspace, snapshot: int) -> Undoable:
    found, edits_of = _changes(workspace, snapshot, may_guess=True)
    before = workspace.state.files(snapshot)
    outside = sorted(path for path in found.edited if path.startswith("../"))  # No patch could name them.
    changes = {path: change for path, change in found.changes.items() if path not in outside}
    undos = []
    for path, change in changes.items():
        old, new = kept_source.version_of(path, before), workspace.files.get(path)
        undos += _undos(change, old, new, edits_of.get(path, ()), is_guess=path in found.lost)
    return found._replace(changes=changes, undos=undos, outside=outside)


def _changes(workspace: Workspace, snapshot: int, may_guess: bool) -> tuple[Undoable, dict[str, list[Edit]]]:
    """The files that differ from a snapshot, not yet cut into undos, and the edits of each."""
    before, edits = workspace.state.files(snapshot), workspace.edits(snapshot)
    by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        by_path.setdefault(edit.path, []).append(edit)
    edited = _edited_paths(workspace, before, edits)
    private = [path for path, kind in source_history.standings(workspace.root, edited).items() if kind == "private"]
    changes, lost = {}, []
    with kept_source.opened(workspace) as kept:
        for path in (path for path in edited if path not in private):
            old, own_edits = kept_source.version_of(path, before), by_path.get(path, ())
            present = _present_text(workspace, path)
            text = _earlier_text(workspace, kept, old) if old else None
            is_guess = text is None and (old is not None or _may_have_existed(own_edits, present))
            if is_guess and own_edits and all(edit.copy_of for edit in own_edits):
                continue  # Only a constant from another file changed in it.
            if (present is None and (workspace.root / path).exists()) or (is_guess and not may_guess):
                lost.append(path)
                continue
            if is_guess:
                lost.append(path)
                # Another committed text may still mend the test, which a trial will show.
                committed = islice(source_history.committed_texts(workspace.root, path), MAX_GUESSES)
                if (text := next((text for text in committed if text != present), None)) is None and old:
                    continue
            if text != present:
                changes[path] = FileChange(path, text, present, present is None and kept.was_program(path))
    homes = {f"{PurePosixPath(path).parent}/" for path in edited}
    others = [edit.name for edit in edits if edit.path not in edited and edit.name not in homes]
    return Undoable(changes, (), edited, lost, private, list(dict.fromkeys(others))), by_path


def within_moved(workspace: Workspace, undoable: Undoable, gone: Collection[str]) -> Undoable:
    """The same, but where one of these deleted files has moved, the move stays and the edits made with it can go."""
    changes = dict(undoable.changes)
    added = {path: set(lines_of(change.new)) for path, change in changes.items() if change.old is None}
    undos: list[Undo] = []
    moves: dict[str, str] = {}
    for path in (path for path in sorted(gone) if changes[path].new is None):
        old = set(lines_of(changes[path].old))
        share, home = max(((len(old & new) / len(old | new | {b""}), to) for to, new in added.items()), default=(0, ""))
        if share >= LEAST_SHARED_LINES and changes[home].new != changes[path].old:
            moves[path], changes[home] = home, changes[home]._replace(old=changes[path].old)
            version = workspace.files.get(home)
            edits = [Edit(unit.name, 0) for unit in (version.units if version else ())]
            undos += _undos(changes[home], None, version, edits, is_guess=False)
            del added[home]
    others = (undo for undo in undoable.undos if undo.path not in moves and undo.path not in moves.values())
    return undoable._replace(changes=changes, undos=[*undos, *others]) if moves else undoable


def _edited_paths(workspace: Workspace, before: Mapping[str, FileVersion], edits: Sequence[Edit]) -> list[str]:
    """Comments are no edit to the store, but a test may read them, so every file whose text differs counts."""
    keys = {edit.path for edit in edits if edit.kind != BEHAVIOUR_KIND}
    keys |= {key for key, old in before.items() if old.digest and workspace.files.get(key, old).digest != old.digest}
    # An empty module has no unit to edit.
    keys |= {key for key in before.keys() ^ workspace.files.keys() if PurePosixPath(key).suffix in SECTIONS}
    paths = set(filter(None, map(kept_source.file_of, keys)))
    # A build's options are configuration too, but are in no file.
    options = {edit.path for edit in edits if edit.kind == "config" and edit.status != "deleted"}
    paths -= {path for path in options if not (workspace.root / path).exists()}
    return sorted(path for path in paths if not (workspace.root / path).is_dir())


def _may_have_existed(edits: Sequence[Edit], present: bytes | None) -> bool:
    """For a file of which the store had no version: it has gained pytest's settings, or a test looked for it."""
    return present is None or any(edit.kind == "config" for edit in edits)


def _present_text(workspace: Workspace, path: str) -> bytes | None:
    """None if there is no such file, or it is too large to undo."""
    file = workspace.root / path
    with suppress(OSError):
        return file.read_bytes() if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES else None
    return None


def _earlier_text(workspace: Workspace, kept: KeptSource, version: FileVersion) -> bytes | None:
    text = kept.text_to_run(version)
    if text is None and kept_source.file_of(version.path) == version.path:
        return source_history.text_with_digest(workspace.root, version.path, version.digest)
    return text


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
        unlined = [e.name for e in edits if e.kind == "definition" and re.split("[.#]", e.symbol)[-1] in symbols]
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
