"""The recorder for Python 3.11: modules are compiled at import with a probe in each block."""

from __future__ import annotations

import sys
from importlib.machinery import SourceFileLoader

from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.analysis.outline import WHOLE_FILE, Outline, source_digest
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import read
from redfirst.languages.python.record.recorder import EVENTS, Recorder, Sink

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType, FunctionType

    from redfirst.languages.python.record.insertion import Gaps

# These compile functions from their bytecode, and a probe makes them fail.
COMPILERS = (b"numba", b"torch.compile", b"_dynamo", b"marshal.dumps")
JIT = "numba"


class Prober(Recorder):
    def __init__(self, project: Project, cache: Cache) -> None:
        super().__init__(project, cache)
        self._probed: dict[str, CodeType] = {}
        self._undo: Callable[[], None] = lambda: None

    def start(self) -> None:
        super().start()
        plain, own = SourceFileLoader.get_code, vars(SourceFileLoader).get("get_code")

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            __tracebackhide__ = True
            if fullname == JIT:
                EVENTS.add("object.__getattr__")  # It is too frequent to heed in other suites.
            # A subclass has its own way to compile.
            code = self.probed(loader.path) if type(loader) is SourceFileLoader else None
            return code or plain(loader, fullname)

        def undo() -> None:
            if vars(SourceFileLoader).get("get_code") is get_code:
                setattr(SourceFileLoader, "get_code", own) if own else delattr(SourceFileLoader, "get_code")

        setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010
        self._undo = undo
        if JIT in sys.modules:
            EVENTS.add("object.__getattr__")
        self._probe_earlier_imports()

    def stop(self) -> None:
        super().stop()
        self._undo()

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

            def build() -> tuple[object, CodeType, Gaps]:
                from redfirst.languages.python.record.insertion import compile_with_probes

                return compile_with_probes(source, filename, rewrite)

            digest = source_digest(source)
            key = ascii((digest, filename, sys.flags.optimize, key))
            fields, code, gaps = self.cache.get(filename, "rewritten" if rewrite else "probed", key, build)
            file = self.register(path, digest, Outline(*fields))
        except Exception:  # Python will raise it again in its own way, if it is the file's fault.
            return None
        finally:
            self._leave()
        code = self._probed[filename] = _linked(code, gaps, self.sink, file.base)
        return code

    def executed(self, code: CodeType) -> None:
        filename = getattr(code, "co_filename", "")
        if filename.endswith(".py") and code.co_name == WHOLE_FILE and (path := self.project.path_of(filename)):
            if self._probed.pop(filename, None) is code and (file := self.latest(path)):
                self.mark((file.base,))
            elif file := self.load(path, filename):
                # A script, or a module left without probes: it counts as one unit.
                self.mark(range(file.base, file.base + file.size))

    def inspected(self, function: FunctionType, reader: FrameType) -> None:
        """Take the probes out of a function that another module hands to the JIT."""
        if reader.f_globals.get("__name__", "").partition(".")[0] == JIT and self.sink in function.__code__.co_consts:
            probed = function.__code__
            module = compile(read(probed.co_filename), probed.co_filename, "exec", dont_inherit=True)
            function.__code__ = next((code for code in _nested(module) if _place(code) == _place(probed)), probed)

    def _probe_earlier_imports(self) -> None:
        """Give probes to the functions of modules loaded before us, such as a project's own pytest plugin."""
        twins = {}
        for module in list(sys.modules.values()):
            filename = vars(module).get("__file__") if type(module) is type(sys) else None
            if isinstance(filename, str) and (code := self.probed(filename)):
                twins.update({_place(inner): inner for inner in _nested(code)})
        if twins:
            import gc

            for function in [found for found in gc.get_objects() if type(found) is type(_nested)]:
                if twin := twins.get(_place(function.__code__)):
                    function.__code__ = twin


def _place(code: CodeType) -> object:
    """Equal for a function's code with and without probes."""
    return code.co_filename, code.co_firstlineno, code.co_qualname, code.co_freevars, code.co_varnames


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if type(constant) is type(code):
            yield constant
            yield from _nested(constant)


def _linked(code: CodeType, gaps: Gaps, sink: Sink, base: int) -> CodeType:
    constants = list(code.co_consts)
    for place, gap in gaps.items():
        if isinstance(gap, int):
            constants[place] = base + gap
        else:
            constants[place] = sink if gap is None else _linked(constants[place], gap, sink, base)
    return code.replace(co_consts=tuple(constants))
