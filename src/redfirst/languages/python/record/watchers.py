"""All that watches the process which runs the tests. A child process has only the recorder."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from redfirst.core.model import keys, signs
from redfirst.inotify import Kernel
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import Real
from redfirst.languages.python.record import child
from redfirst.languages.python.record.children import Children
from redfirst.languages.python.record.choice import started
from redfirst.languages.python.record.classes import Meetings, classes_in
from redfirst.languages.python.record.inputs import source_of
from redfirst.languages.python.record.leftovers import Leftovers
from redfirst.languages.python.record.probes import Prober
from redfirst.languages.python.record.stale import remove_stale_bytecode
from redfirst.languages.python.record.watched_folders import watched_folders
from redfirst.languages.python.values.loaded import Loaded, is_installed, namespace_of
from redfirst.languages.python.values.process import process_settings

Result = TypeVar("Result")
NATIVE = (".so", ".pyd", ".dylib")


class Watchers:
    def __init__(self, project: Project, cache: Cache, blocks: bool, configuration: Collection[str]) -> None:
        """`configuration` names the files that any pytest opens as it starts, such as one that runs beside this."""
        child.stop()
        remove_stale_bytecode(project)
        self.recorder = recorder = started(project, cache)
        recorder.blocks, recorder.on_import = blocks, self._imported
        self.children = Children(recorder)
        self.leftovers = Leftovers()
        recorder.steps.on_result = self.leftovers.watch_result
        self.shared_values = 0
        """How many shared fixtures are up whose values are not plain."""
        self.classes: dict[int, str] = {}
        """The unit of each watched class, by its address."""
        self._meetings = None if isinstance(recorder, Prober) else Meetings.started()
        self._kernel = Kernel.started(watched_folders(project), Real.read)
        self._configuration = configuration
        self._settings: dict[str, str] = {}
        self._has_begun = False
        self._opened_early: set[str] | None = set()
        """The files that were opened before the first test. None if the kernel has lost count."""
        self._has_native_code = False, 0
        loaded = Loaded(project)
        for module in loaded.own.values():  # We do not know what ran as these were imported.
            path = loaded.path_of(module) or ""
            if path.endswith(".py") and (file := recorder.latest(path) or recorder.load(path, project.filename(path))):
                recorder.steps.record("import", path).ran.update(range(file.base, file.base + file.size))
                self._imported(namespace_of(module))

    def aside(self, work: Callable[[], Result]) -> Result:
        """Do some work of ours before the tests. The files that it or its processes open are no inputs."""
        self._drain_early()
        self.children.is_paused = True
        try:
            return self.recorder.aside(work)
        finally:
            self.children.is_paused = False
            if self._kernel:
                self._kernel.opened()

    def forget_opens(self) -> None:
        """For a process that is loaded while the user works. The kernel tells of the editor's opens too."""
        self.aside(lambda: None)
        self._opened_early = set()
        if self._meetings and self._has_begun:
            self._meetings.harvest()

    def after_fork(self) -> None:
        """This process must not take the events or the children of the one that it was forked from."""
        self.children = Children(self.recorder)
        self._kernel = Kernel.started(watched_folders(self.recorder.project), Real.read)

    def begin(self, holders: Iterable[str]) -> None:
        """A test is about to run. `holders` are the modules of libraries whose entering is to be recorded."""
        if not self._has_begun:
            self._end_start_up(holders)
        self.recorder.steps.decide_between_tests(may_be_shared=self.shared_values > 0)
        if self.recorder.inputs.opened:  # What we have read since the last test must not explain the next one's opens.
            self.recorder.mark(file.base for file in map(self.recorder.use, self._unnoticed()) if file)
        if not self.leftovers.of_modules:
            own = Loaded(self.recorder.project).own
            self.leftovers.own_modules.update(own)
            for loaded in own.values():
                self.leftovers.watch_module(namespace_of(loaded))

    def altered(self) -> set[str]:
        """The names of what the tests have altered since this was last asked."""
        before, self._settings = self._settings, self.recorder.aside(process_settings)
        changed = {name for name, _ in before.items() ^ self._settings.items()} if before else ()
        return self.leftovers.altered().union(signs.OF_PROCESS + name for name in changed)

    def watch_shared(self, name: str, value: object) -> Callable[[], set[str]]:
        """For the value of a shared fixture. Returns what to call as it ends, which gives the altered names."""
        watched = self.leftovers.watch(name, value)
        self.shared_values += bool(watched)

        def release() -> set[str]:
            self.shared_values -= bool(watched)
            return self.leftovers.altered(watched)

        return release

    def forget_growth(self) -> None:
        """For after tests that ran unrecorded."""
        self.leftovers.grown()

    def altered_before_collecting(self) -> set[str]:
        """Under `--early` the collection goes on after some tests, and what it alters is not their doing."""
        addresses, self.leftovers.of_modules = self.leftovers.of_modules, []
        return self.leftovers.altered(addresses)

    def _end_start_up(self, holders: Iterable[str]) -> None:
        recorder, self._has_begun = self.recorder, True
        self._settings = recorder.aside(process_settings)
        self._drain_early()
        for path in self._unexplained(self._opened_early or ()).difference(self._configuration):
            if not path.endswith(".py"):
                recorder.inputs.used_by_all(path)
        if self._opened_early is None:
            recorder.inputs.used_by_all(signs.UNSEEN_FILES)
        for module in holders if self._meetings else ():
            recorder.use(signs.ENTERED_HOLDER.key(module), marks=False)
            recorder.watch_library(module, signs.ENTERED_HOLDER.key(module))
        if self._meetings:
            self._meetings.harvest()

    def harvest(self) -> tuple[int, ...]:
        """The blocks that were used since the last harvest."""
        recorder = self.recorder
        self.children.collect()
        if recorder.steps.is_testing:
            used = (recorder.use(key) for key in self._unnoticed())
            blocks = [*(file.base for file in used if file), *(self._meetings.harvest() if self._meetings else ())]
            recorder.mark(blocks)
            recorder.steps.credit_recent_fills(blocks)
        grown = [names for names in self.leftovers.grown() if not recorder.steps.explains(names)]
        hits = recorder.harvest()
        marks = [block for names in grown for block in self._note_growth(names, hits)]
        marks += self._note_left_files(hits)
        return (*hits, *marks) if marks else hits

    def _note_left_files(self, hits: Sequence[int]) -> list[int]:
        """A test lives on the earlier tests whose files it read. Returns the block that marks such tests."""
        writers = self.recorder.inputs.left_files.harvest(hits)
        behaviour = self.recorder.use(signs.READS_LEFT_FILE, marks=False) if writers else None
        if behaviour:
            record = self.recorder.steps.record("fill", signs.READS_LEFT_FILE)
            record.ran.update(writers)
            record.users.add(behaviour.base)
        return [behaviour.base] if behaviour else []

    def _note_growth(self, names: Collection[str], hits: Sequence[int]) -> list[int]:
        """Any part of the test may have computed what it left there. Returns the block that marks such tests."""
        name = signs.ADDS.key(" ".join(sorted(names)))
        behaviour = self.recorder.use(name, marks=False) if self.recorder.steps.is_testing else None
        if behaviour:
            record = self.recorder.steps.record("state", name)
            record.ran.update(hits)
            record.names.update(names)
            record.fillers.add(behaviour.base)
        return [behaviour.base] if behaviour else []

    def note_unheard_classes(self) -> None:
        """Call it once the tests have run."""
        for address in self._meetings.unheard() if self._meetings else ():
            self.recorder.steps.record("unwatched", self.classes[address])

    def stop(self) -> None:
        self.recorder.stop()
        self.children.close()
        if self._meetings:
            self._meetings.stop()
        if self._kernel:
            self._kernel.stop()
        self.recorder.cache.trim(sum(path.endswith(".py") for path in self.recorder.project.paths))

    def _imported(self, namespace: dict[str, Any]) -> None:
        filename = namespace.get("__file__")
        file = self.recorder.latest(self.recorder.project.path_of(filename) or "") if type(filename) is str else None
        if self._meetings and file and file.outline:
            units = file.outline.units
            classes = {name: cls for name, cls in classes_in(namespace, namespace.get("__name__")) if name in units}
            self._meetings.watch([(file.base + units[name][0], cls) for name, cls in classes.items()])
            self.classes.update({id(cls): f"{file.path}::{name}" for name, cls in classes.items()})
        if self.leftovers.of_modules:
            self.leftovers.watch_new_module(namespace)
        elif not self._has_begun and not self.children.is_paused:
            self._drain_early()  # The kernel's queue is short.

    def _drain_early(self) -> None:
        if self._kernel and self._opened_early is not None:
            opened = self._kernel.opened()
            self._opened_early = None if opened is None else self._opened_early | _unwritten(opened)

    def _unnoticed(self) -> list[str]:
        """The keys of the inputs that the recorder itself could not see."""
        inputs = self.recorder.inputs
        has_started, inputs.has_started_program = inputs.has_started_program, False
        opened = self._kernel.opened() if self._kernel else None
        found = [] if self._meetings else [signs.UNWATCHED]
        if opened is None and (has_started or self._kernel or self._may_run_native_code()):
            found.append(signs.UNSEEN_FILES)
        outputs = {self.recorder.project.path_of(name) for name, is_written in (opened or {}).items() if is_written}
        for path in self._unexplained(opened or ()).difference(() if has_started else self._configuration):
            if path in outputs:  # It is no input, unless a program also read it.
                found += [signs.UNSEEN_FILES] * has_started
            elif not path.endswith(".py"):
                found.append(path)
            elif has_started and path not in self.children.ran:
                found.append(keys.TEXT.key(path))
        self.children.ran.clear()
        return found

    def _unexplained(self, filenames: Collection[str]) -> set[str]:
        """The files among these that Python has not opened in this process."""
        project, by_python = self.recorder.project, self.recorder.inputs.opened
        paths = {project.path_of(source_of(name) if name.endswith(".pyc") else name) for name in filenames}
        found = {path for path in paths if path and path not in by_python}
        by_python.clear()
        return found

    def _may_run_native_code(self) -> bool:
        if self._has_native_code[1] != len(sys.modules):
            modules: Mapping[str, Any] = Loaded(self.recorder.project).libraries
            files = (
                namespace_of(m).get("__file__") for n, m in modules.items() if is_installed(n) and n != "pyroaring"
            )
            self._has_native_code = any(type(name) is str and name.endswith(NATIVE) for name in files), len(sys.modules)
        return self._has_native_code[0]


def _unwritten(opened: Mapping[str, bool]) -> set[str]:
    return {name for name, is_written in opened.items() if not is_written}
