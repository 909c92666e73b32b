"""One run's dealings with its JVMs: answer their questions as they come, then hand the run the results."""

import time
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from redfirst.jvm import cold_start, launch, resources
from redfirst.jvm.classes import Class, Classes
from redfirst.jvm.discovery import qualified, top_level
from redfirst.jvm.events import Frame
from redfirst.jvm.failures import trace
from redfirst.jvm.layout import Folder, folders_of
from redfirst.jvm.ranks import Ranks
from redfirst.jvm.toolchain import Agent
from redfirst.report.text import printable
from redfirst.run import Run

MOST_NOTICES = 10
JDK_NOTE = "jdk"
LIBRARIES_NOTE = "libraries"


class Session:
    """What all the JVMs of a run share."""

    def __init__(
        self, run: Run, agent: Agent, command: Sequence[str], earlier_texts: Mapping[str, bytes | None] | None = None
    ) -> None:
        self.run = run
        self.command = command
        self.classes = Classes(run, agent)
        self.ranks: dict[str, Ranks] = {}
        self.launches: dict[tuple[str, ...], launch.Launch] = {}
        self.failed: set[str] = set()
        self.interrupted = False
        self._began = time.monotonic()
        self._notices: set[str] = set()
        self._checked_files = False
        self._earlier_texts = earlier_texts or {}

    def settings(self) -> dict[str, object]:
        """What the agent must know before it connects."""
        settings = self.run.settings
        return {"root": self.run.root, "record": not settings.readonly, "fail_fast": settings.fail_fast}

    def folders(self, class_path: Sequence[str]) -> list[Folder]:
        return folders_of(self.run.root, class_path)

    def visible(self, class_path: Sequence[str]) -> dict[str, Class]:
        """The project's classes on a class path, as the build has just compiled them."""
        if not self._checked_files:
            self._checked_files = True
            resources.see_known(self.run)
        return self.classes.visible(self.folders(class_path))

    def ranks_for(self, names: Sequence[str], class_path: Sequence[str], classes: Mapping[str, Class]) -> Ranks:
        """The plan of the module that these tests or classes belong to."""
        homes = (classes[top_level(name)].folder for name in names if top_level(name) in classes)
        folders = self.folders(class_path)
        home = next((folder for folder in folders if folder.holds_tests), None) or next(homes, None)
        module = home.module if home else ""
        if module not in self.ranks:
            self._compare_libraries(module, class_path)
            if self._earlier_texts:
                cold_start.compare_with(self.run, self._earlier_texts)
            self.ranks[module] = Ranks(self.run, module, classes, _platform_settings(folders))
        self.ranks[module].learn(classes)
        return self.ranks[module]

    def announce(self, test: Frame, classes: Mapping[str, Class]) -> None:
        name = qualified(test.module, test.name)
        if not self.failed:
            head = f"first failure after {time.monotonic() - self._began:.1f} s: {printable(name)}"
            self.run.notify("\n  ".join([head, *map(printable, trace(test, classes))]))
        self.failed.add(name)

    def notice(self, text: str) -> None:
        """Say something once, however many JVMs have cause to."""
        if text not in self._notices:
            self._notices.add(text)
            if len(self._notices) <= MOST_NOTICES:
                self.run.notify(text)
            elif len(self._notices) == MOST_NOTICES + 1:
                self.run.notify("further notices are left out")

    def _compare_libraries(self, module: str, class_path: Sequence[str]) -> None:
        """After an upgrade any test may fail, and the core should not call that failure flaky."""
        jars = sorted({Path(entry).name for entry in class_path if entry.endswith(".jar")})
        digest = zlib.crc32(ascii([jar for jar in jars if not jar.startswith("surefire")]).encode())
        known = self.run.ledger.notes.setdefault(LIBRARIES_NOTE, {})
        self.run.unknown |= known.get(module, digest) != digest
        known[module] = digest

    def compare_jdk(self, module: str, version: str) -> None:
        known = self.run.ledger.notes.setdefault(JDK_NOTE, {})
        if known.get(module, version) != version:
            self.run.unknown = True
            self.notice(
                f"the JDK is now {version}, not {known[module]}, so a few unedited methods may count as changed"
            )
        known[module] = version


def _platform_settings(folders: Sequence[Folder]) -> dict[str, str]:
    """The JUnit Platform's own file, which may declare orders. The plan is often needed before JUnit reads it."""
    files: list[Path] = [folder.path / "junit-platform.properties" for folder in folders]
    lines = next((file.read_text("latin-1").splitlines() for file in files if file.is_file()), [])
    pairs = (line.replace(":", "=", 1).partition("=") for line in lines)
    return {key.strip(): value.strip() for key, _, value in pairs}
