"""The commits to replay, and the files that make up the source."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from redfirst import git
from redfirst.errors import Unusable, UserError
from redfirst.formats.tables import open_lines, refuse, shown

MAX_CASES = 10_000
TEST_FILES = ("**/tests/**", "test/**", "testing/**", "**/test_*.py", "**/*_test.py", "**/tests.py", "**/conftest.py")
TEST_SETTINGS = ("pyproject.toml", "*pytest.ini", "*pytest.toml", "setup.cfg", "tox.ini", "redfirst*.toml")


class CommitPair(NamedTuple):
    """One case: the project as it was at the commit `tests`, with its source moved to the commit `source`."""

    tests: str
    source: str


class Repository:
    """A project in git, which is only read. Paths start at the project's folder, which need not be git's top."""

    def __init__(self, folder: Path, source: Sequence[str] = ()) -> None:
        self.folder = folder.resolve()
        if not self.folder.is_dir():
            raise UserError(f"there is no folder {folder}; check --repository")
        if (done := git.run(self.folder, "rev-parse", "--git-dir")).returncode:
            raise UserError(
                f"git cannot read a repository at {self.folder} ({git.complaint(done)[0]}); "
                "run this in a clone, or name one with --repository"
            )
        if not self._commit("HEAD"):
            raise UserError(f"the repository at {self.folder} has no commits to replay")
        self.source = [self._inside(path) for path in source] or ["."]
        self._staying = [f":(exclude,glob){pattern}" for pattern in (*TEST_FILES, *TEST_SETTINGS)]

    def latest_cases(self, count: int, steps: Collection[int]) -> list[CommitPair]:
        """The latest commits that change Python source, each with the source that many such commits away."""
        code = [f":(glob){path if path.endswith('.py') else Path(path, '**/*.py')}" for path in self.source]
        wanted = count + max(0, -min(steps))
        commits = self._ask("rev-list", "--first-parent", f"-n{wanted}", "HEAD", "--", *code, *self._staying).split()
        cases = [
            CommitPair(commit, commits[place - step])
            for place, commit in enumerate(commits[:count])
            for step in steps
            if 0 <= place - step < len(commits)
        ]
        if not cases:
            advice = self._if_shallow() or "check --source and --steps"
            raise UserError(f"too few commits change Python source in {', '.join(self.source)}; {advice}")
        return cases

    def read_cases(self, path: Path) -> list[CommitPair]:
        cases: dict[CommitPair, None] = {}
        with open_lines(path) as lines:
            for number, line in enumerate(lines, 1):
                refs = re.findall(r"[^\s,;\"]+", line.partition("#")[0])
                if not refs or (not cases and [ref.lower() for ref in refs] == list(CommitPair._fields)):
                    continue
                if len(refs) != 2:
                    refuse(path, number, "give two commits, of the tests and of the source, or start a comment with #")
                tests, source = commits = [self._commit(ref) for ref in refs]
                if not all(commits):
                    advice = self._if_shallow() or "check its spelling, or fetch it"
                    refuse(path, number, f"git knows no commit {shown(refs[commits.index('')])}; {advice}")
                cases[CommitPair(tests, source)] = None
                if len(cases) > MAX_CASES:
                    refuse(path, number, f"there are over {MAX_CASES} cases; split the file")
        if not cases:
            raise UserError(f"{path} holds no case; give two commits a line, of the tests and of the source")
        return list(cases)

    def source_changes(self, old: str, new: str) -> list[str]:
        """The source files that differ between two commits."""
        options = ["-r", "-z", "--name-only", "--no-renames", "--relative", "--ignore-submodules"]
        paths = [f":(literal){path}" for path in self.source]
        return self._ask("diff-tree", *options, old, new, "--", *paths, *self._staying).split("\0")[:-1]

    def tracked(self, paths: Collection[str]) -> list[str]:
        """Those of the paths that git tracks now."""
        return [path for path in self._ask("ls-files", "-z").split("\0") if path in paths] if paths else []

    def _inside(self, path: str) -> str:
        place = (self.folder / path).resolve()
        if not place.is_relative_to(self.folder):
            raise UserError(f"--source: {path} is outside {self.folder}; give a path from the project's top")
        return place.relative_to(self.folder).as_posix()

    def _commit(self, ref: str) -> str:
        return git.commit(self.folder, ref) or ""

    def _if_shallow(self) -> str:
        is_shallow = self._ask("rev-parse", "--is-shallow-repository").strip() == "true"
        return "the clone is shallow, so run `git fetch --unshallow`" if is_shallow else ""

    def _ask(self, *arguments: str) -> str:
        done = git.run(self.folder, *arguments)
        if done.returncode:
            raise Unusable(f"git {arguments[0]} failed: {git.complaint(done)[0]}")
        return os.fsdecode(done.stdout)
