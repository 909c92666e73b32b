"""What the plugin starts once the tests have run: the trials of the order check, and proofs."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir

import pytest

from redfirst.core.model.suite import Result
from redfirst.engine.run import Run
from redfirst.engine.workspace import Workspace
from redfirst.options import OPTIONS
from redfirst.runners.pytest import runner
from redfirst.runners.pytest.trials import last_command

# These choose tests, stop early or wait for the user, so a trial must go without them.
DROPPED = (
    "--lf",
    "--last-failed",
    "--ff",
    "--failed-first",
    "--nf",
    "--new-first",
    "-x",
    "--exitfirst",
    "--pdb",
    "--trace",
)
# By plugin, the option that keeps a trial from overwriting the run's own report.
NO_REPORTS = {"pytest_cov": "--no-cov", "junitxml": "--junitxml="}


def check_order(config: pytest.Config, run: Run, processes: Sequence[Sequence[str]]) -> None:
    def trial(names: Sequence[str], seconds: float) -> list[Result]:
        modules = dict.fromkeys(str(config.rootpath / name.partition("::")[0]) for name in names)
        with tempfile.TemporaryDirectory(prefix="redfirst-") as scratch, chdir(config.invocation_params.dir):
            apart = [f"--rootdir={config.rootpath}", f"--basetemp={scratch}/tmp", f"--override-ini=cache_dir={scratch}"]
            command = [*_command(config, with_paths=False), *apart, "--tb=no", "--maxfail=0", *modules]
            return runner.trial(run.workspace, names, command, seconds)

    run.check_order(trial, processes)
    last = run.workspace.state.last_run
    pairs = [{cause.read_first, *cause.other_tests} for cause in (last.causes if last else ()) if cause.needs_others]
    if len(processes) > 1 and any(not any(map(pair.issubset, processes)) for pair in pairs):
        run.workspace.notify(
            "xdist gave a test and the one that it needs to different workers, which no order can prevent; "
            "keep them together with --dist loadfile, or with an xdist_group mark and --dist loadgroup"
        )


def remember_command(config: pytest.Config, workspace: Workspace, stamp: float) -> None:
    last_command.save(workspace, stamp, config.invocation_params.dir, _command(config, with_paths=True))


def prove(workspace: Workspace) -> None:
    """The command saves its proofs, and the summary then shows them."""
    options = [f"--store={workspace.store_path}", f"--prove-time={workspace.settings.prove_time}"]
    command = [sys.executable, "-m", "redfirst", "prove", *options]
    with subprocess.Popen(command, cwd=workspace.root, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL) as process:
        try:
            process.wait()
        except KeyboardInterrupt:
            process.wait()  # It had Ctrl-C too, and is saving its best answer so far.


def _command(config: pytest.Config, with_paths: bool) -> list[str]:
    """This run's command, without the options of ours that a trial sets for itself."""
    words = [str(word) for word in config.invocation_params.args]
    kept: list[str] = []
    is_value = False
    for word in words:
        is_ours = word.startswith("--redfirst")
        if not (is_value or is_ours or word in DROPPED or (not with_paths and _is_test_path(config, word, kept))):
            kept.append(word)
        is_value = is_ours and "=" not in word and bool(OPTIONS.get(word.removeprefix("--redfirst-"), [""])[0])
    quiet = [flag for plugin, flag in NO_REPORTS.items() if config.pluginmanager.has_plugin(plugin)]
    return [sys.executable, "-m", "pytest", *kept, *quiet]


def _is_test_path(config: pytest.Config, word: str, before: Sequence[str]) -> bool:
    """The same word may also be an option's value, as in `--cov src src`."""
    given = config.option.file_or_dir or ()
    repeats = list(map(str, config.invocation_params.args)).count(word) - given.count(word)
    return word in given and not (repeats and before and before[-1].startswith("-") and "=" not in before[-1])
