"""Shows a Python project's files to a workspace, for the plugin and for the commands that answer from the store."""

import hashlib
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from redfirst.core.model.code import FileVersion, Unit
from redfirst.engine.workspace import RunnerKind, Workspace
from redfirst.languages.python import sources
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.analysis.outline import UNREADABLE, source_digest
from redfirst.languages.python.analysis.parsing import outline_of
from redfirst.languages.python.project import Project, scan
from redfirst.languages.python.real import read
from redfirst.languages.python.record.recorder import data_digest
from redfirst.languages.python.rules import PYTHON
from redfirst.settings import Settings

PYTEST = RunnerKind("pytest", PYTHON)
NOT_LOADED = ""
"""The digest of a module that no test has loaded, whose content therefore does not matter."""
MAX_NEW_FILES = 200
MAX_SETTLED = 16


def open_project(root: Path, settings: Settings) -> tuple[Project, Cache]:
    store = settings.store_under(root)
    spare = str(store.with_name(f"{store.name}.cache"))
    project = scan(str(root), [str(path) for path in settings.source], [str(store), spare])
    return project, Cache(None if settings.readonly else spare)


class PythonFiles:
    def __init__(self, workspace: Workspace, project: Project, cache: Cache) -> None:
        self.workspace = workspace
        self.project = project
        self.cache = cache
        named = [workspace.root / path for path in workspace.state.notes.source]
        self.roles = sources.Roles(workspace.root, workspace.settings.source or named, project.paths)

    def refresh(self) -> None:
        """Compare the files on disk with the store's, and read those that changed."""
        workspace = self.workspace
        earlier = dict(workspace.files)
        loaded = {source.path for source in workspace.state.file_versions.values() if source.outline is not None}
        modules = [path for path in self.project.paths if path.endswith(".py")]
        new = [path for path in modules if path not in earlier] if earlier else []
        digests = dict.fromkeys(modules, NOT_LOADED)
        texts = {}
        for path in sorted(loaded.intersection(self.project.paths).union(new if len(new) <= MAX_NEW_FILES else ())):
            with suppress(OSError):
                if path.endswith(".py"):
                    texts[path] = read(self.project.filename(path))
                    digests[path] = source_digest(texts[path])
                elif path in earlier:
                    digests[path] = data_digest(self.project.filename(path))
        workspace.sync_files(digests)
        for path, digest in digests.items():
            if digest != NOT_LOADED and workspace.files[path].outline is None:
                try:
                    rows = self.cache.outline(self.project.filename(path), texts[path]) if path in texts else None
                    self.describe(path, digest, rows.packed_rows if rows else None)
                except UNREADABLE:
                    workspace.set_file(path, earlier[path].digest if path in earlier else NOT_LOADED)
                    if path in loaded:
                        workspace.notify(f"{path} does not parse, so its changes are unknown")

    def describe(self, path: str, digest: str, rows: bytes | None) -> FileVersion:
        """Make a version of a module, or with no `rows` of a data file, the present one."""

        def units() -> list[Unit]:
            return sources.units(path, rows) if rows else [sources.data_unit(path, digest)]

        self.workspace.set_file(path, digest)
        return self.workspace.set_units(path, digest, units, self.roles.under_test(path))

    def drop_if_output(self, path: str) -> None:
        """A file that tests write is an input only if they also read it, and leave it as they found it."""
        source = self.workspace.files.get(path)
        with suppress(OSError):
            if source and source.readers and source.digest == data_digest(self.project.filename(path)):
                return
        self.workspace.remove_file(path)

    def compare_with(self, texts: Mapping[str, bytes | None]) -> None:
        """Take the project with these earlier texts, None for a file that did not exist, as what came before."""
        workspace = self.workspace
        if not workspace.writable:
            self._describe_loaded_modules()
        before = dict(workspace.files)
        for path, text in texts.items():
            if path in before and before[path].outline is not None:
                if text is None:
                    del before[path]
                    continue
                with suppress(*UNREADABLE):
                    units = sources.units(path, outline_of(text))
                    before[path] = workspace.set_units(path, source_digest(text), units.copy, before[path].under_test)
        workspace.compare_with(before.values())

    def _describe_loaded_modules(self) -> None:
        """Do what a recorder would have done as they were imported."""
        filenames = [vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys)]
        for path in sorted({self.project.path_of(name) or "" for name in filenames if isinstance(name, str)}):
            if path.endswith(".py"):
                with suppress(OSError, *UNREADABLE):
                    text = read(self.project.filename(path))
                    self.describe(path, source_digest(text), outline_of(text).packed_rows)

    def is_settled(self, selection: object) -> bool:
        """Whether every test of this selection has a record of just this code and these packages."""
        workspace, settings = self.workspace, self.workspace.settings
        python, packages = sys.implementation.cache_tag, _installed_packages()
        workspace.note_environment(f"packages:{python}", packages)
        source = [Path(os.path.relpath(path, workspace.root.resolve())).as_posix() for path in settings.source]
        self.roles = sources.Roles(workspace.root, settings.source, self.project.paths)
        self._key = _digest((selection, python, packages, settings.level, source))
        settled = workspace.state.notes.settled if workspace.present() == workspace.state.latest else ()
        workspace.set_notes(workspace.state.notes._replace(source=source, settled=settled))
        return self._key in settled

    def settle(self, is_whole: bool) -> None:
        """Remember whether the next run of this selection may go without recording."""
        notes = self.workspace.state.notes
        keys = [key for key in notes.settled if key != self._key]
        self.workspace.set_notes(notes._replace(settled=[*keys, self._key][-MAX_SETTLED:] if is_whole else keys))


def _installed_packages() -> str:
    names: set[str] = set()
    for folder in sys.path:
        if folder.endswith("-packages"):
            with suppress(OSError):
                names.update(name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info")))
    return _digest(sorted(names))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
