"""Makes every Python process of a trial load the copy of the project, however the project is installed.

This folder is first on the trial's PYTHONPATH. The files in it run in the user's interpreter, where redfirst may be
missing, so they import only the standard library and pytest.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# The working tree, its copy, and the file in which to list what still reached the working tree.
REAL, COPY, ESCAPES = (os.environ.get(f"REDFIRST_TRIAL_{name}", "") for name in ("REAL", "COPY", "ESCAPES"))
# A launcher such as `uv run` starts in the user's folder. While this variable names another, pytest has not begun.
FOLDER_VARIABLE = "REDFIRST_TRIAL_FOLDER"
HERE = os.path.dirname(__file__)
INSTALLED = (f"{os.sep}site-packages", f"{os.sep}dist-packages")
WRITING = os.O_WRONLY | os.O_RDWR
# For each audit event that changes a file, which of its arguments are paths.
CHANGES = {"os.remove": 1, "os.rmdir": 1, "os.mkdir": 1, "os.rename": 2, "os.truncate": 1, "shutil.rmtree": 1}


class Real:
    """Tests patch these, so the originals are kept inside a class."""

    open, write, close, lexists, realpath = os.open, os.write, os.close, os.path.lexists, os.path.realpath


def in_working_tree(path: str) -> str | None:
    """A path relative to the working tree, if it lies in the part of that tree which was copied."""
    if not (path + os.sep).startswith(REAL + os.sep) or path.startswith((os.path.dirname(COPY), HERE, ESCAPES)):
        return None
    is_environment = (path + os.sep).startswith(sys.prefix + os.sep) and sys.prefix.startswith(REAL + os.sep)
    return None if is_environment or any(mark in path[len(REAL) :] for mark in INSTALLED) else path[len(REAL) + 1 :]


def moved(path: str) -> str:
    """The same place in the copy, or else the path itself."""
    relative = in_working_tree(Real.realpath(path)) if os.path.isabs(path) and "\0" not in path else None
    return path if relative is None else os.path.normpath(os.path.join(COPY, relative))


def report(what: str) -> None:
    descriptor = Real.open(ESCAPES, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    Real.write(descriptor, os.fsencode(what) + b"\0")
    Real.close(descriptor)


class Redirector:
    """Asks the other finders, and moves what they find. An editable install may be such a finder."""

    is_active = False

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if not self.is_active:
            if name == "_pytest":
                os.chdir(os.environ.pop(FOLDER_VARIABLE))
                self.activate()
            return None
        finders: list[Any] = sys.meta_path
        others = (finder for finder in finders[finders.index(self) + 1 :] if hasattr(finder, "find_spec"))
        spec: ModuleSpec | None = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec is None or (path is not None and not (spec.origin or "").startswith(REAL)):
            return spec
        if not spec.has_location or not spec.origin:
            places = list(spec.submodule_search_locations or ())
            if places != list(map(moved, places)):
                spec.submodule_search_locations = list(map(moved, places))
            return spec
        origin = moved(_source_of(spec.origin))
        if origin == spec.origin:
            return spec
        if not Real.lexists(origin):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        from importlib.util import spec_from_file_location

        copied = spec_from_file_location(name, origin)
        if copied and copied.submodule_search_locations is not None:
            # An installed package may hold compiled modules that its source lacks.
            extra = (place for place in spec.submodule_search_locations or () if moved(place) == place)
            copied.submodule_search_locations += extra
        return copied

    def activate(self) -> None:
        import importlib.util  # noqa: F401  It cannot be imported for the first time from within a finder.

        self.is_active = True
        sys.path[:] = map(moved, sys.path)
        for name, value in os.environ.items():
            if REAL in value and not name.startswith("REDFIRST_TRIAL_"):
                parts = ((part, moved(part)) for part in value.split(os.pathsep))
                os.environ[name] = os.pathsep.join(new if Real.lexists(new) else old for old, new in parts)
        sys.addaudithook(_watch)


def _source_of(origin: str) -> str:
    """For a module of which a copy is installed, its file in the working tree. For any other, its own file."""
    _, mark, inside = origin.rpartition(f"-packages{os.sep}")
    for home in ("src", "", "lib") if mark and inside.endswith(".py") else ():
        source = os.path.join(REAL, home, inside)
        if Real.lexists(source):
            with open(source, "rb") as one, open(origin, "rb") as other:
                if one.read() == other.read():
                    return source
    return origin


def _watch(event: str, arguments: tuple[Any, ...]) -> None:
    """Note each read of the working tree, and refuse each write to it."""
    if event == "open":
        paths, writes = arguments[:1], bool(arguments[2] & WRITING)
    elif event in CHANGES:
        paths, writes = arguments[: CHANGES[event]], True
    else:
        return
    for path in paths:
        relative = in_working_tree(os.fsdecode(path)) if isinstance(path, str | bytes | os.PathLike) else None
        if relative is None or sys._getframe(1).f_code is _source_of.__code__:
            continue
        if event == "os.mkdir" and Real.lexists(path):
            continue
        if writes:
            if "__pycache__" not in relative:
                report(f"write {relative}")
            raise PermissionError(13, "a trial may not write to the working tree", os.fsdecode(path))
        report(f"read {relative.replace(os.sep, '/')}")


def _run_the_next_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != HERE])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if REAL:
    _redirector = Redirector()
    sys.meta_path.insert(0, _redirector)
    if FOLDER_VARIABLE not in os.environ:
        _redirector.activate()
_run_the_next_sitecustomize()
