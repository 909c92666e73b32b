"""Record one version of a program with the product itself, in a private copy, and keep the result."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from redfirst.core.code import Source, Unit
from redfirst.core.ledger import Ledger
from redfirst.core.suite import LETTERS
from redfirst.jvm import commands
from redfirst.lab import jvm_bench, trees
from redfirst.lab.bench import Subject
from redfirst.lab.faults import Fault
from redfirst.lab.processes import last_words, run_logged
from redfirst.lab.progress import say
from redfirst.lab.pytest_bench import ROOT_OPTION, environment
from redfirst.lab.study import Options, Origin, Program
from redfirst.lab.trees import Unusable
from redfirst.store.database import Store
from redfirst.store.schema import FORMAT

STORE, ARCHIVE, DETAILS, JOURNAL = "store.db", "tree.tar.gz", "details.json", "trials.jsonl"
PYTEST_RAN_ALL = (0, 1)


class Function(NamedTuple):
    source: Source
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
    ledger: Ledger
    subject: Subject
    patches: Sequence[Fault]

    @cached_property
    def outcomes(self) -> dict[str, str]:
        """How each test fared when recorded, in the suite's own order."""
        ran = self.ledger.last_run.outcomes if self.ledger.last_run else {}
        words = {letter: outcome for outcome, letter in LETTERS.items()}
        return {test: words[ran[test]] for test in self.ledger.records if test in ran}

    @cached_property
    def functions(self) -> dict[str, Function]:
        """The functions under test, by name."""
        return {
            unit.name: Function(source, unit, ids)
            for source in self.ledger.files(self.ledger.latest).values()
            for unit, ids in (source.numbered() if source.under_test else ())
            if unit.kind == "function"
        }


def record(program: Program, origin: Origin, options: Options, previous: Version | None = None) -> Version:
    """Record on top of the previous version's store, so that their blocks share ids."""
    with tempfile.TemporaryDirectory(prefix="redfirst-", ignore_cleanup_errors=True) as scratch:
        root = Path(scratch).resolve() / "tree"
        if origin.tree:
            trees.check_out(origin.folder, origin.tree, root)
        else:
            trees.copy_folder(origin.folder, root, {options.work, options.out})
        import_path = _import_path(origin.folder)
        key = _key(trees.digest(root), program.command, program.build, program.source, import_path, FORMAT)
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
            details = _record(program, root, import_path, folder, options.build_timeout)
            (folder / ARCHIVE).write_bytes(trees.pack(root))
            (folder / "details.part").write_text(json.dumps(details | {"recording": os.urandom(8).hex()}))
            (folder / "details.part").rename(folder / DETAILS)
    details = json.loads((folder / DETAILS).read_text())
    ledger = Store(folder / STORE).load()
    archive = (folder / ARCHIVE).read_bytes()
    subject = Subject(_key(key, options.limits), ledger.runner, program.command, archive, options.limits, details)
    return Version(
        program.name, origin.label, program.title(origin), folder, home / JOURNAL, ledger, subject, origin.patches
    )


def _record(program: Program, root: Path, import_path: Sequence[str], folder: Path, limit: float) -> dict[str, Any]:
    log, store = folder / "recording.log", Store(folder / STORE)
    on_jvm = commands.tool_of(program.command) is not None
    variables: Mapping[str, str] = os.environ if on_jvm else environment(root, import_path)
    if program.build and run_logged(program.build, root, variables, log, limit):
        raise Unusable(f"its build command failed: {last_words(log)} (see {log})")
    settings = [("store", store.path), ("order", "untreated"), ("level", "block")]
    settings += [("source", path) for path in program.source] + [("asm", jar) for jar in program.asm if on_jvm]
    if on_jvm:
        command = jvm_bench.recording_command(program.command, [f"--{name}={value}" for name, value in settings])
    else:
        command = [
            *program.command,
            ROOT_OPTION,
            "--redfirst",
            "--maxfail=0",
            *(f"--redfirst-{n}={v}" for n, v in settings),
        ]
    earlier, started = store.load().last_run, monotonic()
    status = run_logged(command, root, variables, log, limit)
    seconds = monotonic() - started
    ledger = store.load()
    last = ledger.last_run
    if (
        not last
        or (earlier and last.stamp == earlier.stamp)
        or not last.outcomes
        or not (on_jvm or status in PYTEST_RAN_ALL)
    ):
        why = last_words(log)
        if "--redfirst" in why or "--rootdir" in why:
            why = "the command must be pytest with redfirst installed beside it, or Maven, Gradle, Ant or java"
        raise Unusable(f"it does not build, or its tests do not start: {why} (see {log})")
    if LETTERS["passed"] not in last.outcomes.values():
        raise Unusable(f"none of its tests passes (see {log})")
    functions = ledger.suite(()).functions
    if not any(functions.intersect(ledger.records[test].ran) for test in last.outcomes):
        raise Unusable(
            "its tests run none of its code. If they import an installed copy, name the folder that holds the "
            f"package in PYTHONPATH; if the code was taken for tests, use --source (see {log})"
        )
    in_tests = sum(ledger.records[test].duration or 0 for test in last.outcomes)
    if on_jvm:
        return jvm_bench.describe(root, ledger, program.command, program.build) | {
            "asm": program.asm,
            "build_timeout": limit,
        }
    return {"import_path": import_path, "start_up": max(seconds - in_tests, 1.0)}


def _import_path(origin: Path) -> list[str]:
    """PYTHONPATH, with whatever lies in the user's tree made relative, so that it means the copy."""
    entries = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    inside = [entry.resolve().is_relative_to(origin) for entry in entries]
    return [str(e.resolve().relative_to(origin) if own else e) for e, own in zip(entries, inside, strict=True)]


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
