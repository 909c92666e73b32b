"""Where builds keep things: class folders, the modules that own them, and the sources behind them."""

import os
import posixpath
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

OUTPUT_FOLDERS = ("target", "build", "out", "bin")
TEST_FOLDER = re.compile(r"(^|[^a-z])test|Test")
RESOURCE = re.compile(r"(.*/)?src/([^/]+)/resources/(.*)")
LANGUAGES = {"java": ".java", "kotlin": ".kt", "groovy": ".groovy", "scala": ".scala"}


class Folder(NamedTuple):
    """A folder of compiled classes or copied resources inside the project."""

    root: Path
    path: Path

    @property
    def name(self) -> str:
        return "/".join(part for half in self._parts() for part in half) or "."

    @property
    def module(self) -> str:
        """The module's folder under the root, which is empty for the root itself."""
        return "/".join(self._parts()[0])

    @property
    def holds_tests(self) -> bool:
        return any(TEST_FOLDER.search(part) for part in self._parts()[1])

    def source_of(self, relative: str) -> str | None:
        """The source file of a top-level class, given as `pkg/Name`, if it lies where convention puts it."""
        candidates = [
            f"src/{self._source_set()}/{language}/{relative}{suffix}" for language, suffix in LANGUAGES.items()
        ]
        plain = ("src/test/java", "test", "tests", "src/test", "src/main", "src/java", "src", ".")
        return self._first([*candidates, *(f"{folder}/{relative}.java" for folder in plain)])

    @property
    def sources(self) -> Path:
        """Where convention puts all that this folder is made from."""
        return self.root / self.module / "src" / self._source_set()

    def resource(self, relative: str) -> str:
        """The file that a resource here was copied from, or else the copy."""
        original = self._first([f"src/{self._source_set()}/resources/{relative}"])
        return original or PurePosixPath(self.name, relative).as_posix()

    def _source_set(self) -> str:
        output = self._parts()[1]
        if len(output) > 2 and output[1] in ("classes", "resources"):
            return output[-1]  # Gradle's build/classes/java/SET and build/resources/SET
        return "test" if self.holds_tests else "main"

    def _first(self, candidates: Iterable[str]) -> str | None:
        paths = (posixpath.normpath(posixpath.join(self.module, candidate)) for candidate in candidates)
        return next((path for path in paths if os.path.isfile(f"{self.root}/{path}")), None)

    def _parts(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return _module_and_output(self)


@cache
def _module_and_output(folder: Folder) -> tuple[tuple[str, ...], tuple[str, ...]]:
    parts = folder.path.relative_to(folder.root).parts
    cut = max((index for index, part in enumerate(parts) if part in OUTPUT_FOLDERS), default=0)
    return parts[:cut], parts[cut:]


def folders_of(root: Path, entries: Iterable[str]) -> list[Folder]:
    """The project's folders on a class path. A jar that the build made stands for those it was packed from."""
    found: list[Path] = []
    for entry in entries:
        path = Path(entry).resolve()
        if path.is_relative_to(root) and not _is_hidden(path.relative_to(root)):
            found += [path] if path.is_dir() else _packed_from(root, path)
    return [Folder(root, path) for path in dict.fromkeys(found)]


def is_ahead_of_build(root: Path, path: str, class_folder: str) -> bool:
    """Whether a source or a resource is newer than what the build last made of it."""
    if not (root / path).is_file():
        return False
    if class_folder:
        # The path ends with the class's package and name, but where those begin is not known.
        parts = PurePosixPath(path).with_suffix(".class").parts
        made = (root.joinpath(class_folder, *parts[start:]) for start in range(len(parts)))
    elif match := RESOURCE.fullmatch(path):
        module, source_set, name = match.groups("")
        maven = "target/classes" if source_set == "main" else "target/test-classes"
        made = (root / module / output / name for output in (maven, f"build/resources/{source_set}"))
    else:
        return False
    product = next((file for file in made if file.is_file()), None)
    if product is None:
        return bool(class_folder)
    return (root / path).stat().st_mtime > product.stat().st_mtime


def is_made(relative: Path) -> bool:
    """Whether a path lies in a build's output."""
    return next((part for part in relative.parts[:-1] if part in ("src", "target", "build")), "src") != "src"


def is_input(relative: Path) -> bool:
    """Whether a file outside the class folders is the user's, rather than a tool's or a build's."""
    return not is_made(relative) and not _is_hidden(relative.parent)


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith(".") for part in relative.parts)


def _packed_from(root: Path, jar: Path) -> list[Path]:
    if jar.suffix != ".jar":
        return []
    if jar.parent.name == "libs" and jar.parent.parent.is_relative_to(root):
        source_set = "testFixtures" if jar.stem.endswith("-test-fixtures") else "main"
        build = jar.parent.parent
        found = [*sorted(build.glob(f"classes/*/{source_set}")), build / "resources" / source_set]
    else:
        found = [jar.parent / ("test-classes" if jar.stem.endswith("-tests") else "classes")]
    return [folder for folder in found if folder.is_dir()]
