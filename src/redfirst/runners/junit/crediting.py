"""Once a JVM has ended: turn its probes into what each of its tests depends on."""

import os
from collections.abc import Iterable
from pathlib import Path

from pyroaring import BitMap, FrozenBitMap

from redfirst.languages.jvm.classes import Class
from redfirst.languages.jvm.kept import ALWAYS
from redfirst.languages.jvm.layout import Folder
from redfirst.languages.jvm.probes import Probes
from redfirst.runners.junit.inputs import Inputs
from redfirst.runners.junit.protocol.frames import Events, Frame
from redfirst.runners.junit.session import Session

Key = tuple[str, str]
"""A test's module and name."""


class Crediting:
    def __init__(self, session: Session, classes: dict[str, Class]) -> None:
        self.probes = Probes(classes, session.workspace.settings.level == "method")
        self.inputs = Inputs(session, classes, self.probes)
        self.loaded: list[tuple[str, str, int, int]] = []
        self.entry_only: set[int] = set()
        """The probes that are their methods' only ones."""
        self.given: dict[str, FrozenBitMap] = {}
        """By module, what all of its tests depend on."""
        self.recorded_any = False
        self.contexts: dict[Key, BitMap] = {}
        """The probes of the shared contexts that each test uses."""
        self._session = session
        self._classes = classes

    def credited(self, events: Events) -> dict[Key, FrozenBitMap]:
        """Give each test what it ran, and what the classes, suites and contexts around it ran outside their tests."""
        self._number_classes()
        files = {owner: self._file_of(owner) for owner in {test.name.partition("#")[0] for test in events.tests}}
        self.inputs.number(FrozenBitMap().union(*files.values()))
        if not self.recorded_any:
            return {}
        outside = _hits_by_scope(events.scopes)
        tests: dict[Key, tuple[BitMap, set[Frame]]] = {}
        for test in events.tests:
            if test.hits is not None:
                tests.setdefault((test.module, test.name), (test.hits, set()))[1].update(test.scopes()[-1:])
        if self.probes.contexts:
            for key, (hits, scopes) in tests.items():
                around = (outside[each] for scope in scopes for each in scope.path)
                self.contexts[key] = hits.union(*around) & self.probes.contexts
        shared = {scope: self.probes.credited(outside[scope], [scope.name]) for scope in events.scopes}
        for scope in events.scopes:  # Outer ones come first.
            if scope.parent:
                shared[scope] = shared[scope].union(shared[scope.parent])
        ran = []
        for (module, name), (hits, scopes) in tests.items():
            owner = name.partition("#")[0]
            given = [self.given.get(module, FrozenBitMap()), files[owner]]
            ran.append(self.probes.credited(hits, [owner]).union(*given, *map(shared.__getitem__, scopes)))
        return dict(zip(tests, map(self.inputs.kept.added_to, self.probes.credit_makers(ran)), strict=True))

    def _file_of(self, owner: str) -> FrozenBitMap:
        """The input in which a test stands that has no class, such as a Cucumber scenario."""
        folders = [] if owner in self._classes else self.inputs.folders
        files = (str(place / owner) for each in folders for place in (each.path, each.root / each.module))
        file = next(filter(os.path.isfile, files), None)
        source = self._session.resources.used(file, "", folders, self.inputs.testing_since) if file else None
        return FrozenBitMap(source.ids[:1] if source else ())

    def _number_classes(self) -> None:
        session = self._session
        folders = {path: Folder(session.workspace.root, Path(path)) for path in {each[1] for each in self.loaded}}
        session.classes.see([folder for folder in folders.values() if folder not in session.classes.by_folder])
        known = [
            (session.classes.by_folder[folders[path]].get(name), checksum, base)
            for name, path, checksum, base in self.loaded
        ]
        self._classes.update({found.name: found for found, _, _ in known if found and found.name not in self._classes})
        for found, checksum, base in known:
            if found and found.checksum == checksum and base >= 0:
                self.probes.add_class(found, base, self.entry_only)
                self.recorded_any = True
            elif found:
                self.inputs.kept.add([ALWAYS], BitMap(found.source.ids))
                if base >= 0:
                    session.notice(f"{found.name} was compiled during the run, so every test counts as running it")


def _hits_by_scope(scopes: Iterable[Frame]) -> dict[Frame, BitMap]:
    """A class that is left and entered again, as under TestNG's priorities, is not set up again."""
    by_class: dict[object, BitMap] = {}
    found = {}
    for scope in scopes:
        found[scope] = by_class.setdefault((scope.parent, scope.name) if scope.name else scope, BitMap())
        found[scope] |= scope.hits or BitMap()
    return found
