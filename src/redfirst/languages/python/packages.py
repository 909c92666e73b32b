"""The installed packages and the interpreter, as inputs."""

import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from redfirst.core.model import keys
from redfirst.core.model.code import Unit
from redfirst.core.model.mention import parse_mention
from redfirst.core.model.signs import SIDE_EFFECTS

METADATA_FOLDER = re.compile(r"([^-]+)-([^-]+)(?:-py[\d.]+)?\.(?:dist|egg)-info")
# What only an extra needs is left out. If the package imports that, its source shows it.
REQUIREMENT = re.compile(r"^Requires-Dist: ([\w.-]+)(?!.*extra ==)", re.MULTILINE)
MODULE = re.compile(r"^(\w+)(?:/|\.py,|\.[\w.-]*(?:so|pyd),)", re.MULTILINE)
# These lines of a RECORD differ between two installations of the same code.
OF_THE_INSTALLATION = re.compile(r"\.\./|[^,]*(\.pyc,|-info/)|__editable__|_editable_")
# An upgrade of these changes no test's outcome.
TOOLS = ("redfirst", "pip", "uv", "wheel")


class Installed(NamedTuple):
    version: str
    folder: Path
    """The folder of its metadata."""


def installed(folders: Iterable[str]) -> dict[str, Installed]:
    """By key. As on the import path, the first folder that has a package wins."""
    found: dict[str, Installed] = {}
    for folder in folders:
        with suppress(OSError):
            for name in sorted(os.listdir(folder)):
                if name.endswith("-info") and (match := METADATA_FOLDER.fullmatch(name)) and match[1] not in TOOLS:
                    found.setdefault(_key(match[1]), Installed(match[2], Path(folder, name)))
    return found


def record_digest(filename: str) -> str:
    """Of the files that a RECORD lists, with their hashes."""
    lines = sorted(line for line in _text(Path(filename)).splitlines() if not OF_THE_INSTALLATION.match(line))
    return f"{zlib.crc32(' '.join(lines).encode()):08x}"


def package_unit(key: str, digest: str, metadata: Path | None = None) -> Unit:
    """With no `metadata` it is the interpreter. That, pytest and pytest's plugins can touch every test."""
    number = zlib.crc32(digest.encode())
    unit = Unit(key, "package", number, blocks=[number], traits=[SIDE_EFFECTS])
    if metadata is None:
        return unit
    own_name = keys.PACKAGE.name_in(key).replace("-", "_")
    modules = _text(metadata / "top_level.txt").split() or MODULE.findall(_text(metadata / "RECORD")) or [own_name]
    is_of_pytest = own_name == "pytest" or "[pytest11]" in _text(metadata / "entry_points.txt")
    return unit._replace(
        uses=sorted({parse_mention(_key(name)) for name in REQUIREMENT.findall(_text(metadata / "METADATA"))}),
        target=" ".join(sorted(set(modules) - {"__pycache__"})),
        traits=[SIDE_EFFECTS] if is_of_pytest else [],
    )


def _key(name: str) -> str:
    return keys.PACKAGE.key(re.sub(r"[-_.]+", "-", name).lower())


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", "replace")
    return ""
