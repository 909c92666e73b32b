"""Selection for a language whose values are not compared: an edit reaches all that mentions it, however far away."""

from collections.abc import Iterable, Iterator, Sequence

from pyroaring import AbstractBitMap, BitMap

from redfirst.core.change.diff import containers_of
from redfirst.core.change.mentions import Mentions, Node
from redfirst.core.model.code import OUTSIDE, WHOLE_FILE
from redfirst.core.model.edit import Edit
from redfirst.core.model.rules import Rule
from redfirst.core.select.readers import Readers
from redfirst.core.select.selected import Selected, edited_blocks

CODE = ("function", "definition")


def by_mentions(
    edits: Sequence[Edit], mentions: Mentions, readers: Readers, imported: AbstractBitMap, by_block: bool
) -> Iterator[Selected]:
    """`imported` are the blocks that ran while classes were loaded."""
    keys = {edit.key for edit in edits}
    for edit in edits:
        is_code = edit.kind in CODE
        ran = readers.running(edited_blocks(edit, by_block) or BitMap([edit.id]))
        yield Selected(edit, Rule.RUNS if is_code else Rule.READS, ran)
        closure = Closure(edit, mentions, readers, imported)
        units = {node.unit.name for node in closure.reached.values()}
        linked = readers.running(BitMap(closure.reached))
        linked.update(test.number for test in readers.records if test.placement.unit in units)
        yield Selected(edit, Rule.MENTIONS, linked)
        loaders = [mentions.loaders(path) for path in closure.acting]
        if closure.is_unbounded or None in loaders:
            yield Selected(edit, Rule.SETTINGS if edit.kind in ("config", "package") else Rule.START_UP, readers.tests)
        elif loaders:
            yield Selected(
                edit, Rule.SCANNED, _of_files({p for found in loaders for p in found or ()}, mentions, readers)
            )
        elif edit.unread and edit.kind == "data" and not linked and keys.isdisjoint(containers_of(edit)):
            yield Selected(edit, Rule.UNSEEN_FILE, readers.tests)


def _of_files(paths: set[str], mentions: Mentions, readers: Readers) -> BitMap:
    found = readers.running(
        BitMap(block for path in paths & mentions.files.keys() for block in mentions.files[path].ids)
    )
    return found | BitMap(test.number for test in readers.records if test.placement.module in paths)


class Closure:
    """An edit's effect passes through definitions and through what ran at load time, and ends in other functions."""

    def __init__(self, edit: Edit, mentions: Mentions, readers: Readers, imported: AbstractBitMap) -> None:
        self.reached: dict[int, Node] = {}
        self.acting: set[str] = set()
        """The files whose loading may now do something else."""
        self.is_unbounded = False
        self._mentions, self._imported = mentions, imported
        self._pending: list[Node] = []
        self._followed: set[int] = set()
        self._functions: list[Node] = []
        self._start(edit, mentions.key_of(edit))
        self._spread()
        if self._functions:
            runners = readers.running(BitMap(node.id for node in self._functions))
            self._find_caches(BitMap().union(*(test.ran for test in readers.records if test.number not in runners)))
            self._spread()
        self.reached.pop(edit.id, None)

    def _start(self, edit: Edit, key: str) -> None:
        mentions = self._mentions
        own = mentions.at(key, edit.symbol) if edit.status != "deleted" and not edit.unread else None
        if edit.kind not in CODE:
            self._input(key, own)
        elif edit.moved or edit.unread:
            pass
        elif edit.kind == "definition" or edit.status != "changed":
            self._pending += mentions.users(key, edit.symbol)
            owner = mentions.at(key, edit.symbol.rpartition(".")[0]) if "." in edit.symbol else None
            if owner and edit.kind == "function" and edit.status == "added":
                overridden = mentions.overridden(key, edit.symbol)
                self._reach(overridden)
                self._pending += [owner] * bool(overridden or mentions.is_called_unnamed(key, edit.symbol))
        elif own:
            self._functions.append(own)
            if self._imported.intersect(edited_blocks(edit, True) or BitMap([edit.id])):
                self._results_of(own)
        if edit.kind in CODE and (edit.acts or edit.unread):
            self.acting.add(key)
        if edit.acts or (edit.status == "changed" and edit.kind != "function"):
            self._pending += (node for uses in edit.named for node, _ in mentions.named_by(key, uses))

    def _spread(self) -> None:
        while self._pending:
            node = self._pending.pop()
            if node.id in self._followed:
                continue
            self._followed.add(node.id)
            self._reach([node])
            unit, path = node.unit, node.source.path
            if unit.kind == "function":
                self._functions.append(node)
                if node.id in self._imported:
                    self._results_of(node)
            elif unit.kind != "definition":
                self._input(path, node)
            else:
                self._pending += self._mentions.users(path, unit.symbol)
                self.acting.update([path] * ("acts" in unit.traits))

    def _results_of(self, function: Node) -> None:
        """What a function computed at load time stays in the definitions that called it."""
        queue, visited = [function], {function.id}
        for called in queue:
            for user in self._mentions.users(called.source.path, called.unit.symbol):
                is_its_class = user.source is called.source and called.unit.symbol.startswith(f"{user.unit.symbol}.")
                if user.unit.kind != "function" and not is_its_class:
                    self._pending.append(user)
                elif user.id not in visited and (is_its_class or user.id in self._imported):
                    visited.add(user.id)
                    queue.append(user)
            self.acting.update([called.source.path] * ("acts" in called.unit.traits and not called.unit.parts))

    def _input(self, key: str, node: Node | None) -> None:
        """What was read once and kept belongs to the tests that run its reader, or code that names it."""
        mentions, readers = self._mentions, self._mentions.readers(key)
        namers = list(mentions.input_users(node)) if node else []
        self._pending += [*namers, *(reader for name in readers if name != OUTSIDE for reader in mentions.named(name))]
        self.is_unbounded |= bool(node and "acts" in node.unit.traits) or (OUTSIDE in readers and not namers)

    def _find_caches(self, run_by_others: AbstractBitMap) -> None:
        """Search upward, through code that only the tests reached so far run, for code that keeps a result."""
        mentions, queue = self._mentions, [(node, False) for node in self._functions]
        visited = {node.id for node in self._functions}
        for node, is_caller in queue:
            if node.id not in run_by_others:
                is_cached = "wrapped by a cache" in node.unit.traits or (is_caller and mentions.keeps(node.unit))
                for user in mentions.users(node.source.path, node.unit.symbol):
                    top = mentions.at(user.source.path, WHOLE_FILE) if user.unit.kind == "definition" else None
                    self._pending += [user] * (is_cached or bool(top and top.id not in self._imported))
                    if user.id not in visited and user.unit.kind == "function":
                        visited.add(user.id)
                        self._reach([user] * mentions.keeps(user.unit))
                        queue.append((user, True))

    def _reach(self, nodes: Iterable[Node]) -> None:
        self.reached.update((node.id, node) for node in nodes)
