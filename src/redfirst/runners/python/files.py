"""Shows a Python project's files to a workspace, for the plugin and for the commands that answer from the store."""

import hashlib
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from redfirst.core.model import keys
from redfirst.core.model.code import OUTSIDE, FileVersion, Unit
from redfirst.core.model.signs import secret_digest
from redfirst.engine import folders
from redfirst.engine.workspace import RunnerKind, Workspace
from redfirst.languages.python import packages, sources
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.analysis.outline import UNREADABLE, source_digest
from redfirst.languages.python.analysis.parsing import outline_of
from redfirst.languages.python.data import input_unit
from redfirst.languages.python.digests import data_digest, input_digest
from redfirst.languages.python.libraries import PythonLibraries
from redfirst.languages.python.project import Project, scan
from redfirst.languages.python.real import read
from redfirst.languages.python.rules import PYTHON
from redfirst.patterns import files_matching, matcher, matches_something
from redfirst.runners.python import configuration
from redfirst.runners.python.disk import Disk
from redfirst.settings import Settings

PYTEST = RunnerKind("pytest", PYTHON, beside=["unittest"])
UNITTEST = RunnerKind("unittest", PYTHON, beside=["pytest"])
MAX_NEW_MODULES = 200
MAX_UNREAD_FILES = 20_000
MAX_FULLY_RECORDED = 16
PACKAGE_FOLDERS = "package folders"
# Unless a test is seen to read them, files with these endings are for people or for other tools.
PROSE = (".md", ".rst", ".pyi", ".pyc", ".po", ".pot", ".log", ".lock", ".orig", "~", "LICENSE")

Described = tuple[str, Callable[[], Unit]]
"""An input's digest, and how to make its unit if the store lacks that."""


def open_project(root: Path, settings: Settings) -> tuple[Project, Cache]:
    store = settings.store_under(root)
    project = scan(
        str(root), [str(path) for path in settings.source], folders.own_paths(store), matcher(settings.exclude)
    )
    compiled = None if settings.readonly else folders.compiled(root)
    return project, Cache(str(compiled) if compiled else None)


