"""Turns changes of files into saves: it waits until a burst is over, and leaves out what the tests wrote."""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterable, MutableMapping
from contextlib import suppress
from typing import NamedTuple

from redfirst.watch.tree import Stamp, stamp_of

QUIET_SECONDS = 0.008
BURST_QUIET_SECONDS = 0.2
"""For several files, or for one that is missing or empty, as it is in the middle of a save."""
MAX_WAIT_SECONDS = 5.0
MAX_REPEATS = 3
MAX_REPEATS_AFTER_A_SAVE = 25
"""For a file that has changed while no test ran, which shows that someone edits it."""
MAX_COMPARED_BYTES = 1 << 24


class _RepeatedChange(NamedTuple):
    """A file that changed during run after run, each time about as long after the start."""

    runs: int
    seconds: float
    digest: bytes


class Saves:
    """A change that comes while tests run may be their own doing.

    Tests report what they write themselves. What their child processes or native code write shows by repeating.
    """

    def __init__(
        self, stamps: MutableMapping[str, Stamp], is_source: Callable[[str], bool], git_lock: str | None
    ) -> None:
        self.inputs: Collection[str] = ()
        """The files that tests are known to read."""
        self.outputs: set[str] = set()
        """Inputs that tests keep changing. They count only if they change while no test runs."""
        self._stamps = stamps
        self._is_source = is_source
        self._git_lock = git_lock
        self._pending: dict[str, bool] = {}
        """For each changed file, whether tests were running when it last changed."""
        self._doubtful: set[str] = set()
        """These changed during the run, and wait for its end."""
        self._written: set[str] = set()
        self._noise: set[str] = set()
        """What changed during the latest run and is no input, such as a log of our own output."""
        self._ever_noise: set[str] = set()
        self._written_while_idle: set[str] = set()
        self._busy_until = 0.0
        self._edited: set[str] = set()
        self._repeated: dict[str, _RepeatedChange] = {}
        self._first = self._latest = 0.0
        self._began = self._ended = 0.0
        self._is_running = False
        self._follows_new_files = self._took_new_files = False

    def run_began(self) -> None:
        for path in self._written_while_idle:  # Their events may come only now.
            self._accept(path)
        self._is_running, self._began = True, time.time()
        self._written, self._noise, self._written_while_idle = set(), set(), set()
        self._follows_new_files, self._took_new_files = self._took_new_files, False

    def run_ended(self) -> None:
        self._is_running, self._ended = False, time.time()
        for path in self._written:  # Their events may come only when the next run has begun.
            self._accept(path)
        for path in self._doubtful:
            self._add(path, in_run=True)
        self._doubtful = set()

    def wrote(self, path: str) -> None:
        self._written.add(path)

    def wrote_while_idle(self, path: str) -> None:
        """The sweep, or the run that is loaded ahead, is about to write this file."""
        self._written_while_idle.add(path)

    def set_background(self, is_busy: bool) -> None:
        """Say whether one of those is at work. A change then still counts, unless tests are known to make it."""
        if is_busy or self._busy_until > time.time():
            self._busy_until = float("inf") if is_busy else time.time()

    def touched(self, paths: Iterable[str]) -> None:
        for path in paths:
            # Events come late, so the file's own time says whether it changed during the run.
            in_run = self._is_running or self._began <= _changed_at(path) <= self._ended
            if in_run and path in self._written:
                self._accept(path)
            elif self._is_running and not self._cancels(path):
                self._doubtful.add(path)
            else:
                self._add(path, in_run)

    def seconds_left(self) -> float | None:
        """Until the pending changes are to be taken. None if there are none."""
        if not self._pending:
            return None
        quiet = BURST_QUIET_SECONDS if self._is_burst() else QUIET_SECONDS
        now = time.monotonic()
        left = self._latest + quiet - now
        if left <= 0 and self._git_is_busy():
            self._latest, left = now, QUIET_SECONDS
        return max(0.0, min(left, self._first + MAX_WAIT_SECONDS - now))

    def take(self) -> list[str]:
        """The pending changes that call for a run."""
        pending, self._pending = self._pending, {}
        return sorted(path for path, in_run in pending.items() if self._counts(path, in_run))

    def written_by_tests(self) -> list[str]:
        """The files that have changed in so many runs that the tests seem to write them."""
        return [
            path
            for path, change in self._repeated.items()
            if change.runs >= (MAX_REPEATS_AFTER_A_SAVE if path in self._edited else MAX_REPEATS)
        ]

    def take_as_output(self, path: str) -> None:
        self.outputs.add(path)
        del self._repeated[path]

    def _cancels(self, path: str) -> bool:
        is_edited = self._is_source(path) or (path in self._edited and path in self.inputs)
        return is_edited and path in self._stamps and path not in self.outputs

    def _add(self, path: str, in_run: bool) -> None:
        self._latest = time.monotonic()
        if not self._pending:
            self._first = self._latest
        self._pending[path] = in_run

    def _accept(self, path: str) -> None:
        if stamp := stamp_of(path):
            self._stamps[path] = stamp
        else:
            self._stamps.pop(path, None)

    def _counts(self, path: str, in_run: bool) -> bool:
        before = self._stamps.get(path)
        self._accept(path)
        if self._stamps.get(path) == before:
            return False
        is_input = self._is_source(path) or path in self.inputs
        is_of_tests = path in self._written_while_idle or path in self.outputs
        is_of_tests |= path in self._ever_noise and not is_input
        if not in_run and is_of_tests and _changed_at(path) <= self._busy_until:
            return False
        if not in_run:
            self._repeated.pop(path, None)
            self.outputs.discard(path)
            if is_input:
                self._edited.add(path)
            return is_input or path not in self._noise
        if path in self._written or path in self.outputs:
            return False
        if not is_input:
            self._noise.add(path)
            self._ever_noise.add(path)
            return False
        if before is None:  # Tests that make a file with a new name each time get one more run, and no more.
            if self._follows_new_files:
                return False
            self._took_new_files = True
        return self._is_news(path)

    def _is_news(self, path: str) -> bool:
        earlier = self._repeated.get(path)
        seconds, digest = _changed_at(path) - self._began, _digest(path)
        if earlier and earlier.digest == digest:
            return False
        is_regular = earlier and abs(seconds - earlier.seconds) < 0.25 + 0.2 * seconds
        self._repeated[path] = _RepeatedChange(earlier.runs + 1 if earlier and is_regular else 1, seconds, digest)
        return True

    def _is_burst(self) -> bool:
        changed = 0
        for path in self._pending:
            stamp = stamp_of(path)
            if stamp != self._stamps.get(path):
                changed += 1
                if changed > 1 or not stamp or not stamp.size:
                    return True
        return False

    def _git_is_busy(self) -> bool:
        """Git holds this lock through a checkout. An old one is a leftover, or belongs to a commit's editor."""
        with suppress(OSError):
            return bool(self._git_lock and time.time() - os.stat(self._git_lock).st_ctime < MAX_WAIT_SECONDS)
        return False


def _changed_at(path: str) -> float:
    """When a file was last written, renamed or removed."""
    for place in (path, os.path.dirname(path)):
        with suppress(OSError):
            found = os.stat(place)
            return found.st_mtime if os.name == "nt" else found.st_ctime
    return time.time()


def _digest(path: str) -> bytes:
    if stamp_of(path):
        with suppress(OSError), open(path, "rb") as file:
            return hashlib.sha256(file.read(MAX_COMPARED_BYTES)).digest()
    return b""
