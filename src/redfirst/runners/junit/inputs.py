"""Give ids to the inputs that one JVM has reported: files, variables, jars, and classes that it reflected on."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model import signs
from redfirst.core.model.code import BEHAVIOUR_KIND, OUTSIDE, Unit
from redfirst.engine.events import InputRead
from redfirst.languages.jvm.classes import Class
from redfirst.languages.jvm.kept import ALWAYS, Kept
from redfirst.languages.jvm.layout import Folder
from redfirst.languages.jvm.probes import Probes
from redfirst.runners.junit.build import conditions, libraries
from redfirst.runners.junit.build.conditions import Conditions
from redfirst.runners.junit.programs import Programs
from redfirst.runners.junit.protocol.failures import units_in
from redfirst.runners.junit.protocol.frames import Stack
from redfirst.runners.junit.session import Session

# These list folders of classes only to find annotations.
SCANNERS = ("org.springframework.", "io.cucumber.", "org.junit.", "junit.", "org.testng.")
ANYONE = -1
"""Among the keepers of an input, and as the probe of a jar that has none."""
UNSEEN = 2**32 - 1
"""In place of the ids of inputs that could not be seen."""
WHOLES = {
    "VARIABLES": conditions.ALL_VARIABLES,
    "VARIABLE_NAMES": conditions.VARIABLE_NAMES,
    "PROPERTIES": conditions.ALL_PROPERTIES,
}

InputKind = Literal[
    "FILE", "FOLDER", "PATH", "VARIABLE", "VARIABLE_NAMES", "VARIABLES", "PROPERTY", "PROPERTIES",
    "LOADED", "CLASS", "MEMBERS", "CONSTANTS", "LIBRARY", "PROGRAM",
]  # fmt: skip


class Use(NamedTuple):
    kind: InputKind
    name: str
    """For a jar or a program, the number of its own probe."""
    entry: str
    """Within a jar."""
    lister: str
    """For a folder, the class that listed it."""
    probe: int
    keepers: Sequence[int]
    """The probes of the libraries that may keep what was read."""
    stack: Stack


class Inputs:
    def __init__(self, session: Session, classes: Mapping[str, Class], probes: Probes) -> None:
        self.uses: list[Use] = []
        self.jars: list[tuple[str, int]] = []
        """The path and the probe of each."""
        self.programs = Programs(session.workspace.root)
        self.conditions: Conditions | None = None
        self.folders: list[Folder] = []
        self.testing_since = float("inf")
        self.kept = Kept()
        self._session, self._classes, self._probes = session, classes, probes
        self._jar_ids = {ANYONE: BitMap([ALWAYS])}
        self._kept_classes: set[str] = set()

    def number(self, test_files: FrozenBitMap) -> None:
        """Tell the probes what each stands for. An engine reads `test_files` only for the tests that stand in them."""
        for path, probe in self.jars:
            ids = libraries.id_of(self._session.workspace, path)
            if probe == ANYONE:
                self.kept.add([ALWAYS], ids)
            else:
                self._jar_ids[probe] = ids
                self._probes.add_input(probe, ids)
        self._kept_classes = {use.name for use in self.uses if use.kind in ("MEMBERS", "CONSTANTS") and use.keepers}
        for use in self.uses:
            ids = self._ids_of(use)
            if test_files and not any(owner in self._classes for owner, _, _ in use.stack):
                ids = ids - test_files
            self._probes.add_input(use.probe, ids)
            if use.kind in ("CLASS", "MEMBERS", "CONSTANTS"):
                self._probes.add_initializing(use.probe, use.name)
            keepers = [each for probe in use.keepers for each in self._jar_ids[probe]]
            if use.kind not in ("MEMBERS", "CONSTANTS"):
                self.kept.add(keepers, ids)
            elif keepers and (found := self._classes.get(use.name)) and found.header >= 0:
                # What a library has learnt of a class is of use only to a test that has the class.
                self.kept.add(keepers, self._reflected(use.name, is_kept=True), found.source.ids[found.header])

    def behaviour(self, key: str) -> BitMap:
        self._session.workspace.set_file(key, BEHAVIOUR_KIND)
        return BitMap(
            self._session.workspace.set_units(key, BEHAVIOUR_KIND, lambda: [Unit(key, BEHAVIOUR_KIND)], False).ids
        )

    def _ids_of(self, use: Use) -> BitMap:
        match use.kind:
            case "FILE" | "FOLDER" | "PATH":
                return self._file(use)
            case "LOADED" | "CLASS":
                return self._probes.headers(use.name)
            case "MEMBERS" | "CONSTANTS":
                return self._reflected(use.name, is_kept=False)
            case "LIBRARY":
                return self._jar_ids[int(use.name)] - self._jar_ids[ANYONE]
            case "PROGRAM":
                return self._opened_by(int(use.name))
        name = WHOLES.get(use.kind) or conditions.PROPERTY * (use.kind == "PROPERTY") + use.name
        return BitMap([self.conditions.id_of(name) if self.conditions else UNSEEN])

    def _reflected(self, name: str, is_kept: bool) -> BitMap:
        """A serializer follows the types of the members, and keeps what it finds there too."""
        ids, names = BitMap(), [name]
        for found in (found for each in names for found in self._probes.lineage(each)):
            ids.update(found.source.ids[found.header : found.header + 2], *map(self._probes.headers, found.holds))
            names += (held for held in found.holds if is_kept and held in self._kept_classes and held not in names)
        return ids

    def _file(self, use: Use) -> BitMap:
        session, path = self._session, Path(use.name)
        is_on_class_path = any(path.is_relative_to(folder.path) for folder in self.folders)
        if use.kind == "PATH" or not path.exists():
            looked_for = session.resources.looked_for(path, self.folders)
            return BitMap(looked_for.ids if looked_for else ())
        if is_on_class_path and use.lister.startswith(SCANNERS) and use.lister not in self._classes:
            return self.behaviour(signs.SCANS)
        source = session.resources.used(use.name, use.entry, self.folders, self.testing_since)
        if source:
            readers = list(islice(units_in(use.stack, self._classes), 1))
            session.run.handle(InputRead(source.path, readers + [OUTSIDE] * bool(use.keepers and not use.lister)))
        return BitMap(source.ids[:1] if source else ())

    def _opened_by(self, program: int) -> BitMap:
        opened = self.programs.opened.get(program)
        if opened is None:
            return BitMap([UNSEEN])
        if program in self.programs.native:  # It lives as long as the JVM, whose own reads have been reported.
            own = {use.name for use in self.uses if use.kind in ("FILE", "FOLDER")}
            opened = {name for name in opened if name not in own and not name.endswith((".class", ".jar", "/"))}
        ids = BitMap(block for found in self._classes_in(opened) for block in found.source.ids)
        for name in (name for name in opened if not name.endswith(".class")):
            source = self._session.resources.used(name, "", self.folders, self.testing_since)
            ids.update(source.ids[:1] if source else ())
        return ids

    def _classes_in(self, files: set[str]) -> Iterator[Class]:
        """Another JVM may run any part of a class that it opens, or of a jar that the build has made."""
        packed = self._session.folders([name for name in files if name.endswith(".jar")])
        for folder, classes in self._session.classes.by_folder.items():
            for name, found in classes.items():
                if folder in packed or f"{folder.path}/{name.replace('.', '/')}.class" in files:
                    yield found
