"""The code that a process has loaded from the project, and how to put an edited module's code in its place."""

import gc
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType, ModuleType

from redfirst.languages.python.real import read
from redfirst.languages.python.record.classes import classes_in
from redfirst.languages.python.record.monitoring import IS_FUNCTION
from redfirst.languages.python.values import peek

# Each match ends where the call's bracket opens. SQLAlchemy's `func.now()` only builds SQL.
CLOCK_CALL = re.compile(
    rb"\b(?<!\bfunc\.)(?:(?:utc)?now|today)(?=\()"
    rb"|(?:\btime\.|(?<![\w.]))(?:time|monotonic|perf_counter|localtime|gmtime)(?:_ns)?(?=\(\))"
)
SUSPENDED = {id(GeneratorType): "gi_frame", id(CoroutineType): "cr_frame", id(AsyncGeneratorType): "ag_frame"}


class LiveCode:
    def __init__(self, modules: Mapping[str, Sequence[CodeType]]) -> None:
        """`modules` has the code that ran for each filename, once for each time."""
        self._codes = modules
        self._functions: dict[str, list[FunctionType]] = {filename: [] for filename in modules}
        self._suspended: set[str] = set()
        for thing in gc.get_objects():
            if type(thing) is FunctionType and thing.__code__.co_filename in modules:
                self._functions[thing.__code__.co_filename].append(thing)
            elif id(type(thing)) in SUSPENDED and (frame := getattr(thing, SUSPENDED[id(type(thing))])):
                self._suspended.add(frame.f_code.co_filename)
        loaded = (module for module in list(sys.modules.values()) if type(module) is ModuleType)
        self._modules = {name: module for module in loaded if type(name := vars(module).get("__file__")) is str}

    def module(self, filename: str) -> ModuleType | None:
        """None unless its code can be replaced: it ran once, and none of its generators is under way."""
        is_plain = len(self._codes.get(filename, ())) == 1 and filename not in self._suspended
        return self._modules.get(filename) if is_plain else None

    def replace(self, filename: str, new: CodeType) -> bool:
        """For a module in which only bodies and line numbers have changed. False leaves the process unfit for tests."""
        (old,) = self._codes[filename]
        pairs = list(_paired(old, new))
        successors = {id(before): after for before, after in pairs}
        for function in self._functions[filename]:
            successor = successors.get(id(function.__code__))
            if successor is None or _outside(successor) != _outside(function.__code__):
                return False
            function.__code__ = successor
        lines = {(before.co_qualname, before.co_firstlineno): after.co_firstlineno for before, after in pairs}
        namespace = vars(self._modules[filename])
        for name, cls in classes_in(namespace, namespace["__name__"]):
            if line := lines.get((name, peek.namespace_of(cls).get("__firstlineno__", 0))):
                type.__setattr__(cls, "__firstlineno__", line)
        return True

    def has_read_clock(self, filename: str, has_run: Callable[[int], bool]) -> bool:
        """Whether the module may hold the time of its import. `has_run` is asked about a function, by its line."""
        lines = enumerate(read(filename).split(b"\n"), 1)
        ends = {
            (number, end) for number, line in lines for call in CLOCK_CALL.finditer(line) for end in (call.end(), None)
        }
        pending = list(self._codes[filename]) if ends else []
        for code in pending:
            if any((line, column) in ends for _, line, _, column in code.co_positions()):
                return True
            pending += [
                inner
                for inner in inner_code(code)
                if not inner.co_flags & IS_FUNCTION or (inner.co_name != "<lambda>" and has_run(inner.co_firstlineno))
            ]
        return False


def inner_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if type(constant) is CodeType]


def _paired(old: CodeType, new: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
    """Where a function has gained or lost an inner one, none of those has a successor."""
    yield old, new
    before, after = inner_code(old), inner_code(new)
    if [code.co_name for code in before] == [code.co_name for code in after]:
        for pair in zip(before, after, strict=True):
            yield from _paired(*pair)


def _outside(code: CodeType) -> object:
    """What a decorator or a framework may have read of a function as it was defined."""
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return code.co_flags, code.co_freevars, code.co_posonlyargcount, parameters
