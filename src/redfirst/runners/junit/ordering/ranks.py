"""One module's plan, as ranks by which the agent sorts classes and the methods within each."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from redfirst.core.model.suite import Placement
from redfirst.engine import events
from redfirst.engine.run import Run
from redfirst.languages.jvm.classes import Class
from redfirst.report.headline import headline
from redfirst.report.text import counted
from redfirst.runners.junit.ordering import discovery
from redfirst.runners.junit.ordering.classes import as_built
from redfirst.runners.junit.ordering.discovery import ACROSS_CLASSES, Discovery, qualified, split, top_level

UNPLANNED = 0
LEFT_OUT = 2**31 - 1


class Ranks:
    """Tests go by the names that the JVM knows. Those of equal rank keep the order that JUnit gives them."""

    def __init__(self, run: Run, module: str, classes: Mapping[str, Class], parameters: Mapping[str, str]) -> None:
        self._run = run
        self._workspace = run.workspace
        self.module = module
        self._classes = dict(classes)
        self._parameters = parameters
        self.of_test: dict[str, int] = {}
        self.of_class: dict[str, int] = {}
        self.offered: dict[str, None] = {}
        """The tests that JUnit found, in its own order."""
        self.offered_classes: dict[str, None] = {}
        self.at_risk: set[str] = set()
        """The planned tests that a change can reach, and that are not known to fail."""
        self._discovery = Discovery(module, classes, parameters)
        self._found = self._discovery.tests()
        self._whole: dict[str, str] = {}
        self.keeps_class_order = discovery.declared(parameters, discovery.CLASS_ORDERER)
        self._retire()

    def learn(self, classes: Mapping[str, Class]) -> None:
        """A module's second test task may bring more classes."""
        if not classes.keys() <= self._classes.keys():
            self._classes.update(classes)
            self._discovery = Discovery(self.module, self._classes, self._parameters)
            self._found = self._discovery.tests()

    def order_classes(self, names: Sequence[str], complete: bool) -> list[int]:
        """The indexes of these classes, best first. `complete` says that the build will run no others."""
        self.offered_classes.update(dict.fromkeys(names))
        if not self.of_test or any(name not in self.of_class for name in names):
            self._plan(names if complete else ())
        return sorted(range(len(names)), key=lambda index: self.of_class.get(names[index], UNPLANNED))

    def rank_tests(
        self, names: Sequence[str], whole: bool, parameters: Mapping[str, str], owner: str = ""
    ) -> list[int]:
        """`whole` says that their order is declared: within their class, or by an `owner` across classes."""
        if not self.of_test:
            self._plan(())
        self.offered.update(dict.fromkeys(names))
        settings = (discovery.METHOD_ORDERER, discovery.LIFECYCLE)
        if owner:
            self._whole.update(dict.fromkeys(names, owner + ACROSS_CLASSES))
        elif whole or any(discovery.declared(parameters, key) for key in settings):
            self._whole.update({name: top_level(names[0] if whole else name) for name in names})
        self.keeps_class_order |= discovery.declared(parameters, discovery.CLASS_ORDERER)
        groups: dict[str, list[str]] = {}
        for name in names:
            groups.setdefault(self.placement(name).together or name, []).append(name)
        for key, group in groups.items():
            planned = [self.of_test[name] for name in group if name in self.of_test]
            if planned and len(group) > 1:
                # Every shard must agree on the fate of a group that the plan did not know to be one.
                leader = self.of_test[min(name for name in group if name in self.of_test)]
                planned = [LEFT_OUT] if self._workspace.settings.shard and leader == LEFT_OUT else planned
            self.of_test.update(dict.fromkeys(group, min(planned) if planned else self._unplanned(key)))
        return [self.of_test[name] for name in names]

    def reconsider(self) -> None:
        """The tests' JVM, which started after the plan was made, has other variables or options than last time."""
        earlier = [qualified(self.module, name) for name, rank in self.of_test.items() if rank == LEFT_OUT]
        for name in (split(name)[1] for name in self._run.reconsider()):
            if self.of_test.get(name) == LEFT_OUT:
                self.of_test[name] = self._unplanned(self.placement(name).together or name)
        if added := sum(self.of_test[split(name)[1]] != LEFT_OUT for name in earlier):
            self._workspace.notify(
                f"the test JVM has other variables or options, which affect {counted(added, 'more test')}"
            )

    def placement(self, test: str) -> Placement:
        """What the class files say of a test, and what earlier runs saw of the suites around it."""
        record = self._workspace.state.records.get(qualified(self.module, test))
        place = self._found.get(test) or discovery.placement(self.module, test, together=self._discovery.together(test))
        if test in self._whole:
            place = place._replace(together=qualified(self.module, self._whole[test]))
        elif record and test not in self.offered:  # Its runner has yet to say whether it still declares an order.
            place = place._replace(together=record.placement.together or place.together)
        return place._replace(scopes=record.placement.scopes) if record and record.placement.scopes else place

    def own_order(self) -> list[str]:
        """The offered tests as they would have run without us."""
        places = {name: index for index, name in enumerate(self.offered_classes)}
        return sorted(self.offered, key=lambda test: places.get(self._outermost(test), len(places)))

    def note_filtered_out(self) -> None:
        """Remember the tests that a filter keeps out, or they would come first as new in every run."""
        notes = self._workspace.state.notes
        listed = {*notes.filtered_out.get(self.module, ()), *self.of_test}
        filtered_out = sorted(listed.intersection(self._found).difference(self.offered, self._recorded()))
        self._workspace.set_notes(notes._replace(filtered_out={**notes.filtered_out, self.module: filtered_out}))

    def _plan(self, only: Sequence[str]) -> None:
        workspace = self._workspace
        placements = {name: self.placement(name) for name in self._known() if name not in self.of_test}
        chosen = {qualified(self.module, name) for name in only}
        if chosen and chosen <= {scope for place in placements.values() for scope in place.scopes}:
            placements = {name: place for name, place in placements.items() if not chosen.isdisjoint(place.scopes)}
        self.of_class.update({name: UNPLANNED for name in only if name not in self.of_class})
        if not placements:
            return
        plan = self._run.order(
            {qualified(self.module, name): place for name, place in placements.items()}, module=self.module
        )
        for line in () if self._run.sweeps else headline(plan, workspace.settings, whole_classes=True):
            workspace.notify(f"{self.module}: {line}" if self.module else line)
        built = as_built(workspace, plan, lambda owner: self._discovery.dirties_context(split(owner)[1]))
        order = [split(name)[1] for name in built]
        failing = (name for name, record in workspace.state.records.items() if record.is_failing)
        self.at_risk.update(split(name)[1] for name in set(built).difference(plan.unaffected, failing))
        # Class files do not show JUnit's own order, so keeping it takes equal ranks.
        untreated = workspace.settings.order == "untreated" or (
            plan.cold and not plan.edits and workspace.settings.order == "smart" and not workspace.settings.pins
        )
        ranks = dict.fromkeys(placements, LEFT_OUT)
        ranks.update({name: UNPLANNED if untreated else rank for rank, name in enumerate(order, 1)})
        self.of_test.update(ranks)
        for name in sorted(ranks, key=ranks.__getitem__, reverse=True):
            self.of_class.update({split(scope)[1]: ranks[name] for scope in placements[name].scopes})

    def _known(self) -> list[str]:
        recorded = self._recorded()
        if self._workspace.settings.shard:
            # Shards must list the same tests, even if one of them has already added to the store.
            return [*(name for name in recorded if name in self._found), *self._found]
        # A suite class may run tests whose own classes come from a library.
        recorded = [
            name
            for name in recorded
            if top_level(name) in self._classes
            or self._outermost(name) in self._classes
            or not self.placement(name).scopes
        ]
        filtered_out = set(self._workspace.state.notes.filtered_out.get(self.module, ()))
        return [*recorded, *(name for name in self._found if name not in filtered_out)]

    def _recorded(self) -> list[str]:
        return [name for module, name in map(split, self._workspace.state.records) if module == self.module]

    def _unplanned(self, key: str) -> int:
        """A test that only JUnit could find is new, and so runs early, in one shard."""
        shard = self._workspace.settings.shard
        elsewhere = shard and zlib.crc32(key.encode(errors="replace")) % shard.of + 1 != shard.number
        return LEFT_OUT if elsewhere else UNPLANNED

    def _outermost(self, test: str) -> str:
        scopes = self.placement(test).scopes
        return split(scopes[0])[1] if scopes else top_level(test)

    def vanished(self) -> list[str]:
        """The recorded tests without a class that their runner no longer found, though it found others beside them."""
        entered = set(map(self._outermost, self.offered))
        unseen = (
            name for name in self._recorded() if name not in self.offered and top_level(name) not in self._classes
        )
        return [qualified(self.module, name) for name in unseen if self._outermost(name) in entered]

    def _retire(self) -> None:
        """Forget the tests whose method or class is gone."""
        removed = []
        shown = {found.source.path for found in self._classes.values()}
        elsewhere = {PurePosixPath(path).stem for path in self._workspace.files if path not in shown}
        for name in self._recorded():
            place = self._workspace.state.records[qualified(self.module, name)].placement
            owner = top_level(name)
            if owner in self._classes:
                gone = bool(place.unit) and name not in self._found
            elif not place.unit and self._outermost(name) in self._classes:
                gone = False  # It stands in a file that a suite class runs.
            else:  # It may belong to another test task, whose classes we have not been shown.
                gone = bool(place.scopes) and owner.rpartition(".")[2] not in elsewhere
            removed += [qualified(self.module, name)] if gone else []
        self._run.handle(events.TestsGone(removed))
