"""Selection from evidence: what the tests and the steps were seen to use, and the values that the imports left."""

from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pyroaring import AbstractBitMap, BitMap

from redfirst.core.model import signs
from redfirst.core.model.code import WHOLE_FILE, FileVersion
from redfirst.core.model.edit import Edit
from redfirst.core.model.libraries import Libraries
from redfirst.core.model.mention import Form
from redfirst.core.model.rules import Rule
from redfirst.core.model.steps import Step
from redfirst.core.model.values import MODULE_ROOT, SHARED_ROOT, Values
from redfirst.core.select.differences import MAY_BE_UNSTEADY, ROOT, Comparison, Difference, Kind, moved_imports
from redfirst.core.select.flow import CLASSES, Flow
from redfirst.core.select.loads import Index, Loads, as_written, index_of, module_word
from redfirst.core.select.readers import Readers
from redfirst.core.select.selected import Selected, edited_blocks

# Searching the packed files is cheaper than unpacking them all only while the names are few.
MOST_SEARCHES = 8


class ValueReaders(NamedTuple):
    """The tests and the steps that can get at a value."""

    direct: BitMap
    """Through the project's code."""
    every: BitMap
    """Through libraries too."""
    writers: BitMap
    """The steps among them that may have set it."""


class Observed:
    """Made for the edits between two snapshots. A step that one of them reaches passes it on to its users."""

    def __init__(
        self,
        edits: Sequence[Edit],
        before: Mapping[str, FileVersion],
        files: Mapping[str, FileVersion],
        readers: Readers,
        libraries: Libraries,
        altered: Collection[str],
        by_block: bool,
    ) -> None:
        """`altered` are the names of the values that tests are known to leave altered."""
        self._altered = frozenset(altered)
        self._edits, self._before, self._files = edits, before, files
        self._readers, self._libraries, self._by_block = readers, libraries, by_block
        self.selected: list[Selected] = []
        self.outdating: dict[tuple[str, str], Edit] = {}
        """The edits after which the imports may leave other values."""
        self.doubted: set[str] = set()
        """The kinds of place whose differences counted, and would not have if they were known to be unsteady."""
        self._changed: dict[int, Edit] = {}
        """The steps that must be done again, each with the first edit that was found to reach it."""
        self._changed_libraries: dict[str, Edit] = {}
        self._loading = readers.of_kind("import", "collection", "start-up")
        self._searches = 0
        for edit in sorted(edits, key=lambda edit: edit.extent.is_quiet):
            self._follow(edit)

    def give_up_comparing(self) -> None:
        self.selected += [Selected(edit, Rule.NOT_COMPARED, self._readers.tests) for edit in self.outdating.values()]

    def compare(self, old: Values, new: Values, unsteady: Container[str]) -> None:
        """Select the readers of the values that differ. It is needed only if there are `outdating` edits.

        `unsteady` are the kinds of place that are known to differ from one import to the next.
        """
        for path in moved_imports(old, new):
            self._changed |= dict.fromkeys(self._readers.step("import", path), next(iter(self.outdating.values())))
        comparison = Comparison(old, new, self._changed_libraries)
        found = self._readers_of(comparison.differences, new) if comparison.differences else []
        left = list(
            zip(comparison.differences, found, map(comparison.attribute_of, comparison.differences), strict=True)
        )
        copied: dict[object, Edit] = {}
        """The edit behind each change of one plain value to another. The same change elsewhere is a copy of it."""
        labels: dict[str, Edit] = {}
        # The steps that an edit reaches itself, or that load a value which differs by its name.
        close = BitMap(self._changed)
        while left:  # A difference that counts may change more steps, and so make others count.
            counting, rest = [], []
            for entry in left:
                difference, readers, (place, _) = entry
                maker = self._readers.step("import", comparison.maker_of(difference))
                suspects = maker if difference.kind == Kind.UNREADABLE else readers.writers
                if cause := self._cause_of(difference, maker & close if place in unsteady else suspects, copied):
                    counting.append((*entry, cause))
                    if difference.kind in MAY_BE_UNSTEADY and not maker & close:
                        self.doubted.add(place)
                else:
                    rest.append(entry)
            for difference, readers, (_, attribute), cause in counting:
                close |= readers.direct & self._loads.of_words([attribute])
                edit = self._nearest(comparison.trail(difference), cause)
                labels.setdefault(difference.label, edit)
                copied.update({difference.leaves: edit} if difference.leaves else {})
                self._add(
                    edit, Rule.CLASS if new.nodes[difference.node].sort in CLASSES else Rule.VALUE, readers.direct
                )
                is_shared = any(label.startswith(SHARED_ROOT) for label in comparison.trail(difference))
                self._add(edit, Rule.PROCESS if is_shared else Rule.LIBRARY, readers.every - readers.direct)
            left = rest if counting else []
        self._follow_unloaded(new, labels)

    def _follow(self, edit: Edit) -> None:
        readers = self._readers
        if edit.kind == "config":
            self._add_all(edit, Rule.SETTINGS)
        elif edit.kind == "package":
            self._follow_package(edit)
        elif edit.kind not in ("function", "definition"):
            self._add(edit, Rule.READS, readers.running(edited_blocks(edit, False)))
        elif not edit.extent.is_quiet and (edit.kind == "function" or edit.status == "deleted" or self._is_run(edit)):
            self._add(edit, Rule.RUNS, readers.running(edited_blocks(edit, self._by_block)))
        if edit.extent.is_outside:
            file = self._before.get(edit.path)
            # A test that ran the module's top level did so in a child process, or was the first to import it.
            self._add(edit, Rule.IMPORTS, readers.running(BitMap(file.ids[:1] if file else ())))
            self._add(edit, Rule.IMPORTS, readers.step("import", edit.path))
            if file is None:  # A new module may hold tests, or hide another.
                self.outdating[edit.key] = edit
                self._add(edit, Rule.IMPORTS, readers.running(self._loads.blocks_importing([module_word(edit.path)])))
            elif edit.status == "deleted" and edit.extent.is_whole_file:
                self._add(edit, Rule.IMPORTS, BitMap.union(*self._loads.importing(module_word(edit.path))))
        if edit.extent.is_whole_file:
            self._add(edit, Rule.PROGRAM, readers.with_behaviour(signs.CHILD_PROCESS))
        if edit.kind == "data" or edit.unread:
            self._add(edit, Rule.UNSEEN_FILE, readers.with_behaviour(signs.UNSEEN_FILES))

    def _is_run(self, definition: Edit) -> bool:
        """Whether tests may run code of a definition. That a class is in a record means only that it was met."""
        units = self._before[definition.path].units if definition.path in self._before else ()
        return definition.unread or any("has lambdas" in unit.traits for unit in units if unit.name == definition.name)

    def _follow_package(self, edit: Edit) -> None:
        versions = filter(None, (files.get(edit.name) for files in (self._before, self._files)))
        own = {module for version in versions for unit in version.units for module in unit.target.split()}
        modules = None if edit.extent.has_side_effects else self._libraries.resting_on(edit.name, own)
        importers = self._readers.running(self._loads.blocks_importing(modules or ()))
        for file in self._files.values():
            imported = (
                use.name.partition(".")[0] for unit in file.units for use in unit.uses if use.form == Form.IMPORT
            )
            if not set(imported).isdisjoint(modules or ()):
                importers |= self._readers.step("import", file.path) | self._readers.running(BitMap(file.ids[:1]))
        # What is loaded although nothing imports it was loaded by its name, and we cannot tell for whom.
        if modules is None or (not importers and any(map(self._libraries.is_loaded, own))):
            self._add_all(edit, Rule.START_UP)
        else:
            self._changed_libraries.update(dict.fromkeys(modules, edit))
            self._add(edit, Rule.PACKAGE, importers)

    def _add_all(self, edit: Edit, rule: Rule) -> None:
        self.selected.append(Selected(edit, rule, self._readers.tests))
        self.outdating[edit.key] = edit

    def _add(self, edit: Edit, rule: Rule, reached: AbstractBitMap) -> None:
        """Select the tests among these, and pass the edit on through the steps."""
        readers, pending = self._readers, [(rule, reached)]
        for rule, reached in pending:
            if tests := reached & readers.tests:
                self.selected.append(Selected(edit, rule, tests))
            for number in reached - readers.tests:
                step = readers.steps[number]
                if step.kind in ("import", "collection"):
                    self.outdating[edit.key] = edit
                if number not in self._changed:
                    self._changed[number] = edit
                    pending += self._users_of(step, edit)

    def _users_of(self, step: Step, edit: Edit) -> Iterator[tuple[Rule, AbstractBitMap]]:
        readers = self._readers
        if step.kind == "start-up":
            self._add_all(edit, Rule.START_UP)
        elif step.kind == "collection" and not readers.step("import", step.name):  # Else its items are values.
            yield Rule.READS, BitMap(test.number for test in readers.records if test.placement.module == step.name)
        elif step.kind == "kept":
            yield Rule.LIBRARY, readers.tests if step.is_for_all else readers.entering(step.users)
        elif step.kind == "state":
            users = self._loads_with(step.names).of_words(step.names)
            yield Rule.CACHE, users - readers.surely_running(step.fillers) - self._loading
        elif step.kind == "fill":
            users = self._users_of_fill(step)
            # What only tests fill comes too late for the imports.
            yield Rule.CACHE, users if self._loading.intersect(readers.running(step.fillers)) else users - self._loading

    def _users_of_fill(self, step: Step) -> BitMap:
        readers = self._readers
        users, (path, _, symbol) = readers.running(step.users), step.name.partition("::")
        if kept := [name for name in step.names if step.is_for_all or name in self._altered]:
            return users | self._loads_with(kept).of_words(kept)
        # Nothing was seen to be left behind, but a library may have kept it for those that did not fill it.
        owner, _, name = symbol.rpartition(".")
        if name in step.names and owner:
            home = self._files[path].first_blocks().get(f"{path}::{owner}", 0) if path in self._files else 0
            users |= self._loads_with([name]).of_words([name]) & readers.entering(BitMap([home]))
        elif name in step.names:
            users |= self._loads_with([name]).of_function(name)
        return users - readers.surely_running(step.fillers) if self._by_block else users

    def _loads_with(self, names: Sequence[str]) -> Loads:
        """An index that has at least these names."""
        self._searches += len(names)
        if "_loads" in vars(self) or self._searches > MOST_SEARCHES:
            return self._loads
        texts = [text for name in names for text in (as_written(name), signs.text_mark(name))]
        files = (file for file in self._files.values() if any(map(file.may_hold, texts)))
        return Loads(Index(files, self._by_block), self._readers)

    @cached_property
    def _loads(self) -> Loads:
        return Loads(index_of(self._files.values(), self._by_block), self._readers)

    def _readers_of(self, differences: Sequence[Difference], values: Values) -> list[ValueReaders]:
        # The records show who entered a part of a library only from the time at which that was first watched.
        files = {key: file for key, file in self._files.items() if key in self._before or not signs.ENTERED.has(key)}
        flow = Flow(values, {found.node for found in differences}, files, self._readers, self._loads, self._libraries)
        direct = list(map(flow.readers_of, differences))
        flow.add_libraries()
        every = list(map(flow.readers_of, differences))
        return [
            ValueReaders(own, found, writers=(found & self._loading) - flow.bystanders_of(difference))
            for difference, own, found in zip(differences, direct, every, strict=True)
        ]

    def _cause_of(self, difference: Difference, writers: BitMap, copied: Mapping[object, Edit]) -> Edit | None:
        """A step whose inputs are the same is the same, so a value that no other step can touch differs by chance."""
        steps = (self._changed[number] for number in writers if number in self._changed)
        otherwise = (
            next(iter(self.outdating.values())) if difference.kind == Kind.SHAPE else copied.get(difference.leaves)
        )
        return next(steps, otherwise)

    def _nearest(self, trail: Iterator[str], otherwise: Edit) -> Edit:
        """The edit that gives its name to something on the way to a difference."""
        named = self._edits_by_word
        found = [edit for word in trail for edit in named.get(word, ())]
        return next((edit for edit in found if edit.path == otherwise.path), found[0] if found else otherwise)

    @cached_property
    def _edits_by_word(self) -> dict[str, list[Edit]]:
        found: dict[str, list[Edit]] = {}
        for edit in (edit for edit in self._edits if edit.extent.is_outside and edit.symbol != WHOLE_FILE):
            owner, _, word = edit.symbol.rpartition(".")
            for name in (word, edit.name, *([f"{edit.path}::{owner}"] if owner else ())):
                found.setdefault(name, []).append(edit)
        return found | {module: [edit] for module, edit in self._changed_libraries.items() if module not in found}

    def _follow_unloaded(self, values: Values, labels: Mapping[str, Edit]) -> None:
        """The values of a module that is not in the graph are unknown, so all count as changed with its step."""
        readers, roots = self._readers, values.nodes[ROOT].edges
        missing = [n for n in readers.of_kind("import") if MODULE_ROOT + readers.steps[n].name not in roots]
        reading = self._loads.of_words(labels) if missing else BitMap()
        for number in missing:
            path = readers.steps[number].name
            edit = self._changed.get(number) or (next(iter(labels.values())) if number in reading else None)
            if edit and path in values.unloaded and any(e.path == path and e.extent.is_outside for e in self._edits):
                self.selected.append(Selected(edit, Rule.NOT_COMPARED, readers.tests))
            elif edit and (file := self._files.get(path)):
                stem = module_word(path)
                users = readers.running(BitMap(file.ids)).union(*self._loads.importing(stem))
                # What tests import and then remove is no attribute of its package for the others.
                if path in values.unloaded or not readers.running(BitMap(file.ids[:1])).intersect(readers.tests):
                    users |= self._loads.of_words([stem])
                self._add(edit, Rule.IMPORTS, users & readers.tests)
