"""Following dotted names through a project's imports."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from redfirst.core.change.mentions import Mentions, Node, Readers
from redfirst.core.model.code import WHOLE_FILE, FileVersion
from redfirst.core.model.mention import Form, Mention

DOTTED = (Form.IMPORT, Form.MEMBER)
"""The forms that `resolve` follows."""
# Re-exports are followed this far, so that a circle of them ends.
MAX_HOPS = 8
# Base classes from these modules call no method that a subclass adds, and keep no list of their subclasses.
PLAIN_BASES = frozenset(("abc", "typing", "typing_extensions", "enum"))


class Resolved(NamedTuple):
    modules: list[str]
    """The project's files that the name passes through."""
    steps: list[tuple[str, str]]
    """The path and the symbol of each unit that it passes through. An edit may have deleted the last."""
    unknown: list[str]
    """The words that remain, as attributes of an instance or of something outside the project."""
    starred: dict[str, set[str]]
    """For a word, the files in which an `import *` would have found it. An edit may have deleted it there."""

    def passes(self, path: str, symbol: str) -> bool:
        return (path, symbol) in self.steps or path in self.starred.get(symbol, ())


class Stars(NamedTuple):
    """What a file gets through `import *`, directly or by way of other files."""

    files: set[str]
    submodules: dict[str, list[str]]
    leads_outside: bool


