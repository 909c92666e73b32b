"""What a name in Python source refers to: through imports, classes and scopes, and only then by the bare word."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

from redfirst.core.change.mentions import Node, Readers
from redfirst.core.model import keys
from redfirst.core.model.code import FileVersion
from redfirst.core.model.edit import Edit
from redfirst.core.model.mention import Form, Mention, of_string
from redfirst.core.model.signs import SIDE_EFFECTS
from redfirst.languages.python.modules import DOTTED, ImportGraph

# A string that more units than this have says nothing about any of them.
MAX_SHARERS = 60
CONSTRUCTORS = ("__new__", "__init__", "__post_init__")


class PythonMentions(ImportGraph):
    def __init__(self, files: Mapping[str, FileVersion], readers: Readers = lambda _: ()) -> None:
        super().__init__(files, readers)
        self._families: dict[int, set[int]] = {}
        self._entries: dict[int, dict[str, list[Sequence[Mention]]]] = {}
        """For a unit, its decorators and entries by the words that they mention."""

    def key_of(self, edit: Edit) -> str:
        if edit.kind == "data" and edit.path.endswith(".py"):
            return keys.TEXT.key(edit.path)
        key_type = {"path": keys.EXISTS, "config": keys.CONFIG}.get(edit.kind)
        return key_type.key(edit.path) if key_type else edit.path

    def distant_users(self, path: str, symbol: str) -> Iterator[Node]:
        owner, _, word = symbol.rpartition(".")
        own = self.at(path, symbol)
        is_open = not owner and self.is_read_from_outside(path)
        sure, possible = [], []
        self.expect(path)
        for node, use in list(self.mentioning(word)):
            if use.form == Form.FIXTURE:
                sure += [node] if own is None or "injected" in own.unit.traits else []
            elif use.form == Form.ATTRIBUTE:
                possible.append(node)
            elif self._refers(node, use, path, symbol):
                sure.append(node)
            elif word in (found := self.resolve(node.source.path, use)).unknown and (found.steps or is_open):
                possible.append(node)
        yield from sure
        # Any object may be an instance of a class, but a module is seldom reached by another way than its import.
        if owner or is_open or not (sure or self._local[path].get(symbol)):
            yield from possible
        yield from self._sharers(of_string(word))

    def _refers(self, user: Node, use: Mention, path: str, symbol: str) -> bool:
        found = self.resolve(user.source.path, use)
        if found.passes(path, symbol):
            return True
        owner, _, word = symbol.rpartition(".")
        home = self.at(path, owner) if owner else None
        classes = (self.at(at, name.rpartition(".")[0]) for at, name in found.steps if name.endswith(f".{word}"))
        return home is not None and any(other and other.id in self._family(home) for other in classes)

    def _family(self, cls: Node) -> set[int]:
        """The classes that share some instance with this one: its subclasses, and all the bases of those."""
        if cls.id not in self._families:
            family = self._families[cls.id] = {cls.id}
            descendants = [cls]
            for parent in descendants:
                for user in self.users(parent.source.path, parent.unit.symbol):
                    if user.id not in family and (user.unit.target or cls.id in {a.id for a in self.lineage(user)[0]}):
                        family.add(user.id)
                        descendants.append(user)
            family.update(ancestor.id for node in descendants for ancestor in self.lineage(node)[0])
        return self._families[cls.id]

    def callees(self, node: Node) -> Iterator[Node | str]:
        path = node.source.path
        for use in node.unit.uses:
            if use.form == Form.ATTRIBUTE:
                yield use.name
            elif use.form in DOTTED or use.form == Form.LOCAL:
                found = self.resolve(path, use)
                yield from found.unknown
                for file, symbol in found.steps:
                    target = self.at(file, symbol)
                    if target is None:  # It may be inherited.
                        yield symbol.rpartition(".")[2]
                    elif "class" in target.unit.traits:
                        yield from self._constructors(target)
                    else:
                        yield target

    def _constructors(self, cls: Node) -> Iterator[Node]:
        for name in CONSTRUCTORS:
            found = (self.at(base.source.path, f"{base.unit.symbol}.{name}") for base in self.lineage(cls)[0])
            yield from islice(filter(None, found), 1)

    def answering_to(self, word: str) -> Iterator[Node]:
        return (node for node in self.ending_in(word) if "." in node.unit.symbol)

    def input_users(self, node: Node) -> Iterator[Node]:
        unit = node.unit
        if unit.kind == "package":
            yield from (user for user, _ in self.mentioning(unit.name))
            for module in unit.target.split():
                imports = ((user, use.name) for user, use in self.mentioning(module) if use.form == Form.IMPORT)
                yield from (user for user, name in imports if f"{name}.".startswith(f"{module}."))
        elif unit.kind in ("data", "path"):
            namers = self.mentioning(of_string(unit.name.rpartition("/")[2]).text)
            yield from (user for user, _ in namers if user.id != node.id)

    def callers_of_new(self, edit: Edit) -> Iterator[Node]:
        word = edit.symbol.rpartition(".")[2]
        by_string = {node.id for node in self._sharers(of_string(word))}
        for user in self.users(edit.path, edit.symbol):
            if user.id in by_string or self.surely_uses(user, edit.path, edit.symbol):
                yield user

    def surely_uses(self, user: Node, path: str, symbol: str) -> bool:
        word = symbol.rpartition(".")[2]
        sure = Mention(Form.LOCAL, symbol), Mention(Form.FIXTURE, word)
        return any(
            use in sure or (use.form in DOTTED and self._refers(user, use, path, symbol))
            for use in user.unit.uses
            if word in use.name
        )

    def overridden(self, path: str, symbol: str) -> list[Node]:
        owner, _, word = symbol.rpartition(".")
        home = self.at(path, owner)
        bases = self.lineage(home)[0][1:] if home else []
        return [method for base in bases if (method := self.at(base.source.path, f"{base.unit.symbol}.{word}"))]

    def is_called_unnamed(self, path: str, symbol: str) -> bool:
        owner, _, word = symbol.rpartition(".")
        home = self.at(path, owner)
        if home is None or (word.startswith("test") and not home.source.under_test):
            return False
        lineage, has_outside_base = self.lineage(home)
        methods = (
            node
            for cls in lineage
            for node in self.nodes(cls.source.path)
            if Mention(Form.LOCAL, cls.unit.symbol) in node.unit.uses
        )
        is_public = not word.startswith("_")
        return (
            word.endswith("__")
            or (is_public and has_outside_base)
            or any("dispatches" in n.unit.traits for n in methods)
        )

    def named_by(self, path: str, uses: Sequence[Mention]) -> Iterator[tuple[Node, float]]:
        if keys.CONFIG.has(path):
            yield from self._behaviours_named(uses)
        for use in uses:
            if use.form == Form.STRING:
                namesakes = self._by_mark.get(use, ())
                yield from ((node, 1 / len(namesakes)) for node in namesakes if len(namesakes) <= MAX_SHARERS)
            elif use.form in DOTTED:
                found = self.resolve(path, use)
                nodes = [node for step in found.steps if (node := self.at(*step)) and not node.unit.target]
                yield from ((node, 1.0) for node in nodes[-1:])
                if not found.steps:
                    inside = (node for module in found.modules[-1:] for node in self.nodes(module))
                    yield from ((node, 1.0) for node in inside if SIDE_EFFECTS in node.unit.traits)
            elif (node := self.at(path, use.text)) and not node.unit.target:
                yield node, 1.0
        yield from self.sharing_strings(uses)

    def _behaviours_named(self, settings: Sequence[Mention]) -> Iterator[tuple[Node, float]]:
        """A setting such as `filterwarnings` or `asyncio_mode` concerns the tests whose behaviour it names."""
        for key in self.files:
            if keys.BEHAVIOUR.has(key) and any(keys.BEHAVIOUR.name_in(key) in setting.name for setting in settings):
                yield from ((node, 2.0) for node in self.nodes(key))

    def sharing_strings(self, uses: Sequence[Mention]) -> list[tuple[Node, float]]:
        """A rare string counts for more, and so do several."""
        scores: Counter[int] = Counter()
        nodes = {}
        for use in uses:
            sharers = self._sharers(use) if use.form == Form.STRING else []
            for node in sharers:
                scores[node.id] += len(sharers) ** -0.5
                nodes[node.id] = node
        best = max(scores.values(), default=1)
        return [(nodes[number], score / best) for number, score in scores.items()]

    def _sharers(self, string: Mention) -> list[Node]:
        found = self.mentioning(string.text)
        return [node for node, _ in found if node.unit.kind != "data"] if len(found) <= MAX_SHARERS else []

    @cached_property
    def _by_mark(self) -> dict[Mention, list[Node]]:
        found: dict[Mention, list[Node]] = {}
        for node in (node for path in self.files for node in self.nodes(path) if not node.unit.target):
            if node.unit.kind == "data" or node.unit.kind == "function" or "class" in node.unit.traits:
                word = node.unit.symbol.rpartition(".")[2] or node.unit.name.rpartition("/")[2]
                found.setdefault(of_string(word), []).append(node)
        return found

    def entries_naming(self, user: Node, used: Node | Edit) -> list[Sequence[Mention]]:
        if user.id not in self._entries:
            by_word = self._entries[user.id] = {}
            for _, uses in user.unit.parts:
                for word in {word for use in uses for word in use.name.split(".")}:
                    by_word.setdefault(word, []).append(uses)
        word = (used.symbol if isinstance(used, Edit) else used.unit.symbol).rpartition(".")[2]
        return [*self._entries[user.id].get(word, ()), *self._entries[user.id].get(of_string(word).name, ())]

    def is_read_from_outside(self, path: str) -> bool:
        """A module is taken to be so if it was imported by a computed name, or is copied into one that was."""
        paths = [path]
        for module in paths:
            if self.readers(module):
                return True
            paths += [importer for importer in self._copiers.get(module, ()) if importer not in paths]
        return False

    @cached_property
    def _copiers(self) -> dict[str, list[str]]:
        """For each module, the files that import * from it."""
        found: dict[str, list[str]] = {}
        for path in self.files:
            for module in (module for copied in self.copied_by(path) for module in copied):
                found.setdefault(module, []).append(path)
        return found
