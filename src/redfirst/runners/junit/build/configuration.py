"""The build's own files and options, as inputs. Comments and layout do not count."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import filterfalse, pairwise
from pathlib import Path

from redfirst import tree
from redfirst.core.model import keys
from redfirst.core.model.code import Unit
from redfirst.core.model.mention import Form, Mention
from redfirst.core.model.signs import SIDE_EFFECTS
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import commands
from redfirst.languages.jvm.build_files import is_leaf_pom, without_libraries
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
SPELLINGS = {
    **dict.fromkeys(("-D", "--define", "--system-prop"), "-D"),
    **dict.fromkeys(("-P", "--activate-profiles", "--project-prop"), "-P"),
}
OPTION_VARIABLES = ("MAVEN_ARGS", "MAVEN_OPTS", "GRADLE_OPTS", "ANT_ARGS", "ANT_OPTS")
OF_GRADLE = "ORG_GRADLE_PROJECT_"
DELETED = "deleted"


def see(workspace: Workspace, command: Sequence[str] = ()) -> None:
    """With no command, only the files that are known are looked at."""
    is_excluded = matcher(workspace.settings.exclude)
    for path in dict.fromkeys([*_known(workspace), *_files(workspace.root, command)]):
        if is_excluded(path):
            workspace.remove_file(keys.CONFIG.key(path))
        else:
            file = workspace.root / path
            _set(workspace, path, _digest(file), partial(_digest, file, without_libraries))
    see_options(workspace, command)


def see_options(workspace: Workspace, command: Sequence[str]) -> None:
    """A property that tests read is their own input. Any other may make the build do what we cannot see."""
    if command:
        read = {keys.VARIABLE.name_in(key).partition(" ")[0] for key in workspace.files}

        def is_for_tests(option: str) -> bool:
            name = option.partition("=")[0]
            is_spelt = re.compile(rf"(?<![\w.]){re.escape(name[2:])}(?![\w.])").search
            return name.startswith("-D") and name in read and not any(map(is_spelt, texts(workspace)))

        digest = hashlib.sha256(ascii([*filterfalse(is_for_tests, _options(command))]).encode()).hexdigest()[:8]
        _set(workspace, OPTIONS, digest, lambda: digest)


def texts(workspace: Workspace) -> Iterator[str]:
    """Those of the build's files that are known."""
    files = (workspace.root / path for path in _known(workspace))
    return (file.read_text("utf-8", "replace") for file in files if file.is_file())


def _known(workspace: Workspace) -> list[str]:
    paths = (keys.CONFIG.name_in(key) for key in workspace.files if keys.CONFIG.has(key))
    return [path for path in paths if path != OPTIONS]


def _set(workspace: Workspace, name: str, digest: str, what_counts: Callable[[], str]) -> None:
    def units() -> list[Unit]:
        unit = Unit(name, "config", 0 if digest == DELETED else int(what_counts()[:8], 16), traits=[SIDE_EFFECTS])
        folder = name.rpartition("/")[0]
        is_of_one_module = folder and is_leaf_pom(workspace.root / name)
        return [unit._replace(parts=[(unit.version, [Mention(Form.LOCAL, folder)])]) if is_of_one_module else unit]

    workspace.set_file(keys.CONFIG.key(name), digest)
    workspace.set_units(keys.CONFIG.key(name), digest, units, False)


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
    """Each in its short spelling."""
    given = [*(word for name in OPTION_VARIABLES for word in os.environ.get(name, "").split()), *command]
    given += (
        f"-P{name.removeprefix(OF_GRADLE)}={value}" for name, value in os.environ.items() if name.startswith(OF_GRADLE)
    )
    found = set()
    for word, following in pairwise([*given, ""]):
        name, equals, value = word.partition("=")
        if name in SPELLINGS:
            found.add(SPELLINGS[name] + (value if equals else following))
        elif word.startswith(("-D", "-P")):
            found.add(word)
    return sorted(option for option in found if not OF_THE_TOOL.fullmatch(option))


def _digest(file: Path, part_of: Callable[[str, bytes], bytes] = lambda _, text: text) -> str:
    try:
        text = part_of(file.name, COMMENT.sub(b"", file.read_bytes()))
    except OSError:
        return DELETED
    return hashlib.sha256(b" ".join(text.split())).hexdigest()[:20]
