"""The recorder for Python 3.11: modules are compiled at import with a probe in each block."""

from __future__ import annotations

import _imp
import sys
from _frozen_importlib_external import SourceFileLoader
from sys import _getframe

from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.analysis.outline import WHOLE_FILE, Outline, source_digest
from redfirst.languages.python.analysis.quiet import QuietCompiler
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import read
from redfirst.languages.python.record.readers import BytecodeReaders
from redfirst.languages.python.record.recorder import EVENTS, Loaded, Recorder, Sink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType, FunctionType

    from redfirst.languages.python.record.insertion import Gaps, Rewrite
    from redfirst.languages.python.record.steps import StepRecord

# A module that names one of these may hand its code to a compiler once, and never run it as Python again.
COMPILERS = (b"numba", b"torch.compile", b"_dynamo", b"marshal.dumps")


class ProbedModule:
    """A module's code with probes, and what it takes to compile it again without them."""

    def __init__(self, file: Loaded, code: CodeType, gaps: Gaps, source: bytes, rewrite: Rewrite | None) -> None:
        self.file = file
        self.code = code
        self._gaps = gaps
        self._source = source
        self._rewrite = rewrite
        self._plain: dict[int, tuple[CodeType, Gaps]] | None = None

    def without_probes(self, probed: CodeType) -> tuple[CodeType, Gaps] | None:
        """The plain twin of a part of this module, and that part's gaps. None if it has no probes, or is no part."""
        if self._plain is None:
            from redfirst.languages.python.record.insertion import compile_plain

            with QuietCompiler():
                module = _named(compile_plain(self._source, self._rewrite), self.code.co_filename)
            twins: dict[object, list[CodeType]] = {}
            for code in _nested(module):
                twins.setdefault(_place(code), []).append(code)
            self._plain = {}
            for code, gaps in _with_gaps(self.code, self._gaps):
                same_place = twins.get(_place(code))
                if same_place and (twin := same_place.pop(0)) and gaps:
                    self._plain[id(code)] = twin, gaps
        return self._plain.get(id(probed))


class Filling:
    """What probed code enters as it begins to fill a cache."""

    def __init__(self, recorder: Recorder, file: Loaded, block: int) -> None:
        self._recorder, self._steps = recorder, recorder.steps
        self._place = file, block
        self._record: StepRecord | None = None

    def __enter__(self) -> None:
        record = self._record
        if not self._recorder.is_diverted and (record is None or self._steps.wants_fill(record)):
            self._record = record or self._recorder.fill_at(*self._place)
            self._steps.begin_fill(self._record, _getframe(1))

    def __exit__(self, *exception: object) -> None:
        if self._steps.filling:
            self._steps.end_fill(_getframe(1))


class Results:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def get(self, key: None, result: object) -> object:
        self._recorder.steps.note_result(_getframe(1), result)
        return result


class Prober(Recorder):
    def __init__(self, project: Project, cache: Cache) -> None:
        super().__init__(project, cache)
        self.sink.results = Results(self)
        self._modules: dict[str, ProbedModule] = {}
        self._readers = BytecodeReaders()
        self._unprobed: list[tuple[FunctionType, CodeType, CodeType]] = []
        """Each function that is without its probes until the next harvest, with its probed and its plain code."""
        self._undo: Callable[[], None] = lambda: None

    def start(self) -> None:
        super().start()
        plain, own = SourceFileLoader.get_code, vars(SourceFileLoader).get("get_code")

        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            __tracebackhide__ = True
            # A subclass has its own way to compile.
            code = self.probed(loader.path) if type(loader) is SourceFileLoader else None
            return code or plain(loader, fullname)

        # Python drops the frames of its import machinery from a traceback only if they follow one another.
        get_code.__code__ = get_code.__code__.replace(co_filename=plain.__code__.co_filename)

        def undo() -> None:
            if vars(SourceFileLoader).get("get_code") is get_code:
                setattr(SourceFileLoader, "get_code", own) if own else delattr(SourceFileLoader, "get_code")

        setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010
        self._undo = undo
        self._probe_earlier_imports()
        EVENTS.add("object.__getattr__")

    def stop(self) -> None:
        super().stop()
        self._undo()

    def harvest(self) -> tuple[int, ...]:
        while self._unprobed and self._enter():
            function, probed, plain = self._unprobed.pop()
            if function.__code__ is plain:
                function.__code__ = probed
            self._leave()
        return super().harvest()

    def probed(self, filename: str, rewrite: Rewrite | None = None, key: str = "") -> CodeType | None:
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
            fields, code, gaps = self.cache.get(f"probed {digest} {sys.flags.optimize} {key}", build)
            file = self.register(path, digest, Outline(*fields))
        except Exception:  # Python will raise it again in its own way, if it is the file's fault.
            return None
        finally:
            self._leave()
        for block in file.outline.fills if file.outline else ():
            self.sink.fills[file.base + block] = Filling(self, file, block)
        code = _named(_linked(code, gaps, self.sink, file.base), filename)
        self._modules[filename] = ProbedModule(file, code, gaps, source, rewrite)
        return code

    def executed(self, code: CodeType, is_import: bool) -> None:
        filename = getattr(code, "co_filename", "")
        if filename.endswith(".py") and code.co_name == WHOLE_FILE and (path := self.project.path_of(filename)):
            module = self._modules.get(filename)
            if module and module.code is code:
                self.mark((module.file.base,))
            elif file := self.load(path, filename):
                # A script, or a module left without probes: it counts as one unit.
                self.mark(range(file.base, file.base + file.size))
                if is_import:  # Any later test may run it unseen.
                    self.steps.record("start-up").ran.update(range(file.base, file.base + file.size))

    def inspected(self, function: FunctionType, reader: FrameType) -> None:
        """Show a reader of bytecode the function as Python would have compiled it.

        It stays so until the test ends. We cannot see it run meanwhile, so all of it counts as run.
        """
        if not self._readers.includes(reader) or not self._enter():
            return
        try:
            probed = function.__code__
            module = self._modules.get(probed.co_filename)
            if module and (twin := module.without_probes(probed)):
                plain, gaps = twin
                function.__code__ = plain
                self._unprobed.append((function, probed, plain))
                self.mark(module.file.base + block for block in _blocks(gaps))
        finally:
            self._leave()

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


def _blocks(gaps: Gaps) -> Iterator[int]:
    for gap in gaps.values():
        if gap is not None:
            yield from (gap,) if isinstance(gap, int) else _blocks(gap)


def _with_gaps(code: CodeType, gaps: Gaps) -> Iterator[tuple[CodeType, Gaps]]:
    """As `_nested`, and with each code object its gaps."""
    for place, constant in enumerate(code.co_consts):
        if type(constant) is type(code):
            inner = gaps.get(place)
            yield constant, inner if isinstance(inner, dict) else {}
            yield from _with_gaps(constant, inner if isinstance(inner, dict) else {})


def _named(code: CodeType, filename: str) -> CodeType:
    """Name the file in all the nested code too, as Python does for bytecode that has moved."""
    _imp._fix_co_filename(code, filename)  # type: ignore[attr-defined]
    return code


def _linked(code: CodeType, gaps: Gaps, sink: Sink, base: int) -> CodeType:
    constants = list(code.co_consts)
    for place, gap in gaps.items():
        if isinstance(gap, int):
            constants[place] = base + gap
        else:
            constants[place] = sink if gap is None else _linked(constants[place], gap, sink, base)
    return code.replace(co_consts=tuple(constants))
