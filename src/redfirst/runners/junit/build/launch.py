"""How a build started its test JVM, kept so that we can start one like it. It may hold secrets."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from redfirst.errors import UserError
from redfirst.languages.jvm import commands
from redfirst.languages.jvm.layout import folders_of
from redfirst.languages.jvm.toolchain import jdk_program
from redfirst.runners.junit.build.private import PrivateFiles

# What describes that one JVM or its link to the build tool, and would be wrong in another.
OWN_PROPERTIES = (
    *("java.class.path", "sun.java.command", "jdk.module.", "surefire.real.", "surefire.test."),
    *("org.gradle.", "classworlds.", "jansi.", "library.jansi", "guice."),
)
# The JVM reads these as it starts, so they cannot be set later.
EARLY_PROPERTIES = ("-Djava.", "-Dsun.", "-Dfile.encoding", "-Duser.")
OWN_ARGUMENTS = ("-agentlib:jdwp", "-Xrunjdwp", "-Dorg.gradle.", "-Djava.security.manager=worker.")
OWN_VARIABLES = (
    commands.TOOL_OPTIONS,
    commands.GRADLE_OPTION,
    commands.GRADLE_PARTIAL,
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
    "MAVEN_CMD_LINE_ARGS",
)
MODULE_ARGUMENTS = ("--module-path", "--patch-module", "--add-modules", "--add-reads", "-Djdk.module.")


class Launch(NamedTuple):
    root: str
    module: str
    java: str
    folder: str
    """The working directory."""
    class_path: list[str]
    arguments: list[str]
    properties: dict[str, str]
    environment: dict[str, str]
    """Only what the build itself set. The rest is inherited anew."""
    platform: bool
    """Whether tests ran on the JUnit Platform."""
    parameters: dict[str, str]
    build: list[str]
    build_folder: str
    built_from: str = ""
    """A fingerprint of the build's files as they then were."""

    def moved(self, root: Path) -> "Launch":
        """The same launch for a copy of the built project."""

        def rewritten(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: rewritten(item) for key, item in value.items()}
            if isinstance(value, list):
                return [rewritten(item) for item in value]
            return value.replace(self.root, str(root)) if isinstance(value, str) else value

        return Launch(*map(rewritten, self))

    def with_parameters(self, parameters: dict[str, str] | None) -> "Launch":
        """`parameters` are the JUnit Platform's, or None under another runner."""
        return self if parameters is None else self._replace(platform=True, parameters=self.parameters | parameters)

    def command(self, options: Sequence[str]) -> list[str]:
        """The JVM and its options, without the class path or a main class."""
        return [self.java if Path(self.java).exists() else jdk_program("java"), *self.arguments, *options]

    def paths(self) -> list[str]:
        """The class path, with fresh class folders in place of the jars that the build made of them."""
        entries = []
        for entry in self.class_path:
            entries += [str(folder.path) for folder in folders_of(Path(self.root), [entry])] or [entry]
        return list(dict.fromkeys(entries))


def captured(root: Path, command: Sequence[str], seen: Mapping[str, Any]) -> Launch:
    """From what the agent saw as the first test began."""
    properties = {key: value for key, value in seen["properties"].items() if not key.startswith(OWN_PROPERTIES)}
    arguments = [
        word
        for word in seen["arguments"]
        if not word.startswith(OWN_ARGUMENTS)
        and not (word.startswith("-javaagent:") and ("redfirst-" in word or "jacoco" in word))
    ]
    if commands.tool_of(command) == "maven":
        arguments.insert(0, "-ea")  # Surefire enables assertions through the class loader.
    if seen["jdk"] == "1.8":  # It takes no file of arguments, and anyone can read a command line.
        late = [word for word in arguments if word.startswith("-D") and not word.startswith(EARLY_PROPERTIES)]
        properties = dict(word[2:].partition("=")[::2] for word in late) | properties
        arguments = [word for word in arguments if word not in late]
    return Launch(
        str(root),
        "",
        str(Path(seen["home"], "bin", "java")),
        seen["folder"],
        seen["class_path"],
        arguments,
        properties,
        {
            key: value
            for key, value in seen["environment"].items()
            if os.environ.get(key) != value and key not in OWN_VARIABLES
        },
        False,
        {},
        list(command),
        str(Path.cwd()),
    )


def save(launch: Launch, built_from: str) -> None:
    launch = launch._replace(built_from=built_from)
    # Surefire and Failsafe, or two Gradle tasks, test one module with different class paths.
    folders = [folder.name for folder in folders_of(Path(launch.root), launch.class_path) if folder.holds_tests]
    PrivateFiles(Path(launch.root)).write("launch", repr([launch.module, sorted(folders)]), launch._asdict())


def launches(root: Path) -> list[Launch]:
    """Oldest first."""
    return [
        Launch(**row)
        for row in PrivateFiles(root).read_all("launch")
        if set(Launch._fields[:-1]) <= row.keys() <= set(Launch._fields)
    ]


def load(root: Path, module: str = "", test_class: str = "") -> Launch:
    return chosen(launches(root), module, test_class)


def chosen(known: Sequence[Launch], module: str, test_class: str) -> Launch:
    """The module's latest launch, or the latest that has `test_class` on its path."""
    found = [launch for launch in reversed(known) if launch.module == module]
    if not found:
        raise UserError(
            f"how {module or 'this project'} starts its tests is not known on this machine; "
            "run the build once, as in `redfirst run -- mvn test`"
        )
    if len(found) == 1:
        return found[0]
    file = test_class.replace(".", "/") + ".class"
    return next((launch for launch in found if any(Path(p, file).exists() for p in launch.paths())), found[0])
