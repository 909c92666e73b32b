"""The standby process for JUnit. It serves one run: the build compiles, and JVMs that are waiting run the tests.

Where we cannot tell what the build would do, as after an edit to its files, the build runs the tests itself.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from redfirst import settings
from redfirst.engine.run import Run
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.languages.jvm import commands, toolchain
from redfirst.languages.jvm.layout import LANGUAGES
from redfirst.runners.junit import replaying, runner
from redfirst.runners.junit.ordering.discovery import qualified, split, top_level
from redfirst.runners.junit.ordering.ranks import LEFT_OUT
from redfirst.runners.junit.peer import Jvm
from redfirst.runners.junit.session import Session
from redfirst.runners.junit.watch.modules import BuiltModule, learned
from redfirst.runners.junit.watch.recipe import describes_build
from redfirst.runners.junit.watch.reporter import Reporter
from redfirst.runners.junit.watch.waiting import WaitingJvm, can_wait
from redfirst.worker.inside import messages
from redfirst.worker.inside.messages import Request
from redfirst.worker.inside.pipe import Pipe
from redfirst.worker.recipe import lower_priority, send_result

MAX_WAITING = 3
INTERRUPTED = 130


class _Standby:
    def __init__(self, pipe: Pipe, command: list[str], options: dict[str, object], fresh: bool) -> None:
        self._pipe = pipe
        self._command = command
        self._options = options
        self._compiling = None if fresh else commands.compiling(command)
        self._reporter = Reporter(pipe)
        self._waiting: dict[str, WaitingJvm] = {}

    def warm(self, memory: Mapping[str, Any]) -> None:
        """The modules that had tests to run most lately get a JVM each."""
        recent = memory.get("recent", [])
        modules = sorted(_modules(memory), key=lambda module: module.launch.module not in recent)
        with suppress(UserError, OSError):  # The run will meet the same trouble, and report it.
            root = commands.find_root(self._command, Path.cwd())
            configured = settings.load(root, self._options)
            wanted: dict[str, object] = {"root": root, "record": not configured.readonly}
            for launch in [module.launch for module in modules if can_wait(module.launch)][:MAX_WAITING]:
                if launch.module not in self._waiting:
                    agent = toolchain.agent(configured.asm)
                    self._waiting[launch.module] = WaitingJvm(
                        launch, agent, wanted | {"fail_fast": configured.fail_fast}
                    )

    def run(self, request: Request) -> int:
        workspace = self._open(request)
        modules = _modules(request.memory)
        built, sweeps = None, request.tests if request.scope == "sweep" else ()
        if sweeps:
            lower_priority()
            built = self._without_build(workspace, modules, request) if modules else None
            built = built or runner.build(self._open(request), self._command, self._reporter, sweeps)
        elif self._compiling and modules and request.scope != "all" and not _needs_build(workspace, request.changed):
            if status := runner.wait(subprocess.Popen(self._compiling)):
                if status < runner.SIGNALLED:
                    _notify("the build did not compile the code; its output has the compile error")
                return status
            built = self._without_build(workspace, modules, request)
            workspace = workspace if built else self._open(request)
        if not built:
            self.dismiss()
            self._pipe.send(messages.Remember({"modules": []}))
            built = runner.build(workspace, self._command, self._reporter)
            self._pipe.send(messages.Remember({"modules": learned(built) if self._compiling else []}))
        if built.session and (built.session.ranks or not built.status):
            self._reporter.start(built.session)
        sys.stdout.flush()
        send_result(self._pipe, built.status, workspace.root, workspace.store_path, built.last)
        return built.status

    def dismiss(self) -> None:
        while self._waiting:
            self._waiting.popitem()[1].dismiss()

    def _open(self, request: Request) -> Workspace:
        is_selecting = request.scope in ("affected", "named")
        return runner.open_workspace(self._command, {**self._options, "affected": is_selecting}, _notify)

    def _without_build(
        self, workspace: Workspace, modules: Sequence[BuiltModule], request: Request
    ) -> runner.Built | None:
        agent = toolchain.agent(workspace.settings.asm, self._command, workspace.notify)
        sweeps = request.tests if request.scope == "sweep" else ()
        session = Session(Run(workspace, self._command, sweeps), agent, self._command)
        allowed = [module.tests(session.visible(module.launch.class_path)) for module in modules]
        if None in allowed:
            return None
        plans = [
            _planned(session, module, tests or set(), request) for module, tests in zip(modules, allowed, strict=True)
        ]
        self._reporter.start(session)
        jvms: list[Jvm] = []
        status = 0
        for (launch, *_), names in zip(modules, plans, strict=True):
            if names and not session.interrupted and not (workspace.settings.fail_fast and session.failed):
                ranks = session.ranks[launch.module]
                job = replaying.job(launch, names, {name: ranks.placement(split(name)[1]) for name in names})
                jvms.append(Jvm(session, job, launch.module, self._reporter))
                waiting = self._waiting.get(launch.module)
                if waiting and waiting.is_alive() and waiting.settings == session.settings():
                    del self._waiting[launch.module]
                else:
                    waiting = WaitingJvm(launch, agent, session.settings())
                status = waiting.run(session, jvms[-1]) or status
        if jvms and not sweeps:
            self._pipe.send(messages.Remember({"recent": [jvm.events.module for jvm in jvms]}))
        last = runner.finish(session, jvms, may_check=request.scope != "named")
        is_short = not session.run.results.keys() >= {name for names in plans for name in names}
        return runner.Built(status or int(is_short or bool(last and last.failures)), last, session, jvms)


def _planned(session: Session, module: BuiltModule, allowed: set[str], request: Request) -> list[str]:
    """The module's tests to run, best first. Those of a class stay together, as they do in a build."""
    launch = module.launch
    ranks = session.ranks_for(module.offered, launch.class_path, session.visible(launch.class_path))

    def outermost(test: str) -> str:
        scopes = ranks.placement(test).scopes
        return split(scopes[0])[1] if scopes else top_level(test)

    if request.scope == "named":
        names = [name for name in request.tests if split(name)[0] == launch.module and split(name)[1] in allowed]
        session.run.order({name: ranks.placement(split(name)[1]) for name in names}, as_listed=True)
        return names
    ranks.order_classes(list(dict.fromkeys(map(outermost, module.offered))), complete=True)
    offered = [test for test in ranks.of_test if test in allowed]
    rank = dict(zip(offered, ranks.rank_tests(offered, False, launch.parameters), strict=True))
    classes: dict[str, list[str]] = {}
    for test in sorted((test for test in offered if rank[test] != LEFT_OUT), key=rank.__getitem__):
        classes.setdefault(outermost(test), []).append(qualified(launch.module, test))
    return [name for names in classes.values() for name in names]


