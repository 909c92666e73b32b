"""What git knows of a project's source: which files are private, their earlier texts, and who changed them."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from redfirst.languages.python.analysis.outline import digest

MAX_COMMITS = 40
MAX_SECONDS = 20
ANY_NAME = "any name at all"
SECRET_NAMES = re.compile(r"(.*/)?(\.env(\.(?!example$|sample$)[^/]*)?|\.netrc|\.pypirc|\.npmrc|id_(rsa|ed25519))")


def has_digest(text: bytes, stored: str) -> bool | None:
    """Whether a digest in the store is of this text. None if the digest is of something else, such as its classes."""
    if stored.endswith((digest(text), hashlib.sha256(text).hexdigest()[:20])):
        return True
    return False if re.match(r"\d+:[0-9a-f]+$|data |git ", stored) else None


def private(root: Path, paths: Collection[str]) -> set[str]:
    """The paths whose text must not be kept or shown: those that git ignores, and the usual homes of secrets."""
    if not paths:
        return set()
    request = b"".join(b"./" + os.fsencode(path) + b"\0" for path in [*paths, ANY_NAME])
    question = ("check-ignore", "--stdin", "-z")
    answer = _git(root, *question, stdin=request)
    if answer is None or ANY_NAME.encode() in answer:
        # Outside a repository, or in a folder that one ignores whole,
        # git still reads the .gitignore files if it is lent an empty one.
        with tempfile.TemporaryDirectory(prefix="redfirst-") as empty:
            for name in ("objects", "refs"):
                Path(empty, name).mkdir()
            Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
            answer = _git(root, f"--git-dir={empty}", "--work-tree=.", *question, stdin=request)
    ignored = {os.fsdecode(path).removeprefix("./") for path in (answer or b"").split(b"\0")}
    return {path for path in paths if path in ignored or SECRET_NAMES.fullmatch(path)}


def committed_texts(root: Path, path: str, most: int = MAX_COMMITS) -> Iterator[bytes]:
    """The texts that a file has had in git, the newest first. What is staged counts as the newest."""
    if (staged := _git(root, "cat-file", "--filters", f":./{path}")) is not None:
        yield staged
    commits = _git(root, "--literal-pathspecs", "log", f"-{most}", "--format=%H", "--", path) or b""
    for commit in commits.decode().split():
        if (text := _git(root, "cat-file", "--filters", f"{commit}:./{path}")) is not None:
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
        blame = _git(root, "blame", "--porcelain", *stretches, "--", path) or b""
        commits = {commit.decode() for commit in re.findall(rb"^([0-9a-f]{40,64}) ", blame, re.MULTILINE)}
        # A boundary is the first commit, or the edge of a shallow clone, to which git puts down all older lines.
        if not commits or b"\nboundary\n" in blame or not all(commit.strip("0") for commit in commits):
            return None
        choice = ["--no-walk", *commits]
    else:
        now = _git(root, "cat-file", "blob", f"HEAD:./{path}") or b""
        here = (root / path).read_bytes() if (root / path).is_file() else b""
        if not removed or b"\0" in removed or now.count(removed) > here.count(removed):
            return None
        choice = [f"-S{os.fsdecode(removed)}", "--", path]
    found = _git(root, "--literal-pathspecs", "log", "-1", "--format=%ct %h %an: %s", *choice) or b""
    moment, _, description = found.decode(errors="replace").strip().partition(" ")
    return (int(moment), description) if moment.isdecimal() else None


def _git(root: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """The output, or None if git fails. Status 1 only means that it found nothing."""
    try:
        done = subprocess.run(["git", *arguments], cwd=root, input=stdin, capture_output=True, timeout=MAX_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 or (done.returncode == 1 and not done.stderr) else None
