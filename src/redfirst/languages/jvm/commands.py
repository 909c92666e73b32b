"""The build tools' command lines: which tool, which project, and how the agent gets in."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

Tool = Literal["maven", "gradle", "ant", "java"]

TOOLS: dict[str, Tool] = {
    "mvn": "maven",
    "mvnw": "maven",
    "gradle": "gradle",
    "gradlew": "gradle",
    "ant": "ant",
    "java": "java",
}
TOOL_OPTIONS = "JAVA_TOOL_OPTIONS"
GRADLE_OPTION = "REDFIRST_AGENT"
GRADLE_PARTIAL = "REDFIRST_PARTIAL"
# Options of Gradle itself, as against those of the task before them.
GRADLE_FLAGS = (
    *("-q", "--quiet", "-i", "--info", "-s", "--stacktrace", "--offline", "--continue", "--parallel", "--no-daemon"),
    *("--console=plain", "--build-cache", "--configuration-cache"),
)
GRADLE_SCRIPT = Path(__file__).parent / "agent" / "attach.gradle"
BUILD_FILE_OPTIONS: dict[Tool, tuple[str, ...]] = {
    "maven": ("-f", "--file"),
    "gradle": ("-p", "--project-dir"),
    "ant": ("-f", "-file", "-buildfile"),
    "java": (),
}
# Options that say where things are and how to fetch them, which our own calls to the tool must repeat.
SETUP_OPTIONS: dict[Tool, tuple[str, ...]] = {
    "maven": ("-s", "--settings", "-gs", "--global-settings", "-t", "--toolchains"),
    "gradle": ("-g", "--gradle-user-home", "-I", "--init-script", "-p", "--project-dir"),
}
SETUP_FLAGS = ("-o", "--offline", "--no-daemon", "-Dmaven.repo.", "-Dhttp", "-Dorg.gradle.")
MAVEN_TEST_GOAL = re.compile(r"test|package|integration-test|verify|install|deploy|(surefire|failsafe):.*")


def tool_of(command: Sequence[str]) -> Tool | None:
    return TOOLS.get(Path(command[0]).stem.lower()) if command else None


def find_root(command: Sequence[str], cwd: Path) -> Path:
    """The top of the build that this command runs, even if it starts in one of its modules."""
    tool = tool_of(command) or "java"
    named = _values(command, BUILD_FILE_OPTIONS[tool])
    start = (cwd / named[-1][1] if named else cwd).resolve()
    root = start.parent if start.is_file() else start
    if tool == "gradle":
        folders = (folder for folder in (root, *root.parents) if any(folder.glob("settings.gradle*")))
        return next(folders, root)
    if tool == "maven":
        for folder in root.parents:
            if any(root.is_relative_to(module) for module in _maven_modules(folder)):
                root = folder
    return root


def attached(command: Sequence[str], environment: dict[str, str], option: str) -> list[str]:
    """The command with the agent attached by `option`. The environment is changed in place where needed."""
    tool = tool_of(command)
    if tool == "java":
        return [command[0], option, *command[1:]]
    if tool == "gradle":
        # The daemon outlives the run, so only the test workers may get the agent.
        environment[GRADLE_OPTION] = option
        return [command[0], "--init-script", str(GRADLE_SCRIPT), *command[1:]]
    # A pom's own argLine would silently win over -DargLine.
    environment[TOOL_OPTIONS] = f"{environment.get(TOOL_OPTIONS, '')} {quoted(option)}".strip()
    return list(command)


def quoted(option: str) -> str:
    """An option as JAVA_TOOL_OPTIONS wants it."""
    return f'"{option}"' if re.search(r"[\s']", option) else option


def setup(command: Sequence[str]) -> list[str]:
    """The program of a Maven or Gradle command, with just the options that set up the tool itself."""
    named = _values(command, SETUP_OPTIONS[tool_of(command) or "maven"])
    flags = [word for word in command[1:] if word.startswith(SETUP_FLAGS)]
    return [command[0], *(word for pair in named for word in pair), *flags]


def compiling(command: Sequence[str]) -> list[str] | None:
    """The command that compiles what this one tests, for the tools where that can be told."""
    tool = tool_of(command)
    if tool == "gradle":
        return [*setup(command), *(word for word in command if word.startswith("-P")), "-q", "testClasses"]
    if tool != "maven":
        return None
    kept = [
        word
        for before, word in zip(["", *command], command, strict=False)
        if before in ("-P", "-pl", "--projects", "-f") or not (word == "clean" or MAVEN_TEST_GOAL.fullmatch(word))
    ]
    return [*kept, "-q", "test-compile"]


def testing(command: Sequence[str]) -> list[str] | None:
    """The command that goes no further than the unit tests of what this one tests."""
    compile_only = compiling(command)
    return compile_only and [*compile_only[:-1], "test"]


def _values(command: Sequence[str], options: Sequence[str]) -> list[tuple[str, str]]:
    found = []
    for word, following in zip(command, [*command[1:], ""], strict=True):
        option, equals, value = word.partition("=")
        if option in options:
            found.append((option, value if equals else following))
    return found


def _maven_modules(folder: Path) -> list[Path]:
    try:
        pom = (folder / "pom.xml").read_text("utf-8", "replace")
    except OSError:
        return []
    names = re.findall(r"<(?:module|subproject)>\s*([^<]*?)(?:pom\.xml)?\s*</", pom)
    return [(folder / name).resolve() for name in names]
