"""Makes a Python process of a trial load the copy of the project, however that is installed, and write only there."""

from __future__ import annotations

import os
import sys
from sys import _getframe

from .links import make_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

PREFIX = "REDFIRST_TRIAL_"
# The working tree, its copy, the project's root in the working tree, and the sandbox's folder.
REAL, COPY, ROOT, HOME = (os.environ.get(PREFIX + name, "") for name in ("REAL", "COPY", "ROOT", "HOME"))
# A launcher such as `uv run` starts in the user's folder. While this variable names another, the runner has not begun.
FOLDER_VARIABLE = PREFIX + "FOLDER"
ESCAPES = "escapes"
"""The file in the sandbox's folder that lists what still reached the working tree."""
HERE = os.path.dirname(__file__)
BOOT = os.path.join(HERE, "boot")
START_VARIABLE = "REDFIRST_START"
"""For a unittest command, the module whose `start` is called as Python starts."""
INSTALLED = (f"{os.sep}site-packages", f"{os.sep}dist-packages")
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each audit event that changes files: the places of the paths among its arguments, and whether it follows a link.
CHANGES = {
    **dict.fromkeys(("open", "os.truncate", "os.chmod", "os.chown", "os.utime", "shutil.rmtree"), ((0,), True)),
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir"), ((0,), False)),
    "os.rename": ((0, 1), False),
    "os.link": ((0, 1), True),
    "os.symlink": ((1,), False),
    "sqlite3.connect": ((0,), True),
}


class Real:
    """Tests patch these, so the originals are kept inside a class."""

    open, write, close, getcwd = os.open, os.write, os.close, os.getcwd
    lexists, realpath = os.path.lexists, os.path.realpath


def install() -> None:
    if REAL:
        redirector = Redirector()
        sys.meta_path.insert(0, redirector)
        if FOLDER_VARIABLE not in os.environ:
            redirector.activate()


def enter_copy() -> None:
    """The runner begins in this process."""
    os.chdir(os.environ.pop(FOLDER_VARIABLE))
    next(finder for finder in sys.meta_path if isinstance(finder, Redirector)).activate()


def in_working_tree(path: str) -> str | None:
    """A path relative to the working tree, if it lies there and is no part of a Python environment."""
    if not REAL or not _is_below(path, REAL) or _is_below(path, HOME) or _is_below(path, HERE):
        return None
    homes = (prefix for prefix in (sys.prefix, sys.base_prefix) if prefix.startswith(REAL + os.sep))
    is_installed = any(_is_below(path, home) for home in homes) or any(mark in path[len(REAL) :] for mark in INSTALLED)
    return None if is_installed else path[len(REAL) + 1 :]


