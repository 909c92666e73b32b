"""What the names in a module's units refer to, as far as that module alone can tell."""

import ast
import builtins
from collections.abc import Iterator, Mapping

from redfirst.core.model.mention import Form, Mention
from redfirst.languages.python.analysis.blocks import Draft
from redfirst.languages.python.analysis.tokens import Tokenizer, marks_in

MAX_STRINGS = 300
BUILT_IN = frozenset(vars(builtins))
RECEIVERS = ("self", "cls")


def imported_names(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[ast.alias, str, str, str]]:
    """For each name of an import: its node, the name that it binds, what that stands for, and what it loads."""
    origin = "." * node.level + (f"{node.module}." if node.module else "") if isinstance(node, ast.ImportFrom) else ""
    for alias in node.names:
        bound = alias.asname or alias.name.partition(".")[0]
        yield alias, bound, origin + (alias.name if alias.asname else bound), origin + alias.name


class ModuleScope:
    def __init__(self, drafts: Mapping[str, Draft], star_imports: list[str]) -> None:
        self._symbols = {draft.symbol for draft in drafts.values()}
        self.targets = {draft.symbol: draft.target for draft in drafts.values() if draft.target}
        self._stars = star_imports

    def uses(self, draft: Draft, seen: Tokenizer) -> set[Mention]:
        """The uses of a unit, or of a part of it."""
        found = {mark for text in sorted(seen.strings)[:MAX_STRINGS] for mark in marks_in(text)}
        local_imports = {}
        for node in seen.imports:
            for _, bound, target, loaded in imported_names(node):
                local_imports[bound] = target
                found.add(Mention(Form.IMPORT, loaded))
        variables = seen.bound - seen.declared if draft.is_function else set()
        for name in seen.uses:
            root, dot, rest = name.partition(".")
            if root in local_imports:
                found.add(Mention(Form.IMPORT, local_imports[root] + dot + rest))
            elif root in RECEIVERS and draft.owner:
                found.update([Mention(Form.MEMBER, f"{draft.owner}.{rest}")] if rest else [])
            elif root and root not in variables and (known := self._global(draft, root, dot + rest)):
                found.update(known)
            elif rest:
                found.add(Mention(Form.ATTRIBUTE, name.rpartition(".")[2]))
        dotted = (use for use in found if use.form in (Form.IMPORT, Form.MEMBER))
        return found - {Mention(use.form, use.name.rpartition(".")[0]) for use in dotted}

    def hidden_in(self, draft: Draft) -> set[str]:
        """The globals and built-ins that a function's variables hide, in all of it or in a part."""
        seen = draft.tokenizer
        imported = {bound for node in seen.imports for _, bound, _, _ in imported_names(node)}
        variables = (seen.bound | imported) - draft.parameters
        return {name for name in variables if name in self._symbols or name in BUILT_IN}

    def variables_of(self, draft: Draft) -> set[str]:
        """The names that are surely no globals in a unit."""
        seen = draft.tokenizer
        if not draft.is_function:
            return {"self"}
        imported = {bound for node in seen.imports for _, bound, _, _ in imported_names(node)}
        return (seen.bound | imported) - self.hidden_in(draft) - seen.declared

    def targets_in(self, draft: Draft) -> Mapping[str, str]:
        """What each imported name stands for in a unit."""
        own = {bound: target for node in draft.tokenizer.imports for _, bound, target, _ in imported_names(node)}
        return self.targets | own if own else self.targets

    def _global(self, draft: Draft, root: str, attributes: str) -> list[Mention]:
        found = [] if root in BUILT_IN else [Mention(Form.IMPORT, star + root + attributes) for star in self._stars]
        for symbol in [root, f"{draft.owner}.{root}"]:
            if symbol in self._symbols:
                found.append(Mention(Form.LOCAL, symbol))
                if symbol in self.targets:
                    found.append(Mention(Form.IMPORT, self.targets[symbol] + attributes))
                elif attributes:
                    found.append(Mention(Form.MEMBER, symbol + attributes))
        # A name that nothing defines may be one that an edit has just deleted.
        return found or ([] if root in BUILT_IN or attributes else [Mention(Form.LOCAL, root)])
