"""The `Runner` for JUnit."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from redfirst import settings
from redfirst.collector import BulkLoading
from redfirst.core.model.environment import Environment
from redfirst.core.model.findings import Finding, LastRun, LikelyCause
from redfirst.core.model.suite import NO_PLACEMENT
from redfirst.core.planning.plan import Plan
from redfirst.engine import old_folders
from redfirst.engine.details import details_of
from redfirst.engine.run import Run
from redfirst.engine.workspace import Notify, RunnerKind, Workspace
from redfirst.errors import UserError
from redfirst.languages.jvm import commands, layout, toolchain
from redfirst.languages.jvm.commands import find_root
from redfirst.languages.jvm.rules import JVM
from redfirst.report import terminal
from redfirst.report.text import counted
from redfirst.runners.junit import rehearsal, replaying, results, trials
from redfirst.runners.junit.build import cold_start, configuration, launch, modules
from redfirst.runners.junit.build.class_files import Classes
from redfirst.runners.junit.build.resources import Resources
from redfirst.runners.junit.ordering.classes import as_built
from redfirst.runners.junit.peer import Follower, Jvm
from redfirst.runners.junit.protocol.server import serving
from redfirst.runners.junit.session import Session
from redfirst.runners.junit.tester import JunitTester
from redfirst.worker.sandbox import Sandbox
from redfirst.worker.trials import Tester

KIND = RunnerKind("jvm", JVM)
REPLAY_INTERLEAVES = True

SIGNALLED = 128


class Built(NamedTuple):
    status: int
    last: LastRun | None = None
    session: Session | None = None
    jvms: Sequence[Jvm] = ()


def recognises(command: Sequence[str]) -> bool:
    return commands.tool_of(command) is not None


def start(command: Sequence[str], options: Mapping[str, object], notify: Notify) -> int:
    """Run a build with the agent inside, and return the build's own status."""
    return build(open_workspace(command, options, notify), command).status


def open_workspace(command: Sequence[str], options: Mapping[str, object], notify: Notify) -> Workspace:
    root = find_root(command, Path.cwd())
    return _opened(root, settings.load(root, options), notify)


def _opened(root: Path, chosen: settings.Settings, notify: Notify) -> Workspace:
    if not chosen.readonly:
        old_folders.clean(root, chosen.store_under(root))
    with BulkLoading():
        return Workspace.for_run(root, chosen, KIND, notify, Environment(KIND.name, toolchain.jdk_release()))


def build(
    workspace: Workspace, command: Sequence[str], follower: Follower | None = None, sweeps: Sequence[str] = ()
) -> Built:
    """Only the build can give its own status and reports. So if our order changed an outcome, it runs again."""
    earlier: list[LikelyCause] = []
    for repeats in count():
        status, session, jvms = _build_once(workspace, command, follower, sweeps)
        if session is None:
            return Built(status)
        chosen = workspace.settings
        is_last = chosen.order == "untreated" and repeats > 0
        last, found = _concluded(session, jvms, status, may_check=not is_last)
        if not found:
            if last:
                last.causes += [cause for cause in earlier if set(cause.tests).isdisjoint(session.run.failed)]
            saved = last and _saved(session)
            return Built(status or int(session.run.fails_gate), saved, session, jvms)
        session.run.give_up()
        # The pair is kept once. If that was not enough, or the order was asked for by name, the suite's own serves.
        keeps_pair = chosen.order == "smart" and not repeats
        earlier += [cause for cause in session.run.last.causes if cause.basis == "order"]
        first = found[0]
        workspace.notify(
            f"{first.test} ends otherwise in the suite's own order, because of {', '.join(first.others)}; "
            f"the build runs again {'with that pair kept' if keeps_pair else 'in that order'}"
        )
        pairs = workspace.state.notes.pairs
        workspace = _opened(
            workspace.root, chosen if keeps_pair else chosen._replace(order="untreated"), workspace.notify
        )
        workspace.set_notes(workspace.state.notes._replace(pairs=pairs))
    raise AssertionError("the count has no end")


