"""The last proofs. They hold source, so they are saved where that is kept, and never in the store."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from redfirst import git
from redfirst.core.model.details import Proof
from redfirst.core.model.findings import LastRun
from redfirst.core.proof.patch import file_patches, for_subfolder
from redfirst.engine import folders, source_history
from redfirst.engine.folders import PROOFS
from redfirst.engine.source_history import SHOWN, Standing
from redfirst.engine.workspace import Workspace, read_state
from redfirst.errors import UserError


def load(workspace: Workspace, run: LastRun) -> dict[str, Proof]:
    """Those that were made for this run, or for a run of the very same files. Some of their lines may be secret."""
    for folder in filter(None, [folders.private(workspace.store_path), folders.shared(workspace.store_path)]):
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads((folder / PROOFS).read_bytes())
            if saved["run"] == run.stamp or saved["files"] == _fingerprint(workspace):
                proofs = [Proof(**row) for row in saved["proofs"]]
                return {p.test: p for p in proofs if saved["run"] == run.stamp or p.verdict == "proven"}
    return {}


def made_in(store: Path, workspace: Workspace) -> list[Proof]:
    """Those beside another store, if they are of its last run and that had the workspace's environment."""
    with suppress(OSError, ValueError, LookupError, TypeError, UserError):
        saved, state = json.loads((folders.shared(store) / PROOFS).read_bytes()), read_state(store)
        if (
            state.last_run
            and saved["run"] == state.last_run.stamp
            and state.environment[:2] == workspace.state.environment[:2]
        ):
            return [Proof(**row) for row in saved["proofs"]]
    return []


def save(workspace: Workspace, run: LastRun, proofs: Iterable[Proof]) -> None:
    """Add to the run's proofs. Trouble costs a notice, never an exception."""
    every = list((load(workspace, run) | {proof.test: proof for proof in proofs}).values())

    def write(folder: Path, kinds: Collection[Standing]) -> None:
        kept = kinds if workspace.settings.keep_source else ()
        rows = [proof._asdict() for proof in _with_lines_of(kept, workspace.root, every)]
        partial = folder / f"{PROOFS}.{os.getpid()}"
        try:
            partial.write_text(
                json.dumps({"run": run.stamp, "files": _fingerprint(workspace), "proofs": rows}), "utf-8"
            )
            partial.replace(folder / PROOFS)
        finally:
            partial.unlink(missing_ok=True)

    try:
        write(folders.made(folders.shared(workspace.store_path)), ["tracked"])
        if private := folders.private(workspace.store_path, may_begin=True):
            write(private, [*SHOWN, "untracked"])
    except OSError as error:
        workspace.notify(f"the proofs were not saved: {error.strerror}")


def for_people(root: Path, proofs: Collection[Proof]) -> list[Proof]:
    return _with_lines_of(SHOWN, root, proofs)


def for_programs(root: Path, proofs: Collection[Proof]) -> list[Proof]:
    """Outside a repository no file is tracked, so there the patches stay whole. Otherwise few would mend anything."""
    if not (top := git.top_of(root)):
        return list(proofs)
    shown = for_people(root, proofs)
    return shown if top == root.resolve() else [p._replace(patch=for_subfolder(p.patch)[0]) for p in shown]


def _with_lines_of(kinds: Collection[Standing], root: Path, proofs: Collection[Proof]) -> list[Proof]:
    """The proofs, with only the files of these kinds left in their patches."""
    parts = {proof.test: file_patches(proof.patch) for proof in proofs}
    standings = source_history.standings(root, {path for patches in parts.values() for path in patches})

    def may_stay(path: str, part: str) -> bool:
        return standings[path] in kinds or "\n@@" not in part  # An empty file has no lines to hide.

    return [
        proof._replace(patch="".join(part for path, part in parts[proof.test].items() if may_stay(path, part)))
        for proof in proofs
    ]


def _fingerprint(workspace: Workspace) -> str:
    versions = sorted((path, version.digest) for path, version in workspace.files.items())
    return hashlib.sha256(ascii(versions).encode()).hexdigest()
