"""Private copies of a project. The user's tree is read and never written to."""

import hashlib
import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from redfirst.errors import UserError

CACHES = frozenset({"__pycache__", ".pytest_cache", ".redfirst", ".gradle"})
NEVER_COPIED = CACHES | {".git", ".hg", ".tox", ".nox", ".mypy_cache", ".ruff_cache", "redfirst-lab"}
BUILT_BESIDE = {"target": ("pom.xml",), "build": ("build.gradle", "build.gradle.kts")}


class Unusable(Exception):
    """A version of a project, or a fault, that cannot be tried. The message says why."""


def copy_folder(
    source: Path,
    target: Path,
    without: Collection[Path],
    built: bool = False,
    is_wanted: Callable[[], bool] = lambda: True,
) -> None:
    """Copy a project without its caches and environments, and unless `built` is set, without a build's output."""

    def ignored(folder: str, names: list[str]) -> list[str]:
        if not is_wanted():
            raise Unusable("the sandbox was closed")
        return [name for name in names if _is_ignored(path := Path(folder, name), built) or path in without]

    try:
        shutil.copytree(source, target, symlinks=True, ignore=ignored)
    except OSError as error:
        why = error.args[0][0][2] if isinstance(error, shutil.Error) else error  # That lists every file's error.
        raise Unusable(f"the project cannot be copied ({why}); make room, or set TMPDIR") from error
    for path in [target, *walk(target, folders=True)]:
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | 0o200)
        elif (pointed := (source / path.relative_to(target)).resolve()).is_relative_to(source):
            # An absolute link would lead the tests back into the user's tree.
            path.unlink()
            path.symlink_to(os.path.relpath(target / pointed.relative_to(source), path.parent))
        else:
            path.unlink()
            if pointed.is_dir() and not any(folder.is_relative_to(pointed) for folder in [source, *without]):
                copy_folder(pointed, path, {source, *without}, built, is_wanted)
            elif pointed.is_file():
                shutil.copyfile(pointed, path)


def _is_ignored(path: Path, built: bool) -> bool:
    if built and path.name == "__pycache__":
        return False
    if path.name in NEVER_COPIED or not path.is_dir():
        return path.name in NEVER_COPIED or not path.is_file()
    is_output = not built and any(path.with_name(build).exists() for build in BUILT_BESIDE.get(path.name, ()))
    return is_output or (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()


def resolve_ref(repository: Path, ref: str) -> str | None:
    """The id of the folder `repository` as it was at a git ref."""
    if not shutil.which("git") or not repository.is_dir():
        return None
    found = git(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}:./")
    return None if found.returncode else found.stdout.strip()


def check_out(repository: Path, tree: str, target: Path) -> None:
    # `git archive` would leave out tests marked export-ignore, and `git worktree` writes to the repository.
    home = git(repository, "rev-parse", "--absolute-git-dir").stdout.strip()
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        where = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_DIR": home, "GIT_WORK_TREE": str(target)}
        done = git(target, "-c", "core.sparseCheckout=false", "read-tree", "--reset", "-u", tree, **where)
    if done.returncode:
        raise Unusable(f"git cannot check it out: {done.stderr.strip()}")


def git(folder: Path, *arguments: str, stdin: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
    inherited = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    try:
        return subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=inherited | variables,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except FileNotFoundError:
        raise UserError("the lab needs git for refs and patches; install it") from None


def apply_patch(root: Path, patch: str) -> None:
    """Apply a unified diff, whether its paths start with `a/` and `b/` or not."""
    problems = []
    for strip in ("-p1", "-p0"):
        options = ["apply", strip, "--ignore-whitespace", "--whitespace=nowarn", "--unidiff-zero", "-"]
        done = git(root, *options, stdin=patch, GIT_CEILING_DIRECTORIES=str(root.parent))
        if not done.returncode:
            return
        problems.append(done.stderr.strip().rpartition("\n")[2].removeprefix("error: "))
    telling = min(problems, key=lambda problem: "No such file" in problem or "lacks filename" in problem)
    raise Unusable(f"the patch does not apply ({telling})")


def walk(root: Path, folders: bool = False) -> Iterator[Path]:
    for folder, inner, files in os.walk(root):
        inner[:] = sorted(name for name in inner if name not in CACHES)
        links = inner if folders else [name for name in inner if os.path.islink(os.path.join(folder, name))]
        yield from (Path(folder, name) for name in [*links, *sorted(files)])


def digest(root: Path) -> str:
    summary = hashlib.sha256()
    for path in walk(root):
        content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
        summary.update(os.fsencode(path.relative_to(root)) + b"\0" + hashlib.sha256(content).digest())
    return summary.hexdigest()


def pack(root: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for path in walk(root, folders=True):
            if not path.is_symlink() or path.resolve().is_relative_to(root):
                archive.add(path, path.relative_to(root).as_posix(), recursive=False)
    return buffer.getvalue()
