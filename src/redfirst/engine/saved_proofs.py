"""The last proofs. They hold source, so they are saved beside the kept source and never in the store."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress

from redfirst.core.model.details import Proof
from redfirst.core.model.findings import LastRun
from redfirst.engine import kept_source
from redfirst.engine.workspace import Workspace

FILE = "proofs.json"


def load(workspace: Workspace, run: LastRun) -> dict[str, Proof]:
    """Those that were made for this run, or for a run of the very same files."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        saved = json.loads((kept_source.folder_of(workspace) / FILE).read_bytes())
        if saved["run"] == run.stamp or saved["files"] == _fingerprint(workspace):
            proofs = (Proof(**row) for row in saved["proofs"])
            return {proof.test: proof for proof in proofs if saved["run"] == run.stamp or proof.verdict == "proven"}
    return {}


def save(workspace: Workspace, run: LastRun, proofs: Iterable[Proof]) -> None:
    """Add to the run's proofs. Trouble costs a notice, never an exception."""
    every = load(workspace, run) | {proof.test: proof for proof in proofs}
    # With no source to be kept, a proof is saved without its patch.
    rows = [
        (proof if workspace.settings.keep_source else proof._replace(patch=""))._asdict() for proof in every.values()
    ]
    partial = kept_source.folder_of(workspace) / f"{FILE}.{os.getpid()}"
    try:
        kept_source.make_folder(workspace)
        partial.write_text(json.dumps({"run": run.stamp, "files": _fingerprint(workspace), "proofs": rows}), "utf-8")
        partial.replace(partial.with_name(FILE))
    except OSError as error:
        workspace.notify(f"the proofs were not saved: {error.strerror}")
        with suppress(OSError):
            partial.unlink()


def _fingerprint(workspace: Workspace) -> str:
    versions = sorted((path, version.digest) for path, version in workspace.files.items())
    return hashlib.sha256(ascii(versions).encode()).hexdigest()
