"""Our side of the talk with one JVM of a run."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from pyroaring import FrozenBitMap

from redfirst.core.model.signs import UNSEEN_FILES
from redfirst.core.model.suite import Outcome, Result
from redfirst.engine.events import Began, Ended
from redfirst.languages.jvm.classes import Class
from redfirst.languages.jvm.kept import ALWAYS
from redfirst.runners.junit.build import launch, libraries
from redfirst.runners.junit.build.conditions import OPTIONS, Conditions
from redfirst.runners.junit.crediting import Crediting
from redfirst.runners.junit.inputs import UNSEEN, Use
from redfirst.runners.junit.ordering.discovery import qualified
from redfirst.runners.junit.ordering.ranks import Ranks
from redfirst.runners.junit.protocol.failures import failure_of
from redfirst.runners.junit.protocol.frames import EXITED, Events, Frame
from redfirst.runners.junit.session import Session
from redfirst.worker.recipe import SWEEP_SECONDS_AFTER_A_FAILURE


class Follower(Protocol):
    """Someone who wants to hear of tests as they run."""

    def began(self, session: Session, test: str) -> None: ...
    def ended(self, session: Session, test: str, is_skipped: bool) -> None: ...
    def failed(self, session: Session, test: Frame, classes: Mapping[str, Class]) -> None: ...


class Jvm:
    def __init__(
        self, session: Session, job: dict[str, Any] | None = None, module: str = "", follower: Follower | None = None
    ) -> None:
        """A JVM that replays has a `job`, and its `module` is known beforehand."""
        self.classes: dict[str, Class] = {}
        self.events = Events(self._failed)
        self.events.module = module
        self.ran: dict[tuple[str, str], FrozenBitMap] = {}
        """What each test ran, by module and name, once the JVM has ended."""
        self.began = time.time()
        self.ended = float("inf")
        self.crediting = Crediting(session, self.classes)
        self.starts: dict[int, tuple[float, int]] = {}
        """By a context's probe, the seconds that its start took and the number of its beans."""
        self._inputs = self.crediting.inputs
        self._session = session
        self._job = job
        self._follower = follower
        self._launch: launch.Launch | None = None
        self._jdk = ""
        self._visible: dict[str, Class] = {}
        """The classes of the module being tested. Without forks, one JVM tests many."""
        self._ranks: Ranks | None = None
        self._handlers: dict[str, Callable[..., object]] = {
            "folders": lambda entry: [str(folder.path) for folder in self._session.folders([entry])],
            "class": lambda name, folder, checksum, base: self.crediting.loaded.append((name, folder, checksum, base)),
            "entry_only": lambda probes: self.crediting.entry_only.update(probes),
            "library": lambda path, probe: self._inputs.jars.append((path, probe)),
            "input": lambda **use: self._inputs.uses.append(Use(**use)),
            "incomplete": lambda: self._inputs.kept.add([ALWAYS], FrozenBitMap([UNSEEN])),
            "program": self._inputs.programs.begin,
            "program_ended": self._inputs.programs.end,
            "coverage_gate": session.applies_coverage_gate,
            "shared": self.crediting.probes.add_shared,
            "context": self._context,
            "compile_error": lambda: setattr(session, "did_not_compile", True),
            "notice": self._session.notice,
            "launch": self._launched,
            "order_classes": self._order_classes,
            "rank_tests": self._rank_tests,
            "stop": self._stop,
            "job": lambda: self._job,
        }

    def receive(self, operation: str, fields: dict[str, Any]) -> object:
        if operation in self._handlers:
            return self._handlers[operation](**fields)
        if operation == "test":
            self._inputs.programs.drain()
            name = qualified(self.events.module, fields["name"])
            self._session.run.handle(Began(name))
            if self._follower:
                self._follower.began(self._session, name)
        ending = self.events.open.get(fields["number"]) if operation == "end" and fields["finished"] else None
        self.events.receive(operation, fields)
        if ending and ending.is_test and not ending.thrown:
            self._tell_end(ending)
        ending = self.events.tests[-1] if operation == "skipped" else ending
        if ending and ending.is_test and self._follower:
            self._follower.ended(self._session, qualified(ending.module, ending.name), ending.skipped)
        return None

    def _tell_end(self, test: Frame) -> None:
        outcome: Outcome = "failed" if test.thrown else "skipped" if test.skipped else "passed"
        result = Result(qualified(test.module, test.name), outcome, test.seconds, None, failure_of(test, self.classes))
        self._session.run.handle(Ended(result))

    def close(self) -> None:
        self.ended = time.time()
        self._inputs.programs.close()
        session = self._session
        # Gradle's own --fail-fast kills its workers, which is no fault of the tests that they were running.
        stopped = session.interrupted or "--fail-fast" in session.command
        for frame in self.events.close(None if stopped else EXITED):
            if not stopped and frame.name:
                session.notice(f"the test JVM ended during {frame.name}; tests that it did not reach stay pending")
        if self.events.tests and session.records:
            self.ran = self.crediting.credited(self.events)

    def _failed(self, test: Frame) -> None:
        self._session.announce(test, self.classes)
        self._tell_end(test)
        if self._follower:
            self._follower.failed(self._session, test, self.classes)

    def _launched(self, seen: dict[str, Any]) -> None:
        self._launch = launch.captured(self._session.workspace.root, self._session.command, seen)
        self._ranks = None
        self._jdk = seen["jdk"]
        session, inputs = self._session, self._inputs
        folders = session.folders(self._launch.class_path)
        inputs.folders += folders
        self._visible = session.visible(self._launch.class_path)
        self.classes.update(self._visible)
        inputs.testing_since = min(inputs.testing_since, time.time())
        module = next((folder.module for folder in folders if folder.holds_tests), "")
        # The hooks see a class loader look into a folder, but not into a jar or a module.
        is_packed = session.folders([entry for entry in self._launch.class_path if entry.endswith(".jar")])
        is_modular = any(word.startswith(launch.MODULE_ARGUMENTS) for word in self._launch.arguments)
        if is_packed or is_modular or seen["hooked_late"]:
            inputs.kept.add([ALWAYS], inputs.behaviour(UNSEEN_FILES))
        inputs.conditions = Conditions(session.workspace, module, self._launch, seen)
        if inputs.conditions.see(is_of_build=not self._job) and module in session.ranks and not self._job:
            session.ranks[module].reconsider()
        if self._job:
            self._note_given()

    def _note_given(self) -> None:
        options = [self._inputs.conditions.id_of(OPTIONS)] if self._inputs.conditions else []
        self.crediting.given[self.events.module] = FrozenBitMap(
            [*libraries.id_of_jdk(self._session.workspace), *options]
        )

    def _context(self, probe: int, nanos: int = 0, beans: int = 0, types: Sequence[str] = ()) -> None:
        """Reported as its start begins, and again with the figures if that ends well."""
        if probe >= 0:
            self.crediting.probes.add_context(probe, types)
        if beans:
            self.starts[probe] = nanos / 1e9, beans

    def _order_classes(self, names: list[str], class_path: list[str], complete: bool, jdk: str) -> list[int]:
        ranks = self._session.ranks_for(names, class_path, self._session.visible(class_path), jdk)
        answer = ranks.order_classes(names, complete)
        self._session.tell_if_partial()
        return answer

    def _rank_tests(
        self, names: list[str], whole: bool, parameters: dict[str, str] | None, owner: str
    ) -> dict[str, Any]:
        """`parameters` are the JUnit Platform's, or None under another runner. `owner` has declared the order."""
        if self._launch is None:
            raise ValueError("its agent asked for an order before it said how the JVM was started")
        session = self._session
        if self._ranks is None:
            self._ranks = session.ranks_for(names, self._launch.class_path, self._visible, self._jdk)
            self.events.module = self._ranks.module
            self._note_given()
            session.compare_jdk(self._ranks.module, self._jdk)
        ranks = self._ranks
        self._launch = self._launch.with_parameters(parameters)
        session.launches[tuple(self._launch.class_path)] = self._launch._replace(module=ranks.module)
        answer = ranks.rank_tests(names, whole, parameters or {}, owner)
        session.tell_if_partial()
        return {"ranks": answer, "sort_classes": not ranks.keeps_class_order}

    def _stop(self, names: list[str]) -> bool:
        """Under --fail-fast, or in a sweep. A build may still rerun a failure, to see whether it is flaky."""
        session = self._session
        if not session.failed or (len(names) == 1 and qualified(self.events.module, names[0]) in session.failed):
            return False
        if session.run.sweeps:
            return time.monotonic() > (session.first_failure_at or 0) + SWEEP_SECONDS_AFTER_A_FAILURE
        # A known failure must not hide a new one.
        return session.has_new_failure or not self._ranks or self._ranks.at_risk.isdisjoint(names)
