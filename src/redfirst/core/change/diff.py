"""What differs between two versions of a file: units, their blocks and their lines."""

import re
from collections.abc import Sequence
from functools import lru_cache

from redfirst.core.align import align
from redfirst.core.change.language import Language
from redfirst.core.model.code import WHOLE_FILE, FileVersion, Kind, Unit
from redfirst.core.model.edit import Edit, EditedBlocks, EditedMentions, EditedText, Extent, Status
from redfirst.core.model.signs import SIDE_EFFECTS
from redfirst.core.model.view import StateView


def edits_between(state: StateView, old: int, new: int, language: Language) -> list[Edit]:
    """The changed, added and deleted units between two snapshots."""
    before, after = state.snapshots[old], state.snapshots[new]
    gone = {state.file_versions[number].path: state.file_versions[number] for number in before - after}
    come = {state.file_versions[number].path: state.file_versions[number] for number in after - before}
    edits = []
    for path in sorted(gone.keys() | come.keys()):
        was, now = gone.get(path), come.get(path)
        if was and now and language.content(was.digest) == language.content(now.digest):
            continue
        if all(version is None or version.outline is not None for version in (was, now)):
            found = _diff(was, now)
            is_bare_module = len(found) == 1 and found[0].symbol == WHOLE_FILE  # Such as an empty `__init__.py`.
            quiet = [_with_extent(found[0], is_quiet=True)] if is_bare_module else []
            edits += [edit for edit in found if _counts(edit, now)] or quiet
        else:
            edits.append(_unread(path, was, now, language))
    edits = _mark_inlined(_mark_moves(edits))
    return _mark_copies(edits) if language.copies_constants else edits


def containers_of(edit: Edit) -> list[tuple[str, str]]:
    """The keys of the inputs that change when this edit's file comes or goes: its existence, and its folders' lists."""
    if not edit.extent.is_whole_file:
        return []
    parts = edit.path.split("/")
    folders = ["/".join(parts[:depth]) or "." for depth in range(len(parts))]
    return [
        ("path", edit.path),
        *(("path", folder) for folder in folders),
        *(("folder", f"{name}/") for name in folders),
    ]


def _counts(edit: Edit, new: FileVersion | None) -> bool:
    """Some inputs enter a snapshot only when a test first uses them, and that is no change."""
    if edit.status == "changed" or edit.kind in ("function", "definition"):
        return edit.symbol != WHOLE_FILE or edit.status == "changed" or edit.extent.has_side_effects
    if edit.kind == "data":
        return edit.status == "deleted" or bool(new and "found late" not in new.units[0].traits)
    return edit.kind in ("config", "package")


def _unread(path: str, old: FileVersion | None, new: FileVersion | None, language: Language) -> Edit:
    status: Status = "changed" if old and new else "added" if new else "deleted"
    kind: Kind = "definition" if path.endswith(language.suffixes) else "data"
    ran_before = [*old.functions, *old.ids[:1]] if old else []
    return Edit(
        path,
        new.ids[0] if new and new.ids else 0,
        status,
        kind,
        path,
        unread=True,
        blocks=EditedBlocks(old=ran_before),
        extent=Extent(is_outside=kind == "definition", is_whole_file=status != "changed"),
    )


