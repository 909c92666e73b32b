"""The earlier text of edited files, for a first run that has no record to compare with."""

import os
import re
import subprocess
from pathlib import Path

from redfirst.errors import UserError

MAX_FILES = 300
SECONDS = 20
BRANCHES = ("refs/remotes", "refs/heads")
MAIN_BRANCHES = ("main", "master", "develop", "development", "dev", "trunk")
# GitHub Actions and GitLab name the branch that a request is to be merged into. GitLab names the default one too.
TARGET_VARIABLES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH")


class NoHistoryError(Exception):
    """Git cannot say what changed. The message says why."""


def edited_files(root: Path, base: str | None, pattern: str = "*.py") -> dict[str, bytes | None]:
    """Each matching file that differs from `base`, with its text there, or None if it is new."""
    if _git(root, "rev-parse", "--verify", "-q", "HEAD") is None:
        raise NoHistoryError("there is no git history")
    shallow = _git(root, "rev-parse", "--is-shallow-repository") == b"true\n"
    commit = _named_base(root, base) if base else _default_base(root)
    if base and commit is None and not shallow:
        raise UserError(f"--base: git knows no commit {base!r}; name a branch, a tag or a commit")
    start = commit or "HEAD"
    listed = _git(root, "diff", "--name-only", "--no-renames", "--relative", "-z", start, "--", pattern) or b""
    untracked = _git(root, "ls-files", "--others", "--exclude-standard", "-z", "--", pattern) or b""
    if shallow and not listed:
        raise NoHistoryError("the clone is shallow; fetch the base branch's history")
    if commit is None and not listed and _lines(root, "for-each-ref", "--no-contains=HEAD", *BRANCHES):
        raise NoHistoryError("no branch is known to be the main one; name it with --base")
    paths = _names(listed)
    if len(paths) > MAX_FILES:
        raise NoHistoryError(f"over {MAX_FILES} files differ from the base; name a nearer one with --base")
    return dict.fromkeys(_names(untracked)) | {
        path: _git(root, "cat-file", "blob", f"{start}:./{path}") for path in paths
    }


def _named_base(root: Path, name: str) -> str | None:
    """Where HEAD left a commit or branch. A checkout in CI often has a branch only under the name of its remote."""
    for ref in (name, *(f"{remote}/{name}" for remote in _remotes(root))):
        if commit := _commit(root, ref):
            return _merge_base(root, [commit]) or commit
    return None


def _default_base(root: Path) -> str | None:
    """Where HEAD left the branch that CI names, or else the remote's default, or else one with a usual name."""
    # GitHub tests a pull request merged into its target, so two commits of history are enough.
    is_request = re.fullmatch(r"refs/pull/\d+/merge", os.environ.get("GITHUB_REF", ""))
    if is_request and _commit(root, "HEAD") == os.environ.get("GITHUB_SHA") and _commit(root, "HEAD^2"):
        return _commit(root, "HEAD^1")
    known = set(_lines(root, "for-each-ref", "--format=%(refname)", *BRANCHES))
    targets = [[name] for name in map(os.environ.get, TARGET_VARIABLES) if name]
    remotes = _remotes(root)
    for names in (*targets, ["HEAD"], MAIN_BRANCHES):
        for place in (*remotes, "refs/heads"):
            refs = [ref for name in names if (ref := f"{place}/{name}") in known]
            if refs and (commit := _merge_base(root, refs)):
                return commit
    return None


def _remotes(root: Path) -> list[str]:
    return [f"refs/remotes/{remote}" for remote in dict.fromkeys(("origin", *_lines(root, "remote")))]


def _merge_base(root: Path, refs: list[str]) -> str | None:
    """Of several branches, git takes the one that HEAD left last."""
    return next(iter(_lines(root, "merge-base", "HEAD", *refs)), None)


def _commit(root: Path, ref: str) -> str | None:
    return next(iter(_lines(root, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")), None)


def _lines(root: Path, *arguments: str) -> list[str]:
    return os.fsdecode(_git(root, *arguments) or b"").splitlines()


def _names(listing: bytes) -> list[str]:
    return listing.decode(errors="surrogateescape").split("\0")[:-1]


def _git(root: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=root, capture_output=True, timeout=SECONDS, stdin=subprocess.DEVNULL
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout
