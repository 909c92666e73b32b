"""The earlier text of edited files, for a first run that has no record to compare with."""

import subprocess
from pathlib import Path

from redfirst.errors import UserError

MAX_FILES = 300
SECONDS = 20
MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


class NoHistoryError(Exception):
    """Git cannot say what changed. The message says why."""


def edited_files(root: Path, base: str | None, pattern: str = "*.py") -> dict[str, bytes | None]:
    """Each matching file that differs from `base`, with its text there, or None if it is new."""
    if _git(root, "rev-parse", "--verify", "-q", "HEAD") is None:
        raise NoHistoryError("there is no git history")
    shallow = _git(root, "rev-parse", "--is-shallow-repository") == b"true\n"
    commit = _merge_base(root, base)
    if commit is None and base:
        commit = _git(root, "rev-parse", "--verify", "-q", f"{base}^{{commit}}")
        if commit is None and not shallow:
            raise UserError(f"--base: git knows no commit {base!r}; name a branch, a tag or a commit")
    start = commit.decode().strip() if commit else "HEAD"
    listed = _git(root, "diff", "--name-only", "--no-renames", "--relative", "-z", start, "--", pattern) or b""
    untracked = _git(root, "ls-files", "--others", "--exclude-standard", "-z", "--", pattern) or b""
    if shallow and not listed:
        raise NoHistoryError("the clone is shallow; fetch the base branch's history")
    paths = _names(listed)
    if len(paths) > MAX_FILES:
        raise NoHistoryError(f"over {MAX_FILES} files differ from the base; name a nearer one with --base")
    return dict.fromkeys(_names(untracked)) | {
        path: _git(root, "cat-file", "blob", f"{start}:./{path}") for path in paths
    }


def _merge_base(root: Path, base: str | None) -> bytes | None:
    found = (_git(root, "merge-base", "HEAD", branch) for branch in ([base] if base else MAIN_BRANCHES))
    return next(filter(None, found), None)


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
