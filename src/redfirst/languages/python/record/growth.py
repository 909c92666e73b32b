"""Which test put something into a lasting container or an empty attribute. It finds the caches that syntax hides."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import compress
from operator import is_not, ne
from types import ModuleType
from typing import Any

KINDS: tuple[Any, ...] = (dict, list, set)

Names = Collection[str]
"""Those under which code may find a place. A namespace has none, since each new attribute has its own."""


class Growth:
    """It looks after each test, so each look is a few loops that run in C."""

    def __init__(self) -> None:
        self._containers: dict[Callable[[Any], int], tuple[list[Any], list[int], list[Names]]] = {
            size: ([], [], []) for size in (len, *(kind.__len__ for kind in KINDS))
        }
        """By what measures them: the containers, their sizes and their names. `len` is quickest, but would run the
        code of a subclass."""
        self._namespaces: list[dict[str, Any]] = []
        self._attributes: list[str] = []
        self._values: list[object] = []
        self._names: list[Names] = []
        self._later: list[tuple[Any, Names]] = []

    def watch_container(self, container: Any, names: Names) -> None:
        for kind in KINDS:
            if issubclass(type(container), kind):
                size = len if type(container) is kind else kind.__len__
                containers, sizes, every_names = self._containers[size]
                containers.append(container)
                sizes.append(size(container))
                every_names.append(names)

    def watch_empty_attributes(self, namespace: dict[str, Any], owner: Names) -> None:
        for attribute, value in list(dict.items(namespace)):
            if (value is None or type(value) is object) and type(attribute) is str and attribute[:2] != "__":
                self._namespaces.append(namespace)
                self._attributes.append(attribute)
                self._values.append(value)
                self._names.append({attribute, *owner})

    def absorb(self, other: "Growth") -> None:
        for mine, theirs in zip(self._columns(), other._columns(), strict=True):
            mine += theirs

    def _columns(self) -> list[list[Any]]:
        of_containers = (column for columns in self._containers.values() for column in columns)
        return [*of_containers, self._namespaces, self._attributes, self._values, self._names]

    def grown(self) -> Iterator[Names]:
        """The places that have gained something since this was last called."""
        for size, (containers, sizes, names) in self._containers.items():
            if (now := list(map(size, containers))) != sizes:
                changed = compress(range(len(now)), map(ne, now, sizes))
                for place in (place for place in changed if now[place] > sizes[place]):
                    if not names[place]:
                        yield from _attributes_after(containers[place], sizes[place])
                    elif not self._is_only_looked_into(containers[place], sizes[place], names[place]):
                        yield names[place]
                sizes[:] = now
        while self._later:
            self.watch_container(*self._later.pop())
        present = map(dict.get, self._namespaces, self._attributes)
        for place in reversed(list(compress(range(len(self._values)), map(is_not, present, self._values)))):
            yield self._names[place]
            for column in (self._namespaces, self._attributes, self._values, self._names):
                del column[place]

    def _is_only_looked_into(self, container: Any, size: int, names: Names) -> bool:
        """A `defaultdict` gains an empty item for each key that is asked for. Those are watched from now on."""
        if type(container) is not defaultdict or not any(container.default_factory is k for k in KINDS):
            return False
        new = list(container.values())[size:]
        if any(type(item) is not container.default_factory or item for item in new):
            return False
        self._later += [(item, names) for item in new]
        return True


def _attributes_after(namespace: dict[str, Any], size: int) -> Iterator[Names]:
    for name, value in list(dict.items(namespace))[size:]:
        if type(name) is str and not name.startswith("__") and not issubclass(type(value), ModuleType):
            yield [name]
