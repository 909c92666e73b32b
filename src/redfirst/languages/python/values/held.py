"""The project's classes, functions and objects that libraries have been given, as by a decorator or a metaclass."""

import gc
import sys
from collections.abc import Callable, Collection
from functools import _lru_cache_wrapper
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from redfirst.languages.python.values import peek
from redfirst.languages.python.values.loaded import Loaded, is_installed, namespace_of
from redfirst.languages.python.values.peek import address

# A cache of a library only remembers what it was asked about.
NOT_ENTERED = frozenset(map(address, (ModuleType, CodeType, FrameType, _lru_cache_wrapper)))

Holder = tuple[str, tuple[str, ...]]
"""The name of the holder's class, and the modules with its code. A holder that is no instance has only its module."""


def held_by_libraries(
    loaded: Loaded, packages: Collection[str], is_own: Callable[[Any], bool], is_left: Callable[[Any], bool]
) -> dict[Holder, list[Any]]:
    """Searches all that the modules of these packages hold, up to what `is_own` and what `is_left` alone."""
    found: dict[Holder, list[Any]] = {}
    seen = {address(namespace_of(module)) for module in (*loaded.own.values(), *loaded.libraries.values())}
    seen.add(address(sys.modules))
    holders: dict[int, Holder | None] = {}
    for name in sorted(name for name in loaded.libraries if name.partition(".")[0] in packages):
        queue = [(value, (name, tuple[str, ...]())) for value in list(namespace_of(loaded.libraries[name]).values())]
        for value, holder in queue:
            kind = type(value)
            if address(value) in seen or not gc.is_tracked(value) or address(kind) in NOT_ENTERED:
                continue
            seen.add(address(value))
            if kind is not dict and kind is not list and kind is not tuple:
                if is_own(value):
                    found.setdefault(holder, []).append(value)
                    continue
                if is_left(value) or _is_standard(value):
                    continue
                if address(kind) not in holders:
                    modules = modules_of(kind) if not issubclass(kind, type) else []
                    holders[address(kind)] = (".".join(peek.name_of(kind)), tuple(modules)) if modules else None
                holder = holders[address(kind)] or holder
            queue += [(inner, holder) for inner in gc.get_referents(value)]
    return found


def modules_of(kind: type) -> list[str]:
    """The modules of installed packages in which a class and its bases are defined."""
    return sorted(filter(is_installed, {peek.name_of(base)[0] for base in peek.bases_of(kind)}))


def _is_standard(value: Any) -> bool:
    """Whether it is a part of the standard library, which a package has merely imported."""
    if type(value) is FunctionType:
        return not is_installed(str(value.__globals__.get("__name__"))) and not value.__closure__
    is_class = issubclass(type(value), type)
    module = peek.name_of(value if is_class else type(value))[0]
    return module == "typing" or (is_class and not is_installed(module))
