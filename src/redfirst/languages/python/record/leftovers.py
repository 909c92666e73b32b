"""Which of the project's values the tests have altered and not put back. Later tests see those."""

import gc
import sys
from collections.abc import Iterator, Mapping
from functools import _lru_cache_wrapper
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from redfirst.languages.python.record.growth import Growth, Names
from redfirst.languages.python.values import peek
from redfirst.languages.python.values.peek import address

CONTAINERS = frozenset(map(address, (dict, list, set, tuple, frozenset)))
PLAIN = frozenset(map(address, (str, int, float, bool, bytes, type(None), ModuleType)))
MAX_WATCHED = 500_000
MAX_RESULT = 10_000
SET_BY_PYTHON = ("__warningregistry__", "__slotnames__", "__annotations_cache__", "__annotations__", "__firstlineno__")

Signature = dict[str, int] | int
"""The addresses of an object's attributes, or one number for those of a container's items."""


class Leftovers:
    """It compares addresses, which is quick and runs no code of the project."""

    def __init__(self) -> None:
        self._watched: dict[int, tuple[Any, Signature, set[str]]] = {}
        """By address: the object, its signature, and the names under which it was found."""
        self._readers: dict[int, tuple[type, peek.Reader]] = {}
        self.own_modules: set[str] = set()
        self._growth = Growth()
        self._newcomers: list[tuple[dict[str, Any], Growth, list[int]]] = []
        """The modules that the running test has imported, each with what is watched only through it."""
        self.of_modules: list[int] = []
        """The addresses of all that was found through a module."""

    def watch_module(self, namespace: dict[str, Any]) -> None:
        self.own_modules.add(namespace.get("__name__", ""))
        self._watched[address(namespace)] = namespace, _addresses(namespace), set()
        self.of_modules.append(address(namespace))
        self._growth.watch_empty_attributes(namespace, ())
        self._growth.watch_container(namespace, ())
        for name, value in list(namespace.items()):
            if type(name) is str and not name.startswith(("__", "@")):
                self.of_modules += self.watch(name, value)

    def watch_new_module(self, namespace: dict[str, Any]) -> None:
        """The test that imports it may also remove it again, and then all that it holds goes with it."""
        lasting, self._growth, start = self._growth, Growth(), len(self.of_modules)
        try:
            self.watch_module(namespace)
            self._newcomers.append((namespace, self._growth, self.of_modules[start:]))
        finally:
            self._growth = lasting

    def grown(self) -> list[Names]:
        """The lasting places that have gained something since this was last called."""
        while self._newcomers:
            namespace, growth, addresses = self._newcomers.pop()
            if namespace.get("__name__") in sys.modules:
                self._growth.absorb(growth)
            else:
                for key in addresses:
                    self._watched.pop(key, None)
        return list(self._growth.grown())

    def watch_result(self, name: str, container: Any) -> None:
        """Only one of plain values and such containers, since what is watched cannot be freed."""
        pending = [container]
        for value in islice(pending, MAX_RESULT):
            if address(type(value)) in CONTAINERS:
                pending += gc.get_referents(value)[:MAX_RESULT]
            elif address(type(value)) not in PLAIN:
                return
        if len(pending) <= MAX_RESULT:
            self.watch(name, container, may_be_cache=False)

    def watch(self, name: str, value: Any, may_be_cache: bool = True) -> list[int]:
        """Returns the addresses of what was not watched before."""
        new, pending = list[int](), [((name, name), value, False)]
        while pending and len(self._watched) < MAX_WATCHED:
            names, value, is_in_library = pending.pop()  # The first and the last name on the way to it.
            if address(type(value)) in PLAIN:
                continue
            if known := self._watched.get(address(value)):
                known[2].update(names)
                continue
            signature, inside = self._read(value, is_in_library)
            if signature is not None:
                self._watched[address(value)] = value, signature, set(names)
                new.append(address(value))
                if may_be_cache and not is_in_library:
                    self._watch_growth(value, self._watched[address(value)][2])
            is_in_library |= not self._is_own(value) and address(type(value)) not in CONTAINERS
            is_class = issubclass(type(value), type)
            pending += [
                ((label if is_class else names[0], label or names[1]), item, is_in_library) for label, item in inside
            ]
        return new

    def altered(self, addresses: list[int] | None = None) -> set[str]:
        """The names of what has changed, among these objects or all. They are then no longer watched."""
        names: set[str] = set()
        for key in list(self._watched) if addresses is None else addresses:
            if key in self._watched:
                value, before, found_as = self._watched.pop(key)
                now = _addresses(value) if not found_as else self._read(value, False)[0]
                if type(before) is dict and type(now) is dict:
                    changed = {name for name, _ in before.items() ^ now.items() if name not in SET_BY_PYTHON}
                    is_namespace = not found_as or issubclass(type(value), type)
                    names.update(changed if not found_as or self._is_own(value) else ())
                    names.update(found_as if changed and not is_namespace else ())
                elif before != now:
                    names.update(found_as)
        return names

    def _watch_growth(self, value: Any, names: set[str]) -> None:
        """A library's object counts only if it was given a function of the project, whose result it may keep."""
        kind, growth = type(value), self._growth
        if issubclass(kind, dict | list | set):
            growth.watch_container(value, names)
        elif issubclass(kind, type):
            growth.watch_empty_attributes(gc.get_referents(peek.namespace_of(value))[0], ())
        elif kind is _lru_cache_wrapper and vars(value).get("__module__") in self.own_modules:
            results = (found for found in gc.get_referents(value) if type(found) is dict and found is not vars(value))
            growth.watch_container(next(results, None), names)
        elif kind is not FunctionType:
            own = self._reader(kind).dictionary(value)
            if self._is_own(value):
                growth.watch_empty_attributes(own, ())
                growth.watch_container(own, ())
            elif any(type(f) is FunctionType and f.__module__ in self.own_modules for f in list(dict.values(own))):
                growth.watch_empty_attributes(own, names)
                for held in [own, *dict.values(own)]:
                    growth.watch_container(held, names)

    def _read(self, value: Any, is_in_library: bool) -> tuple[Signature | None, Iterator[tuple[str, Any]]]:
        """Of a library's object only its own attributes and containers are watched."""
        kind = type(value)
        if address(kind) in CONTAINERS or issubclass(kind, dict | list | set):
            items = gc.get_referents(value) if address(kind) in CONTAINERS else _items_of_subclass(value)
            addresses = sorted(map(address, items)) if issubclass(kind, set) else map(address, items)
            inside = items if not is_in_library and not PLAIN.issuperset(map(address, map(type, items))) else ()
            return None if kind is tuple or kind is frozenset else hash(tuple(addresses)), (("", i) for i in inside)
        if kind is FunctionType:
            code, defaults = value.__code__, reversed(value.__defaults__ or ())
            held = dict(zip(reversed(code.co_varnames[: code.co_argcount]), defaults, strict=False))
            held |= (value.__kwdefaults__ or {}) | peek.closure_of(value) | vars(value)
            has_state = value.__closure__ or not PLAIN.issuperset(map(address, map(type, held.values())))
            return _addresses(held) if has_state else None, iter(held.items())
        if is_in_library or (issubclass(kind, type) and not self._is_own(value)):
            return None, iter(())
        own = peek.namespace_of(value) if issubclass(kind, type) else self._reader(kind).attributes(value)
        is_method = kind is classmethod or kind is staticmethod or kind is property
        return None if is_method else _addresses(own), iter(list(own.items()))

    def _is_own(self, value: Any) -> bool:
        kind = type(value)
        if kind is FunctionType or kind is classmethod or kind is staticmethod:
            return True
        return peek.name_of(value if issubclass(kind, type) else kind)[0] in self.own_modules

    def _reader(self, kind: type) -> peek.Reader:
        if address(kind) not in self._readers:
            self._readers[address(kind)] = kind, peek.Reader(kind)
        return self._readers[address(kind)][1]


def _addresses(namespace: Mapping[str, Any]) -> dict[str, int]:
    return {name: address(value) for name, value in list(namespace.items()) if type(value) is not ModuleType}


def _items_of_subclass(value: Any) -> list[Any]:
    if issubclass(type(value), dict):
        return [*dict.keys(value), *dict.values(value)]
    return list(list.__iter__(value) if issubclass(type(value), list) else set.__iter__(value))
