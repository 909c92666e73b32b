"""A project as redfirst knows it: its files, its environment and its store. Only these methods change that state."""

import pickle
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pyroaring import FrozenBitMap

from redfirst.core.change.diff import edits_between
from redfirst.core.change.language import Language
from redfirst.core.model import keys
from redfirst.core.model.code import NOTHING, FileVersion, Unit
from redfirst.core.model.edit import Edit
from redfirst.core.model.environment import Environment
from redfirst.core.model.findings import Ending, LastRun
from redfirst.core.model.libraries import Libraries
from redfirst.core.model.rules import Rule
from redfirst.core.model.state import ProjectState
from redfirst.core.model.steps import Step
from redfirst.core.model.suite import Record
from redfirst.core.model.values import StoredValues
from redfirst.core.model.view import Notes, StateView
from redfirst.core.model.words import words
from redfirst.core.rank.impact import Change, measure
from redfirst.core.select.selector import Selector
from redfirst.engine import worktrees
from redfirst.patterns import matcher, names_test
from redfirst.settings import Settings
from redfirst.store import schema
from redfirst.store.database import DamagedStoreError, Store, StoreError

Notify = Callable[[str], None]

STORE_FORMAT = schema.FORMAT
LEVEL = "level"
"""Among the notes of the environment: `method` for as long as some record may lack its blocks."""
IMPORTED = "imported"
"""The runner of a store that was filled from other tools' files."""


class RunnerKind(NamedTuple):
    name: str
    """As the store names it."""
    language: Language
    beside: Sequence[str] = ()
    """The other runners that may share its store."""


def read_state(path: Path) -> StateView:
    """What a store holds, for reading. Trouble with the file raises a `UserError`."""
    return Store(path).load()


def read_ahead(path: Path) -> None:
    """Spare a coming run the loading and unpacking of its store. It reports any trouble itself."""
    with suppress(StoreError):
        _unpack(Store(path).read_ahead())


def _unpack(state: StateView) -> None:
    for version in state.files(state.latest).values():
        _ = version.units
    for test in state.records.values():
        words(test.name)  # The answer is cached.


