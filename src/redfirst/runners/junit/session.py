"""One run's dealings with its JVMs: answer their questions as they come, then hand the run the results."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst.core.model.suite import Failure
from redfirst.core.triage.outcomes import is_same_failure
from redfirst.engine.run import Run
from redfirst.languages.jvm.classes import Class
from redfirst.languages.jvm.layout import Folder, folders_of
from redfirst.languages.jvm.toolchain import Agent
from redfirst.report.text import printable
from redfirst.runners.junit.build import cold_start, configuration, launch, libraries
from redfirst.runners.junit.build.class_files import Classes
from redfirst.runners.junit.build.resources import Resources
from redfirst.runners.junit.ordering.discovery import qualified, top_level
from redfirst.runners.junit.ordering.ranks import Ranks
from redfirst.runners.junit.protocol.failures import failure_of, trace
from redfirst.runners.junit.protocol.frames import Frame

MAX_NOTICES = 10
PYTEST_ONLY = ("early", "fold")


class Session:
    """What all the JVMs of a run share."""

    def __init__(
        self, run: Run, agent: Agent, command: Sequence[str], earlier_texts: Mapping[str, bytes | None] | None = None
    ) -> None:
        self.run = run
        self.workspace = run.workspace
        if not run.sweeps:
            run.begin()
        settings = run.workspace.settings
        for name in (name for name in PYTEST_ONLY if getattr(settings, name)):
            run.workspace.notify(f"the setting {name} has no effect on JUnit tests")
        self.command = command
        self.classes = Classes(run.workspace, agent)
        self.resources = Resources(run.workspace)
        self.built_from = configuration.fingerprint(run.workspace.root, command)
        self.ranks: dict[str, Ranks] = {}
        self.launches: dict[tuple[str, ...], launch.Launch] = {}
        self.failed: set[str] = set()
        self.has_new_failure = False
        self.first_failure_at: float | None = None
        self.interrupted = False
        self.did_not_compile = False
        self.records = not settings.readonly and not run.sweeps
        self.partial_sign: Path | None = None
        """The file that tells Gradle that tests were left out."""
        self._began = time.monotonic()
        self._notices: set[str] = set()
        self._checked_files = False
        self._class_paths: set[tuple[Folder, ...]] = set()
        self._earlier_texts = earlier_texts or {}

    def settings(self) -> dict[str, object]:
        """What the agent must know before it connects."""
        may_stop = self.workspace.settings.fail_fast or bool(self.run.sweeps)
        return {"root": self.workspace.root, "record": self.records, "fail_fast": may_stop}

    def folders(self, class_path: Sequence[str]) -> list[Folder]:
        return folders_of(self.workspace.root, class_path)

    def visible(self, class_path: Sequence[str]) -> dict[str, Class]:
        """The project's classes on a class path, as the build has just compiled them."""
        if not self._checked_files:
            self._checked_files = True
            self.resources.see_known()
            configuration.see(self.workspace, self.command)
        folders = self.folders(class_path)
        self.resources.see_folders(folders)
        return self.classes.visible(folders)

    def ranks_for(
        self, names: Sequence[str], class_path: Sequence[str], classes: Mapping[str, Class], jdk: str | None = None
    ) -> Ranks:
        """The plan of the module that these tests or classes belong to."""
        homes = (classes[top_level(name)].folder for name in names if top_level(name) in classes)
        folders = self.folders(class_path)
        home = next((folder for folder in folders if folder.holds_tests), None) or next(homes, None)
        module = home.module if home else ""
        if tuple(folders) not in self._class_paths:
            self._class_paths.add(tuple(folders))
            libraries.see(self.workspace, class_path, jdk)
        if module not in self.ranks:
            if self._earlier_texts:
                cold_start.compare_with(self.workspace, self._earlier_texts)
            self.ranks[module] = Ranks(self.run, module, classes, _platform_settings(folders))
        self.ranks[module].learn(classes)
        return self.ranks[module]

    def announce(self, test: Frame, classes: Mapping[str, Class]) -> None:
        name = qualified(test.module, test.name)
        record = self.workspace.state.records.get(name)
        if self.first_failure_at is None:
            self.first_failure_at = time.monotonic()
        failure = self.run.secrets.masked_in(failure_of(test, classes) or Failure())
        is_known = record and record.is_failing and is_same_failure(record.failure, failure)
        if not self.has_new_failure and not is_known:
            self.has_new_failure = True
            head = f"first failure after {time.monotonic() - self._began:.1f} s: {printable(name)}"
            self.workspace.notify("\n  ".join([head, *map(printable, trace(test, classes))]))
        self.failed.add(name)

    def notice(self, text: str) -> None:
        """Say something once, however many JVMs have cause to."""
        if text not in self._notices:
            self._notices.add(text)
            if len(self._notices) <= MAX_NOTICES:
                self.workspace.notify(text)
            elif len(self._notices) == MAX_NOTICES + 1:
                self.workspace.notify("further notices are left out")

    def applies_coverage_gate(self) -> bool:
        """A whole project's coverage cannot be judged from some of its tests."""
        if self.run.is_partial:
            self.notice("JaCoCo's coverage gate was not applied, since this run left tests out")
        return not self.run.is_partial

    def tell_if_partial(self) -> None:
        if self.partial_sign and self.run.is_partial:
            self.partial_sign.touch()

    def compare_jdk(self, module: str, version: str) -> None:
        if earlier := self.workspace.note_environment(f"jdk:{module}", version):
            self.notice(f"the JDK is now {version}, not {earlier}, so a few unedited methods may count as changed")


def _platform_settings(folders: Sequence[Folder]) -> dict[str, str]:
    """The JUnit Platform's own file, which may declare orders. The plan is often needed before JUnit reads it."""
    files: list[Path] = [folder.path / "junit-platform.properties" for folder in folders]
    lines = next((file.read_text("latin-1").splitlines() for file in files if file.is_file()), [])
    pairs = (line.replace(":", "=", 1).partition("=") for line in lines)
    return {key.strip(): value.strip() for key, _, value in pairs}
