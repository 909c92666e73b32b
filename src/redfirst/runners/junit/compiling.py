"""Build a trial's variant as the build would: with javac where that gives the same classes, or else with the tool."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from redfirst.core.model.code import Unit, unit_from_row
from redfirst.core.proof.trials import Attempt
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import commands, layout, toolchain
from redfirst.runners.junit import replaying
from redfirst.runners.junit.build import configuration
from redfirst.runners.junit.build.class_files import JAVA_0, outlined
from redfirst.runners.junit.build.launch import Launch
from redfirst.worker.sandbox import Sandbox

PACKAGE = re.compile(rb"^\s*package\s+([\w.]+)\s*;", re.MULTILINE)
ENCODING = re.compile(r"""(?:sourceEncoding>|<encoding>|encoding\s*=\s*["'])([\w-]+)""")
PLACEHOLDER = re.compile(rb"\$\{[^}\n]+\}|@[\w.-]+@")
BUILD_FILES = ("pom.xml", ".gradle", ".gradle.kts", "gradle.properties", "build.xml", ".versions.toml")
OTHER_LANGUAGES = (".kt", ".groovy", ".scala")
# From JDK 23 on, javac runs annotation processors only if it is asked to. It has had the option since this one.
FIRST_WITH_PROC_FULL = 21
TOOL_SECONDS = 300

Made = Mapping[Path, bytes | None] | str
"""The new content of each product that differs, or the compiler's complaint."""


class Built(NamedTuple):
    problem: str = ""
    escape: str = ""
    """Why the classes may not be those that the build would make."""


class VariantBuilder:
    def __init__(self, workspace: Workspace, sandbox: Sandbox, agent: toolchain.Agent) -> None:
        self._workspace, self._sandbox, self._agent = workspace, sandbox, agent
        self._made: dict[object, Made] = {}
        self._is_as_built: dict[tuple[str, ...], bool] = {}

    def build(self, attempt: Attempt, launches: Sequence[Launch]) -> Built:
        """The variant's files are in place, and the launches have been moved into the sandbox."""
        if not attempt.variant:
            return Built()
        self._like, self._seconds = launches[0], attempt.seconds
        self._path = list(dict.fromkeys(entry for each in launches for entry in each.paths()))
        self._folders = layout.folders_of(self._sandbox.root, self._path)
        for folder in self._folders:
            self._sandbox.own_all(folder.path)
        edited = sorted({*attempt.variant, *attempt.edited}) if any(map(_is_java, attempt.variant)) else []
        sources = {name: home for name in filter(_is_java, edited) if (home := self._folder_of(name))}
        beyond = next((name for name, text in attempt.variant.items() if self._takes_the_tool(name, text)), "")
        beyond = beyond or ("" if self._javac_equals_the_build(sources) else next(iter(sources)))
        command = self._tool() if beyond else None
        key = tuple(sources), tuple(sorted(attempt.variant.items())), tuple(self._path)
        if key not in self._made:
            self._made[key] = self._by_tool(command, attempt, sources) if command else self._by_javac(attempt, sources)
        unbuilt = next((name for name in attempt.variant if name.endswith(BUILD_FILES)), "")
        escape = f"undoing {unbuilt} may change how the build starts its tests" if unbuilt else ""
        escape = escape or (f"trials cannot build {beyond} as the build does" if beyond and not command else "")
        if isinstance(made := self._made[key], str):
            return Built(made, escape)
        for file, content in made.items():
            file.unlink(missing_ok=True)
            if content is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
        return Built("", escape)

    def _takes_the_tool(self, name: str, text: bytes | None) -> bool:
        """The build may fill in a resource's placeholders as it copies it."""
        if name.endswith(OTHER_LANGUAGES):
            return True
        present = _content(self._workspace.root / name)
        copies = self._copies_of(name)
        has_new_placeholder = not set(PLACEHOLDER.findall(text or b"")) <= set(PLACEHOLDER.findall(present or b""))
        return any(has_new_placeholder or _content(copy) != present for copy in copies)

    def _javac_equals_the_build(self, sources: Mapping[str, layout.Folder]) -> bool:
        """Whether our call to javac makes the build's classes of the sources as they are now."""
        workspace = self._workspace
        present = tuple(name for name in sources if (workspace.root / name).is_file() and name in workspace.files)
        if present and present not in self._is_as_built:
            output = self._sandbox.temporary / "as built"
            complaint = self._javac([workspace.root / name for name in present], output)
            families: dict[str, list[str]] = {}
            for file in sorted(output.rglob("*.class")):
                families.setdefault(f"{file.parent}/{file.stem.partition('$')[0]}", []).append(str(file))
            outlines = outlined(self._agent, list(families.values()))
            ours = {_gist(unit_from_row(row)) for outline in outlines for row in outline.get("units", ())}
            theirs = {_gist(unit) for name in present for unit in workspace.files[name].units}
            self._is_as_built[present] = not complaint and theirs <= ours
        return self._is_as_built.get(present, True)

    def _by_javac(self, attempt: Attempt, sources: Mapping[str, layout.Folder]) -> Made:
        root, output = self._sandbox.root, self._sandbox.temporary / "classes"
        made: dict[Path, bytes | None] = dict.fromkeys(self._remove_classes(sources))
        made |= {copy: text for name, text in attempt.variant.items() for copy in self._copies_of(name)}
        files = {root / name: folder for name, folder in sources.items() if (root / name).is_file()}
        if files and (complaint := self._javac(list(files), output)):
            return complaint
        by_class = {output / _package(file) / file.stem: folder for file, folder in files.items()}
        by_package = {name.parent: folder for name, folder in by_class.items()}
        for file in output.rglob("*.class"):
            folder = by_class.get(file.with_name(file.stem.partition("$")[0])) or by_package.get(file.parent)
            made[(folder or next(iter(files.values()))).path / file.relative_to(output)] = file.read_bytes()
        return made

    def _by_tool(self, command: Sequence[str], attempt: Attempt, sources: Mapping[str, layout.Folder]) -> Made:
        sandbox = self._sandbox
        for folder in self._folders:
            sandbox.own_all(folder.path.parent)
        self._remove_classes(sources)
        for name, text in attempt.variant.items():
            for copy in self._copies_of(name):
                copy.unlink(missing_ok=True)
            if text is not None:
                (sandbox.root / name).touch()  # The tool skips a file that is older than its product.
        if complaint := self._run(command, Path(self._like.build_folder), TOOL_SECONDS):
            return complaint
        products = (file for file in sandbox.changed() if any(file.is_relative_to(f.path) for f in self._folders))
        return {file: _content(file) for file in products}

    def _tool(self) -> list[str] | None:
        """The command that compiles the copy. It fetches nothing, and leaves no daemon behind."""
        command = commands.compiling(self._like.build)
        if not command or not Path(self._like.build_folder).is_relative_to(self._sandbox.top):
            return None
        return [*command, "--offline", *["--no-daemon"] * (commands.tool_of(command) == "gradle")]

    def _javac(self, files: Sequence[Path], output: Path) -> str:
        output.mkdir()
        javac = shutil.which("javac", path=Path(self._like.java).parent) or toolchain.jdk_program("javac")
        words = ["-g", "-nowarn", "-implicit:none", "-sourcepath", str(output), "-d", str(output), *self._options()]
        words += ["-proc:full"] * (_release_of(Path(javac)) >= FIRST_WITH_PROC_FULL)
        words += ["-cp", os.pathsep.join(self._path), *map(str, files)]
        arguments = replaying.argument_file(self._sandbox.temporary / "javac", words)
        command = [javac, *(f"-J{option}" for option in toolchain.QUICK_START), arguments]
        return self._run(command, self._sandbox.root, self._seconds and self._seconds + replaying.START_SECONDS)

    def _options(self) -> list[str]:
        """A guess at the build's, from its files and from the classes that it made."""
        homes = (self._workspace.root / folder.name for folder in self._folders)
        classes = [file.read_bytes() for home in homes for file in home.rglob("*.class") if "-" not in file.stem]
        options = ["-parameters"] * any(b"MethodParameters" in content for content in classes)
        if classes:
            release = str(min(int.from_bytes(content[6:8]) for content in classes) - JAVA_0)
            options += ["-source", release, "-target", release]
        named = (found[1] for text in configuration.texts(self._workspace) if (found := ENCODING.search(text)))
        return options + (["-encoding", encoding] if (encoding := next(named, None)) else [])

    def _run(self, command: Sequence[str], folder: Path, seconds: float | None) -> str:
        """Returns the complaint, if there is one."""
        sandbox, log = self._sandbox, self._sandbox.temporary / "build.log"
        log.unlink(missing_ok=True)
        process = sandbox.launcher.start(sandbox.confined(command), folder, sandbox.variables(os.environ), log)
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        sandbox.launcher.kill(process.pid)
        if process.returncode == 0:
            return ""
        lines = log.read_text(errors="replace").replace(f"{sandbox.root}{os.sep}", "").splitlines()
        return next(
            (line for line in lines if re.search(r"error:|\.\w+:\[?\d|ERROR. Failed", line)), "it does not compile"
        )[:300]

    def _folder_of(self, source: str) -> layout.Folder | None:
        """The folder into which the build compiles a source. The store's digests begin with its name."""
        homes = {version.digest.rpartition(":")[0] for version in self._workspace.state.versions(source).values()}
        return next((folder for folder in self._folders if folder.name in homes), None)

    def _remove_classes(self, sources: Mapping[str, layout.Folder]) -> list[Path]:
        """Remove from the copy the class files that the build made of the working tree's sources."""
        files = {self._workspace.root / name: folder for name, folder in sources.items()}
        packages = {file: folder.path / _package(file) for file, folder in files.items() if file.is_file()}
        stale = [
            c for file, home in packages.items() for end in ("", "$*") for c in home.glob(f"{file.stem}{end}.class")
        ]
        for file in stale:
            file.unlink()
        return stale

    def _copies_of(self, name: str) -> list[Path]:
        """Where the build puts a resource."""
        if not (match := layout.RESOURCE.fullmatch(name)):
            return []
        module, source_set, inside = match.groups("")
        outputs = (
            f"{module}target/{'classes' if source_set == 'main' else 'test-classes'}",
            f"{module}build/resources/{source_set}",
        )
        return [folder.path / inside for folder in self._folders if folder.name in outputs]


def _is_java(name: str) -> bool:
    return name.endswith(".java")


def _gist(unit: Unit) -> tuple[str, int, int]:
    return unit.name, unit.version, unit.declaration


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _package(source: Path) -> str:
    found = PACKAGE.search(source.read_bytes())
    return found[1].decode().replace(".", "/") if found else ""


def _release_of(javac: Path) -> int:
    found = re.search(rb'JAVA_VERSION="(\d+)', _content(javac.resolve().parent.parent / "release") or b"")
    return int(found[1]) if found else 0
