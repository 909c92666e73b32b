"""What a run starts once its tests have run: the trials of the order check, and proofs."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

from redfirst import tree
from redfirst.core.model.findings import Finding
from redfirst.engine import verdict
from redfirst.engine.doubts import Doubts
from redfirst.engine.run import Run
from redfirst.engine.workspace import Workspace
from redfirst.languages.python.project import Project
from redfirst.runners.python.invocation import Invocation
from redfirst.runners.python.tester import PythonTester
from redfirst.worker.sandbox import Sandbox
from redfirst.worker.trials import SandboxTrials

CLOCK_TICK = 0.02


def check_order(run: Run, doubts: Doubts, project: Project, invocation: Invocation) -> Sequence[Finding]:
    workspace = run.workspace

    def tester_for(sandbox: Sandbox) -> PythonTester:
        return PythonTester(sandbox, workspace.state.records, invocation)

    seconds, is_left_out = workspace.settings.order_check, _made_since(run.last.stamp, project)
    with SandboxTrials(workspace.root, workspace.store_path, tester_for, seconds, is_left_out=is_left_out) as trials:
        return verdict.check_order(run, doubts, trials)


def _made_since(stamp: float, project: Project) -> Callable[[os.DirEntry[str]], bool]:
    """A file that one test has left behind may be what failed another, so trials start without such files."""
    known = {str(place) for path in map(PurePath, project.paths) for place in (path, *path.parents)}
    root = os.path.join(os.path.realpath(project.root), "")

    def is_made(entry: os.DirEntry[str]) -> bool:
        path = entry.path.removeprefix(root)
        if path == entry.path or path in known or (os.path.dirname(path) or ".") not in known:
            return False
        is_listed = not entry.name.startswith(".") and not project.is_excluded(path.replace(os.sep, "/"))
        is_listed = is_listed and not (entry.is_dir() and (tree.is_foreign(entry.name) or tree.is_environment(entry)))
        return is_listed and entry.stat(follow_symlinks=False).st_ctime >= stamp - CLOCK_TICK

    return is_made


def run_in_own_order(invocation: Invocation, tests: Sequence[str]) -> int:
    """These tests, or with none the same as before."""
    with tempfile.TemporaryDirectory(prefix="redfirst-") as scratch:
        file = Path(scratch, "tests.json")
        file.write_text(json.dumps(list(tests)), "utf-8")
        options: dict[str, object] = {"replay": file} if tests else {"order": "untreated", "order-check": 0}
        _, command, folder, variables = invocation.with_options(options)
        return _finished(subprocess.Popen(command, cwd=folder, env=variables))


def prove(workspace: Workspace, invocation: Invocation) -> None:
    """The command saves its proofs, and the summary then shows them."""
    options = [f"--store={workspace.store_path}", f"--prove-time={workspace.settings.prove_time}"]
    command, quiet = [sys.executable, "-m", "redfirst", "prove", *options], subprocess.DEVNULL
    _finished(subprocess.Popen(command, cwd=workspace.root, env=invocation.variables, stdout=quiet, stdin=quiet))


def _finished(process: "subprocess.Popen[bytes]") -> int:
    try:
        return process.wait()
    except KeyboardInterrupt:
        return process.wait()  # It had Ctrl-C too, and is saving what it has.
