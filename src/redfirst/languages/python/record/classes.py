"""Which of the project's classes a test meets: it looks up an attribute of the class, or of an instance of it.

CPython gives a class a version number at the first lookup, and takes it away when the class is modified. From 3.12 on
it tells a watcher of that. So we declare each class modified after a test, and hear of just those that were met.
"""

import ctypes
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from redfirst.languages.python.values import peek

# From 3.13 on a class gets only 1,000 version numbers. One that this many tests have met counts as met by all.
MOST_MEETINGS = 600


class Meetings:
    def __init__(self) -> None:
        self._heard: defaultdict[int, int] = defaultdict(int)
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self._heard.__getitem__)
        self._blocks: dict[int, int] = {}
        """By the address of each watched class."""
        self._classes: dict[int, type] = {}
        self._counts: dict[int, int] = {}
        self._roots: list[int] = []
        self._always: list[int] = []
        self._modified = _function("PyType_Modified", None, ctypes.c_void_p)
        self._watcher = _function("PyType_AddWatcher", ctypes.c_int, type(self._callback))(self._callback)
        self._watch = _function("PyType_Watch", ctypes.c_int, ctypes.c_int, ctypes.c_void_p)

    @classmethod
    def started(cls) -> "Meetings | None":
        """None where Python does not behave as we need."""
        if sys.version_info < (3, 12) or sys.implementation.name != "cpython" or "free-threading" in sys.version:
            return None
        try:
            meetings = cls()
        except (AttributeError, RuntimeError, OSError):
            return None
        met, spared = (type(name, (), {"value": 0}) for name in ("Met", "Spared"))
        meetings.watch([(0, met), (1, spared)])
        meetings.harvest()
        found = [[met().value, *meetings.harvest()] for _ in range(2)]
        meetings.forget()
        if found == [[0, 0], [0, 0]]:
            return meetings
        meetings.stop()
        return None

    def watch(self, classes: Iterable[tuple[int, type]]) -> None:
        """Each comes with the block that stands for it."""
        for block, cls in classes:
            if id(cls) not in self._blocks:
                self._blocks[id(cls)], self._classes[id(cls)], self._counts[id(cls)] = block, cls, 0
                self._watch(self._watcher, id(cls))
                self._roots.clear()

    def harvest(self) -> list[int]:
        """The blocks of the classes that were met since the last harvest."""
        counts = self._counts
        if not self._roots:  # Modifying a class modifies its subclasses too.
            watched = ((address, peek.bases_of(self._classes[address])[1:]) for address in counts)
            self._roots = [address for address, bases in watched if not any(id(base) in counts for base in bases)]
        for address in self._roots:
            self._modified(address)
        met = [address for address in self._heard if address in counts]
        self._heard.clear()
        for address in met:
            counts[address] += 1
            if counts[address] > MOST_MEETINGS:
                del counts[address]
                self._always.append(self._blocks[address])
                self._roots.clear()
        return [*self._always, *map(self._blocks.__getitem__, met)]

    def unheard(self) -> list[int]:
        """The addresses of the classes that have run out of version numbers, so that tests may have met them unseen."""
        assign = _function("PyUnstable_Type_AssignVersionTag", ctypes.c_int, ctypes.c_void_p)
        return [address for address in self._counts if not assign(address)]

    def forget(self) -> None:
        unwatch = _function("PyType_Unwatch", ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
        for address in self._classes:
            unwatch(self._watcher, address)
        for table in (self._blocks, self._classes, self._counts, self._roots, self._always):
            table.clear()

    def stop(self) -> None:
        self.forget()
        _function("PyType_ClearWatcher", ctypes.c_int, ctypes.c_int)(self._watcher)


def classes_in(namespace: Mapping[str, Any], module: object, owner: str = "") -> Iterator[tuple[str, type]]:
    """The classes that a module or a class defines under their own names, and those nested in them."""
    for name, value in list(namespace.items()):
        if issubclass(type(value), type) and peek.name_of(value) == (module, f"{owner}{name}"):
            yield f"{owner}{name}", value
            yield from classes_in(peek.namespace_of(value), module, f"{owner}{name}.")


def _function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))