def _is_below(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def moved(path: str) -> str:
    """The same place in the copy, or else the path itself."""
    relative = in_working_tree(Real.realpath(path)) if os.path.isabs(path) and "\0" not in path else None
    return path if relative is None else os.path.normpath(os.path.join(COPY, relative))


def report(what: str) -> None:
    descriptor = Real.open(os.path.join(HOME, ESCAPES), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    Real.write(descriptor, os.fsencode(what) + b"\0")
    Real.close(descriptor)


class Redirector:
    """Asks the other finders, and moves what they find. An editable install may be such a finder."""

    is_active = False

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if not self.is_active:
            if name == "_pytest":
                enter_copy()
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
            if REAL in value and not name.startswith(PREFIX):
                parts = ((part, moved(part)) for part in value.split(os.pathsep))
                os.environ[name] = os.pathsep.join(new if Real.lexists(new) else old for old, new in parts)
        _redirect_sqlite()
        sys.addaudithook(_watch)


def _source_of(origin: str) -> str:
    """For a module of which a copy is installed, its file in the working tree. For any other, its own file."""
    _, mark, inside = origin.rpartition(f"-packages{os.sep}")
    for home in ("src", "", "lib") if mark and inside.endswith(".py") else ():
        source = os.path.join(ROOT, home, inside)
        if Real.lexists(source):
            with open(source, "rb") as one, open(origin, "rb") as other:
                if one.read() == other.read():
                    return source
    return origin


def _redirect_sqlite() -> None:
    """Settings often name a database by its full path. The trial gets the one in the copy."""
    try:
        import _sqlite3
    except ImportError:
        return
    plain: Any = _sqlite3.connect

    def connect(database: Any, *rest: Any, **options: Any) -> Any:
        name = os.fsdecode(database) if isinstance(database, str | bytes | os.PathLike) else ""
        path = _database_file(name)
        if os.path.isabs(path) and (copied := moved(path)) != path:
            from urllib.parse import quote

            database = f"file:{quote(copied)}{''.join(name.partition('?')[1:])}" if name != path else copied
        return plain(database, *rest, **options)

    for name in ("_sqlite3", "sqlite3", "sqlite3.dbapi2"):
        if name in sys.modules:
            vars(sys.modules[name])["connect"] = connect


def _database_file(name: str) -> str:
    if not name.startswith("file:"):
        return name
    from urllib.parse import unquote, urlsplit

    return unquote(urlsplit(name).path)


def _watch(event: str, arguments: tuple[Any, ...]) -> None:
    """Note each read of the working tree, and refuse each write to it."""
    if event not in CHANGES:
        return
    places, follows_link = CHANGES[event]
    for given in (arguments[place] for place in places):
        if not isinstance(given, str | bytes | os.PathLike):
            continue
        path = os.fsdecode(given)
        if event != "open" or arguments[2] & WRITING:
            if event != "os.mkdir" or not Real.lexists(path):
                _guard(_database_file(path) if event == "sqlite3.connect" else path, follows_link)
        elif (relative := in_working_tree(path)) is not None:
            caller = _getframe(1)
            if not any(frame and frame.f_code.co_filename.startswith(HERE) for frame in (caller, caller.f_back)):
                report(f"read {relative}")


def _guard(name: str, follows_link: bool) -> None:
    try:
        path = os.path.join(Real.getcwd(), name)
        path = path if follows_link else os.path.dirname(path)
        real = Real.realpath(path)
        if _is_below(os.path.normpath(path), COPY) and not _is_below(real, HOME):
            make_own(COPY, os.path.normpath(path))
            real = Real.realpath(path)
    except Exception:  # A test has removed its working directory, or patched the file system.
        return
    relative = in_working_tree(real if follows_link else os.path.join(real, os.path.basename(name)))
    if relative is not None:
        if "__pycache__" not in relative:
            report(f"write {relative}")
        raise PermissionError(13, "a trial may not write to the working tree", name)


def follow_children() -> None:
    """Keep the redirection in force for children that are given an environment of their own."""
    import re
    import subprocess

    isolated = re.compile(r"(^|[\s/\\])python[\d.]*(\.exe)?\S*\s+(-[a-zA-Z]+\s+)*-[a-zA-Z]*[IES]")
    start = subprocess.Popen.__init__
    ours = {name: value for name, value in os.environ.items() if name.startswith(PREFIX)}

    def redirected(process: Any, args: Any, *rest: Any, **keywords: Any) -> None:
        variables = os.environ if keywords.get("env") is None else keywords["env"]
        path = os.fsdecode(variables.get("PYTHONPATH", ""))
        if not path.startswith(BOOT) or not ours.keys() <= variables.keys():
            keywords["env"] = {**variables, **ours, "PYTHONPATH": os.pathsep.join(filter(None, [BOOT, path]))}
        if isolated.search(" ".join(map(str, args)) if isinstance(args, list | tuple) else str(args)):
            report("isolated")
        start(process, args, *rest, **keywords)

    if REAL:
        subprocess.Popen.__init__ = redirected  # type: ignore[method-assign,assignment]
