"""For each language: the mutants of a version, and the blocks through which a test can reach a fault.

A reach of None means that any test may be affected, and only a new process will show how.
"""

import json
import subprocess
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from importlib.util import decode_source
from pathlib import Path

from pyroaring import FrozenBitMap

from redfirst.core.model.code import FileVersion
from redfirst.errors import Unusable
from redfirst.git import apply_patch
from redfirst.lab.faults import python_mutants
from redfirst.lab.faults.fault import PATCH, Fault
from redfirst.lab.faults.jvm_bench import MUTATOR
from redfirst.lab.faults.versions import Version
from redfirst.lab.progress import say
from redfirst.languages.jvm import toolchain
from redfirst.languages.python.analysis.outline import UNREADABLE
from redfirst.runners.junit.ordering.discovery import top_level
from redfirst.worker.sandbox import Packed


class PythonSeeder:
    def __init__(self, version: Version) -> None:
        self._version = version

    def mutants(self, sources: Sequence[FileVersion]) -> list[Fault]:
        found = []
        with closing(Packed(self._version.subject.archive, self._version.subject.origin)) as sandbox:
            for source in sources:
                try:
                    text = decode_source((sandbox.root / source.path).read_bytes())
                    found += python_mutants.mutants(source.path, text)
                except (*UNREADABLE, OSError) as error:
                    say(f"{source.path} gets no mutants, as the lab's own Python cannot read it ({error})")
        return found

    def reach(self, fault: Fault) -> FrozenBitMap | None:
        blocks = self._edited_blocks(fault) if fault.operator == PATCH else self._mutated_blocks(fault)
        # What ran during import or collection has left its mark on objects that any test may use.
        return None if blocks is None or blocks.intersect(self._version.state.imported) else blocks

    def _mutated_blocks(self, fault: Fault) -> FrozenBitMap:
        _, unit, blocks = self._version.functions[fault.unit]
        opened = max((line for line in unit.block_lines if line <= fault.anchor), default=None)
        chosen = [block for block, line in zip(blocks, unit.block_lines, strict=True) if line == opened]
        return FrozenBitMap(chosen or blocks[:1])

    def _edited_blocks(self, patch: Fault) -> FrozenBitMap | None:
        """The entries of the functions that a patch edits, unless it does more than that."""
        names: list[str] = []
        with closing(Packed(self._version.subject.archive, self._version.subject.origin)) as sandbox:
            try:
                apply_patch(sandbox.root, patch.edit[2])
                patched = {file: decode_source(file.read_bytes()) for file in sandbox.changed()}
                sandbox.restore()
                for file, text in patched.items():
                    edited = python_mutants.edited_bodies(decode_source(file.read_bytes()), text)
                    if not edited:
                        return None
                    names += [f"{file.relative_to(sandbox.root).as_posix()}::{name}" for name in edited]
            except (*UNREADABLE, OSError, Unusable):
                return None
        functions = self._version.functions
        return FrozenBitMap(functions[name].blocks[0] for name in names) if functions.keys() >= set(names) else None


class JvmSeeder:
    def __init__(self, version: Version) -> None:
        self._version = version

    def mutants(self, sources: Sequence[FileVersion]) -> list[Fault]:
        subject = self._version.subject
        agent = toolchain.agent([Path(jar) for jar in subject.details["asm"]], subject.command, say)
        with closing(Packed(subject.archive, subject.origin)) as sandbox:
            families = {
                source: files
                for source in sources
                if (files := _class_files(sandbox.root, subject.details["top"], source))
            }
            request = "".join(json.dumps(files, separators=(",", ":")) + "\n" for files in families.values())
            done = subprocess.run(
                agent.command(MUTATOR), cwd=sandbox.root, input=request, capture_output=True, errors="replace"
            )
        # The user's JAVA_TOOL_OPTIONS may make the JVM print lines of its own.
        answers = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(("[[", "[]"))]
        if len(answers) != len(families):
            raise Unusable(f"its classes cannot be mutated: {done.stderr.strip()[:300]}")
        found = []
        numbers: Counter[str] = Counter()
        for source, rows in zip(families, answers, strict=True):
            for file, number, unit, block, operator, line, description in rows:
                name = source.units[unit].name
                numbers[key := f"{name}:{operator}"] += 1
                place = name, source.path, line, description, line
                found.append(Fault(f"{key}:{numbers[key]}", operator, *place, (number, 0, file), block))
        return found

    def reach(self, fault: Fault) -> FrozenBitMap | None:
        # A patch may change a resource, or a constant that the compiler copies into other classes.
        if fault.operator == PATCH:
            return None
        return FrozenBitMap([self._version.functions[fault.unit].source.ids[fault.anchor]])


def _class_files(root: Path, build_top: str, source: FileVersion) -> list[str]:
    """The files of a top-level class and its nested ones, from the project's root."""
    owner = next(unit.name for unit in source.units if unit.kind == "function")
    top = root / build_top / source.digest.rpartition(":")[0] / top_level(owner).replace(".", "/")
    files = [*top.parent.glob(f"{top.name}.class"), *sorted(top.parent.glob(f"{top.name}$*.class"))]
    return [file.relative_to(root).as_posix() for file in files]


SEEDERS: dict[str, type[PythonSeeder | JvmSeeder]] = {"python": PythonSeeder, "jvm": JvmSeeder}
"""By language."""
