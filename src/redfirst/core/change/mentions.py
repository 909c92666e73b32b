"""Who mentions whom in the present source. A language refines this with its own rules for names."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from redfirst.core.model.code import WHOLE_FILE, FileVersion, Unit
from redfirst.core.model.edit import Edit
from redfirst.core.model.mention import Form, Mention

# Searching the packed files is cheaper than unpacking them all only while the questions are few.
MAX_SEARCHES = 60

Readers = Callable[[str], Sequence[str]]
"""From an input's key to the units that were seen to read any version of it."""


class Node(NamedTuple):
    source: FileVersion
    unit: Unit
    id: int


class Mentions:
    """Matches names by their last word. It unpacks only the files that a question needs."""

    def __init__(self, files: Mapping[str, FileVersion], readers: Readers = lambda _: ()) -> None:
        self.files = files
        self.readers = readers
        self._nodes: dict[str, list[Node]] = {}
        self._symbols: dict[str, dict[str, Node]] = {}
        self._local: dict[str, dict[str, list[Node]]] = {}
        self._anywhere: dict[str, list[tuple[Node, Mention]]] = {}
        self._by_ending: dict[str, list[Node]] = {}
        self._by_name: dict[str, list[Node]] = {}
        self._searched: set[str] = set()
        self._users: dict[tuple[str, str], list[Node]] = {}

    def nodes(self, path: str) -> list[Node]:
        if path not in self._nodes:
            source = self.files.get(path)
            found = [Node(source, unit, ids[0]) for unit, ids in source.numbered()] if source else []
            self._nodes[path] = found
            self._symbols[path] = {node.unit.symbol: node for node in reversed(found)}
            local = self._local[path] = {}
            for node in found:
                self._by_name.setdefault(node.unit.name, []).append(node)
                self._by_ending.setdefault(node.unit.symbol.rpartition(".")[2], []).append(node)
                for use in node.unit.uses:
                    words = self.words_of(use)
                    if not words:
                        local.setdefault(use.text, []).append(node)
                    for word in words:
                        self._anywhere.setdefault(word, []).append((node, use))
        return self._nodes[path]

    def at(self, path: str, symbol: str) -> Node | None:
        self.nodes(path)
        return self._symbols[path].get(symbol)

    def named(self, name: str) -> list[Node]:
        self.nodes(name.partition("::")[0])
        if name not in self._by_name:
            self._unpack(name)
        return self._by_name.get(name, [])

    def users(self, path: str, symbol: str) -> list[Node]:
        """The units that mention this one."""
        if (path, symbol) not in self._users:
            nodes = self.nodes(path)
            if symbol == WHOLE_FILE:
                found = [node for node in nodes if not node.unit.target]
            else:
                found = [*self._local[path].get(symbol, ()), *self.distant_users(path, symbol)]
            self._users[path, symbol] = list({node.id: node for node in found}.values())
        return self._users[path, symbol]

    def mentioning(self, word: str) -> list[tuple[Node, Mention]]:
        """Each use that has this word, with its unit."""
        self._unpack(word)
        return self._anywhere.get(word, [])

    def ending_in(self, word: str) -> list[Node]:
        self._unpack(word)
        return self._by_ending.get(word, [])

    def _unpack(self, text: str) -> None:
        if len(self._searched) <= MAX_SEARCHES and text not in self._searched:
            self._searched.add(text)
            for path, source in self.files.items():
                if path not in self._nodes and (len(self._searched) > MAX_SEARCHES or source.may_hold(text)):
                    self.nodes(path)

    # What follows is for a language to refine.

    def key_of(self, edit: Edit) -> str:
        """Where an edited input stands among the files."""
        return edit.path

    def words_of(self, use: Mention) -> Sequence[str]:
        """The words under which other files find a use. A use with none names a unit of its own file."""
        return [use.name] if use.form == Form.ATTRIBUTE else [use.text] if use.form == Form.SUPERTYPE else ()

    def distant_users(self, path: str, symbol: str) -> Iterable[Node]:
        return (node for node, _ in self.mentioning(symbol.rpartition(".")[2]))

    def surely_uses(self, user: Node, path: str, symbol: str) -> bool:
        """Whether one of a unit's users means that very unit, as far as the language can tell."""
        return True

    def callees(self, node: Node) -> Iterable[Node | str]:
        """What a unit may call: other units, and words where only the name is known."""
        return [word for use in node.unit.uses for word in self.words_of(use)]

    def answering_to(self, word: str) -> Iterable[Node]:
        """The units that one of those words may mean."""
        return self.ending_in(word)

    def input_users(self, node: Node) -> Iterable[Node]:
        """The units that name an input which is not code."""
        return ()

    def callers_of_new(self, edit: Edit) -> Iterable[Node]:
        """The units that may call an added function without having been edited."""
        return self.users(edit.path, edit.symbol)

    def overridden(self, path: str, symbol: str) -> list[Node]:
        """The methods whose calls a new method may take over."""
        namesakes = self.ending_in(symbol.rpartition(".")[2])
        return [node for node in namesakes if "." in node.unit.symbol and node != self.at(path, symbol)]

    def is_called_unnamed(self, path: str, symbol: str) -> bool:
        """Whether a method may be called by code that never mentions it, such as a base class in a library."""
        return False

    def named_by(self, path: str, uses: Sequence[Mention]) -> Iterable[tuple[Node, float]]:
        """The units that a decorator or a table's entry names, or that share a string with it, with weights."""
        return ()

    def sharing_strings(self, uses: Sequence[Mention]) -> Iterable[tuple[Node, float]]:
        return ()

    def entries_naming(self, user: Node, used: Node | Edit) -> list[Sequence[Mention]]:
        """What else the user's decorators and entries mention where they mention this unit."""
        return []

    def keeps(self, unit: Unit) -> bool:
        return "keeps" in unit.traits

    def is_read_from_outside(self, path: str) -> bool:
        """Whether code that we cannot see reads this file's definitions, as a framework reads its settings."""
        return False

    def dependents(self, path: str, edit: Edit) -> Iterable[Node]:
        """Where values are not compared: the units that may act otherwise after an edit outside a body."""
        is_added_method = edit.kind == "function" and edit.status == "added" and "." in edit.symbol
        return [*self.users(path, edit.symbol), *(self.overridden(path, edit.symbol) if is_added_method else ())]

    def class_of(self, path: str, name: str) -> Node | None:
        """The header of the class that has this member. All that use the class depend on it."""
        return None

    def shapes_of(self, path: str, name: str) -> Iterable[Node]:
        """The shapes that list this unit. Whoever reflects on a class depends on its shape."""
        return ()

    def configures(self, settings: Edit, test: str) -> bool:
        """Whether an edited file of settings may concern this test."""
        return True

    def are_lookups_recorded(self, path: str) -> bool:
        """Whether a test that looks for this file has that in its record, or else has the behaviour of unseen files."""
        return False

    def loaders(self, path: str) -> Collection[str] | None:
        """Where values are not compared: the files whose tests may load this one unnamed. None means any test."""
        return None
