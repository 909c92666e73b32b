"""Decodes the messages of the processes that run tests into a run's events."""

from array import array
from collections.abc import Callable, Collection, Mapping, Sequence

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model import keys
from redfirst.core.model.code import NOTHING, OUTSIDE
from redfirst.core.model.findings import LastRun
from redfirst.core.model.records import module_of
from redfirst.core.model.signs import INCOMPLETE
from redfirst.core.model.steps import Step
from redfirst.core.model.suite import Failure, Placement, Result
from redfirst.core.model.values import StoredValues
from redfirst.core.planning.plan import Plan
from redfirst.engine import events
from redfirst.engine.run import Run
from redfirst.languages.python.digests import input_digest
from redfirst.runners.python.files import PythonFiles
from redfirst.runners.python.messages import Collected, Finished, Message

UNKNOWN_TESTS = "..."
"""Stands among a file's tests if only some of them were collected."""
WARNING = keys.BEHAVIOUR.key("warning")


class MessageHandler:
    def __init__(self, files: PythonFiles, arguments: Sequence[str] = ()) -> None:
        self.files = files
        self.run = Run(files.workspace, arguments)
        self.plan: Plan | None = None
        self.earlier_texts: Mapping[str, bytes | None] = {}
        """From git, for a run with no record."""
        self._ids: dict[object, list[int]] = {}
        self._finished: list[tuple[Finished, FrozenBitMap | None]] = []
        self.ran_by: dict[object, list[str]] = {}
        """The finished tests of each process, in order."""
        self._fixtures: dict[str, BitMap] = {}
        self._seconds: dict[str, dict[str, list[float]]] = {}
        self._whole: dict[str, list[str]] = {}
        """The tests of each collected file."""
        self._selected: Collection[str] = ()
        self.filter = ""
        """A digest of `-k`, `-m` and `--deselect`, if any is given."""
        self.scope = ""
        """A digest of the arguments that say which tests to collect, if those are not all that have a record."""
        self.has_new_lazy_imports = False
        self.has_lost_a_step = False
        self._test_classes, self._ran_in_loading = BitMap(), BitMap()
        self.loaded: list[str] = []
        """The modules that this run has loaded."""
        self._written: set[str] = set()
        self.warned: set[str] = set()
        """The tests that gave a warning. pytest says so only after the test's report."""

    def receive(self, sender: object, message: Message) -> None:
        ids = self._ids.setdefault(sender, [])
        kept = {key for key, reader in message.get("readers", ()) if reader == OUTSIDE}
        for path, digest, base, rows in message.get("files", ()):
            source = self.files.describe(path, digest, rows, path in kept)
            ids[base:] = source.ids
            self.loaded += [path] if rows else []
            if self.files.workspace.settings.level == "method":
                ids[base:] = [blocks[0] for _, blocks in source.numbered() for _ in blocks]
        for key, reader in message.get("readers", ()):
            self.run.handle(events.InputRead(key, [reader]))
        self._written.update(message.get("written", ()))
        for kind, name, *blocks, names, is_for_all in message.get("steps", ()):
            ran, users, fillers = (_translated(hits, ids) for hits in blocks)
            ran -= self._others_classes(name) if kind in ("fill", "state") else NOTHING
            self.run.handle(Step(kind, name, ran, users, fillers, names, is_for_all))
            if kind in ("import", "collection", "start-up"):
                self.run.handle(events.ImportRan(ran))
                self._ran_in_loading |= ran
                self.has_lost_a_step |= ran.intersect(self._trouble())
        self._note_process(message)
        for fixture, scope, hits, seconds in message.get("shared", ()):
            self._fixtures.setdefault(fixture, BitMap()).update(_translated(hits, ids) - self._others_classes(scope))
            self._seconds.setdefault(scope, {}).setdefault(fixture, []).append(seconds)
        if "collected" in message and self.plan is None:
            self.plan = self._order(message["collected"])
        if "finished" in message:
            finished = message["finished"]
            self.ran_by.setdefault(sender, []).append(finished["name"])
            self.run.handle(events.Ended(_result(finished, None)))
            hits_or_none, finished["hits"] = finished["hits"], None
            self._finished.append((finished, None if hits_or_none is None else _translated(hits_or_none, ids)))

    def ran_so_far(self) -> BitMap:
        """The blocks that loading and the shared fixtures have run."""
        return self._ran_in_loading.union(*self._fixtures.values())

    def _others_classes(self, scope: str) -> BitMap:
        """The test classes outside a scope's file. A plugin's fixture may look at all, as pytest-django's does."""
        own = self.files.workspace.files.get(scope.partition("::")[0])
        return self._test_classes - BitMap(own.ids if own else ())

    def _note_process(self, message: Message) -> None:
        workspace = self.files.workspace
        notes = workspace.state.notes
        if "libraries" in message:
            notes = notes._replace(libraries=sorted({*notes.libraries, *message["libraries"]}))
        if new := message.get("lazy_imports", {}).items() - notes.lazy_imports.items():
            self.has_new_lazy_imports = True
            notes = notes._replace(lazy_imports={**notes.lazy_imports, **dict(sorted(new))})
        if "values" in message:
            notes = notes._replace(holders=sorted({*notes.holders, *message["values"][1]}))
            self.run.handle(events.ValuesTaken(StoredValues(self.scope, message["values"][0])))
        workspace.set_notes(notes)
        if "altered" in message:
            self.run.handle(events.ValuesAltered(message["altered"]))

    def _trouble(self) -> FrozenBitMap:
        """The block that marks a record as incomplete."""
        behaviour = self.files.workspace.files.get(INCOMPLETE)
        return FrozenBitMap(behaviour.ids if behaviour else ())

    def finish(self) -> LastRun:
        """Hand over the results, now that the shared fixtures have been torn down too, and triage them."""
        run = self.run
        for path in self._written:
            self.files.drop_if_output(path)
        for scope, fixtures in self._seconds.items():
            # Each time that a fixture is built, it reports its set-up and then its tear-down.
            run.handle(
                events.SetupMeasured(scope, sum(sum(times) / ((len(times) + 1) // 2) for times in fixtures.values()))
            )
        behaviour = (
            self.files.describe(WARNING, input_digest(self.files.project, WARNING), None) if self.warned else None
        )
        trouble = self._trouble()
        for finished, ran in self._finished:
            if behaviour and ran is not None and finished["name"] in self.warned:
                ran |= FrozenBitMap(behaviour.ids)
            if ran is not None and finished["fixtures"]:
                ran = FrozenBitMap(
                    BitMap.union(BitMap(ran), *(self._fixtures.get(key, ran) for key in finished["fixtures"]))
                )
            is_incomplete = self.has_lost_a_step or (ran is not None and ran.intersect(trouble))
            run.handle(_result(finished, ran)._replace(incomplete=is_incomplete))
        self._finished.clear()
        last = run.conclude()
        self._note_whole_modules()
        return last

    def _note_whole_modules(self) -> None:
        workspace = self.files.workspace
        notes = workspace.state.notes
        filtered = {}
        if self.filter:
            earlier = notes.whole_under_filter.get(self.filter, ())
            filtered[self.filter] = self._whole_modules(earlier, lambda name: name in self._selected)
        whole = self._whole_modules(notes.whole_modules, lambda name: name != UNKNOWN_TESTS)
        workspace.set_notes(notes._replace(whole_modules=whole, whole_under_filter=filtered))

    def _whole_modules(self, earlier: Collection[str], counts: Callable[[str], bool]) -> list[str]:
        """The files in which every test that counts has a record."""
        workspace = self.files.workspace
        # An edit may have added a test to a file that this run did not collect.
        edited = {edit.path for edit in workspace.edits(workspace.before)}
        whole = {module for module in earlier if module not in edited and module in workspace.files}
        for module, tests in self._whole.items():
            if not all(name in workspace.state.records for name in tests if counts(name)):
                whole.discard(module)
            elif UNKNOWN_TESTS not in tests:
                whole.add(module)
        return sorted(whole)

    def is_whole(self) -> bool:
        """Whether every selected test now has an up-to-date record."""
        plan, state = self.plan, self.files.workspace.state
        if plan is None or plan.left_out or set(plan.tests) - self.run.results.keys():
            return False
        records = [state.records[name] for name in self.run.results]
        if any(state.records[name].ran_at != state.latest for name in plan.unaffected if name in state.records):
            return False  # A test has altered a file that these read.
        return not any(record.incomplete and not record.was_skipped for record in records) and all(
            record.ran_at == state.latest and (record.passed_at == state.latest or record.history[-1] in "fs")
            for record in records
        )

    def recorded_nothing(self) -> bool:
        """Whether tests were recorded, yet none of them ran any code under test."""
        state, results = self.files.workspace.state, self.run.results.values()
        if not any(result.outcome == "passed" and result.ran for result in results):
            return False
        functions = state.suite(()).functions
        # A test that needed no new record still ran what its old one says, unless that code was never even loaded.
        is_loaded = any(functions.intersect(BitMap(ids)) for ids in self._ids.values())
        return not is_loaded or not any(
            functions.intersect(result.ran or state.records[result.name].ran) for result in results
        )

    def _order(self, collected: Collected) -> Plan:
        run, records = self.run, self.files.workspace.state.records
        existing, whole = set(collected["existing"]), set(collected["whole_modules"])
        others = records.modules().difference(map(module_of, existing), collected["unimported"])
        whole.update(module for module in others if not (run.workspace.root / module).exists())
        records.unpack(whole)
        missing = [record for record in records.unpacked if record.name not in existing]
        added = [name for name in collected["existing"] if name not in records]
        run.handle(events.TestsGone([record.name for record in missing if record.placement.module in whole], added))
        self._whole = {module: [] for module in collected["whole_modules"]}
        for name in collected["existing"]:
            self._whole.setdefault(name.partition("::")[0], [UNKNOWN_TESTS]).append(name)
        if self.earlier_texts:
            self.files.compare_with(self.earlier_texts)
        placements = {name: Placement(*fields) for name, fields in collected["placements"].items()}
        self._selected = placements.keys()
        for module, cls in {(place.module, place.cls) for place in placements.values() if place.cls}:
            if file := run.workspace.files.get(module):
                unit = f"{module}::{cls.partition('::')[2].replace('::', '.')}"
                self._test_classes.update(filter(None, [file.first_blocks().get(unit)]))
        run.handle(events.NotImported(collected["unimported"]))
        return run.order(placements, as_listed=collected["own_order"])


def _result(finished: Finished, ran: FrozenBitMap | None) -> Result:
    failure = Failure(*finished["failure"]) if finished["failure"] else None
    return Result(finished["name"], finished["outcome"], finished["seconds"], ran, failure, finished["xfailed"])


def _translated(hits: Collection[int], ids: list[int]) -> FrozenBitMap:
    return FrozenBitMap(array("I", map(ids.__getitem__, hits)), optimize=False)
