"""The loop: wait for a save or a key, run tests, show how they went, and prove new failures meanwhile."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from queue import Empty
from socket import socket
from typing import NamedTuple

from redfirst.engine import journal
from redfirst.options import as_words
from redfirst.report import terminal
from redfirst.report.text import counted
from redfirst.watch.asking import Answer, Listener
from redfirst.watch.inbox import Asked, Inbox, Interrupted, Pressed, Proved, Reported, Touched
from redfirst.watch.keys import ENTER
from redfirst.watch.proving import Proving
from redfirst.watch.saves import Saves
from redfirst.watch.stages import Stages
from redfirst.watch.standby import Standby
from redfirst.watch.stored import Stored
from redfirst.watch.sweeper import Sweeper
from redfirst.watch.tree import Tree
from redfirst.watch.views import KEYS, NOTICE, View
from redfirst.watch.watched_run import WatchedRun
from redfirst.worker.inside import messages
from redfirst.worker.inside.messages import Request, Scope
from redfirst.worker.janitor import GRACE_SECONDS
from redfirst.worker.launcher import Launcher
from redfirst.worker.recipe import Recipe, installed
from redfirst.worker.turns import Turn

SLOW_TEST_SECONDS = 10.0
PAUSE_SECONDS = 2.0
TICK_SECONDS = 1.0
SWEEP_TICK_SECONDS = 0.05
"""How often a sweep looks whether another run has begun."""
MAX_LOADING_SECONDS = 10.0
"""Watch says that it is ready once the next run is loaded, or after this long."""
MAX_NAMED_FILES = 3


class _Wish(NamedTuple):
    """The run that is to come next."""

    scope: Scope
    why: str


class Loop:
    def __init__(
        self,
        recipe: Recipe,
        options: Mapping[str, object],
        view: View,
        inbox: Inbox,
        tree: Tree,
        saves: Saves,
        launcher: Launcher,
        sweeps: bool,
    ) -> None:
        self._recipe = recipe
        self._stored = Stored(recipe.root, options)
        self._view = view
        self._inbox = inbox
        self._tree = tree
        self._saves = saves
        self._launcher = launcher
        self._standby = Standby(recipe, inbox, launcher, launcher.folder / "output", self._notify, {})
        of_sweep = Standby(recipe, inbox, launcher, launcher.folder / "sweep", lambda _: None, self._standby.memory)
        self._sweeper = Sweeper(of_sweep, view, self._stored.left_out if sweeps else list)
        self._listener = Listener(launcher.folder, inbox)
        self._last = WatchedRun()
        self._is_answered = False
        """Whether someone has been told of the last run."""
        self._wish: _Wish | None = _Wish("affected", "started")
        self._should_quit = self._is_interrupted = False
        self._changed: dict[str, None] = {}
        """Since the last run that came to its end."""
        self._output = ""
        self._tested_packages: set[str] = set()
        self._notices: set[str] = set()
        self._proving: Proving | None = None
        self._cancelled_proving: Proving | None = None
        self._is_running = False

    def run(self) -> None:
        """Returns when the user quits."""
        try:
            self._read_store(WatchedRun())
            while not self._should_quit:
                wish, self._wish = self._wish, None
                if wish:
                    self._run(wish)
                else:
                    self._idle()
            if self._is_interrupted:
                raise KeyboardInterrupt
        finally:
            self._stop_proving()
            self._sweeper.close()
            self._standby.close()
            if self._cancelled_proving:
                self._cancelled_proving.join()

    def _idle(self) -> None:
        self._standby.warm()
        if not self._last.trouble:
            self._standby.load_ahead()
        until = time.monotonic() + MAX_LOADING_SECONDS
        while self._standby.is_loading and time.monotonic() < until and self._is_idle():
            self._work_in_background(until)
        if self._is_idle():
            self._view.ready()
        seen, tick = self._tested_packages, time.monotonic() + TICK_SECONDS
        while self._is_idle():
            self._work_in_background(tick)
            if time.monotonic() >= tick:
                self._standby.follow_store()
                earlier, seen, tick = seen, self._packages(), time.monotonic() + TICK_SECONDS
                if earlier == seen != self._tested_packages:  # An installation has come to rest.
                    self._wish = _Wish("affected", "installed packages changed")
        self._sweeper.go_on(must_wait=True)
        while self._sweeper.is_running:  # Its tests may hold a port or a database until they have torn down.
            self._step(time.monotonic() + SWEEP_TICK_SECONDS)
            self._sweeper.go_on(must_wait=True)
        self._saves.set_background(False)

    def _is_idle(self) -> bool:
        return not self._wish and not self._should_quit

    def _work_in_background(self, until: float) -> None:
        self._answer()
        store = self._stored.path
        is_busy = self._proving or self._standby.is_loading or (store and journal.is_in_use(store))
        self._sweeper.go_on(must_wait=bool(is_busy))
        self._saves.set_background(self._sweeper.is_running or self._standby.is_loading)
        self._step(min(until, time.monotonic() + SWEEP_TICK_SECONDS) if self._sweeper.is_running else until)

    def _swept(self, run: WatchedRun) -> None:
        self._standby.follow_store()
        if run.failed:
            self._read_store(run)
        self._view.swept(run)
        self._prove_new(run)

    def _asked(self, connection: socket) -> None:
        """A red run that no one has been told of is the answer, unless a file has changed since."""
        self._listener.keep_waiting(connection)
        self._saves.touched(self._tree.unnoticed())
        self._take_saves()
        if not self._is_running and (self._is_answered or self._last.state != "failed"):
            self._wish = self._wish or _Wish("affected", "redfirst check asked")

    def _answer(self) -> None:
        if not self._proving and self._saves.seconds_left() is None:
            self._is_answered |= self._listener.answer(Answer(self._last.began, self._last.trouble, self._output))

    def _run(self, wish: _Wish) -> None:
        self._stop_proving()
        self._view.asked(wish.why)
        if self._cancelled_proving:  # One of its trials may hold a port or a database until it has torn down.
            turn = Turn(str(self._stored.root.resolve()))
            turn.take()
            turn.give_back()
        run, self._notices, known, stages = WatchedRun(), set(), set(self._stored.failing), Stages(0, 0)

        def show(message: messages.RunMessage) -> None:
            nonlocal stages
            match message:
                case messages.Started(tests, closest) if run.tests is None:
                    run.tests = tests
                    self._pass_on_notices(self._standby.output())
                    self._view.started(tests)
                    stages = Stages(tests, closest if wish.scope == "affected" else 0)
                case messages.Planned(tests):
                    stages.tests = tests
                    self._pass_on_notices(self._standby.output())
                case messages.Done(test, is_skipped):
                    if stage := stages.done(test, test in run.failed[-1:], is_skipped):
                        self._view.stage(stage)
                case messages.Failed(test, text, trace):
                    self._view.failure(test, text, trace, is_new=test not in known)
                case messages.Concluded(root=root, store=store):
                    self._stored.root, self._stored.options["store"] = Path(root), store

        named = self._stored.failing if wish.scope == "named" else ()
        self._follow(Request(wish.scope, named, list(self._changed)), run, show)
        self._output, self._tested_packages = self._standby.output(), self._packages()
        if not run.is_cancelled:
            self._changed = {}
            self._read_store(run)
            self._notices.update(terminal.summary(run.run, details=run.details) if run.run else ())
            self._pass_on_notices(self._output)
        self._view.finished(run, self._output)
        self._last, self._is_answered = run, False
        if not run.is_cancelled:
            self._sweeper.after_run(run)
        self._prove_new(run)
        self._find_test_outputs()

    def _prove_new(self, run: WatchedRun) -> None:
        if run.state == "failed" and run.run and any(cause.new for cause in run.run.failures):
            self._prove()

    def _follow(self, request: Request, run: WatchedRun, show: Callable[[messages.RunMessage], None]) -> None:
        """Returns when the run's process has ended. A save or a key cancels the run."""
        self._saves.run_began()
        self._standby.run(request)
        self._is_running = True
        kill_at = slow_at = float("inf")
        while self._is_running:
            report = self._step(min(kill_at, slow_at))
            now = time.monotonic()
            if report is not None:
                run.hear(report)
                self._is_running = not isinstance(report, messages.Ended)
                if isinstance(report, messages.Running):
                    slow_at = now + SLOW_TEST_SECONDS
                elif isinstance(report, messages.Done):
                    slow_at = float("inf")
                elif isinstance(report, messages.Concluded):
                    kill_at, slow_at = min(kill_at, now + GRACE_SECONDS), float("inf")
                if not run.is_cancelled:
                    show(report)
            if (self._wish or self._should_quit) and self._is_running and not (run.is_cancelled or run.has_result):
                run.is_cancelled, kill_at = True, now + GRACE_SECONDS
                self._standby.interrupt()
            if now >= kill_at and self._is_running:
                kill_at = float("inf")
                self._standby.kill()
            if now >= slow_at:
                slow_at = float("inf")
                self._notify(f"{run.running} has run for {SLOW_TEST_SECONDS:.0f} s; a save or a key cancels it")
        self._saves.run_ended()

    def _step(self, until: float) -> messages.RunMessage | None:
        """Act on one piece of news, or wait at most until then. Returns any that concerns the present run."""
        left = self._saves.seconds_left() if self._inbox.empty() else None
        if left == 0:
            self._take_saves()
            return None
        try:
            news = self._inbox.get(timeout=max(0.0, min(until - time.monotonic(), left or TICK_SECONDS)))
        except Empty:
            return None
        match news:
            case Touched():
                self._saves.touched(self._tree.files_at(news))
            case Pressed(key):
                self._press(key.lower())
            case Interrupted():
                self._should_quit = self._is_interrupted = True
            case Proved(sender, output):
                if sender is self._proving:
                    self._proving = None
                    self._view.text(output.splitlines())
            case Asked(connection):
                self._asked(connection)
            case Reported():
                return self._receive(news)
        return None

    def _receive(self, news: Reported) -> messages.RunMessage | None:
        match self._standby.receive(news) or self._sweeper.receive(news):
            case WatchedRun() as sweep:
                self._swept(sweep)
            case messages.Wrote(path):
                (self._saves.wrote if self._is_running else self._saves.wrote_while_idle)(path)
            case report:
                return report
        return None

    def _take_saves(self) -> None:
        if paths := self._saves.take():
            self._changed.update(dict.fromkeys(paths))
            self._sweeper.note_changes(paths)
            names = [Path(os.path.relpath(path, self._recipe.root)).as_posix() for path in paths[:MAX_NAMED_FILES]]
            more = f" and {counted(len(paths) - len(names), 'more file')}" if len(paths) > len(names) else ""
            verb = "changed" if len(paths) > 1 else "saved" if os.path.exists(paths[0]) else "removed"
            self._wish = _Wish("affected", f"{', '.join(names)}{more} {verb}")

    def _press(self, key: str) -> None:
        if key in ("q", "\x04"):
            self._should_quit = True
        elif key == "a":
            self._wish = _Wish("all", "all tests")
        elif key in (ENTER, "r"):
            self._wish = _Wish("affected", "the affected tests")
        elif key == "o":
            self._view.text((self._standby.output() if self._is_running else self._output).splitlines())
        elif key not in ("f", "p"):
            self._notify(f"the keys are: {KEYS}")
        elif not self._stored.failing:
            self._notify("no test is known to fail")
        elif key == "f":
            self._wish = _Wish("named", "the failing tests")
        elif self._is_running or self._proving:
            self._notify("still proving" if self._proving else "proving must wait for the end of this run")
        else:
            self._notify("proving")
            self._prove(self._stored.failing_first)

    def _read_store(self, run: WatchedRun) -> None:
        self._stored.read(run)
        if self._stored.path:
            self._standby.memory["store"], self._saves.inputs = str(self._stored.path), self._stored.inputs
            self._tree.heed(self._stored.inputs, run.began)
            self._listener.announce(self._stored.path)

    def _prove(self, tests: Sequence[str] = ()) -> None:
        if not self._wish and not self._should_quit:
            options = as_words({name: self._stored.options.get(name) for name in ("store", "prove-time", "asm")})
            command = ["--", *self._recipe.command] if self._recipe.command else []
            self._proving = Proving([*options, *tests, *command], self._recipe.is_fresh, self._inbox, self._launcher)

    def _stop_proving(self) -> None:
        if self._proving:
            self._proving.cancel()
            self._proving, self._cancelled_proving = None, self._proving

    def _find_test_outputs(self) -> None:
        """A file that changes in run after run, but not in a pause between them, is written by the tests."""
        until = time.monotonic() + PAUSE_SECONDS
        while self._saves.written_by_tests() and time.monotonic() < until and not self._should_quit:
            self._step(until)
        for path in self._saves.written_by_tests():
            self._saves.take_as_output(path)
            name = os.path.relpath(path, self._recipe.root)
            self._notify(f"the tests seem to write {name}, so it starts a run only if it changes between runs")

    def _packages(self) -> set[str]:
        return installed(self._standby.memory.get("packages", ()))

    def _pass_on_notices(self, output: str) -> None:
        for line in output.splitlines():
            if line.startswith(NOTICE) and line not in self._notices and "failure after" not in line:
                self._notices.add(line)
                self._view.text([line])

    def _notify(self, text: str) -> None:
        self._view.text([NOTICE + text])
