"""What git knows of a project's source: which files are private, their earlier texts, and who changed them."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from redfirst import git
from redfirst.languages.python.analysis.outline import digest

Standing = Literal["tracked", "new source", "untracked", "private"]
"""Tracked text may lie beside the store, and it and new source may be shown. Private text is never even kept."""

SHOWN: tuple[Standing, ...] = ("tracked", "new source")
CODE = (".py", ".java", ".kt", ".groovy", ".scala")
MAX_COMMITS = 40
SECRET_NAMES = re.compile(r"(.*/)?(\.env(\.(?!example$|sample$)[^/]*)?|\.netrc|\.pypirc|\.npmrc|id_(rsa|ed25519))")


def has_digest(text: bytes, stored: str) -> bool | None:
    """Whether a digest in the store is of this text. None if the digest is of something else, such as its classes."""
    if stored.endswith((digest(text), hashlib.sha256(text).hexdigest()[:20])):
        return True
    return False if re.match(r"\d+:[0-9a-f]+$|data |git ", stored) else None


def standings(root: Path, paths: Collection[str]) -> dict[str, Standing]:
    """Where git cannot answer, as beyond a link or in a submodule, a file counts as untracked data."""
    if not paths:
        return {}
    root = root.resolve()
    top = git.top_of(root) or root
    tracked = git.tracked(root, paths)
    asked = set(_answerable(root, [path for path in paths if path not in tracked]))
    ignored = git.ignored_among(root, asked)

    def standing(path: str) -> Standing:
        if path in ignored or SECRET_NAMES.fullmatch(path) or not _is_within(top, root / path):
            return "private"
        return "tracked" if path in tracked else "new source" if path in asked and path.endswith(CODE) else "untracked"

    return {path: standing(path) for path in paths}


def ignored_among(root: Path, paths: Collection[str]) -> set[str]:
    """Those that a repository ignores."""
    return git.ignored_among(root, _answerable(root.resolve(), paths)) if paths and git.top_of(root) else set()


def _answerable(root: Path, paths: Collection[str]) -> list[str]:
    """One path beyond a link, in a submodule or outside the repository would make git refuse the whole question."""
    top = git.top_of(root) or root

    @cache
    def is_apart(folder: str) -> bool:
        if not folder or folder.endswith(".."):
            return not _is_within(top, root / folder)
        return (root / folder).is_symlink() or (root / folder / ".git").exists() or is_apart(os.path.dirname(folder))

    return [path for path in paths if not is_apart(os.path.dirname(path))]


def _is_within(top: Path, path: Path) -> bool:
    return Path(os.path.normpath(path)).is_relative_to(top)


def committed_texts(root: Path, path: str, most: int = MAX_COMMITS) -> Iterator[bytes]:
    """The texts that a file has had in git, the newest first. What is staged counts as the newest."""
    if (staged := git.output(root, "cat-file", "--filters", f":./{path}")) is not None:
        yield staged
    commits = git.output(root, "--literal-pathspecs", "log", f"-{most}", "--format=%H", "--", path) or b""
    for commit in commits.decode().split():
        if (text := git.output(root, "cat-file", "--filters", f"{commit}:./{path}")) is not None:
            yield text


def text_with_digest(root: Path, path: str, stored: str, most: int = MAX_COMMITS) -> bytes | None:
    """The very text of a version in the store, if one of the file's last commits has it."""
    if has_digest(b"", stored) is None and not re.fullmatch(r"[0-9a-f]+", stored):
        return None
    return next((text for text in committed_texts(root, path, most) if has_digest(text, stored)), None)


def commit_of(root: Path, path: str, lines: Sequence[int], removed: bytes) -> tuple[int, str] | None:
    """The time and the description of the commit that wrote these lines, or else that took this text out."""
    if lines:
        stretches = [f"-L{line},{line}" for line in lines[:50]]
        blame = git.output(root, "blame", "--porcelain", *stretches, "--", path) or b""
        commits = {commit.decode() for commit in re.findall(rb"^([0-9a-f]{40,64}) ", blame, re.MULTILINE)}
        # A boundary is the first commit, or the edge of a shallow clone, to which git puts down all older lines.
        if not commits or b"\nboundary\n" in blame or not all(commit.strip("0") for commit in commits):
            return None
        choice = ["--no-walk", *commits]
    else:
        now = git.output(root, "cat-file", "blob", f"HEAD:./{path}") or b""
        here = (root / path).read_bytes() if (root / path).is_file() else b""
        if not removed or b"\0" in removed or now.count(removed) > here.count(removed):
            return None
        choice = [f"-S{os.fsdecode(removed)}", "--", path]
    found = git.output(root, "--literal-pathspecs", "log", "-1", "--format=%ct %h %an: %s", *choice) or b""
    moment, _, description = found.decode(errors="replace").strip().partition(" ")
    return (int(moment), description) if moment.isdecimal() else None
