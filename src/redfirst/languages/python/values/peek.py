"""Looks into objects by Python's own descriptors, so that no property, proxy or metaclass gets to run."""

from collections.abc import Mapping
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

_OF_TYPES = vars(type)
address = object.__hash__
"""Tells objects apart as `id` does, which would call every audit hook."""
HEAP_TYPE = 1 << 9
IMMUTABLE_TYPE = 1 << 8


def namespace_of(cls: type) -> Mapping[str, Any]:
    namespace: Mapping[str, Any] = _OF_TYPES["__dict__"].__get__(cls)
    return namespace


def bases_of(cls: type) -> tuple[type, ...]:
    """The class itself, and all that it inherits from."""
    bases: tuple[type, ...] = _OF_TYPES["__mro__"].__get__(cls) or ()
    return bases


def name_of(cls: type) -> tuple[str, str]:
    """Its module and its qualified name."""
    try:
        module = _OF_TYPES["__module__"].__get__(cls)
    except AttributeError:
        module = ""
    return module if type(module) is str else "", _OF_TYPES["__qualname__"].__get__(cls)


def native_base_of(cls: type) -> type:
    """The nearest class written in C that gives its instances content, or `object`."""
    while _OF_TYPES["__flags__"].__get__(cls) & (HEAP_TYPE | IMMUTABLE_TYPE) == HEAP_TYPE and not _has_c_methods(cls):
        cls = _OF_TYPES["__base__"].__get__(cls)
    return cls


def _has_c_methods(cls: type) -> bool:
    methods = namespace_of(cls).values()
    return any(type(found) in _C_METHODS and found.__objclass__ is cls for found in methods)


_C_METHODS = (type(str.join), type(str.__add__))


class Reader:
    """Reads the attributes that the instances of one class have of their own."""

    def __init__(self, cls: type) -> None:
        self.native = native_base_of(cls)
        self._dictionary: Any = None
        self._slots: dict[str, Any] = {}
        for base in bases_of(cls):
            for name, found in namespace_of(base).items():
                if name == "__dict__" and type(found) in (GetSetDescriptorType, MemberDescriptorType):
                    self._dictionary = self._dictionary or found
                elif type(found) is MemberDescriptorType and name != "__weakref__":
                    self._slots.setdefault(name, found)
        # A proxy written in C answers for `__dict__` by loading what it stands for.
        if "__dict__" in namespace_of(self.native) and "__class__" in namespace_of(self.native):
            self._dictionary = None

    def dictionary(self, value: object) -> dict[str, Any]:
        """It may be of a subclass, so read it with the methods of `dict` itself."""
        own: Any = self._dictionary.__get__(value) if self._dictionary else None
        return own if issubclass(type(own), dict) else {}

    def attributes(self, value: object) -> dict[str, Any]:
        own = self.dictionary(value)
        found = own.copy() if type(own) is dict else dict(dict.items(own))
        for name, slot in self._slots.items():
            try:
                found[name] = slot.__get__(value)
            except (AttributeError, TypeError):
                continue
        return found


def closure_of(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # It has yet to be set.
            continue
    return found
