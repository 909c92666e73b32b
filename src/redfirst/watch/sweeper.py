"""The sweep: while watch is idle, it runs the tests that selection has left out. So its green does not rest on that."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from redfirst.core.model.suite import Record
from redfirst.report.text import printable
from redfirst.watch.inbox import Reported
from redfirst.watch.standby import Standby
from redfirst.watch.views import View
from redfirst.watch.watched_run import WatchedRun
from redfirst.worker.inside import messages
from redfirst.worker.inside.messages import Request
from redfirst.worker.janitor import GRACE_SECONDS

# A test is taken to hang after this many seconds, and this many times its recorded duration.
HANG_SECONDS = 30.0
HANG_FACTOR = 10
# A test whose child process writes a watched file would otherwise cancel its own sweep for ever.
MAX_CANCELLATIONS = 3
LONGEST_TICK_SECONDS = 1.0


def longest_waiting_first(tests: Sequence[Record], swept: Mapping[str, float]) -> list[str]:
    """The tests of one file stay together, in their own order. `swept` has the times that the store may lack."""
    oldest: dict[str, float] = {}
    for test in tests:
        ran = max(test.stamp, swept.get(test.name, 0.0))
        oldest[test.home] = min(ran, oldest.get(test.home, ran))
    return [test.name for test in sorted(tests, key=lambda test: (oldest[test.home], test.home))]


class Sweeper:
    """One sweep lasts from a save until all its tests have had their turn. It may take several processes."""

    def __init__(self, standby: Standby, view: View, left_out: Callable[[], Sequence[Record]]) -> None:
        self._standby, self._view, self._left_out = standby, view, left_out
        self._run: WatchedRun | None = None
        self._is_due = False
        self._swept: dict[str, float] = {}
        """When each test was last swept. A process that is cancelled saves nothing."""
        self._done: dict[str, bool] = {}
        """For each test that this sweep has done, whether it was skipped."""
        self._troubles: dict[str, str] = {}
        """Why each of the tests that this sweep has given up did not finish."""
        self._cancellations: Counter[str] = Counter()
        self._limits: dict[str, float] = {}
        self._seconds_left = self._kill_at = float("inf")
        self._ticked = 0.0
        self._changed: dict[str, None] = {}

    @property
    def is_running(self) -> bool:
        return self._run is not None

    def note_changes(self, paths: Sequence[str]) -> None:
        self._changed.update(dict.fromkeys(paths))
        if self._run and self._run.running:
            self._cancellations[self._run.running] += 1
        elif not self._is_due:
            self._cancellations.clear()

    def after_run(self, run: WatchedRun) -> None:
        """If the run had no edit, what has been swept stays so."""
        self._is_due = not run.trouble
        if not run.run or run.run.edits:
            self._done, self._troubles = {}, {}

    def go_on(self, must_wait: bool) -> None:
        """Call it often. It starts or stops the process as is due, and watches for a test that hangs."""
        now = time.monotonic()
        # The time in which watch itself was suspended does not count, since it heard of no test then.
        self._seconds_left -= min(now - self._ticked, LONGEST_TICK_SECONDS)
        self._ticked = now
        if not self._run:
            if self._is_due and not must_wait:
                self._start()
        elif must_wait and self._standby.withdraw():
            self._run = None
        elif now > self._kill_at:
            self._kill_at = float("inf")
            self._standby.kill()
        elif not self._run.is_cancelled and (must_wait or self._seconds_left < 0):
            if self._seconds_left < 0:
                self._give_up(self._run.running, f"had not ended after {self._limits[self._run.running]:.0f} s")
            self._run.is_cancelled, self._kill_at = True, min(self._kill_at, now + GRACE_SECONDS)
            self._standby.interrupt()

    def receive(self, news: Reported) -> messages.Wrote | WatchedRun | None:
        """Returns the sweep once it has ended, and passes on each file that it writes."""
        run, report = self._run, self._standby.receive(news)
        if isinstance(report, messages.Wrote):
            return report
        if not run or report is None:
            return None
        run.hear(report)
        match report:
            case messages.Running(test):
                self._seconds_left = self._limits.get(test, float("inf"))
            case messages.Done(test, is_skipped):
                run.running, self._seconds_left = "", float("inf")
                if test not in run.failed:
                    self._swept[test], self._done[test] = time.time(), is_skipped
                    del self._cancellations[test]
            case messages.Started(tests):
                run.tests = tests
            case messages.Failed(test, message, trace) if not run.is_cancelled:
                self._view.failure(test, message, trace, is_new=True)
            case messages.Concluded():
                self._kill_at = min(self._kill_at, time.monotonic() + GRACE_SECONDS)
            case messages.Ended():
                return self._ended(run)
        return None

    def close(self) -> None:
        self._standby.close()

    def _start(self) -> None:
        tests = [test for test in self._left_out() if test.name not in self._done]
        for test in tests:
            if self._cancellations[test.name] >= MAX_CANCELLATIONS:
                self._give_up(test.name, f"was cancelled {MAX_CANCELLATIONS} times by a file that changed")
        self._limits = {test.name: HANG_SECONDS + HANG_FACTOR * (test.duration or 0.0) for test in tests}
        due = longest_waiting_first([test for test in tests if test.name not in self._troubles], self._swept)
        self._is_due = bool(due)
        if due:
            self._run, self._seconds_left, self._kill_at = WatchedRun(), float("inf"), float("inf")
            self._view.sweeping()
            self._standby.run(Request("sweep", due, list(self._changed)))
            self._changed = {}
        elif self._troubles:
            self._view.swept(WatchedRun(tests=len(self._done), given_up=self._trouble()))

    def _give_up(self, test: str, why: str) -> None:
        self._troubles[test], self._swept[test] = why, time.time()

    def _trouble(self) -> str:
        return "; ".join(f"{printable(test)} {why}" for test, why in self._troubles.items())

    def _ended(self, run: WatchedRun) -> WatchedRun | None:
        self._run = None
        self._standby.warm(for_sweep=True)
        if run.is_cancelled and not (run.run and not run.run.ending):
            return None
        run.is_cancelled = False
        if run.trouble and run.running:
            self._give_up(run.running, "ended its process")
            return None
        self._is_due = False
        run.tests, run.skipped = len({*self._done, *run.failed}), sum(self._done.values())
        run.given_up = self._trouble()
        return run if run.tests or run.trouble else None
