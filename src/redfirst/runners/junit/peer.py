"""Our side of the talk with one JVM of a run."""

import time
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from pyroaring import BitMap, FrozenBitMap

from redfirst.engine.events import InputRead
from redfirst.languages.jvm.classes import Class
from redfirst.languages.jvm.layout import Folder
from redfirst.languages.jvm.probes import Probes
from redfirst.runners.junit.build import launch, resources
from redfirst.runners.junit.ordering.discovery import qualified
from redfirst.runners.junit.ordering.ranks import Ranks
from redfirst.runners.junit.protocol.failures import units_in
from redfirst.runners.junit.protocol.frames import EXITED, Events, Frame, Stack
from redfirst.runners.junit.session import Session


class Follower(Protocol):
    """Someone who wants to hear of tests as they run."""

    def began(self, session: Session, test: str) -> None: ...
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
        self.recorded_any = False
        self._session = session
        self._job = job
        self._follower = follower
        self._launch: launch.Launch | None = None
        self._jdk = ""
        self._visible: dict[str, Class] = {}
        """The classes of the module being tested. Without forks, one JVM tests many."""
        self._ranks: Ranks | None = None
        self._loaded: list[tuple[str, str, int, int]] = []
        self._files: list[tuple[str, str, int, Stack]] = []
        self._probes = Probes(self.classes, session.workspace.settings.level == "method")
        self._folders: list[Folder] = []
        self._testing_since = float("inf")
        self._handlers: dict[str, Callable[..., object]] = {
            "folders": lambda entry: [str(folder.path) for folder in self._session.folders([entry])],
            "class": lambda name, folder, checksum, base: self._loaded.append((name, folder, checksum, base)),
            "file": lambda path, entry, probe, stack: self._files.append((path, entry, probe, stack)),
            "shared": self._probes.add_shared,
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
        if self._follower and operation == "test":
            self._follower.began(self._session, qualified(self.events.module, fields["name"]))
        self.events.receive(operation, fields)
        return None

    def close(self) -> None:
        self.ended = time.time()
        session = self._session
        # Gradle's own --fail-fast kills its workers, which is no fault of the tests that they were running.
        stopped = session.interrupted or "--fail-fast" in session.command
        for frame in self.events.close(None if stopped else EXITED):
            if not stopped and frame.name:
                session.notice(f"the test JVM ended during {frame.name}; tests that it did not reach stay pending")
        if self.events.tests and not session.workspace.settings.readonly:
            self._number_probes()
            self._credit()

    def _failed(self, test: Frame) -> None:
        self._session.announce(test, self.classes)
        if self._follower:
            self._follower.failed(self._session, test, self.classes)

    def _launched(self, seen: dict[str, Any]) -> None:
        self._launch = launch.captured(self._session.workspace.root, self._session.command, seen)
        self._ranks = None
        self._jdk = seen["jdk"]
        self._folders += self._session.folders(self._launch.class_path)
        self._visible = self._session.visible(self._launch.class_path)
        self.classes.update(self._visible)
        self._testing_since = min(self._testing_since, time.time())

    def _order_classes(self, names: list[str], class_path: list[str], complete: bool) -> list[int]:
        ranks = self._session.ranks_for(names, class_path, self._session.visible(class_path))
        return ranks.order_classes(names, complete)

    def _rank_tests(self, names: list[str], whole: bool, parameters: dict[str, str] | None) -> dict[str, Any]:
        """`parameters` are the JUnit Platform's, or None under another runner."""
        if self._launch is None:
            raise ValueError("its agent asked for an order before it said how the JVM was started")
        session = self._session
        ranks = self._ranks = self._ranks or session.ranks_for(names, self._launch.class_path, self._visible)
        self.events.module = ranks.module
        session.compare_jdk(ranks.module, self._jdk)
        if parameters is not None:
            self._launch = self._launch._replace(platform=True, parameters=self._launch.parameters | parameters)
        session.launches[tuple(self._launch.class_path)] = self._launch._replace(module=ranks.module)
        answer = ranks.rank_tests(names, whole, parameters or {})
        return {"ranks": answer, "sort_classes": not ranks.keeps_class_order}

    def _stop(self, names: list[str]) -> bool:
        """Under --fail-fast. A build may still rerun a failure, to see whether it is flaky."""
        failed = self._session.failed
        again = len(names) == 1 and qualified(self.events.module, names[0]) in failed
        return bool(failed) and not again

    def _number_probes(self) -> None:
        session = self._session
        for name, path, checksum, base in self._loaded:
            folder = Folder(session.workspace.root, Path(path))
            if folder not in session.classes.by_folder:
                session.classes.see([folder])
            found = session.classes.by_folder[folder].get(name)
            if found and found.checksum == checksum:
                self.classes.setdefault(name, found)
                self._probes.add_class(found, base)
                self.recorded_any = True
            elif found:
                session.notice(f"{name} was compiled again during the run, so it is not recorded")
        for path, entry, probe, stack in self._files:
            if source := resources.opened(session.workspace, path, entry, self._folders, self._testing_since):
                self._probes.add_file(probe, source.ids[0])
                session.run.handle(InputRead(source.path, list(islice(units_in(stack, self.classes), 1))))

    def _credit(self) -> None:
        """Give each test what it ran, and what the classes and suites around it ran outside their tests."""
        shared = {scope: self._probes.credited(scope.hits or BitMap(), [scope.name]) for scope in self.events.scopes}
        for scope in self.events.scopes:  # Outer ones come first.
            if scope.parent:
                shared[scope] = shared[scope].union(shared[scope.parent])
        tests: dict[tuple[str, str], tuple[BitMap, set[Frame]]] = {}
        for test in self.events.tests:
            if test.hits is not None and self.recorded_any:
                tests.setdefault((test.module, test.name), (test.hits, set()))[1].update(test.scopes()[-1:])
        for (module, name), (hits, scopes) in tests.items():
            own = self._probes.credited(hits, [name.partition("#")[0]])
            self.ran[module, name] = own.union(*map(shared.__getitem__, scopes))
