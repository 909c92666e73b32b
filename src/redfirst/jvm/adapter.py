"""What the commands call for a JVM project."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby, pairwise

from redfirst.core.suite import UNLISTED, Listing, Result
from redfirst.errors import UserError
from redfirst.jvm import cold_start, commands, launch, layout, resources, results, runner, toolchain
from redfirst.jvm.classes import Classes
from redfirst.jvm.commands import find_root
from redfirst.jvm.discovery import split, top_level
from redfirst.jvm.peer import Jvm
from redfirst.jvm.server import serving
from redfirst.jvm.session import Session
from redfirst.report import terminal
from redfirst.report.text import counted
from redfirst.run import Run

__all__ = ["find_root", "recognises", "recompile", "refresh", "replay", "run_build", "trial"]

SIGNALLED = 128


def recognises(command: Sequence[str]) -> bool:
    return commands.tool_of(command) is not None


def run_build(run: Run, command: Sequence[str]) -> int:
    """Run a build with the agent inside, and return the build's own status."""
    program = shutil.which(command[0])
    if program is None:
        raise UserError(f"cannot run {command[0]}: there is no such program, or it is not executable")
    command = [os.path.abspath(program), *command[1:]]
    jvms: list[Jvm] = []

    def meet() -> Jvm:
        jvms.append(Jvm(session))
        return jvms[-1]

    earlier_texts = cold_start.earlier_texts(run)
    environment = dict(os.environ)
    with ExitStack() as stack:
        try:
            agent = toolchain.agent(run.settings.asm, command, run.notify)
            session = Session(run, agent, command, earlier_texts)
            option = stack.enter_context(serving(agent, session.settings(), meet, session.notice))
        except (UserError, OSError) as error:
            run.notify(f"{error}; the build runs unordered and unrecorded")
            return _wait(_start(command, environment))
        status = _wait(_start(commands.attached(command, environment, option), environment), session)
    if not session.ranks and not any(jvm.events.tests for jvm in jvms):
        cause = "the build ended before any test ran" if status else "no JUnit test was seen to run"
        run.notify(f"nothing was recorded: {cause}; earlier records are kept")
    _finish(session, jvms)
    return status


def refresh(run: Run) -> None:
    """Show the run the class files that are now on disk."""
    folders = _folders(run)
    try:
        if folders:
            Classes(run, toolchain.agent(run.settings.asm, (), run.notify)).see(folders)
    except UserError as error:
        run.notify(f"{error}; the classes are taken to be those of the last run")
    resources.see_known(run)
    if stale := _stale(run):
        run.notify(f"{stale} is newer than its classes; compile, so that the edit counts")


def recompile(run: Run) -> None:
    """Have the build tool compile if a source is newer than its classes, or refuse if we cannot tell it to."""
    stale = _stale(run)
    if not stale:
        return
    last = (launch.launches(run.root) or [launch.load(run.root)])[-1]
    command = commands.compiling(last.build)
    if command is None:
        raise UserError(f"{stale} is newer than its classes; compile, then try again")
    run.notify(f"{stale} is newer than its classes; compiling first")
    if subprocess.run(command, cwd=last.build_folder, stdout=2).returncode:
        raise UserError("the project does not compile; mend that, then try again")


def replay(run: Run, names: Sequence[str]) -> int:
    """Run exactly these tests in exactly this order, recording as a build does. Returns 1 if any fails."""
    recompile(run)
    agent = toolchain.agent(run.settings.asm, (), run.notify)
    session = Session(run, agent, ())
    listings = _listings(run, names)
    run.order({name: listings.get(name, UNLISTED) for name in names}, as_listed=True)
    jvms: list[Jvm] = []
    status = 0
    for captured, tests in _by_launch(run, names):
        if session.interrupted or (run.settings.fail_fast and session.failed):
            break
        jvms.append(Jvm(session, runner.job(captured, tests, listings), captured.module))
        with serving(agent, session.settings(), lambda: jvms[-1], session.notice) as option:
            status = _wait(runner.start(captured, [option]), session) or status
    _finish(session, jvms)
    outcomes = [result.outcome for result in run.results.values()]
    missing = [name for name in dict.fromkeys(names) if name not in run.results]
    if missing and not session.interrupted and not (run.settings.fail_fast and session.failed):
        run.notify(f"{counted(len(missing), 'test')} did not run, among them {missing[0]}")
    places = {name: place for place, name in enumerate(names) if not listings.get(name, UNLISTED).together}
    for before, after in pairwise(name for name in run.results if name in places):
        if places[before] > places[after]:
            run.notify(f"the runner did not follow the order: {before} ran before {after}")
            break
    counts = (f"{outcomes.count(outcome)} {outcome}" for outcome in ("passed", "failed", "skipped"))
    print(", ".join(counts))
    return status if session.interrupted else int(bool(status or missing or "failed" in outcomes))


def trial(run: Run, names: Sequence[str]) -> list[Result]:
    """Run exactly these tests in a fresh JVM, quietly, recording and saving nothing."""
    agent = toolchain.agent(run.settings.asm, (), run.notify)
    listings = _listings(run, names)
    return [
        result
        for captured, tests in _by_launch(run, names)
        for result in runner.run_tests(captured, tests, listings, agent=agent).results
    ]


def _finish(session: Session, jvms: Sequence[Jvm]) -> None:
    run = session.run
    try:
        for doubt in results.doubts(session, jvms):
            run.notify(doubt)
        results.finish(session, jvms)
    except Exception as error:  # Whatever goes wrong here, the tests' verdict stands.
        run.notify(f"this run was not triaged or saved: {error!r}")
        return
    for line in terminal.summary(run.last, shutil.get_terminal_size().columns):
        print(line)


def _start(command: Sequence[str], environment: dict[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=environment)
    except OSError as error:
        raise UserError(f"cannot run {command[0]} ({error.strerror}); check that it runs on its own") from None


def _wait(process: subprocess.Popen[bytes], session: Session | None = None) -> int:
    """Wait for the end even if we are told to stop, so that the results so far are kept."""

    def stop(number: int, _: object) -> None:
        if session:
            session.interrupted = True
        process.send_signal(number)

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        status = process.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    return SIGNALLED - status if status < 0 else status


def _listings(run: Run, names: Sequence[str]) -> dict[str, Listing]:
    return {name: run.ledger.records[name].listing for name in names if name in run.ledger.records}


def _by_launch(run: Run, names: Sequence[str]) -> Iterator[tuple[launch.Launch, list[str]]]:
    """Each module needs a JVM of its own, so every change of module in the order starts one."""
    homes = {owner: launch.load(run.root, *split(owner)) for owner in {top_level(name) for name in names}}
    return ((home, list(tests)) for home, tests in groupby(names, lambda name: homes[top_level(name)]))


def _folders(run: Run) -> list[layout.Folder]:
    """The class folders that the store knows and that still exist."""
    names = {source.digest.rpartition(":")[0] for source in run.files.values() if ":" in source.digest}
    return [layout.Folder(run.root, run.root / name) for name in sorted(names) if (run.root / name).is_dir()]


def _stale(run: Run) -> str | None:
    """A source or resource that was written after the file that the build makes of it."""
    for path, source in run.files.items():
        folder = source.digest.rpartition(":")[0]
        if layout.is_ahead_of_build(run.root, path, folder):
            return path
    return None