@lru_cache(maxsize=4096)
def _diff(old: FileVersion | None, new: FileVersion | None) -> list[Edit]:
    """Compare two versions of a file, of which one may not exist."""
    before = {unit.name: (unit, ids) for unit, ids in old.numbered()} if old else {}
    edits = []
    if new:
        reordered = _reordered(old.units, new.units) if old else set()
        for unit, ids in new.numbered():
            earlier = before.pop(unit.name, None)
            if earlier and _differs(earlier[0], unit):
                edit = _changed(new, *earlier, unit, ids)
                edits.append(_with_extent(edit, has_side_effects=True) if unit.name in reordered else edit)
            elif unit.name in reordered:
                edits.append(_whole(new, unit, ids)._replace(text=EditedText(), blocks=EditedBlocks(old=list(ids[:1]))))
            elif earlier and earlier[0].header != unit.header and earlier[0].loads:
                edit = _whole(new, unit, ids)._replace(text=EditedText(), mentions=EditedMentions())
                edits.append(_with_extent(edit, is_quiet=True))
            elif not earlier:
                edits.append(_whole(new, unit, ids)._replace(status="added", blocks=EditedBlocks(new=list(ids))))
    if old:
        for unit, ids in before.values():
            edits.append(_whole(old, unit, ids)._replace(status="deleted", blocks=EditedBlocks(old=list(ids[:1]))))
    if any(edit.extent.is_outside and not (edit.extent.is_quiet and edit.symbol == WHOLE_FILE) for edit in edits):
        edits = [edit for edit in edits if not (edit.extent.is_quiet and edit.symbol == WHOLE_FILE)]
    versions = [version.digest.partition("#")[0] if version else "" for version in (old, new)]
    if old is None or new is None:
        edits = [_with_extent(edit, is_whole_file=edit.kind in ("function", "definition", "data")) for edit in edits]
    return [edit._replace(versions=versions) if edit.kind == "package" else edit for edit in edits]


def _with_extent(edit: Edit, **facts: bool) -> Edit:
    return edit._replace(extent=edit.extent._replace(**facts))


def _differs(old: Unit, new: Unit) -> bool:
    has_other_parts = [part for part, _ in old.parts] != [part for part, _ in new.parts]
    return old.version != new.version or has_other_parts or _is_redeclared(old, new)


def _is_redeclared(old: Unit, new: Unit) -> bool:
    return old.declaration not in (0, new.declaration)


def _reordered(old: Sequence[Unit], new: Sequence[Unit]) -> set[str]:
    """The units whose order matters and that have changed places. Of two routes that match, the first wins."""
    places = {
        unit.name: place
        for place, unit in enumerate(old)
        if (SIDE_EFFECTS in unit.traits and unit.parts) or "ordered" in unit.traits
    }
    now = [places[unit.name] for unit in new if unit.name in places]
    return {old[now[i]].name for equal, _, stretch in align(sorted(now), now) if not equal for i in stretch}


def _mark_moves(edits: list[Edit]) -> list[Edit]:
    """Flag the units that were deleted in one place and added unchanged in another."""
    added = {edit.version for edit in edits if edit.status == "added" and not edit.unread}
    moved = added & {edit.version for edit in edits if edit.status == "deleted"}
    return [edit._replace(moved=edit.status != "changed" and edit.version in moved) for edit in edits]


def _mark_inlined(edits: list[Edit]) -> list[Edit]:
    """Where only inlined code changed, `copy_of` has the bare names of all that was inlined. Keep the edited ones."""
    if not any(edit.copy_of for edit in edits):
        return edits
    sources: dict[str, list[str]] = {}
    for edit in edits:
        if edit.kind == "function" and edit.status == "changed" and not edit.copy_of:
            sources.setdefault(re.split("[($]", edit.symbol.rpartition(".")[2])[0], []).append(edit.name)
    return [edit._replace(copy_of=[name for bare in edit.copy_of for name in sources.get(bare, ())]) for edit in edits]


def _mark_copies(edits: list[Edit]) -> list[Edit]:
    """Flag the units in which a constant's old value gave way to its new one, and nothing else happened."""
    constants: dict[tuple[int, int], list[str]] = {}
    for edit in edits:
        if edit.kind == "definition" and len(edit.text.swaps) == 1:
            constants.setdefault(edit.text.swaps[0], []).append(edit.name)
    return [
        edit._replace(copy_of=[name for swap in edit.text.swaps for name in constants[swap]])
        if edit.kind == "function" and edit.text.swaps and constants.keys() >= set(edit.text.swaps)
        else edit
        for edit in edits
    ]


