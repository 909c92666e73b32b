"""Which test another tool means. Each spells `tests/test_a.py::TestB::test_c[1]` in its own way."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from redfirst.core.model.suite import NO_PLACEMENT, Placement
from redfirst.formats.junit import xml_safe

_SEPARATORS = re.compile(r"\.py(?=::|$)|[\s.:/\\#$>]+")
_JAVA_CALL = re.compile(r"([\w$]+)(\([\w$.,\[\] ]*\)|\{[\w$.,\[\] ]*\})(\[\d+\])*")

Key = tuple[str, ...]


class Matcher:
    """Finds the one known test that a class name and a test name stand for."""

    def __init__(self, known: Iterable[str]) -> None:
        names = list(known)
        self._exact = {xml_safe(name): name for name in names} | {name: name for name in names}

    def match(self, classname: str, name: str) -> str | None:
        """Try the whole name, then the name without its parameters, then its class. Never guess between two."""
        joined = [f"{classname}{joint}{name}" for joint in ("#", "::", ".", " ")] if classname else [name]
        for spelling in joined:
            if spelling in self._exact:
                return self._exact[spelling]
        if name.isdecimal() and name in self._exact:
            return name
        bare = re.split(r"[\[({]", name, maxsplit=1)[0]
        for key in dict.fromkeys((_key(f"{classname}::{name}"), _key(f"{classname}::{bare}"))):
            if found := self._ending_alike(key):
                return found[0] if len(found) == 1 else None
        found = self._ending_alike(_key(classname))
        return self._exact.get(name) or (found[0] if len(found) == 1 else None)

    def _ending_alike(self, key: Key) -> list[str]:
        """The tests with this key; else those whose key ends in it; else the longest ending of it that is a key."""
        whole, endings = self._index
        shorter = (whole[key[start:]] for start in range(1, len(key)) if key[start:] in whole)
        return whole.get(key) or endings.get(key) or next(shorter, [])

    @cached_property
    def _index(self) -> tuple[dict[Key, list[str]], dict[Key, list[str]]]:
        whole: dict[Key, list[str]] = {}
        endings: dict[Key, list[str]] = {}
        for name in dict.fromkeys(self._exact.values()):
            # A line number says nothing of a test called `case 7` or `Version.7`.
            if not name.isdecimal() and (key := _key(name)):
                whole.setdefault(key, []).append(name)
                for start in range(1, len(key)):
                    endings.setdefault(key[start:], []).append(name)
        return whole, endings


def new_name(classname: str, name: str, by_pytest: bool, root: Path) -> str:
    """The id that redfirst would give a test that it has not met."""
    if not classname or not name:
        return name or classname
    if name.strip() == classname:  # Jest gives the titles as both.
        return classname
    if by_pytest:
        return node_id([*classname.split("."), name], root)
    call = _JAVA_CALL.fullmatch(name)
    return name if name.startswith((f"{classname}.", f"{classname} ")) else f"{classname}#{call[1] if call else name}"


def node_id(parts: list[str], root: Path) -> str:
    """pytest's id for a dotted name. Where no such file exists, classes are told from modules by their capital."""
    cuts = range(len(parts) - 1, 0, -1)
    existing = (cut for cut in cuts if os.path.isfile(root / f"{'/'.join(parts[:cut])}.py"))
    cut = next(existing, None) or next((cut for cut in cuts if not parts[cut - 1][:1].isupper()), 1)
    return "::".join([f"{'/'.join(parts[:cut])}.py", *parts[cut:]])


def placement_of(name: str) -> Placement:
    """A test's module and class, as far as its name shows them."""
    bare = name.partition("[")[0]
    if "::" in bare:
        module, owner = bare.partition("::")[0], bare.rpartition("::")[0]
        return Placement(module, "" if owner == module else owner)
    if "#" in bare:
        owner = bare.partition("#")[0]
        return Placement(owner if "/" in owner else owner.rpartition(".")[0] or owner, owner)
    owner, _, method = bare.rpartition(".")
    if method[:1].islower() and owner.rpartition(".")[2].isidentifier() and "/" not in owner:
        return Placement(owner.rpartition(".")[0] or owner, owner)
    return NO_PLACEMENT


def _key(name: str) -> Key:
    """The words of a name. Parameters stay as they are, joined to the last word."""
    path, bracket, parameters = name.partition("[")
    *words, last = [word for word in _SEPARATORS.split(path.removesuffix("()")) if word] or [""]
    return (*words, last + bracket + parameters) if last or bracket else ()
