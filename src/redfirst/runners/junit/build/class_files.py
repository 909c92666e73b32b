"""The project's compiled classes, as the core's sources: one for all the classes of each source file."""

import hashlib
import json
import os
import re
import subprocess
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from redfirst import tree
from redfirst.core.model.code import Unit, unit_from_row
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.languages.jvm.classes import Class
from redfirst.languages.jvm.layout import Folder
from redfirst.languages.jvm.sources import SourceFinder, with_lines
from redfirst.languages.jvm.toolchain import Agent
from redfirst.runners.junit.build.private import PrivateFiles

NESTED = re.compile(r"(?<=[^/])\$[^/]*$")
TEST_SOURCES = ("src/test/", "test/", "tests/")
JAVA_0 = 44


class Family(NamedTuple):
    folder: Folder
    path: str
    digest: str
    files: list[str]
    checksums: dict[str, int]


class Classes:
    """Shows the run each class folder once, when the build has compiled it."""

    def __init__(self, workspace: Workspace, agent: Agent) -> None:
        self._workspace = workspace
        self._agent = agent
        self._cache = PrivateFiles(workspace.root, writable=not workspace.settings.readonly)
        self.by_folder: dict[Folder, dict[str, Class]] = {}

    def visible(self, folders: Iterable[Folder]) -> dict[str, Class]:
        """The classes on a class path, by name. The first folder that has a name wins."""
        folders = list(folders)
        self.see([folder for folder in folders if folder not in self.by_folder])
        return {name: found for folder in reversed(folders) for name, found in self.by_folder[folder].items()}

    def see(self, folders: Sequence[Folder]) -> None:
        if not folders:
            return
        workspace = self._workspace
        families = [family for folder in folders for family in self._families(folder)]
        # A digest begins with its folder, so the rest of the project can be told from what is replaced.
        names = {folder.name for folder in folders}
        others = {path: s.digest for path, s in workspace.files.items() if s.digest.rpartition(":")[0] not in names}
        workspace.sync_files(others | {family.path: family.digest for family in families})
        cached = {folder: self._cache.read("classes", folder.name) or {} for folder in folders}
        stale = [f for f in families if f.digest not in cached[f.folder] or workspace.files[f.path].outline is None]
        outlines = dict(
            zip(
                (family.digest for family in stale),
                outlined(self._agent, [family.files for family in stale]),
                strict=True,
            )
        )
        facts: dict[Folder, dict[str, Any]] = {folder: {} for folder in folders}
        self.by_folder.update({folder: {} for folder in folders})
        for family in families:
            outline = outlines.get(family.digest) or {"classes": cached[family.folder][family.digest]}
            if "error" in outline:
                workspace.notify(
                    f"{family.path} cannot be read, so an edit to it affects every test: {outline['error']}"
                )
                continue
            facts[family.folder][family.digest] = outline["classes"]
            self._describe(family, outline)
        for folder in folders:
            if facts[folder].keys() != cached[folder].keys():
                self._cache.write("classes", folder.name, facts[folder])
            self._compare_target(folder)

    def _families(self, folder: Folder) -> Iterator[Family]:
        members: dict[str, list[str]] = {}
        start = len(os.path.join(folder.path, ""))
        for entry in tree.walk(folder.path, _is_package):
            if entry.name.endswith(".class") and not entry.name.endswith("-info.class"):
                name = entry.path[start:].removesuffix(".class").replace(os.sep, "/")
                members.setdefault(NESTED.sub("", name), []).append(name)
        finder = SourceFinder(folder)
        by_source: dict[str, dict[str, bytes]] = {}
        for top, names in sorted(members.items()):
            contents = {name: Path(f"{folder.path}/{name}.class").read_bytes() for name in sorted(names)}
            path = folder.source_of(top) or finder.source_of(top, next(iter(contents.values())))
            by_source.setdefault(path or f"{folder.name}/{top}.class".removeprefix("./"), {}).update(contents)
        for path, contents in by_source.items():
            digest = hashlib.blake2b(b"".join([self._agent.version.encode(), *contents.values()]), digest_size=10)
            files = [f"{folder.path}/{name}.class" for name in contents]
            checksums = {name.replace("/", "."): zlib.crc32(content) for name, content in contents.items()}
            yield Family(folder, path, f"{folder.name}:{digest.hexdigest()}", files, checksums)

    def _describe(self, family: Family, outline: dict[str, Any]) -> None:
        def units() -> list[Unit]:
            found = list(map(unit_from_row, outline.get("units", ())))
            return found if family.path.endswith(".class") else with_lines(found, self._workspace.root / family.path)

        under_test = self._is_under_test(family, outline["classes"])
        source = self._workspace.set_units(family.path, family.digest, units, under_test)
        for name, facts in outline["classes"].items():
            if name in family.checksums:  # Otherwise the file lies outside its package, and cannot be loaded.
                found = Class(name, family.folder, source, family.checksums[name], **facts)
                self.by_folder[family.folder][name] = found

    def _is_under_test(self, family: Family, classes: dict[str, Any]) -> bool:
        if chosen := self._workspace.settings.source:
            places = self._workspace.root / family.path, Path(family.files[0])
            return any(place.is_relative_to(source) for source in chosen for place in places)
        # Where one folder holds both, test code shows by its use of JUnit, or by where its source lies.
        mentioned = (
            name
            for facts in classes.values()
            for names in (facts["parents"], *facts["marked"].values())
            for name in names
        )
        uses_junit = any(name.startswith(("org.junit.", "junit.", "org.testng.")) for name in mentioned)
        return not (uses_junit or family.folder.holds_tests or family.path.startswith(TEST_SOURCES))

    def _compare_target(self, folder: Folder) -> None:
        now = max((found.target - JAVA_0 for found in self.by_folder[folder].values()), default=None)
        if now and (
            earlier := self._workspace.note_environment(f"target:{folder.name}", str(now), affects_tests=False)
        ):
            self._workspace.notify(
                f"{folder.name} is now compiled for Java {now}, not {earlier}, so unedited methods may count as changed"
            )


def outlined(agent: Agent, families: Sequence[Sequence[str]]) -> list[dict[str, Any]]:
    """The units and the facts of each group of class files."""
    if not families:
        return []
    request = "".join(json.dumps(files, separators=(",", ":")) + "\n" for files in families)
    done = subprocess.run(agent.command("redfirst.code.Outliner"), input=request.encode(), capture_output=True)
    # The user's JAVA_TOOL_OPTIONS may make the JVM print lines of its own.
    lines = [line for line in done.stdout.splitlines() if line.startswith(b"{")]
    if len(lines) != len(families):
        raise UserError(f"the classes could not be read: {done.stderr.decode(errors='replace')[:300].strip()}")
    return [json.loads(line) for line in lines]


def _is_package(folder: os.DirEntry[str]) -> bool:
    return not folder.name.startswith(".") and "-" not in folder.name and not folder.is_symlink()
