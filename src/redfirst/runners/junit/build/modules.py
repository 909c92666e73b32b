"""Which modules a build should test first. It must be told before it compiles, so the sources have to serve."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pyroaring import BitMap

from redfirst.core.model.code import FileVersion
from redfirst.engine import kept_source
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import commands
from redfirst.runners.junit.build import configuration, launch
from redfirst.runners.junit.ordering.discovery import split

TASK_ARGUMENT = "-Dredfirst.task="
# What a module costs beside its tests: compiling it, and starting a JVM.
MODULE_SECONDS = 2.0


def likeliest(workspace: Workspace) -> list[str]:
    """The modules with tests that run an edited file, by how many per second, and then those with failures."""
    records = workspace.state.records.values()
    seconds: dict[str, float] = {}
    for record in records:
        module = split(record.name)[0]
        seconds[module] = seconds.get(module, MODULE_SECONDS) + (record.duration or 0)
    if len(seconds) < 2 or workspace.settings.order != "smart":
        return []
    with kept_source.opened(workspace) as kept:
        edited = BitMap().union(*(BitMap(v.ids) for v in workspace.files.values() if _is_edited(workspace, kept, v)))
    reaching = Counter(split(record.name)[0] for record in records if edited.intersect(record.ran))
    failing = (split(record.name)[0] for record in records if record.is_failing)
    return list(dict.fromkeys([*sorted(reaching, key=lambda module: -reaching[module] / seconds[module]), *failing]))


def for_maven(root: Path, command: Sequence[str], modules: Sequence[str]) -> str:
    """The folders by which the agent sorts Maven's modules. A build that publishes keeps its order."""
    if commands.tool_of(command) != "maven" or not modules or not {"install", "deploy"}.isdisjoint(command):
        return ""
    return "\n".join(str(root / module) for module in ["", *modules])


def for_gradle(root: Path, command: Sequence[str], modules: Sequence[str]) -> list[str]:
    """Gradle takes tasks in the order of its command line, so those that `test` stands for are named before it."""
    place = next((place for place, word in enumerate(command) if word in ("test", "check", "build")), 0)
    has_own_choice = any(
        word.startswith(("-x", "--exclude-task", "--tests", "-p", "--project-dir")) for word in command
    )
    is_last = all(word in commands.GRADLE_FLAGS or word.startswith(("-D", "-P")) for word in command[place + 1 :])
    if (
        commands.tool_of(command) != "gradle"
        or not (modules and place and is_last)
        or has_own_choice
        or Path.cwd() != root
    ):
        return list(command)
    built_from = configuration.fingerprint(root, command)  # A task of another build may no longer exist.
    tasks = {
        each.module: word.removeprefix(TASK_ARGUMENT)
        for each in launch.launches(root)
        for word in each.arguments
        if each.built_from == built_from and word.startswith(TASK_ARGUMENT) and word.endswith(":test")
    }
    return [*command[:place], *(tasks[module] for module in modules if module in tasks), *command[place:]]


def _is_edited(workspace: Workspace, kept: kept_source.KeptSource, version: FileVersion) -> bool:
    last, file = workspace.state.last_run, workspace.root / version.path
    with suppress(OSError):
        return bool(last and file.stat().st_mtime > last.stamp) and kept.text(version) != file.read_bytes()
    return False