def _build_once(
    workspace: Workspace, command: Sequence[str], follower: Follower | None, sweeps: Sequence[str]
) -> tuple[int, Session | None, Sequence[Jvm]]:
    program = shutil.which(command[0])
    if program is None:
        raise UserError(f"cannot run {command[0]}: there is no such program, or it is not executable")
    command = [os.path.abspath(program), *command[1:]]
    jvms: list[Jvm] = []

    def meet() -> Jvm:
        jvms.append(Jvm(session, follower=follower))
        return jvms[-1]

    earlier_texts = cold_start.earlier_texts(workspace)
    environment, chosen = dict(os.environ), workspace.settings
    first = modules.likeliest(workspace)
    with ExitStack() as stack:
        try:
            agent = toolchain.agent(workspace.settings.asm, command, workspace.notify)
            session = Session(Run(workspace, command, sweeps), agent, command, earlier_texts)
            wanted = session.settings() | {"first_modules": modules.for_maven(workspace.root, command, first)}
            option = stack.enter_context(serving(agent, wanted, meet, session.notice))
        except (UserError, OSError) as error:
            workspace.notify(f"{error}; the build runs unordered and unrecorded")
            return wait(_start(command, environment)), None, ()
        if chosen.affected or chosen.budget or chosen.shard or sweeps:
            session.partial_sign = Path(stack.enter_context(TemporaryDirectory(prefix="redfirst-")), "partial")
            environment[commands.GRADLE_PARTIAL] = str(session.partial_sign)
        attached = commands.attached(modules.for_gradle(workspace.root, command, first), environment, option)
        status = wait(_start(attached, environment), session)
    if not session.ranks and not any(jvm.events.tests for jvm in jvms):
        how = "at a compile error" if session.did_not_compile else "before any test ran, as after a compile error"
        cause = f"the build ended {how}" if status else "no test was seen to run"
        workspace.notify(f"nothing was recorded: {cause}; earlier records are kept")
    elif status and session.did_not_compile:
        workspace.notify("the build ended at a compile error")
    return status, session, jvms


def as_run(workspace: Workspace, plan: Plan) -> list[str]:
    return as_built(workspace, plan)


def root_to_prove(command: Sequence[str]) -> Path | None:
    return find_root(command, Path.cwd())


def sync_files(workspace: Workspace) -> None:
    """Show the workspace the class files that are now on disk."""
    folders = _folders(workspace)
    try:
        if folders:
            Classes(workspace, toolchain.agent(workspace.settings.asm, (), workspace.notify)).see(folders)
    except UserError as error:
        workspace.notify(f"{error}; the classes are taken to be those of the last run")
    resources = Resources(workspace)
    resources.see_known(made_too=True)
    resources.see_folders(folders)
    configuration.see(workspace)
    last = launch.launches(workspace.root)[-1:]
    if any(each.built_from not in ("", configuration.fingerprint(workspace.root, each.build)) for each in last):
        workspace.assume_anything_changed()  # Only the build can tell which jars its files now name.
    if stale := _stale(workspace):
        workspace.notify(f"{stale} has changed since it was built; compile, so that the edit counts")


def prepare(workspace: Workspace) -> None:
    """Have the build tool compile if a source is newer than its classes, or refuse if we cannot tell it to."""
    rehearsal.renew_launches(workspace)
    stale = _stale(workspace)
    if not stale:
        return
    last = (launch.launches(workspace.root) or [launch.load(workspace.root)])[-1]
    command = commands.compiling(last.build)
    if command is None:
        raise UserError(f"{stale} has changed since it was built; compile, then try again")
    workspace.notify(f"{stale} has changed since it was built; compiling first")
    if subprocess.run(command, cwd=last.build_folder, stdout=2).returncode:
        raise UserError("the project does not compile; mend that, then try again")


