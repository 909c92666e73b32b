"""What a name in a class file may refer to, and which tests a framework may hand a class to."""

from collections.abc import Collection, Iterable, Sequence

from redfirst.core.change.mentions import Mentions, Node
from redfirst.core.model.edit import Edit
from redfirst.languages.jvm import keys

TEST_MARK = "test"
"""Among the uses of a test method."""


class JvmMentions(Mentions):
    def key_of(self, edit: Edit) -> str:
        prefix = {"config": keys.CONFIG, "data": keys.TEXT}.get(edit.kind, "")
        return prefix + edit.path if prefix + edit.path in self.files else edit.path

    def input_users(self, node: Node) -> Iterable[Node]:
        """The code that names a Java package of a jar."""
        return (user for package in node.unit.target.split() for user, _ in self.mentioning(package))

    def named_by(self, path: str, uses: Sequence[str]) -> Iterable[tuple[Node, float]]:
        """A member's annotations name its class."""
        return ((owner, 1.0) for symbol in uses if (owner := self.at(path, symbol)))

    def is_called_unnamed(self, path: str, symbol: str) -> bool:
        """A library may call any instance method: as a getter, or because it overrides one of the library's."""
        method = self.at(path, symbol)
        return method is not None and TEST_MARK not in method.unit.uses

    def loaders(self, path: str) -> Collection[str] | None:
        """A framework that scans for annotations may take up any class but a test class."""
        holds_tests = any(TEST_MARK in node.unit.uses for node in self.nodes(path))
        return [path] if holds_tests else [keys.SCANS]
