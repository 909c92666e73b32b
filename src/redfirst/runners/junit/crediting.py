"""Once a JVM has ended: turn its probes into what each of its tests depends on."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model.code import OUTSIDE, Unit
from redfirst.engine.events import InputRead
from redfirst.languages.jvm import keys
from redfirst.languages.jvm.classes import Class
from redfirst.languages.jvm.layout import Folder
from redfirst.languages.jvm.probes import Probes, context_owner
from redfirst.runners.junit.protocol.failures import units_in
from redfirst.runners.junit.protocol.frames import Events, Frame, Stack
from redfirst.runners.junit.session import Session

TOOLS = ("org.apache.maven.", "org.apache.tools.ant.", "org.codehaus.plexus.", "org.gradle.")
RUNNERS = ("org.junit.", "junit.", "org.testng.")
# These list folders of classes only to find annotations.
SCANNERS = ("org.springframework.", "io.cucumber.")
# Frames that only pass a file on. Anything else between a file and the project's code may keep what it read.
PLAIN_READERS = re.compile(r"(java|jdk|sun|redfirst|kotlin|groovy)\.(?!.*(ResourceBundle|ServiceLoader|logging))")

Key = tuple[str, str]
"""A test's module and name."""


class FileUse(NamedTuple):
    path: str
    entry: str
    """Within a jar."""
    lister: str
    """For a folder, the class that listed it."""
    probe: int
    stack: Stack


class Crediting:
    def __init__(self, session: Session, classes: dict[str, Class]) -> None:
        self.probes = Probes(classes, session.workspace.settings.level == "method")
        self.loaded: list[tuple[str, str, int, int]] = []
        self.files: list[FileUse] = []
        self.folders: list[Folder] = []
        self.libraries: dict[str, FrozenBitMap] = {}
        """By module."""
        self.testing_since = float("inf")
        self.recorded_any = False
        self.contexts: dict[Key, BitMap] = {}
        """The probes of the shared contexts that each test uses."""
        self._session = session
        self._classes = classes
        self._kept = BitMap()
        """The probes of the files that a library read, and may have kept."""

    def credited(self, events: Events) -> dict[Key, FrozenBitMap]:
        """Give each test what it ran, and what the classes, suites and contexts around it ran outside their tests."""
        self._number_classes()
        for use in self.files:
            self._number_file(use)
        if not self.recorded_any:
            return {}
        outside = _hits_by_scope(events.scopes)
        tests: dict[Key, tuple[BitMap, set[Frame]]] = {}
        for test in events.tests:
            if test.hits is not None:
                tests.setdefault((test.module, test.name), (test.hits, set()))[1].update(test.scopes()[-1:])
        if self.probes.contexts:
            for key, (hits, scopes) in tests.items():
                self._share_with_contexts(key, hits.union(*(outside[each] for s in scopes for each in s.path)))
        shared = {scope: self.probes.credited(outside[scope], [scope.name]) for scope in events.scopes}
        for scope in events.scopes:  # Outer ones come first.
            if scope.parent:
                shared[scope] = shared[scope].union(shared[scope.parent])
        ran = {}
        files = {owner: self._file_of(owner) for owner in {name.partition("#")[0] for _, name in tests}}
        for (module, name), (hits, scopes) in tests.items():
            owner = name.partition("#")[0]
            given = [self.libraries.get(module, FrozenBitMap()), files[owner]]
            ran[module, name] = self.probes.credited(hits, [owner]).union(*given, *map(shared.__getitem__, scopes))
        return ran

    def _share_with_contexts(self, test: Key, hits: BitMap) -> None:
        """A template is read for the first test that wants it, and the context keeps it for the others."""
        self.contexts[test] = hits & self.probes.contexts
        for probe in self.contexts[test]:
            self.probes.add_shared(context_owner(probe), hits & self._kept)

    def _file_of(self, owner: str) -> FrozenBitMap:
        """The input in which a test stands that has no class, such as a Cucumber scenario."""
        folders = [] if owner in self._classes else self.folders
        files = (str(place / owner) for each in folders for place in (each.path, each.root / each.module))
        file = next(filter(os.path.isfile, files), None)
        source = self._session.resources.used(file, "", folders, self.testing_since) if file else None
        return FrozenBitMap(source.ids[:1] if source else ())

    def _number_classes(self) -> None:
        session = self._session
        folders = {path: Folder(session.workspace.root, Path(path)) for path in {each[1] for each in self.loaded}}
        for name, path, checksum, base in self.loaded:
            folder = folders[path]
            if folder not in session.classes.by_folder:
                session.classes.see([folder])
            found = session.classes.by_folder[folder].get(name)
            if found and found.checksum == checksum:
                self._classes.setdefault(name, found)
                self.probes.add_class(found, base)
                self.recorded_any = True
            elif found:
                session.notice(f"{name} was compiled again during the run, so it is not recorded")

    def _number_file(self, use: FileUse) -> None:
        session, owners = self._session, [owner for owner, _, _ in use.stack]
        if _is_the_tools_own(owners, self._classes) or use.lister.startswith(TOOLS):
            return
        is_on_class_path = any(Path(use.path).is_relative_to(folder.path) for folder in self.folders)
        if is_on_class_path and use.lister.startswith((*SCANNERS, *RUNNERS)) and use.lister not in self._classes:
            session.workspace.set_file(keys.SCANS, "habit")
            habit = session.workspace.set_units(keys.SCANS, "habit", lambda: [Unit(keys.SCANS, "habit")], False)
            self.probes.add_file(use.probe, habit.ids[0])
        elif source := session.resources.used(use.path, use.entry, self.folders, self.testing_since):
            self.probes.add_file(use.probe, source.ids[0])
            readers = list(islice(units_in(use.stack, self._classes), 1))
            between = takewhile(lambda owner: owner not in self._classes, owners)
            if not use.lister and not all(map(PLAIN_READERS.match, between)):
                self._kept.add(use.probe)
                readers.append(OUTSIDE)
            session.run.handle(InputRead(source.path, readers))


def _hits_by_scope(scopes: Iterable[Frame]) -> dict[Frame, BitMap]:
    """A class that is left and entered again, as under TestNG's priorities, is not set up again."""
    by_class: dict[object, BitMap] = {}
    found = {}
    for scope in scopes:
        found[scope] = by_class.setdefault((scope.parent, scope.name) if scope.name else scope, BitMap())
        found[scope] |= scope.hits or BitMap()
    return found


def _is_the_tools_own(stack: Sequence[str], classes: Mapping[str, Class]) -> bool:
    """Without forks, the build's other steps run in the same JVM."""
    is_of_a_test = any(owner in classes or owner.startswith(RUNNERS) for owner in stack)
    return not is_of_a_test and any(owner.startswith(TOOLS) for owner in stack)
