"""Takes the values of a process whose tests have been collected, with those of the modules that only tests import."""

import importlib
import marshal
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from sys import _getframe
from typing import Any

from redfirst import collector
from redfirst.core.model.code import unit_from_row
from redfirst.core.model.values import SHARED_ROOT, Values
from redfirst.languages.python.analysis.outline import Outline
from redfirst.languages.python.project import OWN_FOLDER
from redfirst.languages.python.record.recorder import Recorder
from redfirst.languages.python.values.loaded import TOOLS, Loaded, namespace_of
from redfirst.languages.python.values.process import process_state
from redfirst.languages.python.values.walk import Walk

# We import these modules on our own account, so they may not change anything outside the process.
REFUSED = frozenset(
    (
        *("os.remove", "os.rename", "os.rmdir", "os.truncate", "os.chmod", "os.link", "os.symlink", "os.kill"),
        *("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.fork", "socket.connect", "socket.sendto"),
    )
)


def import_ahead(modules: Mapping[str, str]) -> list[str]:
    """Returns the paths of those that failed. It is for a process that will run no test."""
    failed, refusals = [], []

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in REFUSED and event not in ("open", "sqlite3.connect"):
            return
        is_writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull
        is_stored = event == "sqlite3.connect" and arguments[0] not in ("", ":memory:")
        is_ours = _getframe(1).f_code.co_filename.startswith(OWN_FOLDER)  # Such as our cache.
        if (
            is_guarding
            and not is_ours
            and (event in REFUSED or is_stored or (is_writing and type(arguments[0]) is not int))
        ):
            refusals.append(event)
            raise PermissionError(f"redfirst imports this module only to read its values, and refuses {event}")

    is_guarding, sys.dont_write_bytecode = True, True
    sys.addaudithook(refuse)
    for name, path in modules.items():
        try:
            importlib.import_module(name)
        except BaseException:
            refusals.append(name)
        failed += [path] * bool(refusals)
        refusals.clear()
    is_guarding = False
    return failed


def values_of(
    recorder: Recorder,
    classes: Mapping[int, str],
    roots: Mapping[str, object],
    stops: tuple[type, ...],
    secrets: Collection[str],
    unloaded: Collection[str],
) -> Values:
    """`classes` are the watched ones, and `roots` and `stops` are the runner's."""

    def outline_of(path: str) -> Outline | None:
        return file.outline if (file := recorder.latest(path)) else None

    state = process_state(recorder.project.variables)
    effects = {SHARED_ROOT + path: [found, state] for path, found in _effects(recorder)}
    with collector.Paused():
        walk = Walk(recorder.project, outline_of, classes, secrets, stops)
        return walk.values({**roots, **effects, SHARED_ROOT + "process": state}, unloaded)


def _effects(recorder: Recorder) -> Iterator[tuple[str, dict[int, list[object]]]]:
    """For each import, the statements in it that called or altered a library, with the globals that they name.

    What those did may lie where no walk finds it, so any test may depend on it.
    """
    loaded = Loaded(recorder.project)
    namespaces = {loaded.path_of(module): namespace_of(module) for module in loaded.own.values()}
    by_block: dict[int, list[tuple[int, list[object]]]] = {}
    for file in (file for file in recorder.loaded if file.outline):
        assert file.outline
        for unit in map(unit_from_row, marshal.loads(file.outline.packed_rows)):
            for index, target, fingerprint, names in unit.effects:
                top, namespace = target.partition(".")[0], namespaces.get(file.path, {})
                if top in loaded.libraries and top not in TOOLS:
                    block = file.base + file.outline.units[unit.name][0] + index
                    by_block.setdefault(block, []).append((fingerprint, [namespace.get(name) for name in names]))
    for kind, path, ran, *_ in recorder.steps.every():
        if kind == "import" and (blocks := sorted(by_block.keys() & ran)):
            yield path, dict(effect for block in blocks for effect in by_block[block])
