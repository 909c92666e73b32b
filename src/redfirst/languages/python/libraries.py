"""What the source of libraries shows: which modules each imports, and which attributes it may look up."""

import io
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from redfirst import tree
from redfirst.core.model import keys
from redfirst.core.model.code import FileVersion
from redfirst.core.model.libraries import Libraries
from redfirst.core.model.signs import SIDE_EFFECTS
from redfirst.languages.python.analysis.cache import Cache
from redfirst.languages.python.values.loaded import TOOLS

LOOKUP = re.compile(rb"""\.([A-Za-z_]\w*)|["']([A-Za-z_]\w*)["']""")
# The fixed part of a name that is put together, as in "clean_%s" or f"{kind}_sql".
PREFIX = re.compile(rb"""["']([A-Za-z_]\w*_)(?:%[s(]|\{|["'] *\+)""")
SUFFIX = re.compile(rb"""(?:%s|\}|\+ *["'])(_\w+)["']""")
IMPORT = re.compile(rb"^[ \t]*(?:from(?= +[\w.]+ +import\b)|import) +([A-Za-z_]\w*)", re.MULTILINE)
# All of Python's ways to get at annotations.
ANNOTATIONS = re.compile(
    rb"__annotat|get_type_hints|get_annotations|annotationlib|getfullargspec|singledispatch|autospec"
    rb"|inspect\.[Ss]ignature|from inspect import (?:\([^)]*|[^\n]*)\b[Ss]ignature|import inspect as"
)
# C code looks these up on what it takes for a file or a mapping.
PROTOCOLS = frozenset((*dir(io.TextIOWrapper), *dir(io.BufferedRandom), *dir(dict), "send", "throw"))


class Source(NamedTuple):
    """Each is words with spaces between, which is quick to load."""

    imports: str
    lookups: str
    prefixes: str
    suffixes: str
    annotations: str
    """Its ways to read annotations."""


class PythonLibraries(Libraries):
    def __init__(
        self,
        files: Callable[[], Mapping[str, FileVersion]],
        loaded: Callable[[], Collection[str]],
        folders: Iterable[Path],
        cache: Cache,
    ) -> None:
        """`loaded` gives the top-level modules that the tests have loaded, and `folders` hold the packages."""
        self._files, self._loaded, self._cache = files, loaded, cache
        self._folders = [*folders, Path(os.__file__).parent]
        self._sources: dict[str, Source] = {}

    def is_loaded(self, module: str) -> bool:
        return module in self._loaded()

    def is_installed(self, module: str) -> bool:
        return module in self._packages and module not in TOOLS and self.is_loaded(module)

    def resting_on(self, package: str, modules: Collection[str]) -> set[str] | None:
        found, names = set(modules), {package}
        others = {module: version for module, version in self._packages.items() if self.is_loaded(module)}
        while more := [
            module
            for module, version in others.items()
            if module not in found
            and not (
                names.isdisjoint(use.text for use in version.units[0].uses)
                and found.isdisjoint(self._source(module).imports.split())
            )
        ]:
            if any(SIDE_EFFECTS in others[module].units[0].traits for module in more):
                return None
            found.update(more)
            names.update(others[module].path for module in more)
        return found

    def vocabulary(self, modules: Collection[str]) -> Callable[[str], bool]:
        spelled: list[tuple[set[str], tuple[str, ...], tuple[str, ...]]] = []

        def is_spelled(name: str) -> bool:
            if not spelled:
                sources = list(map(self._source, self._with_imports(modules)))
                lookups, prefixes, suffixes = (" ".join(s[part] for s in sources).split() for part in (1, 2, 3))
                spelled.append(({*PROTOCOLS, *lookups}, tuple(prefixes), tuple(suffixes)))
            return name in spelled[0][0] or name.startswith(spelled[0][1]) or name.endswith(spelled[0][2])

        return is_spelled

    def read_annotations(self, modules: Collection[str]) -> bool:
        return any(self._source(name).annotations for name in self._with_imports(modules) if self.is_installed(name))

    @cached_property
    def _packages(self) -> dict[str, FileVersion]:
        """By top-level module."""
        versions = (version for key, version in self._files().items() if keys.PACKAGE.has(key))
        return {module: version for version in versions for unit in version.units for module in unit.target.split()}

    def _with_imports(self, modules: Collection[str]) -> list[str]:
        """What a package imports of the standard library is left out, since that would be nearly all of it."""
        found = [module for module in modules if self.is_installed(module)]
        for module in found:
            found += {other for other in self._source(module).imports.split() if self.is_installed(other)} - {*found}
        return [*found, *sys.stdlib_module_names.intersection(modules)]

    def _source(self, module: str) -> Source:
        if module not in self._sources:
            digest = self._packages[module].digest if module in self._packages else ""
            self._sources[module] = Source(*self._cache.get(f"library {module} {digest}", lambda: self._read(module)))
        return self._sources[module]

    def _read(self, module: str) -> tuple[str, ...]:
        names = []
        for folder in self._folders:
            inside = tree.walk(folder / module, lambda entry: entry.name not in ("tests", "__pycache__"))
            names += [*folder.glob(f"{module}.py"), *(Path(entry) for entry in inside if entry.name.endswith(".py"))]
        text = b"\n".join(name.read_bytes() for name in names if name.is_file())
        lookups = {attribute or quoted for attribute, quoted in LOOKUP.findall(text)}
        found = [set(IMPORT.findall(text)), lookups, *(set(p.findall(text)) for p in (PREFIX, SUFFIX, ANNOTATIONS))]
        return tuple(b" ".join(sorted(words)).decode() for words in found)