def _whole(source: FileVersion, unit: Unit, ids: Sequence[int]) -> Edit:
    return Edit(
        unit.name,
        ids[0],
        kind=unit.kind,
        path=source.path if unit.kind in ("function", "definition", "shape") else unit.name,
        line=unit.line,
        symbol=unit.symbol,
        version=unit.version,
        under_test=source.under_test,
        text=EditedText(lines=len(set(unit.step_lines)), steps=len(unit.steps)),
        mentions=EditedMentions(
            turnover=sorted(unit.bare_uses()),
            entries=[uses for _, uses in unit.parts] or ([unit.uses] if unit.target else []),
        ),
        extent=Extent(is_outside=unit.kind in ("function", "definition"), has_side_effects=SIDE_EFFECTS in unit.traits),
    )


def _changed(source: FileVersion, old: Unit, old_ids: Sequence[int], new: Unit, new_ids: Sequence[int]) -> Edit:
    blocks, mentions = _edited_blocks(old, old_ids, new, new_ids), _edited_mentions(old, new)
    edited = set(blocks.new)
    block_lines = [line for block, line in zip(new_ids, new.block_lines, strict=False) if block in edited]
    has_other_header = old.kind != new.kind or old.header != new.header or _is_redeclared(old, new)
    may_have_side_effects = SIDE_EFFECTS in {*old.traits, *new.traits}
    return _whole(source, new, new_ids)._replace(
        copy_of=new.inlined[1] if new.inlined and old.inlined and new.inlined[0] == old.inlined[0] else (),
        blocks=blocks,
        text=_edited_text(old, new)._replace(block_lines=block_lines),
        mentions=mentions,
        extent=Extent(
            is_outside=new.kind == "definition" or has_other_header,
            has_side_effects=may_have_side_effects and (bool(mentions.entries) or new.kind != "function"),
            is_quiet=new.kind == "shape",
        ),
    )


def _edited_blocks(old: Unit, old_ids: Sequence[int], new: Unit, new_ids: Sequence[int]) -> EditedBlocks:
    before: set[int] = set()
    after: set[int] = set()
    for equal, removed, inserted in align(old.blocks, new.blocks):
        if not equal:
            before.update(_touched(old_ids, removed))
            after.update(_touched(new_ids, inserted))
    return EditedBlocks(sorted(before), sorted(after), kept=sorted(set(old_ids[1:]).intersection(new_ids)))


def _edited_text(old: Unit, new: Unit) -> EditedText:
    steps = 0
    lines: set[tuple[bool, int]] = set()
    places: list[int] = []
    for equal, removed, inserted in align(old.steps, new.steps):
        if not equal:
            steps += max(len(removed), len(inserted))
            places += new.step_lines[inserted.start : inserted.start + 1]
            # A replaced stretch counts once, by its longer side.
            lines |= max(_lines(new, inserted, True), _lines(old, removed, False), key=len)
    pairs = zip(old.steps, new.steps, strict=True) if len(old.steps) == len(new.steps) else ()
    swaps = sorted({pair for pair in pairs if pair[0] != pair[1]})
    return EditedText(len(lines), steps, first_line=next(filter(None, places), 0), swaps=swaps)


def _edited_mentions(old: Unit, new: Unit) -> EditedMentions:
    shared = {part for part, _ in old.parts}.intersection(part for part, _ in new.parts)
    return EditedMentions(
        dropped=sorted({use.last_word for use in set(old.uses).difference(new.uses)}),
        turnover=sorted(old.bare_uses() ^ new.bare_uses()),
        entries=[uses for part, uses in [*old.parts, *new.parts] if part not in shared],
    )


def _touched(ids: Sequence[int], stretch: range) -> Sequence[int]:
    """The blocks in a stretch, or the neighbours of an empty one."""
    return ids[stretch.start : stretch.stop] if stretch else ids[max(stretch.start - 1, 0) : stretch.start + 1]


def _lines(unit: Unit, stretch: range, is_new: bool) -> set[tuple[bool, int]]:
    return {(is_new, line) for line in unit.step_lines[stretch.start : stretch.stop]}
