"""The resources, and the other files and folders that tests use, as the core's inputs."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from redfirst import tree
from redfirst.core.model import keys
from redfirst.core.model.code import FileVersion, Kind, Unit
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm.layout import OUTPUT_FOLDERS, Folder, folders_of, is_input, is_made
from redfirst.patterns import files_matching, matcher, matches_something

DIGEST = "data "
# Builds write these anew each time, with the date in them.
STAMPS = ("/git.properties", "/META-INF/build-info.properties", "/META-INF/MANIFEST.MF", ".cdx.json")


class Resources:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._is_excluded = matcher(workspace.settings.exclude)
        self._seen: set[Folder] = set()

    def see_known(self, made_too: bool = False) -> None:
        """Take the present state of the known inputs. Those that a build makes wait for their folder's turn."""
        workspace = self._workspace
        self._refresh(key for key in self._known() if made_too or not is_made(Path(keys.path_in(key), "*")))
        for pattern in dict.fromkeys(pattern for _, files in workspace.settings.depends for pattern in files):
            if not matches_something(workspace.root, pattern):
                workspace.notify(f"depends: no file matches {pattern!r}")
            scanned = list(self._files_under(workspace.root)) if pattern.startswith("*") else []
            self._refresh(map(self._key, files_matching(workspace.root, pattern, scanned)))

    def see_folders(self, folders: Iterable[Folder]) -> None:
        """Take all that lies on the class path beside the classes, since a library may look for any of it."""
        root = self._workspace.root
        for folder in (folder for folder in folders if folder not in self._seen):
            self._seen.add(folder)
            made = [key for key in self._known() if keys.path_in(key).startswith(f"{folder.name}/")]
            declarations = (file.relative_to(root).as_posix() for file in folder.path.rglob("*-info.class"))
            self._refresh([*made, *declarations, *self._files_under(folder.sources / "resources")])

    def used(self, file: str, entry: str, folders: Sequence[Folder], since: float) -> FileVersion | None:
        """The input for a file, a folder or a jar's entry, unless it was written after `since`, and so by a test."""
        root = self._workspace.root
        path = Path(file).resolve()
        if entry:
            copies = [folder.path / entry for folder in folders_of(root, [file])]
            path = next((copy for copy in copies if copy.is_file()), Path())
        if not path.is_relative_to(root) or not path.exists() or path.stat().st_mtime > since:
            return None
        name = path.relative_to(root).as_posix()
        home = next((folder for folder in folders if path.is_relative_to(folder.path)), None)
        if not home and not is_input(Path(name, "*") if path.is_dir() else Path(name)):
            return None
        if home and path.is_file():
            name = home.resource(path.relative_to(home.path).as_posix())
        if is_made(Path(name)) and name.endswith(STAMPS):
            return None
        key = f"{name}/" if path.is_dir() else self._key(name)
        known = self._workspace.files.get(key)
        version = known or self._describe(key)
        return version and self._with_unit(version, is_found_late=not known)

    def looked_for(self, path: Path, folders: Sequence[Folder]) -> FileVersion | None:
        """The input for whether a path exists. Of the build's products, only those on the class path count."""
        path, root = Path(os.path.normpath(path)), self._workspace.root
        if path == root or not path.is_relative_to(root):
            return None
        name = path.relative_to(root)
        if not any(path.is_relative_to(f.path) for f in folders) and not is_input(
            name / "*" if path.is_dir() else name
        ):
            return None
        key = keys.EXISTS.key(name.as_posix())
        version = self._workspace.files.get(key) or self._describe(key)
        return version and self._with_unit(version)

    def _key(self, path: str) -> str:
        known = self._workspace.files.get(path)
        return keys.TEXT.key(path) if known and not known.digest.startswith(DIGEST) else path

    def _original(self, name: str) -> str:
        """Where users would put the resource of which this path is the build's copy."""
        root = self._workspace.root
        for folder in self._seen if is_made(Path(name)) and not name.endswith(".class") else ():
            if (root / name).is_relative_to(folder.path):
                return (
                    (folder.sources / "resources" / (root / name).relative_to(folder.path)).relative_to(root).as_posix()
                )
        return name

    def _known(self) -> list[str]:
        return [key for key, version in self._workspace.files.items() if version.digest.startswith(DIGEST)]

    def _files_under(self, top: Path) -> Iterator[str]:
        for entry in tree.walk(top, lambda folder: folder.name[0] != "." and not folder.is_symlink()):
            path = Path(entry).relative_to(self._workspace.root)
            if entry.name[0] != "." and not tree.is_folder(entry) and is_input(path):
                yield path.as_posix()

    def _refresh(self, wanted: Iterable[str]) -> None:
        for key in dict.fromkeys(wanted):
            was_read = any(version.outline is not None for version in self._workspace.state.versions(key).values())
            if (version := self._describe(key)) is None:
                self._workspace.remove_file(key)
            elif was_read:
                self._with_unit(version)

    def _describe(self, key: str) -> FileVersion | None:
        path = self._workspace.root / keys.path_in(key)
        with suppress(OSError):
            if not self._is_excluded(keys.path_in(key)):
                digest = str(int(path.exists())) if keys.EXISTS.has(key) else _digest(path)
                return self._workspace.set_file(key, DIGEST + digest)
        return None

    def _with_unit(self, source: FileVersion, is_found_late: bool = False) -> FileVersion:
        """An input without a unit is one that no test was seen to use, and a change to it might touch any."""
        version = int(source.digest.removeprefix(DIGEST)[:12], 16)
        name = keys.path_in(source.path)
        kind: Kind = "path" if keys.EXISTS.has(source.path) else "folder" if name.endswith("/") else "data"
        unit = Unit(self._original(name) if kind == "path" else name, kind, version, blocks=[version])
        units = [unit._replace(traits=["found late"]) if is_found_late else unit]
        return self._workspace.set_units(source.path, source.digest, units.copy, False)


def _digest(path: Path) -> str:
    """Whoever lists a folder of classes goes on to read them, as ArchUnit does, so their content counts too."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    names = sorted(name for name in os.listdir(path) if not name.startswith(".") and name not in OUTPUT_FOLDERS)
    classes = [_digest(path / name) for name in names if name.endswith(".class")]
    return hashlib.sha256(ascii([names, classes]).encode()).hexdigest()[:20]
