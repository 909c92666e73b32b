"""The `Tester` for JUnit: it swaps the variant's classes into a copy of the built project, and starts a JVM there."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from redfirst.core.model.suite import Result
from redfirst.core.proof.trials import Attempt, Observation, TrialsEnded
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.languages.jvm import layout, toolchain
from redfirst.runners.junit import replaying
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.trials import by_launch, placements
from redfirst.worker.sandbox import Sandbox

PACKAGE = re.compile(rb"^\s*package\s+([\w.]+)\s*;", re.MULTILINE)
BUILD_FILES = ("pom.xml", ".gradle", ".gradle.kts", "gradle.properties", "build.xml", ".versions.toml")
OTHER_LANGUAGES = (".kt", ".groovy", ".scala")


class JunitTester:
    def __init__(self, workspace: Workspace, sandbox: Sandbox, launches: Sequence[Launch] = ()) -> None:
        """Without `launches`, the JVMs start as they did in the last build that was saved."""
        self._launches = launches
        self._workspace = workspace
        self._sandbox = sandbox
        self._agent = toolchain.agent(workspace.settings.asm, (), workspace.notify)
        self._compiled: dict[object, dict[Path, bytes] | str] = {}

    def run(self, attempt: Attempt) -> Observation:
        started = time.monotonic()
        self._sandbox.show(attempt.variant, attempt.executable)
        try:
            homes = by_launch(self._workspace, attempt.tests, self._launches)
            parts = [(home.moved(self._sandbox.root), tests) for home, tests in homes]
            if attempt.variant and (problem := self._build(attempt, [home for home, _ in parts])):
                return Observation(trouble="did not load", message=problem)
        except UserError as error:
            raise TrialsEnded(str(error)) from None
        results: dict[str, Result] = {}
        observation = Observation(results, escape=_beyond_javac(attempt.variant))
        for home, tests in parts:
            replayed = self._replay(home, tests, attempt.seconds)
            results.update((result.name, result) for result in replayed.results if result.name != replayed.stopped_in)
            if replayed.timed_out or replayed.stopped_in:
                observation = observation._replace(trouble="hung" if replayed.timed_out else "crashed")
                break
        return observation._replace(seconds=time.monotonic() - started)

    def _replay(self, home: Launch, tests: Sequence[str], seconds: float | None) -> replaying.Replayed:
        known, records = placements(self._workspace, tests), self._workspace.state.records
        is_brief = sum(records[name].duration or 0 for name in known) < toolchain.BRIEF_SECONDS
        options = toolchain.QUICK_START[:is_brief]
        return replaying.run_tests(self._sandbox, self._agent, home, tests, known, seconds, options)

    def _build(self, attempt: Attempt, launches: Sequence[Launch]) -> str:
        """Do for the variant's files what the build would do. Returns the compiler's complaint, if it has one."""
        root = self._sandbox.root
        path = list(dict.fromkeys(entry for each in launches for entry in each.paths()))
        folders = layout.folders_of(root, path)
        for each in folders:
            self._sandbox.own_all(each.path)
        sources: dict[str, layout.Folder] = {}
        for name in sorted({*attempt.variant, *attempt.edited}):
            if not name.endswith(".java"):
                if name in attempt.variant:
                    _copy_resource(root, name, folders)
            elif folder := self._folder_of(name, folders):
                sources[name] = folder
        if not any(name in attempt.variant for name in sources):
            return ""
        key = tuple(sorted(sources)), tuple(item for item in sorted(attempt.variant.items()) if item[0] in sources)
        stale = [file for name, folder in sources.items() for file in self._classes_of(name, folder)]
        for file in stale:
            file.unlink(missing_ok=True)
        if key not in self._compiled:
            self._compiled[key] = self._compile(sources, path, launches[0], attempt.seconds)
        if isinstance(made := self._compiled[key], str):
            return made
        for file, content in made.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return ""

    def _folder_of(self, source: str, folders: Sequence[layout.Folder]) -> layout.Folder | None:
        """The folder into which the build compiles a source. The store's digests begin with its name."""
        homes = {version.digest.rpartition(":")[0] for version in self._workspace.state.versions(source).values()}
        return next((folder for folder in folders if folder.name in homes), None)

    def _classes_of(self, source: str, folder: layout.Folder) -> list[Path]:
        """The class files that the build made of the working tree's source."""
        file = self._workspace.root / source
        package = folder.path / _package(file) if file.is_file() else None
        return [*package.glob(f"{file.stem}.class"), *package.glob(f"{file.stem}$*.class")] if package else []

    def _compile(
        self, sources: dict[str, layout.Folder], path: Sequence[str], like: Launch, seconds: float | None
    ) -> dict[Path, bytes] | str:
        sandbox = self._sandbox
        files = {sandbox.root / name: folder for name, folder in sources.items() if (sandbox.root / name).is_file()}
        if not files:
            return {}
        output, log, arguments = (
            sandbox.temporary / "classes",
            sandbox.temporary / "javac.log",
            sandbox.temporary / "javac",
        )
        output.mkdir()
        javac = shutil.which("javac", path=Path(like.java).parent) or toolchain.jdk_program("javac")
        words = ["-g", "-nowarn", "-implicit:none", "-encoding", _encoding(files), "-sourcepath", str(output)]
        words += ["-cp", os.pathsep.join(path), "-d", str(output), *map(str, files), *self._options(sources.values())]
        command = [
            javac,
            *(f"-J{option}" for option in toolchain.QUICK_START),
            replaying.argument_file(arguments, words),
        ]
        process = sandbox.launcher.start(sandbox.confined(command), sandbox.root, os.environ, log)
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds and seconds + replaying.START_SECONDS)
        sandbox.launcher.kill(process.pid)
        if process.returncode:
            lines = log.read_text(errors="replace").replace(f"{sandbox.root}{os.sep}", "").splitlines()
            return next((line for line in lines if "error" in line), "javac failed")[:300]
        by_class = {output / _package(file) / file.stem: folder for file, folder in files.items()}
        by_package = {name.parent: folder for name, folder in by_class.items()}
        made = {}
        for file in output.rglob("*.class"):
            folder = by_class.get(file.with_name(file.stem.partition("$")[0])) or by_package.get(file.parent)
            made[(folder or next(iter(files.values()))).path / file.relative_to(output)] = file.read_bytes()
        return made

    def _options(self, folders: Collection[layout.Folder]) -> list[str]:
        """Keep parameters' names if the build does: frameworks read them."""
        classes = (file for folder in set(folders) for file in folder.path.rglob("*.class"))
        return ["-parameters"] if any(b"MethodParameters" in file.read_bytes() for file in classes) else []


def _package(source: Path) -> str:
    found = PACKAGE.search(source.read_bytes())
    return found[1].decode().replace(".", "/") if found else ""


def _encoding(sources: Collection[Path]) -> str:
    try:
        for source in sources:
            source.read_text("utf-8")
    except UnicodeDecodeError:
        return "ISO-8859-1"
    return "UTF-8"


def _copy_resource(root: Path, name: str, folders: Sequence[layout.Folder]) -> None:
    if not (match := layout.RESOURCE.fullmatch(name)):
        return
    module, source_set, inside = match.groups("")
    outputs = (
        f"{module}target/{'classes' if source_set == 'main' else 'test-classes'}",
        f"{module}build/resources/{source_set}",
    )
    for copy in (folder.path / inside for folder in folders if folder.name in outputs):
        copy.unlink(missing_ok=True)
        if (root / name).is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(root / name, copy)


def _beyond_javac(variant: Collection[str]) -> str:
    unbuilt = (name for name in variant if name.endswith((*BUILD_FILES, *OTHER_LANGUAGES)))
    return next((f"undoing {name} takes the build tool, which trials do not run" for name in unbuilt), "")
