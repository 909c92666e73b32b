"""Fingerprints of plain values, the same in any process and any checkout."""

import re
from collections.abc import Collection
from types import BuiltinFunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any
from zlib import crc32

from redfirst.core.model.signs import secret_digest

MAX_DEPTH = 20
MAX_ITEMS = 200_000
"""A larger container is not read."""
LOWEST_ADDRESS = 1 << 44
NEAR = 1 << 37
DESCRIPTORS = frozenset(map(id, (GetSetDescriptorType, MemberDescriptorType, type(str.join), type(str.__add__))))


class Leaves:
    def __init__(self, root: str, secrets: Collection[str]) -> None:
        self._root = root
        self._secrets = re.compile("|".join(map(re.escape, sorted(secrets, reverse=True)))) if secrets else None
        self._heaps = id(self), id(Leaves)

    def of(self, value: Any, depth: int = 0) -> int:
        """A negative number, or 0 if the value is not plain."""
        kind = type(value)
        if kind is str:
            if self._root in value:
                value = value.replace(self._root, "")
            if self._secrets and self._secrets.search(value):
                value = secret_digest(value)
            return -1 - crc32(value.encode(errors="surrogatepass"))
        if kind is int:
            is_address = value > LOWEST_ADDRESS and not value % 8 and any(abs(value - a) < NEAR for a in self._heaps)
            return -1 - crc32(b"address" if is_address else hex(value).encode(), 1)
        if value is None or kind is bool or kind is float or kind is complex or value is ... or value is NotImplemented:
            return -1 - crc32(repr(value).encode(), 2)
        if kind is bytes:
            return -1 - crc32(value, 3)
        if (kind is tuple or kind is frozenset) and depth < MAX_DEPTH and len(value) <= MAX_ITEMS:
            items = []
            for item in value:
                items.append(self.of(item, depth + 1))
                if not items[-1]:
                    return 0
            return -1 - fingerprint(sorted(items) if kind is frozenset else items, 4 + (kind is tuple))
        is_built_in = kind is BuiltinFunctionType and (value.__self__ is None or type(value.__self__) is ModuleType)
        if is_built_in or id(kind) in DESCRIPTORS:
            return -1 - crc32(f"{getattr(value, '__module__', '')} {value.__name__}".encode(), 6)
        return 0


def fingerprint(parts: object, start: int = 0) -> int:
    """Of numbers and strings, in any nesting."""
    return crc32(ascii(parts).encode(), start)