class Workspace:
    def __init__(
        self, root: Path, settings: Settings, kind: RunnerKind, notify: Notify, store: Store, state: ProjectState
    ) -> None:
        """Code outside `engine/` uses `for_run`, `for_query` or `unpacked`."""
        self.root = root
        self.settings = settings
        self.notify = notify
        self.store_path = store.path
        self._store = store
        self._writable = not settings.readonly
        self._change_override: Change | None = None
        self._changes: dict[object, Change] = {}
        self._selector: Selector | None = None
        self._compares = True
        self._libraries = Libraries()
        self._adopt(kind, state)

    def _adopt(self, kind: RunnerKind, state: ProjectState) -> None:
        state.runner = kind.name
        self.kind = kind
        self.language = kind.language
        self._state = state
        self._forget_answers()
        self._files: dict[str, FileVersion] = state.files(state.latest)
        self._before: int | None = state.latest
        self._environment_changed = kind.name == IMPORTED

    @classmethod
    def for_run(
        cls, root: Path, settings: Settings, kind: RunnerKind, notify: Notify, environment: Environment
    ) -> "Workspace":
        """Open the store for a test run. Trouble with it costs a notice, never an exception."""
        store = Store(settings.store_under(root))
        state = _load_or_explain(store, kind, environment, not settings.readonly, notify)
        if state and not state.runner and not settings.store:
            state = worktrees.state_of_main_checkout(root, environment, notify) or state
        workspace = cls(root, settings, kind, notify, store, state or ProjectState())
        workspace._writable = state is not None and not settings.readonly
        options = workspace._state.environment.options if environment.options is None else environment.options
        workspace._state.environment = environment._replace(options=options)
        return workspace

    def enter(self, environment: Environment) -> bool:
        """The options are now known. False if the store has a nearer state, and must be opened again for that."""
        self._state.environment = environment
        nearest = environment.nearest(self._store.environments)
        return nearest is None or nearest == self._store.origin or nearest.runner != environment.runner

    def turn_to(self, environment: Environment) -> None:
        """Take up the state that a run in this environment had begun with."""
        if environment != self._state.environment:
            state = self._store.load(environment)
            state.environment = environment
            self._adopt(self.kind, state)

    @classmethod
    def for_query(
        cls, root: Path, settings: Settings, kind_named: Callable[[str], RunnerKind], notify: Notify
    ) -> "Workspace":
        """Open the store, whichever runner filled it. Trouble with it raises a `UserError`."""
        store = Store(settings.store_under(root))
        state = store.load()
        return cls(root, settings, kind_named(state.runner or IMPORTED), notify, store, state)

    def packed(self) -> bytes:
        """All that another process needs to plan just as this one does."""
        return pickle.dumps((self.settings, self._state, self._files, self._environment_changed))

    @classmethod
    def unpacked(cls, root: Path, kind: RunnerKind, packed: bytes) -> "Workspace":
        """A silent copy that is never saved."""
        settings, state, files, environment_changed = pickle.loads(packed)
        store = Store(settings.store_under(root))
        workspace = cls(root, settings._replace(readonly=True), kind, lambda _: None, store, state)
        workspace._files, workspace._environment_changed = files, environment_changed
        return workspace

    @property
    def state(self) -> StateView:
        return self._state

    @property
    def files(self) -> Mapping[str, FileVersion]:
        """The project as it is now."""
        return self._files

    @property
    def before(self) -> int | None:
        """The snapshot that tests with no record are compared with."""
        return self._before

    @property
    def writable(self) -> bool:
        return self._writable

    @property
    def is_outdated(self) -> bool:
        """Whether the store has been written since it was loaded."""
        return self._store.has_changed

    @property
    def environment_changed(self) -> bool:
        """Whether something that we cannot compare may have changed."""
        return self._environment_changed

    @property
    def change_override(self) -> Change | None:
        """A change named by the user, in place of the measured one."""
        return self._change_override

    def present(self) -> int:
        """The snapshot of the files as they are now."""
        for snapshot in self._state.notes.partial_snapshots:
            self._state.fill_in(snapshot, self._files.values())
        return self._state.snapshot(self._files.values())

    def edits(self, old: int | None, new: int | None = None) -> list[Edit]:
        """The edits from one snapshot to another, or to the present."""
        return [] if old is None else edits_between(self._state, old, new or self.present(), self.language)

    def change_since(self, snapshots: Iterable[int | None], until: int | None = None) -> Change:
        """The change from each of these snapshots to the present, or the one that the user named."""
        if self._change_override:
            return self._change_override
        known, present = {snapshot for snapshot in snapshots if snapshot is not None}, until or self.present()
        if (key := (frozenset(known), present, self._environment_changed)) not in self._changes:
            selected = {snapshot: self.selector.between(snapshot, present) for snapshot in known}
            change = self._changes[key] = measure(self._state, self.language, present, selected, self._declared)
            change.is_open_ended = self._environment_changed
        return self._changes[key]

    @property
    def selector(self) -> Selector:
        if self._selector is None:
            by_block = self._state.notes.environment.get(LEVEL) != "method"
            self._selector = Selector(
                self._state, self.language, self._libraries, self._declared, by_block, self._compares
            )
        return self._selector

    @contextmanager
    def without_comparing(self) -> Iterator[None]:
        """For a quick first answer. Meanwhile an edit that may change a value affects every test."""
        kept = self._selector, self._changes
        self._selector, self._changes, self._compares = None, {}, False
        try:
            yield
        finally:
            (self._selector, self._changes), self._compares = kept, True

    def prepare_for_edits(self) -> None:
        """Do now what the next plan needs, whatever the edits."""
        _unpack(self._state)

    def _forget_answers(self) -> None:
        self._changes.clear()
        self._selector = None

    def set_libraries(self, libraries: Libraries) -> None:
        self._libraries = libraries
        self._forget_answers()

    def set_values(self, values: StoredValues) -> None:
        """These are what importing the present files leaves."""
        if self._state.values.get(present := self.present()) != values:
            was_known = self.selector.values_at(present) == values
            self._state.values[present] = values
            if not was_known:
                self._forget_answers()

    def set_steadiness(self, unsteady: Collection[str], steady: Mapping[str, int]) -> None:
        notes = self._state.notes
        self.set_notes(notes._replace(unsteady=sorted(unsteady), steady=steady))
        if len(unsteady) > len(notes.unsteady):
            self._forget_answers()

    def affect(self, tests: Sequence[Record], rule: Rule) -> None:
        """For triage, these tests count as affected by the edits since they last passed."""
        for snapshot in filter(None, {test.passed_at for test in tests}):
            self.selector.add(snapshot, self.present(), rule, FrozenBitMap(test.number for test in tests))
        self._changes.clear()

    def add_step(self, step: Step) -> None:
        steps = self._state.steps
        steps[step.key] = steps[step.key].joined(step) if step.key in steps else step

    def set_steps(self, steps: Iterable[Step]) -> None:
        self._state.steps = {step.key: step for step in steps}

    def set_left_out(self, numbers: Iterable[int]) -> None:
        self._state.left_out = FrozenBitMap(numbers)

    def _declared(self, path: str) -> list[str]:
        patterns = [tests for tests, files in self.settings.depends if matcher(files)(path)]
        return [test for pattern in patterns for test in self._state.records if names_test(pattern, test)]

    def sync_files(self, digests: Mapping[str, str]) -> None:
        """Take these as all the present files. A version that is new has no units until `set_units`."""
        kept = {path: version for path, version in self._files.items() if keys.IMPORTED.has(path)}
        self._files = kept | {path: self._state.version(path, digest) for path, digest in digests.items()}

    def set_file(self, path: str, digest: str) -> FileVersion:
        """Make this version of a file the present one."""
        self._files[path] = self._state.version(path, digest)
        return self._files[path]

    def remove_file(self, path: str) -> None:
        self._files.pop(path, None)

    def set_units(self, path: str, digest: str, units: Callable[[], Sequence[Unit]], under_test: bool) -> FileVersion:
        """Give a version of a file its units, unless it has them already. Its blocks then have ids."""
        version = self._state.version(path, digest)
        if version.outline is None:
            self._state.set_units(version, units())
            self._forget_answers()
        for other in self._state.versions(path).values():
            if other.under_test != under_test:
                other.under_test = under_test
                self._state.touched_sources.add(other.number)
        return version

    def add_readers(self, path: str, readers: Iterable[str]) -> None:
        if path in self._files:
            self._state.add_readers(self._files[path], readers)

    def compare_with(self, files: Iterable[FileVersion]) -> None:
        """Take these files as the project that came before, for tests that have no record."""
        self._before = self._state.snapshot(files)

    def override_change(self, edits: Sequence[Edit]) -> None:
        self._change_override = Change.of(edits)

    def note_environment(self, part: str, fingerprint: str, affects_tests: bool = True) -> str | None:
        """Remember a part of the environment. If it differs from the last run's, return the earlier fingerprint."""
        notes = self._state.notes
        earlier = notes.environment.get(part, fingerprint)
        self.set_notes(notes._replace(environment={**notes.environment, part: fingerprint}))
        self._environment_changed |= affects_tests and earlier != fingerprint
        return None if earlier == fingerprint else earlier

    def assume_anything_changed(self) -> None:
        self._environment_changed = True

    def set_notes(self, notes: Notes) -> None:
        self._state.notes = notes

    def retire(self, removed: Collection[str], added: Collection[str] = ()) -> None:
        """Forget tests that no longer exist. An `added` case of the same function takes over the record."""
        by_function: dict[str, list[Record]] = {}
        for name in reversed(list(removed)):
            by_function.setdefault(name.partition("[")[0], []).append(self._state.records.pop(name))
        for name in added:
            if records := by_function.get(name.partition("[")[0]):
                self._state.put(records.pop()._replace(name=name))

    def record(self, name: str) -> Record:
        """The test's record. A new test gets an empty one with the next number."""
        return self._state.record(name)

    def set_record(self, record: Record) -> None:
        self._state.put(record)

    def set_own_order(self, names: Sequence[str]) -> None:
        self._state.records.arrange(names)

    def set_setup_seconds(self, scope: str, seconds: float) -> None:
        self._state.setup_seconds[scope] = round(seconds, 6)

    def add_imported(self, blocks: FrozenBitMap) -> None:
        self._state.imported |= blocks

    def carry_summaries_forward(self) -> None:
        self._state.records.carry_forward(self.present())

    def set_passes(self, numbers: Iterable[int]) -> None:
        """Remember that these tests pass on the present inputs, for when those come back."""
        passes, present = self._state.passes, self.present()
        passes[present] = passes.pop(present, NOTHING) | FrozenBitMap(numbers)

    def mark_started(self, stamp: float, ending: Ending) -> None:
        if self._writable:
            self._store.mark_started(stamp, ending)

    def set_last_run(self, run: LastRun, ran_tests: bool) -> None:
        self._state.last_run = run
        if ran_tests:
            self._state.latest = self.present()

    def rewrite(self, kind: RunnerKind, edit: Callable[[ProjectState], ProjectState]) -> None:
        """Put a new state in place of this one, as an import or a merge does. It is for `engine/` alone."""
        self._adopt(kind, edit(self._state))

    def save(self) -> None:
        """Write the store. Trouble with it raises a `UserError`."""
        self._store.save(self._state)


def _load_or_explain(
    store: Store, kind: RunnerKind, environment: Environment, may_write: bool, notify: Notify
) -> ProjectState | None:
    try:
        state = store.load(environment)
        if state.runner in ("", IMPORTED, kind.name):
            return state
        if state.runner in kind.beside:
            return store.begin_anew()
        notify(f"{store.path} holds {state.runner} tests; name another file with --store")
    except DamagedStoreError as error:
        try:
            if may_write:
                notify(f"{error.what}; it is kept as {store.set_aside().name}, and a new store begins")
                return ProjectState()
        except OSError:
            pass
        notify(str(error))
    except StoreError as error:
        notify(f"{error}; this run goes without the store")
    return None
