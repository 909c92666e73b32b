"""What a name in a class file may refer to, and which tests a framework may hand a class to."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from redfirst.core.change.mentions import Mentions, Node
from redfirst.core.model import keys, signs
from redfirst.core.model.edit import Edit
from redfirst.core.model.mention import Form, Mention
from redfirst.languages.jvm.layout import RESOURCE

# The agent puts these among a unit's uses.
TEST_MARK = Mention(Form.LOCAL, "test")
OVERRIDES_MARK = Mention(Form.LOCAL, "overrides")
"""It overrides a method that has another descriptor."""
CALLS_MARK = Mention(Form.LOCAL, "calls")
"""Computing this field's value may fail or have effects."""
VALUES = "#$VALUES"
"""After the name of an enum: its list of constants, or an ordinal."""


class JvmMentions(Mentions):
    def key_of(self, edit: Edit) -> str:
        key_type = {"config": keys.CONFIG, "data": keys.TEXT, "path": keys.EXISTS}.get(edit.kind)
        return key_type.key(edit.path) if key_type and key_type.key(edit.path) in self.files else edit.path

    def input_users(self, node: Node) -> Iterable[Node]:
        """The code that names a Java package of a jar."""
        return (user for package in node.unit.target.split() for user, _ in self.mentioning(package))

    def named_by(self, path: str, uses: Sequence[Mention]) -> Iterable[tuple[Node, float]]:
        """A member's annotations name its class."""
        return ((owner, 1.0) for use in uses if (owner := self.at(path, use.text)))

    def distant_users(self, path: str, symbol: str) -> Iterable[Node]:
        """Code names an inherited field after the subclass."""
        simple, _, field = symbol.partition("#")
        owner = self.at(path, simple) if field else None
        symbols = [f"{each.unit.symbol}#{field}" for each in self._with_subclasses(owner)] if owner else [symbol]
        return (user for each in symbols for user in Mentions.distant_users(self, path, each))

    def callers_of_new(self, edit: Edit) -> Iterable[Node]:
        """A call that is unchanged reaches a new method only if that overrides another."""
        return ()

    def is_called_unnamed(self, path: str, symbol: str) -> bool:
        """A library may call any instance method: as a getter, or because it overrides one of the library's."""
        method = self.at(path, symbol)
        return method is not None and TEST_MARK not in method.unit.uses

    def dependents(self, path: str, edit: Edit) -> Iterator[Node]:
        owner, own = self.class_of(path, edit.name), self._named_in(path, edit.name)
        if "(" not in edit.name and ("#" in edit.name or edit.status != "added"):  # A new field may hide another.
            yield from self.users(path, edit.symbol)
        if owner and "#" in edit.name:
            if "(" not in edit.name and (own is None or "ordered" in own.unit.traits):
                for enum in (owner.unit.symbol, "Enum") if own else [owner.unit.symbol]:
                    yield from (user for user, _ in self.mentioning(enum + VALUES))
            if self._concerns_its_class(edit, own, owner):
                yield owner

    def class_of(self, path: str, name: str) -> Node | None:
        return self._named_in(path, name.partition("#")[0])

    def shapes_of(self, path: str, name: str) -> Iterable[Node]:
        """A nested class is a member of the one around it."""
        own = self._named_in(path, name)
        owners = [name.partition("#")[0]] if "#" in name else [name, name.rpartition("$")[0]]
        shapes = (self._named_in(path, f"{owner}#*") for owner in owners)
        return () if own and TEST_MARK in own.unit.uses else filter(None, shapes)

    def configures(self, settings: Edit, test: str) -> bool:
        """The pom of a module that no other can inherit from names its folder. Others see only what it builds."""
        module = test.partition("#")[0].rpartition(":")[0]
        return not (settings.mentions.entries and module) or f"{module}/".startswith(
            f"{settings.mentions.entries[0][0].text}/"
        )

    def are_lookups_recorded(self, path: str) -> bool:
        return bool(RESOURCE.fullmatch(path))

    def loaders(self, path: str) -> Collection[str] | None:
        """A framework that scans for annotations may take up any class but a test class."""
        holds_tests = any(TEST_MARK in node.unit.uses for node in self.nodes(path))
        return [path] if holds_tests else [signs.SCANS]

    def _named_in(self, path: str, name: str) -> Node | None:
        self.nodes(path)
        return next((node for node in self._by_name.get(name, ()) if node.source.path == path), None)

    def _concerns_its_class(self, edit: Edit, own: Node | None, owner: Node) -> bool:
        """Whether an edit outside a member's body may matter to tests that never come near that member."""
        uses = own.unit.uses if own else edit.mentions.turnover
        if "(" not in edit.name:
            is_only_redeclared = edit.status == "changed" and not edit.text.steps
            return (
                is_only_redeclared
                or edit.extent.has_side_effects
                or CALLS_MARK in uses
                or CALLS_MARK.name in edit.mentions.dropped
            )
        if own is None or TEST_MARK in uses:
            return False
        if "#<clinit>" in edit.name:
            return edit.text.steps > 1  # One is its return.
        return edit.status == "changed" or ("#<init>" not in edit.name and self._may_override(own, owner))

    def _may_override(self, method: Node, owner: Node) -> bool:
        """A subclass may inherit the method in place of one from its own interfaces, so those count too."""
        member = method.unit.name.partition("#")[2]
        is_virtual = "." in method.unit.symbol
        family = {node.id: node for node in self._with_subclasses(owner)}
        pending = list(family.values())
        for header in pending:
            if Mention(Form.INHERITED, member.partition("(")[0]) in header.unit.uses:
                return True
            for name in (use.name for use in header.unit.uses if use.form == Form.SUPERTYPE):
                parents = self.named(name.replace("/", "."))
                if is_virtual and not parents:
                    return True  # It is a library's, and we do not know its methods.
                for parent in (parent for parent in parents if parent.id not in family):
                    if self._named_in(parent.source.path, f"{parent.unit.name}#{member}"):
                        return True
                    family[parent.id] = parent
                    pending.append(parent)
        return OVERRIDES_MARK in method.unit.uses

    def _with_subclasses(self, header: Node) -> Iterable[Node]:
        found = {header.id: header}
        pending = [header]
        for each in pending:
            for child, _ in self.mentioning(Mention(Form.SUPERTYPE, each.unit.name.replace(".", "/")).text):
                if child.id not in found:
                    found[child.id] = child
                    pending.append(child)
        return found.values()
