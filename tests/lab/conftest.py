import csv
import json
import os
import signal
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest


class Lab:
    """Runs `redfirst lab` as a user would, with its results and its cache kept outside the project."""

    # Other installed plugins would only slow each start.
    pytest = (sys.executable, "-m", "pytest", "-p", "redfirst.runners.pytest.entry")

    def __init__(self, home):
        self.home, self.out = home, home / "out"
        self.environment = {**os.environ, "XDG_CACHE_HOME": str(home / "cache"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.environment.pop("REDFIRST_CHILDREN", None)  # Recording every forked mutant would slow these tests.

    def write(self, folder, files):
        for name, text in files.items():
            path = self.home / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        return self.home / folder

    def start(self, experiment, *arguments, command=pytest, cwd=None):
        words = [sys.executable, "-m", "redfirst", "lab", experiment, "--json", "--out", self.out, *arguments]
        return subprocess.Popen(
            [*map(str, words), *(["--", *command] if command else [])],
            cwd=cwd or self.home,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A shell starts a background job with interrupts ignored, and its children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *arguments, status=0, **keywords):
        process = self.start(*arguments, **keywords)
        output, errors = process.communicate()
        assert process.returncode == status, errors
        assert "Traceback" not in errors
        return SimpleNamespace(data=json.loads(output or "null"), errors=errors)

    def table(self, name):
        with (self.out / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def matrix(self):
        """For each fault, the kind of each break by the test's short name. Names are without their paths."""
        found = {row["fault"].rpartition("::")[2]: {} for row in self.table("faults.csv")}
        for row in self.table("outcomes.csv"):
            test = row["test"].replace("#", "::").rpartition("::")[2]
            found[row["fault"].rpartition("::")[2]][test] = row["kind"]
        return found


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("lab"))
