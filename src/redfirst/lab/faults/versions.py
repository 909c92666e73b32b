"""A recorded version of a program, kept between runs of the lab."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from redfirst import git
from redfirst.core.model.code import FileVersion, Unit
from redfirst.core.model.suite import LETTERS
from redfirst.core.model.view import StateView
from redfirst.engine.workspace import STORE_FORMAT, read_state
from redfirst.lab.faults.bench import Subject
from redfirst.lab.faults.fault import Fault
from redfirst.lab.faults.recording import BaselineRecording
from redfirst.lab.faults.study import Options, Origin, Program
from redfirst.lab.progress import say
from redfirst.runners import registry
from redfirst.worker import copying

STORE, ARCHIVE, DETAILS, JOURNAL = "store.db", "tree.tar.gz", "details.json", "trials.jsonl"


class RecordedFunction(NamedTuple):
    source: FileVersion
    unit: Unit
    blocks: Sequence[int]
    """Their ids. The first is the function's own."""


@dataclass
class Version:
    program: str
    label: str
    title: str
    folder: Path
    """Where its store and its built tree are kept."""
    journal: Path
    state: StateView
    subject: Subject
    patches: Sequence[Fault]

    @cached_property
    def outcomes(self) -> dict[str, str]:
        """How each test fared when recorded, in the suite's own order."""
        ran = self.state.last_run.outcomes if self.state.last_run else {}
        words = {letter: outcome for outcome, letter in LETTERS.items()}
        return {test: words[ran[test]] for test in self.state.records if test in ran}

    @cached_property
    def functions(self) -> dict[str, RecordedFunction]:
        """The functions under test, by name."""
        return {
            unit.name: RecordedFunction(source, unit, ids)
            for source in self.state.files(self.state.latest).values()
            for unit, ids in (source.numbered() if source.under_test else ())
            if unit.kind == "function"
        }


def record(program: Program, origin: Origin, options: Options, previous: Version | None = None) -> Version:
    """Record on top of the previous version's store, so that their blocks share ids."""
    with tempfile.TemporaryDirectory(prefix="redfirst-", ignore_cleanup_errors=True) as scratch:
        root = Path(scratch).resolve() / "tree"
        if origin.tree:
            git.check_out(origin.folder, origin.tree, root)
        else:
            copying.Copier(origin.folder, root, lambda entry: Path(entry) in (options.work, options.out)).copy()
        import_path = _import_path(origin.folder)
        key = _key(copying.digest(root), program.command, program.build, program.source, import_path, STORE_FORMAT)
        home = options.work / key
        folder = home / _key(previous and previous.subject.details["recording"])
        if options.restart:
            (home / JOURNAL).unlink(missing_ok=True)
        if options.restart or not (folder / DETAILS).exists():
            say(f"{program.title(origin)}: recording")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, mode=0o700)
            if previous:
                shutil.copyfile(previous.folder / STORE, folder / STORE)
            recording = BaselineRecording(program, root, import_path, folder / STORE, options.build_timeout)
            details = recording.forward()
            (folder / ARCHIVE).write_bytes(copying.pack(root))
            details |= recording.backward() | {"recording": os.urandom(8).hex()}
            (folder / "details.part").write_text(json.dumps(details))
            (folder / "details.part").rename(folder / DETAILS)
    details = json.loads((folder / DETAILS).read_text())
    state = read_state(folder / STORE)
    archive = (folder / ARCHIVE).read_bytes()
    subject = Subject(
        _key(key, options.limits),
        registry.kind_named(state.runner).language.name,
        program.command,
        archive,
        origin.folder.resolve(),
        options.limits,
        details,
    )
    return Version(
        program.name, origin.label, program.title(origin), folder, home / JOURNAL, state, subject, origin.patches
    )


def _import_path(origin: Path) -> list[str]:
    """PYTHONPATH, with whatever lies in the user's tree made relative, so that it means the copy."""
    entries = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    inside = [entry.resolve().is_relative_to(origin) for entry in entries]
    return [str(e.resolve().relative_to(origin) if own else e) for e, own in zip(entries, inside, strict=True)]


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