class PythonFiles:
    def __init__(self, workspace: Workspace, project: Project, cache: Cache) -> None:
        self.workspace = workspace
        self.project = project
        self.cache = cache
        named = [workspace.root / path for path in workspace.state.notes.source]
        self.roles = sources.Roles(workspace.root, workspace.settings.source or named, project.paths)
        private = folders.private(workspace.store_path, may_begin=workspace.writable)
        self._disk = Disk(project, private and private / "digests")
        self._show_libraries()

    def _show_libraries(self) -> None:
        workspace = self.workspace
        # They have a cache of their own, since they would push a small project's modules out of that one.
        folder = folders.compiled(Path(sys.prefix, "libraries"))
        cache = Cache(str(folder) if folder else None)
        workspace.set_libraries(
            PythonLibraries(lambda: workspace.files, lambda: workspace.state.notes.libraries, self._homes(), cache)
        )

    def _homes(self) -> list[Path]:
        """The folders in which the tests' process found packages."""
        names = self.workspace.state.notes.environment.get(PACKAGE_FOLDERS, "").splitlines()
        return [self.workspace.root.resolve() / name for name in names]

    def set_options(self, options: Mapping[str, str]) -> None:
        """Take these as all the options under which the tests run, by name."""
        workspace = self.workspace
        for key in [key for key in workspace.files if keys.OPTION.has(key)]:
            workspace.remove_file(key)
        for name, value in options.items():
            digest = secret_digest(value)
            unit = Unit(name, "config", zlib.crc32(f"{name} {digest}".encode()), blocks=[int(digest, 16)])
            workspace.set_file(keys.OPTION.key(name), digest)
            workspace.set_units(keys.OPTION.key(name), digest, [unit].copy, under_test=False)

    def refresh(self, inipath: Path | None = None, is_under_test: bool = False) -> None:
        """Compare every input with the store's. Only the process that `is_under_test` knows its own environment."""
        workspace = self.workspace
        earlier = dict(workspace.files)
        used = {version.path for version in workspace.state.file_versions.values() if version.outline is not None}
        declared = self._declared_files()
        digests = self._file_digests(earlier, used | declared, declared, is_under_test)
        described = self._configuration(earlier, inipath) | self._packages(earlier, is_under_test)
        self._show_libraries()
        workspace.sync_files(digests | {key: digest for key, (digest, _) in described.items()})
        for key, (digest, unit) in described.items():
            workspace.set_units(key, digest, lambda make=unit: [make()], under_test=False)  # type: ignore[misc]
        new = [path for path in digests if earlier and path not in earlier and keys.is_module(path)]
        wanted = used | declared | set(new if len(new) <= MAX_NEW_MODULES else ())
        for key in [key for key in digests if key in wanted and workspace.files[key].outline is None]:
            readers = earlier[key].readers if key in earlier else ()
            workspace.add_readers(key, readers)
            with suppress(OSError, *UNREADABLE):  # Such a module counts as one edit of the whole file.
                rows = None
                if keys.is_module(key):
                    filename = self.project.filename(key)
                    rows = self.cache.outline(filename, read(filename)).packed_rows
                self.describe(key, digests[key], rows, OUTSIDE in readers)

    def _file_digests(
        self, earlier: Mapping[str, FileVersion], used: set[str], declared: set[str], is_under_test: bool
    ) -> dict[str, str]:
        project, last = self.project, self.workspace.state.last_run
        digests, unread = {}, []
        joined = [key for key in earlier if keys.is_file(key) and key in used and not project.is_excluded(key)]
        for path in dict.fromkeys([*project.paths, *joined, *sorted(declared)]):
            if path.endswith(".py") or path in declared or (path in used and path in earlier):
                with suppress(OSError):
                    digests[path] = self._disk.digest(path)
            elif not _is_for_others(path):
                unread.append(path)
        if len(unread) <= MAX_UNREAD_FILES:
            tracked = {path: earlier[path].digest for path in unread if path in earlier}
            digests |= self._disk.unread(unread, tracked, (last.stamp, last.ended) if last else (0, 0))
        elif not earlier:
            self.workspace.notify(
                f"over {MAX_UNREAD_FILES} files are compared only if a test reads them; `exclude` some"
            )
        for key, version in earlier.items():
            # A command does not have the options of the tests, nor the variables that their plugins or scripts set.
            is_unset = keys.VARIABLE.has(key) and keys.VARIABLE.name_in(key) not in project.variables
            if project.is_excluded(key) or keys.OPTION.has(key) or (is_unset and not is_under_test):
                digests[key] = version.digest  # Excluding a file is not deleting it.
            elif not keys.is_file(key) and not keys.CONFIG.has(key) and not keys.PACKAGE.has(key):
                with suppress(OSError):
                    digests[key] = input_digest(project, key)
        return digests

    def _declared_files(self) -> set[str]:
        """The files that the setting `depends` names, even in folders that the scan leaves out."""
        workspace, found = self.workspace, set[str]()
        for pattern in dict.fromkeys(pattern for _, files in workspace.settings.depends for pattern in files):
            paths = files_matching(workspace.root, pattern, self.project.paths)
            if not paths:
                workspace.notify(f"depends: no file matches {pattern!r}")
            found.update(paths)
        for pattern in workspace.settings.exclude:
            if not matches_something(workspace.root, pattern):
                workspace.notify(f"exclude: no file matches {pattern!r}")
        return found

    def _configuration(self, earlier: Iterable[str], inipath: Path | None) -> dict[str, Described]:
        root = self.workspace.root
        paths = [
            *configuration.FILES,
            *(keys.CONFIG.name_in(key) for key in earlier if keys.CONFIG.has(key)),
        ]
        paths += [Path(os.path.relpath(inipath, root)).as_posix()] if inipath else []
        units = filter(None, (configuration.config_unit(root, path) for path in dict.fromkeys(paths)))
        return {keys.CONFIG.key(unit.name): (f"{unit.version:08x}", unit._replace) for unit in units}

    def _packages(self, earlier: Mapping[str, FileVersion], is_under_test: bool) -> dict[str, Described]:
        """A command may run in another environment than the tests, so it looks where the last run found packages."""
        workspace = self.workspace
        root = workspace.root.resolve()
        known = {key: version for key, version in earlier.items() if keys.PACKAGE.has(key)}
        as_before = {
            key: (version.digest, partial(packages.package_unit, key, version.digest)) for key, version in known.items()
        }
        if is_under_test:
            found = packages.installed(sys.path)
            homes = dict.fromkeys(_relative(package.folder.parent, root) for package in found.values())
            workspace.note_environment(PACKAGE_FOLDERS, "\n".join(homes), affects_tests=False)
            python = ".".join(map(str, sys.version_info[:3]))
        else:
            folders = self._homes()
            if not folders or not all(folder.is_dir() for folder in folders) or keys.INTERPRETER not in known:
                return dict(as_before)
            found, python = packages.installed(map(str, folders)), known[keys.INTERPRETER].digest
        described: dict[str, Described] = {}
        for key, (digest, folder) in found.items():
            with suppress(OSError):
                record = str(folder / "RECORD")
                digest += "#" + self._disk.remembered(record, record, packages.record_digest)
            described[key] = digest, partial(packages.package_unit, key, digest, folder)
        return described | {keys.INTERPRETER: (python, partial(packages.package_unit, keys.INTERPRETER, python))}

    def describe(self, key: str, digest: str, rows: bytes | None, is_kept: bool = False) -> FileVersion:
        """Make a version of a module, or with no `rows` of another input, the present one."""
        is_found_late = key not in self.workspace.files

        def units() -> list[Unit]:
            return sources.units(key, rows) if rows else [input_unit(self.project, key, digest, is_kept, is_found_late)]

        self.workspace.set_file(key, digest)
        return self.workspace.set_units(key, digest, units, self.roles.under_test(key))

    def remember_digests(self) -> None:
        self._disk.remember()

    def drop_if_output(self, path: str) -> None:
        """A file that tests write is an input only if they also read it, and leave it as they found it."""
        source = self.workspace.files.get(path)
        filename = self.project.filename(path)
        with suppress(OSError):
            # SQLite moves what stands in its log to the file only as the process ends.
            is_unfinished = os.path.exists(f"{filename}-wal") and os.path.getsize(f"{filename}-wal")
            if source and source.readers and not is_unfinished and source.digest == data_digest(filename):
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

    def is_fully_recorded(self, selection: object) -> bool:
        """Whether every test of this selection has a record of just these inputs."""
        workspace, settings = self.workspace, self.workspace.settings
        source = [_relative(path, workspace.root.resolve()) for path in settings.source]
        if source != list(workspace.state.notes.source):
            self.roles = sources.Roles(workspace.root, settings.source, self.project.paths)
        self._key = hashlib.sha256(ascii((selection, settings.level, source)).encode()).hexdigest()[:16]
        fully_recorded = workspace.state.notes.fully_recorded if workspace.present() == workspace.state.latest else ()
        workspace.set_notes(workspace.state.notes._replace(source=source, fully_recorded=fully_recorded))
        return self._key in fully_recorded

    def note_if_fully_recorded(self, is_whole: bool) -> None:
        """Remember whether the next run of this selection may go without recording."""
        notes = self.workspace.state.notes
        keys = [key for key in notes.fully_recorded if key != self._key]
        self.workspace.set_notes(
            notes._replace(fully_recorded=[*keys, self._key][-MAX_FULLY_RECORDED:] if is_whole else keys)
        )


def _is_for_others(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.startswith((".", "redfirst")) or name.endswith(PROSE) or path in configuration.FILES


def _relative(path: Path, root: Path) -> str:
    with suppress(ValueError):  # On Windows it may be on another drive.
        return Path(os.path.relpath(path, root)).as_posix()
    return path.as_posix()
