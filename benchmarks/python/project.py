"""One subject of the regression benchmarks: its tree, its clean durations, and each tool's clean state."""

import shutil
import statistics
import subprocess

import harness
import subjects

REDFIRST = [*harness.only("redfirst"), "--redfirst", "--redfirst-order-check=0"]
TOOLS = {
    "untreated": harness.only(),
    "redfirst": REDFIRST,
    "redfirst, no store": REDFIRST,
    "pytest-testmon": [*harness.only("testmon"), "--testmon-noselect"],
    "pytest-ranking": [*harness.only("ranking"), "--rank"],
    "pytest-ranking 1-1-1": [*harness.only("ranking"), "--rank", "--rank-weight=1-1-1"],
}
NAMES = ("click", "marshmallow", "sqlparse")


class Project:
    def __init__(self, name, work):
        self.spec = subjects.load(name)
        self.cache = work / "sdists"
        self.folder = work / "regressions" / name
        self.tree = self.folder / "tree"
        requirements = [*self.spec["requirements"], "pytest-testmon", "pytest-ranking"]
        self.python = harness.environment(self.folder / "env", requirements)
        shutil.rmtree(self.tree, ignore_errors=True)
        subjects.checkout(self.spec, self.cache, self.tree)
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for command in (["init", "-qb", "main"], ["add", "-A"], [*identity, "commit", "-qm", "The release"]):
            subprocess.run(["git", *command], cwd=self.tree, check=True)
        runs = [self.pytest(TOOLS["untreated"]).tests for _ in range(3)]
        self.clean = {name: statistics.median(run[name]["seconds"] for run in runs) for name in runs[0]}

    def pytest(self, arguments):
        # Short tracebacks only save time: the measure uses the clean run's durations.
        arguments = [*self.spec["pytest_args"], "--tb=line", *arguments]
        return harness.pytest(self.python, self.tree, arguments, self.spec["pythonpath"])

    def record(self, tool):
        """Run the tool once on the clean release, and keep what it stores."""
        self.restore()
        harness.copy_state(None, self.tree)
        if tool not in ("untreated", "redfirst, no store"):
            self.pytest(TOOLS[tool])
        harness.copy_state(self.tree, self.folder / tool)

    def run(self, tool, *arguments):
        harness.copy_state(self.folder / tool, self.tree)
        return self.pytest([*TOOLS[tool], *arguments])

    def causes(self):
        return harness.redfirst(self.python, self.tree, "triage", "--json")["causes"]

    def restore(self):
        edited = ["git", "diff", "--name-only"]
        pristine = subjects.fetch(self.spec["project"], self.spec["version"], self.cache)
        for file in subprocess.run(edited, cwd=self.tree, check=True, capture_output=True, text=True).stdout.split():
            subjects.write(self.tree / file, (pristine / file).read_bytes())
