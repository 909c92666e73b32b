"""A private copy of one commit, in which the source can be moved to another and the tests can run."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from redfirst import git
from redfirst.errors import Unusable
from redfirst.lab.faults.pytest_bench import ROOT_OPTION, environment
from redfirst.lab.history.commits import Repository
from redfirst.languages.python.record.stale import remove_bytecode
from redfirst.worker.launcher import Launcher, last_words, run_logged

RAN_TO_THE_END = (0, 1, 5)


class SuiteRun(NamedTuple):
    seconds: dict[str, float]
    """Each test's time, in the order in which they ran."""
    failed: list[str]
    python: str
    depths: Mapping[str, int] = {}
    """For the tests that called a sought function, through how many of the project's frames."""


class SuiteSetup(NamedTuple):
    command: Sequence[str]
    build: Sequence[str] = ()
    import_path: Sequence[str] = ()
    """Relative folders are in the copy."""
    limit: float = 3600
    """The seconds that one command may take."""


class WrongCode(Unusable):
    """The tests imported modules from the user's tree, as an editable install makes them do."""

    def __init__(self, module: str, folders: Sequence[str]) -> None:
        super().__init__(f"the tests import {module} from your own tree, not from the copy; check how it is installed")
        self.folders = folders


class Checkout:
    def __init__(self, repository: Repository, commit: str, setup: SuiteSetup) -> None:
        self._repository, self._commit, self._setup = repository, commit, setup
        self._source = commit
        self._launcher = Launcher()
        self._home = self._launcher.folder
        self.root = self._home / "run" / (repository.folder.name or "tree")
        self._is_built = False

    def __enter__(self) -> "Checkout":
        self._check_out(self._commit, self.root)
        (self._home / "tmp").mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        self._launcher.close()

    def save(self) -> None:
        """Keep the copy as it is, with what tools have stored in it. The source must not have been moved."""
        shutil.copytree(self.root, self._home / "saved", symlinks=True)

    def restore(self) -> None:
        shutil.rmtree(self.root)
        shutil.copytree(self._home / "saved", self.root, symlinks=True)
        self._source = self._commit

    def move_source(self, commit: str) -> None:
        paths = self._repository.source_changes(self._source, commit)
        for file in (self.root / path for path in paths):
            if file.is_symlink() or file.is_file():
                file.unlink()
            remove_bytecode(str(file))
            self._prune(file.parent)
        with tempfile.TemporaryDirectory(dir=self._home) as scratch:
            other = Path(scratch, "tree")
            self._check_out(commit, other)
            for path in paths:
                if (other / path).is_symlink() or (other / path).is_file():
                    (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                    (other / path).rename(self.root / path)
        self._source, self._is_built = commit, False

    def build(self, log: Path) -> None:
        if self._setup.build and not self._is_built and self._run(self._setup.build, self._variables(), log):
            raise Unusable(f"its build command failed: {last_words(log)} (see {log})")
        self._is_built = True

    def pytest(
        self, log: Path, *options: str, write_bytecode: bool = False, sought: Mapping[str, Sequence[str]] = {}
    ) -> SuiteRun:
        """Run the whole suite, or the tests that have `sought` functions.

        Bytecode stays unwritten by default, in case an import strays into the user's tree.
        """
        self.build(log)
        file = self._home / "timeline.json"
        file.unlink(missing_ok=True)
        variables = self._variables()
        (self._home / "sought.json").write_text(json.dumps(sought))
        request = {"file": str(file), "original": str(self._repository.folder), "write_bytecode": write_bytecode}
        variables["REDFIRST_TIMELINE"] = json.dumps(request)
        variables["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} -p redfirst.lab.history.timeline"
        status = self._run([*self._setup.command, ROOT_OPTION, "--maxfail=0", *options], variables, log)
        facts = json.loads(file.read_text()) if file.exists() else {}
        if strays := self._repository.tracked(facts.get("strays", ())):
            raise WrongCode(strays[0], sorted({facts["strays"][path] for path in strays}))
        if not facts or status not in RAN_TO_THE_END:
            why = facts["errors"][0] if facts.get("errors") else last_words(log)
            if "redfirst.lab" in why or "No module named 'redfirst" in why:
                why = "install this release of redfirst where the tests run"
            raise Unusable(f"its tests do not run: {why.replace(f'{self.root}/', '')} (see {log})")
        return SuiteRun(facts["seconds"], facts["failed"], facts["python"], facts["depths"])

    def redfirst(self, python: str, *arguments: str, with_command: bool = False) -> Any:
        """The JSON answer of a redfirst command."""
        command = [python, "-m", "redfirst", *arguments, "--json", f"--store={self.store}"]
        command += ["--", *self._setup.command, ROOT_OPTION] if with_command else []
        done = subprocess.run(
            command, cwd=self.root, env=self._variables(), stdin=subprocess.DEVNULL, capture_output=True
        )
        try:
            return json.loads(done.stdout)
        except ValueError:
            why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Unusable(f"`redfirst {' '.join(arguments)}` failed: {why}") from None

    @property
    def store(self) -> Path:
        return self.root / ".redfirst" / "store.db"

    @property
    def limit(self) -> float:
        return self._setup.limit

    def _check_out(self, commit: str, target: Path) -> None:
        tree = git.tree_at(self._repository.folder, commit)
        if not tree:
            raise Unusable(f"the commit {commit[:8]} has no folder {self._repository.folder.name}")
        git.check_out(self._repository.folder, tree, target)

    def _prune(self, folder: Path) -> None:
        """Remove folders that a move has emptied, which Python would import as namespace packages."""
        while folder != self.root and folder.is_dir() and set(os.listdir(folder)) <= {"__pycache__"}:
            shutil.rmtree(folder)
            folder = folder.parent

    def _variables(self) -> dict[str, str]:
        """They are the same in every run, since a variable that differs counts as an edit."""
        private = {"TMPDIR": str(self._home / "tmp"), "GIT_CEILING_DIRECTORIES": str(self._home)}
        return environment(self.root, self._setup.import_path) | private | {"PYTHONDONTWRITEBYTECODE": "1"}

    def _run(self, command: Sequence[str], variables: dict[str, str], log: Path) -> int:
        log.unlink(missing_ok=True)
        return run_logged(command, self.root, variables, log, self._setup.limit, "--timeout")