class ImportGraph(Mentions):
    def __init__(self, files: Mapping[str, FileVersion], readers: Readers = lambda _: ()) -> None:
        super().__init__(files, readers)
        self._paths: set[str] = set()
        self._modules: dict[str, list[str]] = {}
        self._resolved: dict[tuple[str, Mention], Resolved] = {}
        self._stars: dict[str, Stars] = {}
        self._submodules: dict[str, dict[str, list[str]]] = {}
        """By the folder of their package, and then by name."""
        self._lineages: dict[int, tuple[list[Node], bool]] = {}
        for path, version in files.items():
            if version.outline is not None:
                self.expect(path)

    def expect(self, path: str) -> None:
        """Let imports lead to this module, even if it has been deleted."""
        if path not in self._paths and path.endswith(".py") and ":" not in path:
            self._paths.add(path)
            self._resolved.clear()
            self._stars.clear()
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            self._submodules.setdefault("/".join(parts[:-1]), {}).setdefault(parts[-1], []).append(path)
            for start in range(len(parts)):
                # Any folder may be on the import path, but one that is itself a package hardly is.
                if start == 0 or "/".join([*parts[:start], "__init__.py"]) not in self.files:
                    self._modules.setdefault(".".join(parts[start:]), []).append(path)

    def words_of(self, use: Mention) -> Sequence[str]:
        if use.form in DOTTED:
            return list(dict.fromkeys(filter(None, use.name.split("."))))
        if use.form in (Form.ATTRIBUTE, Form.FIXTURE):
            return [use.name]
        return [use.text] if use.form in (Form.STRING, Form.PACKAGE) else ()

    def resolve(self, path: str, use: Mention) -> Resolved:
        """Where a dotted name in this file leads."""
        is_absolute = use.form == Form.IMPORT and not use.name.startswith(".")
        key = "" if is_absolute else path, use
        if key not in self._resolved:
            found = Resolved([], [], [], {})
            if use.form == Form.IMPORT:
                self._imported(path, use.name, found, 0)
            else:
                self._inside(path, use.name.split("."), found, 0)
            self._resolved[key] = found
        return self._resolved[key]

    def _imported(self, path: str, name: str, found: Resolved, hops: int) -> None:
        words = name.lstrip(".").split(".")
        level = len(name) - len(name.lstrip("."))
        home = path.split("/")[:-level] if level else []
        deepest: tuple[list[str], int] = [], 1
        for length in range(0 if level else 1, len(words) + 1):
            named = words[:length]
            if files := self._files_at([*home, *named]) if level else self._modules.get(".".join(named), []):
                found.modules.extend(files)
                deepest = files, length
                # A package may hide a module behind a name of its own, as `from .parse import parse` does.
                hiding = [file for file in files if words[length:] and self.at(file, words[length])]
                for file in hiding if hops < MAX_HOPS else ():
                    self._inside(file, words[length:], found, MAX_HOPS)
        files, length = deepest
        for file in files:
            self._inside(file, words[length:], found, hops)
        if not files:
            found.unknown.extend(words[1:])

    def _inside(self, path: str, words: list[str], found: Resolved, hops: int) -> None:
        symbol = ""
        for place, word in enumerate(words):
            symbol = f"{symbol}.{word}" if symbol else word
            if word == "*":
                return
            found.steps.append((path, symbol))
            node, rest = self.at(path, symbol), words[place + 1 :]
            if node and "class" in node.unit.traits:
                continue
            if node is None and place == 0:
                self._through_stars(path, words, found, hops)
            elif node is None or not node.unit.target:
                found.unknown.extend(rest)
            elif hops < MAX_HOPS:
                self._imported(path, ".".join([node.unit.target, *rest]), found, hops + 1)
            return

    def _through_stars(self, path: str, words: list[str], found: Resolved, hops: int) -> None:
        stars, (word, *rest) = self._stars_of(path), words
        named = self.ending_in(word) if stars.files else ()
        definers = sorted({node.source.path for node in named if node.unit.symbol == word} & stars.files)
        submodules = stars.submodules.get(word, ())
        found.starred[word] = found.starred[word] | stars.files if word in found.starred else stars.files
        found.modules.extend(submodules)
        if hops < MAX_HOPS:
            for file in definers:
                self._inside(file, words, found, hops + 1)
            for file in submodules:
                self._inside(file, rest, found, hops + 1)
        if not definers and not submodules:
            found.unknown.extend(words if stars.leads_outside else rest)

    def _stars_of(self, path: str) -> Stars:
        if path not in self._stars:
            files, leads_outside = {path: None}, False
            for file in (queue := [path]):
                for copied in self.copied_by(file):
                    leads_outside |= not copied
                    queue += [other for other in copied if other not in files]
                    files.update(dict.fromkeys(copied))
            stars = self._stars[path] = Stars(set(queue[1:]), {}, leads_outside)
            for file in queue[1:]:
                folder = file.removesuffix("/__init__.py")
                for name, inside in self._submodules.get(folder, {}).items():
                    stars.submodules.setdefault(name, []).extend(inside)
        return self._stars[path]

    def copied_by(self, path: str) -> Iterator[list[str]]:
        """For each `import *` in a file, the project's files that it may mean."""
        top = self.at(path, WHOLE_FILE) if path in self.files and self.files[path].may_hold(".*") else None
        for origin in (use.name[:-1] for use in top.unit.uses if use.name.endswith(".*")) if top else ():
            name = origin.lstrip(".")
            if level := len(origin) - len(name):
                yield self._files_at([*path.split("/")[:-level], *name.split(".")[:-1]])
            else:
                yield self._modules.get(name[:-1], [])

    def _files_at(self, parts: Sequence[str]) -> list[str]:
        stem = "/".join(parts)
        return [file for file in (f"{stem}.py", f"{stem}/__init__.py") if file in self._paths]

    def lineage(self, cls: Node) -> tuple[list[Node], bool]:
        """A class with its bases in the project, and whether one of them has a base from an installed package."""
        if cls.id not in self._lineages:
            lineage, has_outside_base = [cls], False
            for member in lineage:
                path = member.source.path
                for base in (use for use in member.unit.uses if use.form == Form.INHERITED):
                    nodes = [node for step in self.resolve(path, base).steps if (node := self.at(*step))]
                    if nodes and "class" in nodes[-1].unit.traits:
                        lineage += [] if any(nodes[-1].id == known.id for known in lineage) else nodes[-1:]
                    elif nodes or not base.name:
                        origin = nodes[-1].unit.target.partition(".")[0] if nodes else ""
                        has_outside_base |= origin not in PLAIN_BASES
            self._lineages[cls.id] = lineage, has_outside_base
        return self._lineages[cls.id]
