"""What the benchmarks of selection share: the projects, a checkout for each tool, and kept results.

The folder of `--clones` holds a full git clone of each project under its name in PROJECTS, and `.envs/NAME` is its
environment: Python 3.13, this checkout of redfirst as editable, pytest-testmon, and the project as it is at its
`head`, which the checkout hides. Whatever does not depend on redfirst is kept in `.selection` there. Delete that after
changing an environment.
"""

import argparse
import json
import os
import signal
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness import HERE, only


class Subject(NamedTuple):
    head: str
    source: str
    arguments: list
    commits: int = 25
    is_application: bool = False
    is_held_out: bool = False


PROJECTS = {
    "click": Subject("2c8cd3ac", "src/click", ["--ignore=tests/test_stream_lifecycle.py", "-k", "not via_pager"]),
    "flask": Subject("2ac89889", "src/flask", []),
    # Its own root is the folder of the tests, and pytest-testmon sees no edit outside the root.
    "rich": Subject("42899d8a", "rich", ["tests", "--rootdir=.", "-k", "not brokenpipe"]),
    "loguru": Subject("2a17be7", "loguru", ["--ignore=tests/typesafety", "--ignore=tests/test_type_hinting.py"]),
    "sqlglot": Subject("37362f4fc", "sqlglot", ["tests"]),
    "linkding": Subject("65813a7", "bookmarks", ["-pquick_hashes"], 40, is_application=True),
    "otterwiki": Subject("d6e25dd", "otterwiki", ["tests"], 40, is_application=True, is_held_out=True),
}
PLAIN = only()
TESTMON = [*only("testmon"), "--testmon-forceselect"]
AFFECTED = [*only("redfirst"), "--redfirst", "--redfirst-affected"]
RAN_TO_THE_END = (0, 1, 5)


class Outcomes(NamedTuple):
    status: int | None
    """None if the run hung."""
    seconds: dict
    failed: list


class Checkout:
    """A private clone, in which one tool keeps its state from run to run."""

    def __init__(self, clones, name, purpose, subject=None):
        self.name, self.subject = name, subject or PROJECTS[name]
        self.kept_folder = clones / ".selection" / name
        self.root = self.kept_folder / purpose / name
        self._python = clones / ".envs" / name / "bin/python"
        self._timeline = self.root.with_name("timeline.json")
        self.log = self.root.with_name("pytest.log")
        if not self.root.exists():
            subprocess.run(["git", "clone", "-qs", clones / name, self.root], check=True)

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def start_at(self, commit):
        self.git("checkout", "-qf", commit)
        self.git("clean", "-qxdff")
        (self.root / "data").mkdir(exist_ok=True)  # linkding needs it.

    def pytest(self, tool, limit=1800):
        self._timeline.unlink(missing_ok=True)
        command = [self._python, "-m", "pytest", "-ptimeline", "-q", "--tb=line", *self.subject.arguments, *tool]
        with self.log.open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(command, cwd=self.root, env=self._variables(), process_group=0, **streams)
            with suppress(subprocess.TimeoutExpired):
                process.wait(limit)
            status = process.poll()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if "redfirst: switched off" in (text := self.log.read_text(errors="replace")):
            raise RuntimeError(text[-3000:])
        tests = json.loads(self._timeline.read_text())["tests"] if self._timeline.exists() else {}
        failed = [name for name, test in tests.items() if test["outcome"] == "failed"]
        return Outcomes(status, {name: test["seconds"] for name, test in tests.items()}, failed)

    def redfirst(self, *arguments):
        command = [self._python, "-m", "redfirst", *arguments, "--json"]
        done = subprocess.run(command, cwd=self.root, env=self._variables(), capture_output=True, text=True)
        if not done.stdout:
            raise RuntimeError(done.stderr)
        return json.loads(done.stdout)

    def kept(self, name, work):
        """What `work` returns, as JSON, from an earlier run if there was one."""
        file = self.kept_folder / f"{name}.json"
        if not file.exists():
            file.write_text(json.dumps(work()))
        return json.loads(file.read_text())

    def _variables(self):
        """The seed of hashes is left to vary, as it does for users."""
        folders = [(self.root / self.subject.source).parent, HERE / "plugin"]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        return inherited | {"PYTHONPATH": os.pathsep.join(map(str, folders)), "TIMELINE": str(self._timeline)}


def parser(description):
    made = argparse.ArgumentParser(
        description=description, epilog=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    made.add_argument("--clones", type=lambda text: Path(text).resolve(), required=True, metavar="DIR")
    made.add_argument("--only", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    made.add_argument("--jobs", type=int, default=1, metavar="N")
    made.add_argument("--prepare", action="store_true", help="run only what does not depend on redfirst")
    return made


def share(tests, seconds):
    return 100 * sum(seconds.get(name, 0) for name in tests) / sum(seconds.values())


def by_rule(because, selected):
    """Divide a selected share among the rules, by the recorded time of the tests that each selected."""
    total, shares = sum(reason["seconds"] for reason in because), Counter()
    for reason in because:
        shares[reason["rule"]] += selected * (reason["seconds"] / total if total else 1 / len(because))
    return shares


def rules_text(tallies):
    total = sum(tallies, Counter())
    means = ((rule, points / len(tallies)) for rule, points in total.most_common())
    return ", ".join(f"{rule} {mean:.1f}" for rule, mean in means if mean >= 0.05)
