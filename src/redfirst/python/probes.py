"""The recorder for Python 3.11: modules are compiled at import with a probe in each block."""

from __future__ import annotations

import sys
from importlib.machinery import SourceFileLoader

from redfirst.python.cache import Cache, source_digest
from redfirst.python.outline import WHOLE_FILE, Outline
from redfirst.python.project import Project
from redfirst.python.real import read
from redfirst.python.recorder import Loaded, Recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from collections.abc import Callable, Iterator
    from types import CodeType
    from typing import Any

PLACEHOLDER = " ".join(("\0redfirst", "holder"))  # Not a literal, which would be replaced if this file were probed.

# These compile functions from their bytecode, and a probe makes them fail.
COMPILERS = (b"numba", b"torch.compile", b"_dynamo", b"marshal.dumps")


class Holder:
    """A constant in probed code. A probe is `holder.hits[block] = 1`, so it needs no global."""

    __slots__ = ("file", "hits")

    def __init__(self, file: Loaded) -> None:
        self.file = file
        self.hits: Any = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # A function pickled by value must also run where redfirst is not installed.
        return type, ("Holder", (), {"hits": {}})


class Prober(Recorder):
    def __init__(self, project: Project, cache: Cache) -> None:
        super().__init__(project, cache)
        self._holders: dict[int, Holder] = {}
        self._probed: dict[str, CodeType] = {}
        self._marks: memoryview | None = None
        self._undo: Callable[[], None] = lambda: None

    def start(self) -> None:
        super().start()
        plain, own = SourceFileLoader.get_code, vars(SourceFileLoader).get("get_code")

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            __tracebackhide__ = True
            # A subclass has its own way to compile.
            code = self.probed(loader.path) if type(loader) is SourceFileLoader else None
            return code or plain(loader, fullname)

        def undo() -> None:
            if vars(SourceFileLoader).get("get_code") is get_code:
                setattr(SourceFileLoader, "get_code", own) if own else delattr(SourceFileLoader, "get_code")

        setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010
        self._undo = undo
        self._probe_earlier_imports()

    def stop(self) -> None:
        super().stop()
        self._undo()

    def harvest(self) -> set[int]:
        for holder in [holder for holder in tuple(self._holders.values()) if holder.hits]:
            hits, holder.hits = holder.hits, {}
            self.hits.update(map(holder.file.base.__add__, tuple(hits)))
        return super().harvest()

    def divert(self, marks: memoryview) -> None:
        super().divert(marks)
        self._marks = marks
        for holder in self._holders.values():
            self._share(holder)

    def probed(
        self, filename: str, rewrite: Callable[[ast.Module, bytes], None] | None = None, key: str = ""
    ) -> CodeType | None:
        """A project module's code with probes, or None to let Python load it as usual."""
        path = self.project.path_of(filename) if filename.endswith(".py") else None
        if path is None or not self._enter():
            return None
        try:
            source = read(filename)
            if any(compiler in source for compiler in COMPILERS):
                return None

            def build() -> tuple[object, CodeType]:
                from redfirst.python.insertion import compile_with_probes

                return compile_with_probes(source, filename, PLACEHOLDER, rewrite)

            digest = source_digest(source)
            key = ascii((digest, filename, sys.flags.optimize, key))
            fields, code = self.cache.get(filename, "rewritten" if rewrite else "probed", key, build)
        except Exception:  # Python will raise it again in its own way, if it is the file's fault.
            return None
        finally:
            self._leave()
        file = self.register(path, digest, Outline(*fields))
        if file.base not in self._holders:
            self._holders[file.base] = self._share(Holder(file))
        code = self._probed[filename] = _with_holder(code, self._holders[file.base])
        return code

    def executed(self, code: CodeType) -> None:
        filename = getattr(code, "co_filename", "")
        if filename.endswith(".py") and code.co_name == WHOLE_FILE and (path := self.project.path_of(filename)):
            if self._probed.pop(filename, None) is code and (file := self.latest(path)):
                self.mark((file.base,))
            elif file := self.load(path, filename):
                # A script, or a module left without probes: it counts as one unit.
                self.mark(range(file.base, file.base + file.size))

    def _share(self, holder: Holder) -> Holder:
        start, end = holder.file.base, holder.file.base + holder.file.size
        if self._marks is not None and end <= len(self._marks):
            holder.hits = self._marks[start:end]
        return holder

    def _probe_earlier_imports(self) -> None:
        """Give probes to the functions of modules loaded before us, such as a project's own pytest plugin."""
        twins = {}
        for module in list(sys.modules.values()):
            filename = vars(module).get("__file__") if type(module) is type(sys) else None
            if isinstance(filename, str) and (code := self.probed(filename)):
                twins.update({(filename, c.co_firstlineno, c.co_qualname): c for c in _nested(code)})
        if twins:
            import gc

            for function in [found for found in gc.get_objects() if type(found) is type(_nested)]:
                old = function.__code__
                twin = twins.get((old.co_filename, old.co_firstlineno, old.co_qualname))
                if twin and (twin.co_freevars, twin.co_varnames) == (old.co_freevars, old.co_varnames):
                    function.__code__ = twin


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if type(constant) is type(code):
            yield constant
            yield from _nested(constant)


def _with_holder(code: CodeType, holder: Holder) -> CodeType:
    constants = [
        _with_holder(value, holder)
        if type(value) is type(code)
        else holder
        if type(value) is str and value == PLACEHOLDER
        else value
        for value in code.co_consts
    ]
    return code.replace(co_consts=tuple(constants))
