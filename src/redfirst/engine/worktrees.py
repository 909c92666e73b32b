"""A linked worktree of git: it starts from the main checkout's record, and must not test that checkout's code."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from redfirst import tree
from redfirst.core.model.environment import Environment
from redfirst.core.model.state import ProjectState
from redfirst.settings import DEFAULT_STORE
from redfirst.store.database import Store, StoreError


def tops(root: Path) -> tuple[Path, Path] | None:
    """For a project in a linked worktree, the top of that and of the main checkout."""
    top = tree.repository_of(str(root.resolve()))
    if not top or not Path(top, ".git").is_file():
        return None
    from redfirst import git  # It is slow to load, and most projects are in no worktree.

    own, common = (folder.resolve() for folder in git.folders_of(Path(top)))
    return (Path(top), common.parent) if own != common and common.name == ".git" else None


def state_of_main_checkout(root: Path, near: Environment, notify: Callable[[str], None]) -> ProjectState | None:
    with suppress(StoreError, OSError):
        if found := tops(root):
            store = Store(found[1] / root.resolve().relative_to(found[0]) / DEFAULT_STORE)
            if (state := store.load(near)).runner == near.runner:
                notify(f"this worktree starts from the record in {store.path}")
                state.last_run = None
                return state
    return None


def foreign_imports(root: Path, modules: Iterable[str]) -> str:
    """A warning if some of these paths lead to the main checkout's copy of a file that this worktree has too."""
    outside = [path for path in modules if path.startswith("../")]
    if outside and (found := tops(root)):
        top, main = found
        for file in ((root.resolve() / path).resolve() for path in outside):
            is_foreign = file.is_relative_to(main) and not file.is_relative_to(top)
            if is_foreign and (top / file.relative_to(main)).is_file():
                return (
                    f"the tests import {file}, which is the main checkout's copy, so edits in this worktree are not "
                    "tested; install the project from here, in an environment of its own"
                )
    return ""
