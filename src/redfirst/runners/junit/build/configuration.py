"""The build's own files and options, as inputs. Comments and layout do not count."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from redfirst import tree
from redfirst.core.model.code import Unit
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import commands, keys
from redfirst.languages.jvm.layout import OUTPUT_FOLDERS
from redfirst.patterns import matcher

FILES = {
    "maven": ("pom.xml", "maven.config", "jvm.config", "extensions.xml"),
    "gradle": (".gradle", ".gradle.kts", "gradle.properties", ".versions.toml"),
    "ant": ("build.xml", "build.properties"),
}
BUILD_CODE = ("buildSrc", "build-logic")
COMMENT = re.compile(rb"<!--.*?-->|^[ \t]*(?://|#)[^\n]*", re.DOTALL | re.MULTILINE)
OPTIONS = "the set of -D and -P options"
# These choose tests, or say how the tool itself works.
OF_THE_TOOL = re.compile(
    r"-D(test|it\.test|groups|excludedGroups|failIfNoTests|forkCount|reuseForks|skip\w*|[\w.-]+\.skip"
    r"|(surefire|failsafe|maven|style|org\.gradle|org\.slf4j|https?)\.[\w.]+)(=.*)?",
    re.DOTALL,
)
DELETED = "deleted"


def see(workspace: Workspace, command: Sequence[str] = ()) -> None:
    """With no command, only the files that are known are looked at."""
    known = [key.removeprefix(keys.CONFIG) for key in workspace.files if key.startswith(keys.CONFIG)]
    is_excluded = matcher(workspace.settings.exclude)
    digests = {path: _digest(workspace.root / path) for path in [*known, *_files(workspace.root, command)]}
    digests.pop(OPTIONS, None)
    if command:
        digests[OPTIONS] = hashlib.sha256(ascii(_options(command)).encode()).hexdigest()[:8]
    for name, digest in digests.items():
        if is_excluded(name):
            workspace.remove_file(keys.CONFIG + name)
            continue
        units = [Unit(name, "config", 0 if digest == DELETED else int(digest[:8], 16), traits=["acts"])]
        workspace.set_file(keys.CONFIG + name, digest)
        workspace.set_units(keys.CONFIG + name, digest, units.copy, False)


def fingerprint(root: Path, command: Sequence[str]) -> str:
    """Of all the files that say how this command starts its tests."""
    return hashlib.sha256(ascii([_digest(root / path) for path in _files(root, command)]).encode()).hexdigest()[:20]


def _files(root: Path, command: Sequence[str]) -> Iterator[str]:
    tool = commands.tool_of(command) or "java"

    def is_code(entry: os.DirEntry[str]) -> bool:
        return tool == "gradle" and not set(BUILD_CODE).isdisjoint(Path(entry).relative_to(root).parent.parts)

    def enters(folder: os.DirEntry[str]) -> bool:
        skipped = (*OUTPUT_FOLDERS, "node_modules", "" if is_code(folder) else "src")
        is_hidden = folder.name[0] == "." and folder.name != ".mvn"
        return folder.name not in skipped and not is_hidden and not folder.is_symlink()

    for entry in tree.walk(root, enters) if tool in FILES else ():
        is_own = not entry.name.startswith((".", "dependency-reduced-")) and not tree.is_folder(entry)
        if is_own and (entry.name.endswith(FILES[tool]) or is_code(entry)):
            yield Path(entry).relative_to(root).as_posix()


def _options(command: Sequence[str]) -> list[str]:
    words = [
        before + word if before in ("-D", "-P") else word for before, word in zip(["", *command], command, strict=False)
    ]
    return sorted({w for w in words if w.startswith(("-D", "-P")) and len(w) > 2 and not OF_THE_TOOL.fullmatch(w)})


def _digest(file: Path) -> str:
    try:
        return hashlib.sha256(b" ".join(COMMENT.sub(b"", file.read_bytes()).split())).hexdigest()[:20]
    except OSError:
        return DELETED
