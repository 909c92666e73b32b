"""The earlier text of edited files, for a first run that has no record to compare with."""

import os
import re
from pathlib import Path

from redfirst import git
from redfirst.errors import UserError

MAX_FILES = 300
BRANCHES = ("refs/remotes", "refs/heads")
MAIN_BRANCHES = ("main", "master", "develop", "development", "dev", "trunk")
# GitHub Actions and GitLab name the branch that a request is to be merged into. GitLab names the default one too.
TARGET_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH")


class NoHistoryError(Exception):
    """Git cannot say what changed. The message says why."""


def edited_files(root: Path, base: str | None, pattern: str = "*.py") -> dict[str, bytes | None]:
    """Each matching file that differs from `base`, with its text there, or None if it is new."""
    if git.output(root, "rev-parse", "--verify", "-q", "HEAD") is None:
        raise NoHistoryError(_why_no_history(root))
    shallow = git.output(root, "rev-parse", "--is-shallow-repository") == b"true\n"
    commit = _named_base(root, base) if base else _default_base(root)
    if base and commit is None and not shallow:
        raise UserError(f"--base: git knows no commit {base!r}; name a branch, a tag or a commit")
    start = commit or "HEAD"
    listed = git.output(root, "diff", "--name-only", "--no-renames", "--relative", "-z", start, "--", pattern) or b""
    untracked = git.output(root, "ls-files", "--others", "--exclude-standard", "-z", "--", pattern) or b""
    if shallow and not listed:
        raise NoHistoryError("the clone is shallow; fetch the base branch's history")
    if commit is None and not listed and git.lines(root, "for-each-ref", "--no-contains=HEAD", *BRANCHES):
        raise NoHistoryError("no branch is known to be the main one; name it with --base")
    paths = git.names(listed)
    if len(paths) > MAX_FILES:
        raise NoHistoryError(f"over {MAX_FILES} files differ from the base; name a nearer one with --base")
    return dict.fromkeys(git.names(untracked)) | {
        path: git.output(root, "cat-file", "blob", f"{start}:./{path}") for path in paths
    }


def _why_no_history(root: Path) -> str:
    """A repository may be there and yet be refused, as git refuses one that belongs to another user."""
    try:
        done = git.run(root, "rev-parse", "--git-dir") if git.top_of(root) else None
    except UserError as error:
        return str(error)
    if done and done.returncode:
        return f"git refuses the repository ({git.complaint(done)[0].removeprefix('fatal: ')}); see `git status`"
    return "there is no git history"


def _named_base(root: Path, name: str) -> str | None:
    """Where HEAD left a commit or branch. A checkout in CI often has a branch only under the name of its remote."""
    for ref in (name, *(f"{remote}/{name}" for remote in _remotes(root))):
        if commit := git.commit(root, ref):
            return _merge_base(root, [commit]) or commit
    return None


def _default_base(root: Path) -> str | None:
    """Where HEAD left the branch that CI names, or else the remote's default, or else one with a usual name."""
    # GitHub tests a pull request merged into its target, so two commits of history are enough.
    is_request = re.fullmatch(r"refs/pull/\d+/merge", os.environ.get("GITHUB_REF", ""))
    if is_request and git.commit(root, "HEAD") == os.environ.get("GITHUB_SHA") and git.commit(root, "HEAD^2"):
        return git.commit(root, "HEAD^1")
    known = set(git.lines(root, "for-each-ref", "--format=%(refname)", *BRANCHES))
    targets = [[name] for name in map(os.environ.get, TARGET_VARIABLES) if name]
    remotes = _remotes(root)
    for names in (*targets, ["HEAD"], MAIN_BRANCHES):
        for place in (*remotes, "refs/heads"):
            refs = [ref for name in names if (ref := f"{place}/{name}") in known]
            if refs and (commit := _merge_base(root, refs)):
                return commit
    return None


def _remotes(root: Path) -> list[str]:
    return [f"refs/remotes/{remote}" for remote in dict.fromkeys(("origin", *git.lines(root, "remote")))]


def _merge_base(root: Path, refs: list[str]) -> str | None:
    """Of several branches, git takes the one that HEAD left last."""
    return next(iter(git.lines(root, "merge-base", "HEAD", *refs)), None)
