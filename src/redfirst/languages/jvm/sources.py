"""What class files do not tell of their sources: where a file lies that is not named as its class, and some lines."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from redfirst import tree
from redfirst.core.model.code import Unit
from redfirst.languages.jvm.layout import LANGUAGES, Folder

# A string in the constant pool is the tag 1, its length in two bytes, and its text.
FILE_NAME = re.compile(rb"\x01\x00([\x04-\xff])([^\x00-\x1f/]+?\.(?:kt|java|groovy|scala))")
LOMBOKS_DEFAULT = re.compile(r"#\$default\$(\w+)\(")
HIDDEN = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|^import [^\n]*', re.DOTALL | re.MULTILINE)
DECLARED = re.compile(r"\b(?:class|interface|enum|record|object|trait)\s+(\w+)|\b(\w+)\s*(?=([(=;,:)]))")


class SourceFinder:
    """Kotlin, and Java too, may put several classes in one file, and that file in a folder of any name."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for entry in tree.walk(self._folder.sources):
            if entry.name.endswith(tuple(LANGUAGES.values())):
                found.setdefault(entry.name, []).append(Path(entry))
        return found

    def source_of(self, name: str, class_file: bytes) -> str | None:
        """`name` is a top-level class's, as `pkg/Name`."""
        package = name.rpartition("/")[0].replace("/", ".")
        named = (os.fsdecode(text) for size, text in FILE_NAME.findall(class_file) if size[0] == len(text))
        files = (file for file_name in named for file in sorted(self._by_name.get(file_name, ())))
        found = next((file for file in files if _package_of(file) == package), None)
        return found.relative_to(self._folder.root).as_posix() if found else None


def with_lines(units: Sequence[Unit], source: Path) -> list[Unit]:
    """Give classes, fields and abstract methods the line on which the source first seems to declare their name."""
    text = HIDDEN.sub(lambda match: "\n" * match[0].count("\n"), _text(source))
    lines: dict[str, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        for owner, member, following in DECLARED.findall(line):
            lines.setdefault(owner or f"#{member}{'(' * (following == '(')}", number)

    def line_of(unit: Unit) -> int:
        owner, mark, member = unit.name.partition("#")
        return lines.get(mark + "".join(member.partition("(")[:2]) if mark else re.split("[.$]", owner)[-1], 0)

    def placed(unit: Unit) -> Unit:
        # Lombok moves a field's default value to a method, which it gives the line of the class's annotation.
        if (default := LOMBOKS_DEFAULT.search(unit.name)) and (line := lines.get(f"#{default[1]}")):
            return unit._replace(line=line, step_lines=[line] * len(unit.steps), block_lines=[line] * len(unit.blocks))
        return unit if unit.line else unit._replace(line=line_of(unit))

    return list(map(placed, units))


def _package_of(source: Path) -> str:
    found = re.search(r"^\s*package\s+([\w.`]+)", _text(source), re.MULTILINE)
    return found[1].replace("`", "") if found else ""


def _text(source: Path) -> str:
    with suppress(OSError):
        return source.read_text("utf-8-sig", "replace")
    return ""
