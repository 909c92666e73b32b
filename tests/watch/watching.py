"""A running `redfirst watch`, driven as an editor or a person would drive it."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

MAX_WAIT_SECONDS = 120


class Watch:
    """`watch --json`, with keys through a pipe."""

    def __init__(self, root, environment, *arguments):
        self.root = Path(root)
        self.errors = self.root.parent / "watch.err"
        self.mark = f"WATCHED_BY={self.root}"
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "redfirst", "watch", "--json", *arguments],
                cwd=root,
                env={**environment, "WATCHED_BY": str(self.root)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout:
            for line in self.process.stdout:
                self._lines.put(line)
        self._lines.put(None)

    def until(self, name):
        """The events up to and including the next of this name."""
        events = []
        while not events or events[-1]["event"] != name:
            try:
                line = self._lines.get(timeout=MAX_WAIT_SECONDS)
            except queue.Empty:
                line = None
            assert line, f"no {name} after {events}\n{self.errors.read_text()}"
            events.append(json.loads(line))
        return events

    def cycle(self):
        return Cycle(self.until("ready"))

    def save(self, name, old, new):
        """In place, and with the bytecode left as it is."""
        file = self.root / name
        text = file.read_text()
        assert old in text
        file.write_text(text.replace(old, new))

    def press(self, key):
        self.process.stdin.write(f"{key}\n".encode())
        self.process.stdin.flush()

    def is_quiet(self, seconds=0.7):
        time.sleep(seconds)
        return self._lines.empty()

    def said(self, text):
        eventually(lambda: text in self.errors.read_text(), self.errors.read_text)

    def processes(self):
        """All that watch started, wherever they have gone since."""
        found = []
        for file in Path("/proc").glob("[0-9]*/environ"):
            try:
                if os.fsencode(self.mark) in file.read_bytes().split(b"\0"):
                    found.append(int(file.parent.name))
            except OSError:
                continue
        return found

    def close(self):
        if self.process.poll() is None:
            self.process.terminate()
        self.process.wait(MAX_WAIT_SECONDS)
        self.process.stdin.close()
        eventually(lambda: not self.processes(), self.processes)
        assert "Traceback" not in self.errors.read_text()


class Cycle:
    """The events from a save to the next `ready`."""

    def __init__(self, events):
        self.events = events
        self.runs = [event for event in events if event["event"] == "finished"]
        self.finished = self.runs[-1]
        self.state = self.finished["state"]
        start = max(place for place, event in enumerate(events) if event["event"] == "started")
        self.tests = events[start]["tests"]
        self.failures = {event["test"]: event["message"] for event in events[start:] if event["event"] == "failure"}

    def __repr__(self):
        return "\n".join(map(json.dumps, self.events))


def eventually(holds, describe=str):
    deadline = time.monotonic() + MAX_WAIT_SECONDS / 2
    while not holds():
        assert time.monotonic() < deadline, describe()
        time.sleep(0.02)
