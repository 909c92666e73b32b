"""Selection for a language whose records hold all that a test ran, read, reflected on or had computed for it.

What is left to find is who depends on a definition: an edit reaches all that mentions it, however far away.
"""

from collections.abc import Iterable, Iterator, Sequence

from pyroaring import BitMap

from redfirst.core.change.diff import containers_of
from redfirst.core.change.mentions import Mentions, Node
from redfirst.core.model.edit import Edit
from redfirst.core.model.rules import Rule
from redfirst.core.model.signs import UNSEEN_FILES
from redfirst.core.select.readers import Readers
from redfirst.core.select.selected import Selected, edited_blocks

CODE = ("function", "definition")


def by_mentions(edits: Sequence[Edit], mentions: Mentions, readers: Readers, by_block: bool) -> Iterator[Selected]:
    keys = {edit.key for edit in edits}
    copied = {name for edit in edits for name in edit.copy_of}
    explained = BitMap()
    for edit in (edit for edit in edits if edit.kind != "shape"):
        path = mentions.key_of(edit)
        ran = readers.running(edited_blocks(edit, by_block) or BitMap([edit.id]))
        yield Selected(edit, Rule.RUNS if edit.kind in CODE else Rule.PACKAGE if edit.versions else Rule.READS, ran)
        reached = _through_definitions(_dependents(edit, path, mentions), mentions)
        fields = [(node.source.path, node.unit.name) for node in reached if node.unit.kind == "definition"]
        shapes = BitMap(
            s.id for each in [*[(path, edit.name)] * edit.extent.is_outside, *fields] for s in mentions.shapes_of(*each)
        )
        explained |= shapes
        units = {node.unit.name for node in reached}
        linked = readers.running(BitMap(node.id for node in reached if node.unit.kind == "function"))
        linked.update(test.number for test in readers.records if test.placement.unit in units)
        yield Selected(edit, Rule.PACKAGE if edit.versions else Rule.MENTIONS, linked)
        met = readers.running(shapes | BitMap(node.id for node in reached if node.unit.kind != "function"))
        is_unused = (
            edit.extent.is_outside and edit.status == "changed" and not (ran or linked or met or edit.name in copied)
        )
        if is_unused and (owner := mentions.class_of(path, edit.name)):
            met = readers.running(BitMap([owner.id]))
        yield Selected(edit, Rule.CLASS, met)
        if edit.kind == "config":
            configured = BitMap(test.number for test in readers.records if mentions.configures(edit, test.name))
            yield Selected(edit, Rule.SETTINGS, configured)
        elif edit.kind == "package" and (edit.mentions.entries or edit.status == "added"):
            yield Selected(edit, Rule.SETTINGS, readers.tests)
        elif edit.kind in CODE and (edit.extent.has_side_effects or edit.unread):
            yield _found_by_scanning(edit, mentions, readers)
        elif edit.kind == "data" and edit.extent.is_whole_file and mentions.are_lookups_recorded(edit.path):
            yield Selected(edit, Rule.UNSEEN_FILE, readers.with_behaviour(UNSEEN_FILES))
        elif edit.unread and keys.isdisjoint(containers_of(edit)):
            yield Selected(edit, Rule.UNSEEN_FILE, readers.tests)
    for edit in (edit for edit in edits if edit.kind == "shape" and edit.id not in explained):
        yield Selected(edit, Rule.CLASS, readers.running(BitMap([edit.id])))


def _dependents(edit: Edit, path: str, mentions: Mentions) -> list[Node]:
    if edit.kind not in CODE:
        own = mentions.at(path, edit.symbol) if edit.status != "deleted" and not edit.unread else None
        return list(mentions.input_users(own)) if own else []
    if edit.unread:
        return []
    found = list(mentions.dependents(path, edit)) if edit.extent.is_outside else []
    if edit.extent.has_side_effects or (edit.status == "changed" and edit.kind == "definition"):
        found += (node for uses in edit.mentions.entries for node, _ in mentions.named_by(path, uses))
    return found


def _through_definitions(first: Iterable[Node], mentions: Mentions) -> list[Node]:
    """An effect passes through definitions, and ends in functions."""
    reached: dict[int, Node] = {}
    pending = list(first)
    while pending:
        node = pending.pop()
        if node.id not in reached:
            reached[node.id] = node
            if node.unit.kind == "definition":
                pending += mentions.users(node.source.path, node.unit.symbol)
    return list(reached.values())


def _found_by_scanning(edit: Edit, mentions: Mentions, readers: Readers) -> Selected:
    paths = mentions.loaders(edit.path)
    if paths is None:
        return Selected(edit, Rule.START_UP, readers.tests)
    found = readers.running(
        BitMap(block for path in mentions.files.keys() & paths for block in mentions.files[path].ids)
    )
    found.update(test.number for test in readers.records if test.placement.module in paths)
    return Selected(edit, Rule.SCANNED, found)
