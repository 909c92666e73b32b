"""Shows a Python project's files to a run, for the plugin and for the commands that answer from the store."""

import hashlib
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from redfirst.core.code import Source
from redfirst.python import sources
from redfirst.python.cache import Cache, source_digest
from redfirst.python.outline import UNREADABLE, outline_of
from redfirst.python.project import Project, scan
from redfirst.python.real import read
from redfirst.python.recorder import data_digest
from redfirst.run import Run
from redfirst.settings import Settings

RUNNER = "pytest"
NOT_LOADED = ""
"""The digest of a module that no test has loaded, whose content therefore does not matter."""
MOST_NEW_FILES = 200
MOST_SETTLED = 16


def open_project(root: Path, settings: Settings) -> tuple[Project, Cache]:
    store = settings.store_under(root)
    spare = str(store.with_name(f"{store.name}.cache"))
    project = scan(str(root), [str(path) for path in settings.source], [str(store), spare])
    return project, Cache(None if settings.readonly else spare)


class Workspace:
    def __init__(self, run: Run, project: Project, cache: Cache) -> None:
        self.run = run
        self.project = project
        self.cache = cache
        named = [run.root / path for path in run.ledger.notes.get("source", ())]
        self.roles = sources.Roles(run.root, run.settings.source or named, project.paths)

    def refresh(self) -> None:
        """Compare the files on disk with the store's, and read those that changed."""
        run = self.run
        earlier = dict(run.files)
        loaded = {source.path for source in run.ledger.sources.values() if source.outline is not None}
        modules = [path for path in self.project.paths if path.endswith(".py")]
        new = [path for path in modules if path not in earlier] if earlier else []
        digests = dict.fromkeys(modules, NOT_LOADED)
        texts = {}
        for path in sorted(loaded.intersection(self.project.paths).union(new if len(new) <= MOST_NEW_FILES else ())):
            with suppress(OSError):
                if path.endswith(".py"):
                    texts[path] = read(self.project.filename(path))
                    digests[path] = source_digest(texts[path])
                elif path in earlier:
                    digests[path] = data_digest(self.project.filename(path))
        run.see(digests)
        for path, digest in digests.items():
            if digest != NOT_LOADED and run.files[path].outline is None:
                try:
                    rows = self.cache.outline(self.project.filename(path), texts[path]) if path in texts else None
                    self.describe(path, digest, rows.packed_rows if rows else None)
                except UNREADABLE:
                    run.files[path] = earlier.get(path) or run.ledger.source(path, NOT_LOADED)
                    if path in loaded:
                        run.notify(f"{path} does not parse, so its changes are unknown")

    def describe(self, path: str, digest: str, rows: bytes | None) -> Source:
        """Make a version of a module, or with no `rows` of a data file, the present one."""
        units = []
        if self.run.ledger.source(path, digest).outline is None:
            units = sources.units(path, rows) if rows else [sources.data_unit(path, digest)]
        return self.run.describe(path, digest, units, self.roles.under_test(path))

    def drop_if_output(self, path: str) -> None:
        """A file that tests write is an input only if they also read it, and leave it as they found it."""
        source = self.run.files.get(path)
        with suppress(OSError):
            if source and source.readers and source.digest == data_digest(self.project.filename(path)):
                return
        self.run.files.pop(path, None)

    def compare_with(self, texts: Mapping[str, bytes | None]) -> None:
        """Take the project with these earlier texts, None for a file that did not exist, as what came before."""
        run, ledger = self.run, self.run.ledger
        if not run.writable:
            self._describe_loaded_modules()
        before = dict(run.files)
        for path, text in texts.items():
            if path in before and before[path].outline is not None:
                if text is None:
                    del before[path]
                    continue
                with suppress(*UNREADABLE):
                    old = ledger.source(path, source_digest(text))
                    if old.outline is None:
                        ledger.describe(old, sources.units(path, outline_of(text)))
                        old.under_test = before[path].under_test
                    before[path] = old
        run.before = ledger.snapshot(before.values())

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
        run, notes = self.run, self.run.ledger.notes
        python, packages = sys.implementation.cache_tag, _installed_packages()
        environments = notes.setdefault("environments", {})
        run.unknown = environments.get(python, packages) != packages
        environments[python] = packages
        notes["source"] = [Path(os.path.relpath(path, run.root.resolve())).as_posix() for path in run.settings.source]
        self.roles = sources.Roles(run.root, run.settings.source, self.project.paths)
        self._key = _digest((selection, python, packages, run.settings.level, notes["source"]))
        if run.present() != run.ledger.latest:
            notes.pop("settled", None)
        return self._key in notes.get("settled", ())

    def settle(self, is_whole: bool) -> None:
        """Remember whether the next run of this selection may go without recording."""
        run = self.run
        keys = [key for key in run.ledger.notes.get("settled", ()) if key != self._key]
        run.ledger.notes["settled"] = [*keys, self._key][-MOST_SETTLED:] if is_whole else keys


def _installed_packages() -> str:
    names: set[str] = set()
    for folder in sys.path:
        if folder.endswith("-packages"):
            with suppress(OSError):
                names.update(name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info")))
    return _digest(sorted(names))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
