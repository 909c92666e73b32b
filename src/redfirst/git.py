"""The one module that runs git, or reads its folders."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path

from redfirst import tree
from redfirst.errors import Unusable, UserError

SECONDS = 20
MAX_ARGUMENTS = 50
REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
"""A git hook has these. They would lead every command to the hook's repository, whichever folder it starts in."""
ANY_NAME = "any name at all"


def run(
    folder: Path, *arguments: str, stdin: str = "", seconds: float | None = None, **variables: str
) -> "subprocess.CompletedProcess[bytes]":
    inherited = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    try:
        return subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=inherited | variables,
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=seconds,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"git cannot be run ({error}); check that it is installed") from None


def output(folder: Path, *arguments: str, stdin: str = "") -> bytes | None:
    """None if git is missing, fails or takes too long."""
    try:
        done = run(folder, *arguments, stdin=stdin, seconds=SECONDS)
    except UserError:
        return None
    return None if done.returncode else done.stdout


def lines(folder: Path, *arguments: str) -> list[str]:
    return os.fsdecode(output(folder, *arguments) or b"").splitlines()


def names(listing: bytes | None) -> list[str]:
    """The paths in the output of a command that was given `-z`."""
    return os.fsdecode(listing or b"").split("\0")[:-1]


def complaint(done: "subprocess.CompletedProcess[bytes]") -> list[str]:
    return done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]


def commit(folder: Path, ref: str) -> str | None:
    arguments = ("rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")
    return None if "\0" in ref else next(iter(lines(folder, *arguments)), None)


def tree_at(folder: Path, ref: str) -> str | None:
    """The id of a folder as it was at a ref."""
    return next(iter(lines(folder, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}:./")), None)


def top_of(folder: Path) -> Path | None:
    """The top of the working tree that holds a folder."""
    top = tree.repository_of(str(folder.resolve()))
    return Path(top) if top else None


def folders_of(top: Path) -> tuple[Path, Path]:
    """Where a working tree's HEAD and index are, and where its objects and refs are. In a worktree they differ."""
    own = top / ".git"
    if own.is_file():
        own = top / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
    common = own / "commondir"
    return own, own / os.fsdecode(common.read_bytes()).strip() if common.is_file() else own


def lend(top: Path, copy: Path, folder: Path) -> None:
    """Make a copy of a working tree a repository, in `folder`, that reads the real one's objects and changes none."""
    own, common = folders_of(top)
    (folder / "objects/info").mkdir(parents=True)
    (folder / "objects/info/alternates").write_bytes(os.fsencode((common / "objects").resolve()) + b"\n")
    shared = (common / name for name in ("refs", "reftable", "packed-refs", "shallow", "config", "info"))
    for path in [*shared, own / "HEAD", own / "index", *own.glob("sharedindex.*")]:
        if path.exists():
            (shutil.copytree if path.is_dir() else shutil.copyfile)(path, folder / path.name)
    quoted = json.dumps(str(copy), ensure_ascii=False)
    with (folder / "config").open("ab") as config:
        config.write(os.fsencode(f"\n[core]\nbare = false\nworktree = {quoted}\nfsmonitor = false\n"))
    (copy / ".git").write_bytes(b"gitdir: " + os.fsencode(folder) + b"\n")


def tracked(folder: Path, paths: Collection[str]) -> set[str]:
    """Those of the paths that git tracks. There are none if it cannot answer."""
    is_few = len(paths) <= MAX_ARGUMENTS and not any(path.startswith("../") for path in paths)
    asked = [f":(literal){path}" for path in paths] if is_few else [":/"]
    return set(names(output(folder, "ls-files", "-z", "--", *asked) if top_of(folder) else None)).intersection(paths)


def is_program(folder: Path, path: str) -> bool:
    """Whether the file is executable in the index or in the last commit."""
    questions = (("ls-files", "-s"), ("ls-tree", "HEAD"))
    return any((output(folder, *words, "--", f":(literal){path}") or b"").startswith(b"100755") for words in questions)


def ignored_among(folder: Path, paths: Collection[str]) -> set[str]:
    """Those that git ignores. None of the paths may lie beyond a link or in a submodule, where git has no answer."""
    request = "".join(f"./{path}\0" for path in [*paths, ANY_NAME])
    found = _ignoring(folder, "check-ignore", "--stdin", "-z", stdin=request) if paths else []
    return {path.removeprefix("./") for path in found} - {ANY_NAME}


def ignored_below(folder: Path) -> list[str]:
    """The ignored files and folders, without what lies in such folders."""
    listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
    return [path.rstrip("/") for path in _ignoring(folder, *listing)]


def _ignoring(folder: Path, *question: str, stdin: str = "") -> list[str]:
    """Where no repository answers, or one ignores the whole folder, an empty one still reads the .gitignore files."""
    try:
        if top_of(folder):
            done = run(folder, *question, stdin=stdin, seconds=SECONDS)
            if done.returncode in (0, 1) and {"./", f"./{ANY_NAME}"}.isdisjoint(names(done.stdout)):
                return names(done.stdout)
        with tempfile.TemporaryDirectory(prefix="redfirst-") as empty:
            for name in ("objects", "refs"):
                Path(empty, name).mkdir()
            Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
            done = run(folder, f"--git-dir={empty}", "--work-tree=.", *question, stdin=stdin, seconds=SECONDS)
            return names(done.stdout)
    except (UserError, OSError):
        return []


def has_text(folder: Path, path: str, text: bytes) -> bool:
    """Whether the repository has ever held this text."""
    blob = output(folder, "hash-object", "--stdin", f"--path={path}", stdin=os.fsdecode(text))
    return bool(blob) and output(folder, "cat-file", "-e", os.fsdecode(blob or b"").strip()) is not None


def check_out(repository: Path, tree_id: str, target: Path) -> None:
    # `git archive` would leave out tests marked export-ignore, and `git worktree` writes to the repository.
    home = os.fsdecode(run(repository, "rev-parse", "--absolute-git-dir").stdout).strip()
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        done = run(
            target,
            *("-c", "core.sparseCheckout=false", "read-tree", "--reset", "-u", tree_id),
            GIT_INDEX_FILE=f"{scratch}/index",
            GIT_DIR=home,
            GIT_WORK_TREE=str(target),
        )
    if done.returncode:
        raise Unusable(f"git cannot check it out: {complaint(done)[0]}")


def apply_patch(root: Path, patch: str) -> None:
    """Apply a unified diff, whether its paths start with `a/` and `b/` or not."""
    problems = []
    for strip in ("-p1", "-p0"):
        options = ["apply", strip, "--ignore-whitespace", "--whitespace=nowarn", "--unidiff-zero", "-"]
        done = run(root, *options, stdin=patch, GIT_CEILING_DIRECTORIES=str(root.parent))
        if not done.returncode:
            return
        problems.append(complaint(done)[-1].removeprefix("error: "))
    telling = min(problems, key=lambda problem: "No such file" in problem or "lacks filename" in problem)
    raise Unusable(f"the patch does not apply ({telling})")
