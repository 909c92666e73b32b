"""What a run knows so far, written as it goes, so that it outlasts a crash. Each line is `[kind, fields]` in JSON."""

import os
import sys
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from json import dumps, loads
from pathlib import Path
from typing import Any

from redfirst.core.model.code import FileVersion
from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import Result
from redfirst.core.triage.outcomes import LONGEST_MESSAGE
from redfirst.engine import folders
from redfirst.engine.workspace import Workspace
from redfirst.store import codecs


class Journal:
    # Tests may patch the module.
    _write = staticmethod(os.write)

    def __init__(self, store: Path | None) -> None:
        """It takes the place of any other run's. With no store it keeps nothing, and so it does after any trouble."""
        self._descriptor: int | None = None
        self._written: dict[str, tuple[FileVersion, bool]] = {}
        if store:
            self._path = folders.journal(store)
            with suppress(OSError):
                folders.made(self._path.parent)
                self._path.unlink(missing_ok=True)
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
                self._descriptor = os.open(self._path, flags, 0o666)
                _lock(self._descriptor)

    def note_start(self, workspace: Workspace, run: LastRun) -> None:
        self._written = _described(workspace.state.files(workspace.state.latest))
        self.note_plan(workspace, run)

    def note_plan(self, workspace: Workspace, run: LastRun) -> None:
        if self._descriptor is not None:
            present = _described(workspace.files)
            files = [
                (path, new.digest, new.outline and b64encode(new.outline).decode(), new.under_test)
                for path, (new, _) in present.items()
                if self._written.get(path) != present[path]
            ]
            gone = list(self._written.keys() - present)
            self._add(
                "plan",
                runner=workspace.kind.name,
                environment=workspace.state.environment,
                files=files,
                gone=gone,
                run=codecs.encode_run(run),
            )
            self._written = present

    def note_beginning(self, test: str) -> None:
        self._add("began", name=test)

    def note_end(self, result: Result) -> None:
        failure = result.failure and result.failure._replace(message=result.failure.message[:LONGEST_MESSAGE])
        encoded = failure and codecs.FAILURE.encode(failure)
        self._add("ended", name=result.name, outcome=result.outcome, duration=result.duration, failure=encoded)

    def remove(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        with suppress(OSError):
            if descriptor is not None:
                ours = os.fstat(descriptor)
                os.close(descriptor)
                if os.path.samestat(ours, self._path.stat()):
                    self._path.unlink()

    def _add(self, kind: str, **fields: object) -> None:
        if self._descriptor is not None:
            try:
                self._write(self._descriptor, dumps([kind, fields]).encode() + b"\n")
            except OSError:
                self.remove()


def entries(store: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The whole lines of a run that has died. A run that is still going gives none."""
    with suppress(OSError, ValueError), folders.journal(store).open("rb") as file:
        _lock(file.fileno(), is_shared=True)
        for line in file:
            kind, fields = loads(line)
            yield kind, fields


def is_in_use(store: Path) -> bool:
    """Whether a run in another process is under way."""
    with suppress(OSError), folders.journal(store).open("rb") as file:
        try:
            _lock(file.fileno(), is_shared=True)
        except OSError:
            return True
    return False


def _lock(descriptor: int, is_shared: bool = False) -> None:
    """The system lifts the lock when its process ends, and no fork inherits it. Windows goes without."""
    if sys.platform != "win32":
        import fcntl

        fcntl.lockf(descriptor, fcntl.LOCK_NB | (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX))


def _described(files: Mapping[str, FileVersion]) -> dict[str, tuple[FileVersion, bool]]:
    return {path: (version, version.outline is not None) for path, version in files.items()}
