"""The content of objects whose type is written in C. No method of a subclass is called."""

import gc
from collections import OrderedDict, deque
from io import BytesIO, StringIO
from queue import SimpleQueue
from threading import local
from types import BuiltinFunctionType, CodeType, MappingProxyType
from typing import Any
from weakref import ReferenceType

from redfirst.languages.python.values import peek

MAX_BYTES = 1 << 28
# These have no content beyond their members, which `peek` reads.
MEMBERS_ONLY = frozenset(
    (
        *("builtins.object", "builtins.property", "builtins.staticmethod", "builtins.classmethod", "builtins.method"),
        *("builtins.slice", "functools.partial", "functools._lru_cache_wrapper", "re.Pattern", "types.GenericAlias"),
        *("types.SimpleNamespace", "types.UnionType", "typing.Union", "typing.Generic", "_collections._tuplegetter"),
        *(
            "collections._tuplegetter",
            "builtins.traceback",
            "builtins.frame",
            "_abc._abc_data",
            "builtins.NoDefaultType",
        ),
    )
)
# Locks and connections to the outside hold nothing that an edit would put there.
WITHOUT_CONTENT = frozenset(("_thread", "_io", "_socket", "select", "_asyncio", "_multiprocessing"))
# These show all of their content to the garbage collector, or to pickle.
TRAVERSED = frozenset(("typing", "_typing", "_contextvars", "annotationlib", "xml.etree.ElementTree"))
REDUCED = frozenset(("datetime", "decimal", "operator", "zoneinfo"))
VIEWS: tuple[type, ...] = (MappingProxyType, type({}.keys()), type({}.values()), type({}.items()))
SIZED = (dict, list, tuple, deque, set, frozenset)
PLAIN: dict[type, Any] = {str: str.__str__, int: int.__index__, float: float.__float__, bytes: bytes.__bytes__}


class Pairs(list[tuple[Any, Any]]):
    """The items of a subclass of `dict`. Copying them into a new one would hash the keys."""

    def items(self) -> "Pairs":
        return self


def content_of(value: Any, native: type) -> Pairs | list[Any] | set[Any] | None:
    """None if it cannot be read."""
    if issubclass(native, dict):
        return Pairs(OrderedDict.items(value) if native is OrderedDict and type(value) is native else dict.items(value))
    for sequence in (list, tuple, deque):
        if issubclass(native, sequence):
            limit = [vars(deque)["maxlen"].__get__(value)] if sequence is deque else []
            return [*sequence.__iter__(value), *limit]
    return set(value) if issubclass(native, set | frozenset) else _items_of(value, native)


def size_of(value: Any, native: type) -> int:
    if not issubclass(native, SIZED):
        return 0
    return int(vars(next(kind for kind in SIZED if issubclass(native, kind)))["__len__"](value))


def _items_of(value: Any, native: Any) -> list[Any] | None:
    module, name = peek.name_of(native)
    if native is StringIO or native is BytesIO:
        return [] if vars(native)["closed"].__get__(value) else [native.getvalue(value)]
    if native is local:  # Asking for its `__dict__` would initialise a subclass for this thread.
        parts: list[Any] = [part for part in gc.get_referents(value) if type(part) is tuple or type(part) is dict]
        return [part if type(part) is tuple or str in map(type, part) else list(part.values()) for part in parts]
    if native is SimpleQueue:
        return [] if SimpleQueue.empty(value) else None
    if f"{module}.{name}" in MEMBERS_ONLY or module in WITHOUT_CONTENT:
        return []
    if native in PLAIN:
        return [PLAIN[native](value)]
    if issubclass(native, BaseException):
        return list(vars(BaseException)["args"].__get__(value))
    if native is ReferenceType:
        return [ReferenceType.__call__(value)]
    if issubclass(native, BuiltinFunctionType):
        return [value.__name__, value.__self__]
    if native is CodeType:
        return [value.co_code, value.co_names, value.co_consts]
    if issubclass(native, VIEWS) or module in TRAVERSED:
        return [found for found in gc.get_referents(value) if found is not native]
    if type(value) is native and (module in REDUCED or native is range):
        return list(value.__reduce__()[1:])
    if type(value) is native and (name, module) == ("Struct", "_struct"):
        return [value.format]
    return _bytes_of(value) if type(value) is native else None


def _bytes_of(value: Any) -> list[Any] | None:
    try:
        with memoryview(value) as view:
            is_readable = view.nbytes <= MAX_BYTES and "O" not in view.format
            return [view.format, view.shape, view.tobytes()] if is_readable else None
    except (TypeError, ValueError, BufferError):
        return None