def _needs_build(workspace: Workspace, changed: Sequence[str]) -> bool:
    """Whether the build's own files changed, or a source is new that may hold tests."""
    for path in (Path(os.path.relpath(name, workspace.root)) for name in changed):
        is_new = path.suffix in LANGUAGES.values() and path.as_posix() not in workspace.files
        if describes_build(path) or (is_new and "src/main/" not in path.as_posix()):
            return True
    return False


def _modules(memory: Mapping[str, Any]) -> list[BuiltModule]:
    return [BuiltModule.from_json(row) for row in memory.get("modules", ())]


def _notify(text: str) -> None:
    print(f"redfirst: {text}", file=sys.stderr, flush=True)


def main() -> int:
    pipe = Pipe()
    standby = _Standby(pipe, **json.loads(sys.argv[1]))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with ExitStack() as stack:
        stack.callback(standby.dismiss)
        for message in pipe.messages():
            match message:
                case messages.Warm(memory, for_sweep=False):  # Nobody waits for a sweep, and a JVM takes much memory.
                    standby.warm(memory)
                case Request(scope="ahead"):
                    pipe.send(messages.Ended(status=0))
                case Request():
                    pipe.send(messages.Began(os.getpid()))
                    return standby.run(message)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except UserError as error:
        sys.exit(f"redfirst: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
