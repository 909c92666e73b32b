"""From a name to the tests and steps that load it. `model/signs.py` has the forms of loads."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from pyroaring import BitMap

from redfirst.core.model.code import WHOLE_FILE, FileVersion
from redfirst.core.model.mention import Form, Mention, of_string, parse_mention
from redfirst.core.select.readers import Readers

TAKEN = ""
"""In place of a next attribute: the code has the value itself, and may do anything with it."""

PRIVATE = re.compile(r"^_[^\W_]\w*?(?=__\w*[^_]_?$)")

Blocks = dict[str, list[int]]
Loaders = dict[str, BitMap]
"""Each by the attribute that is loaded next."""


def module_word(path: str) -> str:
    """The last part of a module's name."""
    return path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]


def as_written(attribute: str) -> str:
    """Python puts a class's name before a private attribute's."""
    return PRIVATE.sub("", attribute)


class Index:
    """The blocks that load each name."""

    def __init__(self, files: Iterable[FileVersion], by_block: bool) -> None:
        self.by_block = by_block
        self.files: dict[int, FileVersion] = {}
        """By address."""
        self.strings_at_import: set[str] = set()
        """The marks of the words in strings outside functions, which a library may be given as names."""
        self.globals: defaultdict[str, dict[str, Blocks]] = defaultdict(dict)
        """By name and then by path."""
        self.attributes: defaultdict[str, Blocks] = defaultdict(dict)
        self.after_globals: defaultdict[str, list[int]] = defaultdict(list)
        self.others: defaultdict[Mention, list[int]] = defaultdict(list)
        for file in files:
            self.add(file)

    def add(self, file: FileVersion) -> None:
        self.files[id(file)] = file
        for unit, ids in file.numbered():
            for place, loads in enumerate(unit.loads):
                self._add(file.path, loads, ids[place if self.by_block else 0])
            if unit.symbol == WHOLE_FILE and unit.loads:
                self.strings_at_import.update(unit.loads[0])

    def _add(self, path: str, loads: Iterable[str], block: int) -> None:
        for load in loads:
            if (mention := parse_mention(load)).form in (Form.STRING, Form.IMPORT, Form.WILDCARD):
                self.others[mention].append(block)
                continue
            first, *rest = load.split(".")
            following = [*rest, TAKEN]
            if first:
                self.globals[first].setdefault(path, {}).setdefault(following[0], []).append(block)
                for name in rest:
                    self.after_globals[name].append(block)
            for name, after in zip(rest, following[1:], strict=True):
                self.attributes[name].setdefault(after, []).append(block)


_latest = Index((), by_block=True)


def index_of(files: Iterable[FileVersion], by_block: bool) -> Index:
    """A run selects several times, and meanwhile only learns of more files. So the latest index is extended."""
    global _latest
    wanted = {id(file): file for file in files if file.outline is not None}
    if by_block != _latest.by_block or not _latest.files.keys() <= wanted.keys():
        _latest = Index((), by_block)
    for file in [file for address, file in wanted.items() if address not in _latest.files]:
        _latest.add(file)
    return _latest


class Loads:
    def __init__(self, index: Index, readers: Readers) -> None:
        self.strings_at_import, self._readers = index.strings_at_import, readers
        self._globals, self._attributes = index.globals, index.attributes
        self._after_globals, self._others = index.after_globals, index.others
        self._found: dict[tuple[str, str], Loaders] = {}
        self._imports: defaultdict[str, list[Mention]] = defaultdict(list)
        """The loads that import something, by each part of its name."""
        for load in [load for load in self._others if load.form == Form.IMPORT]:
            for part in load.name.split("."):
                self._imports[part].append(load)

    def of_global(self, path: str, name: str) -> Loaders:
        if (path, name) not in self._found:
            self._found[path, name] = self._loaders(self._globals[name].get(path, {}))
        return self._found[path, name]

    def of_attribute(self, name: str) -> Loaders:
        """A string that holds the name counts too."""
        if ("", name) not in self._found:
            blocks = self._attributes[as_written(name)]
            self._found["", name] = self._loaders(
                {**blocks, TAKEN: [*blocks.get(TAKEN, ()), *self._others[of_string(name)]]}
            )
        return self._found["", name]

    def of_words(self, names: Iterable[str]) -> BitMap:
        """Those that load one of these names in any way, in any file."""
        blocks = BitMap()
        for name in names:
            for by_next in (*self._globals[name].values(), self._attributes[as_written(name)]):
                blocks.update(*by_next.values(), self._others[of_string(name)])
        return self._readers.running(blocks)

    def of_function(self, name: str) -> BitMap:
        """Those that load a global of this name, in any file or as the attribute of a global such as its module."""
        blocks = BitMap().union(*(BitMap(own) for by_next in self._globals[name].values() for own in by_next.values()))
        blocks.update(self._after_globals[name])
        return self._readers.running(blocks)

    def of_sign(self, sign: str) -> BitMap:
        return self._readers.running(BitMap(self._others[parse_mention(sign)]))

    def importing(self, word: str) -> tuple[BitMap, BitMap]:
        """Those that may then pass on a module of this name, and those that only get names from it."""
        named, loads = BitMap(self._others[of_string(word)]), self._imports[word]
        whole = BitMap(block for load in loads if load.name.endswith(word) for block in self._others[load])
        named.update(*(self._others[load] for load in loads), ())
        return self._readers.running(whole), self._readers.running(named)

    def imported_modules(self) -> set[str]:
        return {load.name.partition(".")[0] for loads in self._imports.values() for load in loads}

    def blocks_importing(self, modules: Collection[str]) -> BitMap:
        loads = [load for name in modules for load in self._imports[name] if load.name.partition(".")[0] == name]
        return BitMap(block for load in loads for block in self._others[load])

    def _loaders(self, by_next: Blocks) -> Loaders:
        return {name: found for name, blocks in by_next.items() if (found := self._readers.running(BitMap(blocks)))}