def replay(workspace: Workspace, names: Sequence[str], command: Sequence[str]) -> int:
    """Run exactly these tests in exactly this order, recording as a build does. Returns 1 if any fails."""
    _refuse_command(command)
    prepare(workspace)
    agent = toolchain.agent(workspace.settings.asm, (), workspace.notify)
    run = Run(workspace, last_arguments(workspace))
    session = Session(run, agent, ())
    placements = trials.placements(workspace, names)
    run.order({name: placements.get(name, NO_PLACEMENT) for name in names}, as_listed=True)
    jvms: list[Jvm] = []
    status = 0
    for captured, tests in trials.by_launch(workspace, names):
        if session.interrupted or (workspace.settings.fail_fast and session.failed):
            break
        jvms.append(Jvm(session, replaying.job(captured, tests, placements), captured.module))
        with serving(agent, session.settings(), lambda: jvms[-1], session.notice) as option:
            status = wait(replaying.start(captured, [option]), session) or status
    finish(session, jvms)
    outcomes = [result.outcome for result in run.results.values()]
    missing = [name for name in dict.fromkeys(names) if name not in run.results]
    if missing and not session.interrupted and not (workspace.settings.fail_fast and session.failed):
        workspace.notify(f"{counted(len(missing), 'test')} did not run, among them {missing[0]}")
    places = {name: place for place, name in enumerate(names) if not placements.get(name, NO_PLACEMENT).together}
    for before, after in pairwise(name for name in run.results if name in places):
        if places[before] > places[after]:
            workspace.notify(f"the runner did not follow the order: {before} ran before {after}")
            break
    counts = (f"{outcomes.count(outcome)} {outcome}" for outcome in ("passed", "failed", "skipped"))
    print(", ".join(counts))
    return status if session.interrupted else int(bool(status or missing or "failed" in outcomes))


def last_arguments(workspace: Workspace) -> Sequence[str]:
    return [word for each in launch.launches(workspace.root) for word in (*each.build, *each.arguments)]


def tester(workspace: Workspace, command: Sequence[str], sandbox: Sandbox) -> Tester:
    _refuse_command(command)
    return JunitTester(workspace, sandbox)


def _refuse_command(command: Sequence[str]) -> None:
    if command:
        raise UserError("JUnit tests are run as the last build ran them; leave out what follows --")


def finish(session: Session, jvms: Sequence[Jvm], may_check: bool = False) -> LastRun | None:
    """For tests that ran outside a build: triage, save, and print the summary."""
    return _concluded(session, jvms, 0, may_check)[0] and _saved(session)


def _concluded(
    session: Session, jvms: Sequence[Jvm], status: int, may_check: bool
) -> tuple[LastRun | None, Sequence[Finding]]:
    """The run, and what the order check found. `status` is the build's."""
    try:
        for caveat in results.caveats(session, jvms):
            session.workspace.notify(caveat)
        results.conclude(session, jvms, status)
        return session.run.last, results.check_order(session) if may_check else ()
    except Exception as error:  # Whatever goes wrong here, the tests' verdict stands.
        session.workspace.notify(f"this run was not triaged or saved: {error!r}")
        return None, ()


def _saved(session: Session) -> LastRun | None:
    last = session.run.last
    try:
        results.save(session)
        details = details_of(session.workspace, last)
    except Exception as error:
        session.workspace.notify(f"this run was not triaged or saved: {error!r}")
        return None
    for line in terminal.summary(last, shutil.get_terminal_size().columns, details):
        print(line)
    return last


def _start(command: Sequence[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=environment)
    except OSError as error:
        raise UserError(f"cannot run {command[0]} ({error.strerror}); check that it runs on its own") from None


def wait(process: subprocess.Popen[bytes], session: Session | None = None) -> int:
    """Wait for the end even if we are told to stop, so that the results so far are kept."""

    def stop(number: int, _: object) -> None:
        if session:
            session.interrupted = True
        if sys.platform != "win32":  # There the build has had Ctrl-C from the console, and it cannot be sent.
            process.send_signal(number)

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        status = process.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return SIGNALLED - status if status < 0 else status


def _folders(workspace: Workspace) -> list[layout.Folder]:
    """The class folders that the store knows and that still exist."""
    names = {source.digest.rpartition(":")[0] for source in workspace.files.values() if ":" in source.digest}
    return [
        layout.Folder(workspace.root, workspace.root / name)
        for name in sorted(names)
        if (workspace.root / name).is_dir()
    ]


def _stale(workspace: Workspace) -> str | None:
    """A source or resource that was written after the file that the build makes of it."""
    for path, source in workspace.files.items():
        folder = source.digest.rpartition(":")[0]
        if layout.is_ahead_of_build(workspace.root, path, folder):
            return path
    return None
