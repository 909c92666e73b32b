"""How `redfirst watch` starts the process that keeps JVMs waiting."""

import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from redfirst.errors import UserError
from redfirst.languages.jvm import commands
from redfirst.languages.jvm.layout import LANGUAGES

BUILD_FILES = (
    *("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", "build.xml"),
    *("gradle.properties", "libs.versions.toml"),
)
PRODUCTS = ("target", "build", "out", "bin")
PYTHON_TESTS = ("pytest.ini", "pytest.toml", "pyproject.toml", "conftest.py", "manage.py")


def usual_command(folder: Path) -> list[str]:
    """The command that tests the Maven or Gradle build in this folder, or nothing if pytest may be meant."""
    if any((folder / name).exists() for name in PYTHON_TESTS):
        return []
    for pattern, wrapper, program in (("pom.xml", "mvnw", "mvn"), ("*.gradle*", "gradlew", "gradle")):
        if any(file.name in BUILD_FILES for file in folder.glob(pattern)):
            return [shutil.which(wrapper, path=folder) or program, "test"]
    return []


def describes_build(path: Path) -> bool:
    return path.name in BUILD_FILES or path.name.endswith((".gradle", ".gradle.kts")) or "buildSrc" in path.parts


class JunitRecipe:
    def __init__(self, command: Sequence[str], options: Mapping[str, object], fresh: bool) -> None:
        if not shutil.which(command[0]):
            raise UserError(f"cannot run {command[0]}: there is no such program, or it is not executable")
        self.root = commands.find_root(command, Path.cwd())
        self.command: Sequence[str] = ()
        self.is_fresh, self.loads_ahead = fresh, not fresh
        self._compiles = commands.tool_of(command) != "java"
        self._job = json.dumps({"command": list(command), "options": options, "fresh": fresh})

    def launch(self, memory: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        return [sys.executable, "-P", "-m", f"{__package__}.standby", self._job], dict(os.environ)

    def is_source(self, path: str) -> bool:
        """Under a plain `java` command something else compiles, so class files count."""
        if not self._compiles:
            return path.endswith(".class")
        file = Path(os.path.relpath(path, self.root))
        return file.suffix in LANGUAGES.values() or describes_build(file) or "src" in file.parts

    def is_generated(self, path: str) -> bool:
        if not self._compiles or os.path.basename(path) not in PRODUCTS:
            return False
        # A package of such a name lies under `src`.
        return "src" not in Path(os.path.relpath(path, self.root)).parts
