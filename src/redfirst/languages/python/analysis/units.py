"""Read a module into units: its functions, and its top-level code by the names that it defines."""

import ast
import marshal
import sys
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from redfirst.core.model.mention import Form, Mention
from redfirst.core.model.signs import ANY_NAME, COMPUTED_NAME, SIDE_EFFECTS
from redfirst.languages.python.analysis import keeping, loads, traits
from redfirst.languages.python.analysis.blocks import (
    Block,
    Body,
    Draft,
    Function,
    docstring,
    first_line,
    header_tokens,
    outside_bodies,
)
from redfirst.languages.python.analysis.outline import WHOLE_FILE, Lines, Outline, Starts
from redfirst.languages.python.analysis.scopes import ModuleScope, imported_names
from redfirst.languages.python.analysis.tokens import WORD, Tokenizer, dotted, fingerprint

# A chain of `elif` or `+` nests as deeply as it is long, and Python compiles some thousands of them.
EXTRA_DEPTH = 20_000
# These keep every result for as long as the function lives.
STANDARD_CACHES = ("functools.cache", "functools.lru_cache")


class Analysis:
    def __init__(self, tree: ast.Module, source: bytes) -> None:
        self.drafts: dict[str, Draft] = {}
        self._lines = source.splitlines()
        self.fills: list[tuple[Draft, Block, Block, keeping.Fill]] = []
        """Each with the first block of its function, and the block at which it begins."""
        self._loading: set[str] = set()
        self._texts = {
            target.id
            for node in tree.body
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
            for target in node.targets
            if isinstance(target, ast.Name)
        }
        """The globals that are plain constants."""
        self._star_imports: list[str] = []
        self._ties: dict[str, set[Mention]] = {}
        """For each symbol, the uses that it has besides those in its own text."""
        self._imported: set[str] = set()
        self._draft(WHOLE_FILE, 1)
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + EXTRA_DEPTH)
        try:
            self._scope(tree, "", [])
            self._names = ModuleScope(self.drafts, self._star_imports)
            self._find_fills(keeping.handed_over(tree))
            generators = [name for name, draft in self.drafts.items() if draft.bodies and draft.bodies[0].suspends]
            self.drafts[WHOLE_FILE].header = [str(outside_bodies(tree)), *generators]
        finally:
            sys.setrecursionlimit(limit)
        index = 0
        for draft in self.drafts.values():
            for block in draft.blocks:
                block.index, index = index, index + 1
            draft.bodies += [Body("<lambda>", node.lineno, draft.block_of(at)) for node, at in draft.tokenizer.lambdas]
        self._size = index

    def _find_fills(self, handed_over: set[str]) -> None:
        found = [(d, first, keeping.Stores(node)) for d in self.drafts.values() for node, first in d.functions]
        handed_over.difference_update(*(draft.parameters for draft in self.drafts.values()))
        by_name: dict[str, list[keeping.Store]] = {}
        for _, _, stores in found:
            by_name.setdefault(stores.function.name, []).extend(stores.own)
        for draft, first, stores in found:
            node, fills = stores.function, stores.fills(by_name)
            decorators = traits.decorators_of(node)
            is_cached = any(self._imported_as(name) in STANDARD_CACHES for name in decorators)
            draft.traits.update(["keeps"] * bool(fills or is_cached) + ["wrapped by a cache"] * is_cached)
            # A nested function ends with the call that made it, unless that call's result is kept in its turn.
            is_handed_over = node.name in handed_over and not draft.owner
            is_wrapped = (decorators or is_handed_over) and node.name == draft.symbol.rpartition(".")[2]
            is_for_the_runner = node.name.startswith("test") or "injected" in draft.traits
            if is_cached or (is_wrapped and not stores.is_generator and not is_for_the_runner):
                names = {node.name, *(name for fill in fills for name in fill.names)}
                fills = [keeping.Fill(node.body, 0, sorted(names), is_cached or any(f.is_lasting for f in fills))]
                fills[0].is_cache = is_cached
                if len(names) == 1 and not (is_cached or is_handed_over):
                    fills[0].decorators_to_check = len(decorators)
            opened = {statement: block for _, statement, is_after, block, _ in draft.probes if fills and not is_after}
            for fill in fills:
                blocks = (opened[statement] for statement in fill.statements[fill.start :] if statement in opened)
                if block := next(blocks, None):
                    self.fills.append((draft, first, block, fill))
        counts = Counter(draft.symbol for draft, *_ in self.fills)  # The fills of one unit share a record.
        for draft, _, _, fill in self.fills:
            if counts[draft.symbol] > 1:
                fill.decorators_to_check = 0

    def _imported_as(self, name: str) -> str:
        root, dot, rest = name.partition(".")
        return self._names.targets.get(root, "") + dot + rest

    def outline(self) -> Outline:
        starts: Starts = {}
        entries = {}
        for draft in self.drafts.values():
            entry = draft.blocks[0].index
            for body in draft.bodies:
                statements = [*body.leaders, *body.followers] if body.suspends else []
                starts[body.line, body.name] = body.first.index, _by_line(body.leaders), _by_line(statements)
            if len(draft.bodies) > 1 or any(body.suspends for body in draft.bodies):
                entries.update({block.index: entry for block in draft.blocks[1:]})
        spans = [(span.start, span.stop, name) for name, draft in self.drafts.items() for span in draft.spans]
        for draft in self.drafts.values():
            for name in draft.tokenizer.stored if draft.is_function else ():
                # A table depends on the functions that fill it.
                root = name.partition(".")[0]
                is_global = root not in draft.tokenizer.bound or root in draft.tokenizer.declared
                if (
                    is_global
                    and root in self.drafts
                    and not self.drafts[root].is_function
                    and root not in self._imported
                ):
                    self._tie(root, draft.symbol)
        rows = [self._row(name, draft, self._names) for name, draft in self.drafts.items()]
        fills = {
            block.index: (first.index, tuple(f.names), f.is_lasting, f.is_cache, f.decorators_to_check, f.receiver)
            for _, first, block, f in self.fills
        }
        units = {row[0]: (draft.blocks[0].index, row[2]) for row, draft in zip(rows, self.drafts.values(), strict=True)}
        computing = {
            block.index
            for draft in self.drafts.values()
            if any(
                load in loads.OBSERVED_BUILT_INS or load.startswith(COMPUTED_NAME)
                for block in draft.blocks
                for load in block.loads
            )
            for block in draft.blocks
        }
        packed = marshal.dumps(starts), marshal.dumps(spans), marshal.dumps(rows)
        return Outline(self._size, entries, fills, computing, units, *packed)

    def _row(self, name: str, draft: Draft, scope: ModuleScope) -> tuple[Any, ...]:
        """The columns of a packed `Unit`, with a name that still lacks the path."""
        # These change what every block of a function does, wherever in it they stand.
        pervasive = (
            [*sorted(scope.hidden_in(draft)), *["suspends"] * draft.bodies[0].suspends] if draft.is_function else []
        )
        if len(draft.functions) > 1 or (draft.is_function and any("class" in block.tokens for block in draft.blocks)):
            pervasive += [target for target in scope.targets.values() if target.startswith("__future__.")]
        blocks = [fingerprint(draft.blocks[0].tokens + pervasive), *(fingerprint(b.tokens) for b in draft.blocks[1:])]
        variables, targets = scope.variables_of(draft), scope.targets_in(draft)
        bound = draft.tokenizer.bound if draft.is_function else ()
        asked = draft.parameters if draft.symbol.endswith(("__getattr__", "__setattr__")) else set()
        asked = asked | self._texts.difference(variables)
        loaded = [block.loads | self._loading if name == WHOLE_FILE else block.loads for block in draft.blocks]
        effects = [
            (block.index - draft.blocks[0].index, targets[subject], *_words_of(node))
            for block, subject, node in draft.effects
            if subject in targets
        ]
        texts = [(number, self._lines[number - 1].strip()) for number in sorted(draft.code_lines)]
        steps = [(number, zlib.crc32(text)) for number, text in texts if text and not text.startswith(b"#")]
        uses = scope.uses(draft, draft.tokenizer) | self._ties.get(draft.symbol, set())
        if "getattr" in draft.tokenizer.uses:
            draft.traits.add("dispatches")
        if draft.tokenizer.lambdas and not draft.is_function:
            draft.traits.add("has lambdas")
        return (
            name,
            "function" if draft.is_function else "definition",
            fingerprint([draft.symbol.rpartition(".")[2], *map(str, blocks), *draft.hints]),
            draft.blocks[0].line,
            blocks,
            [step for _, step in steps],
            [number for number, _ in steps],
            draft.symbol,
            sorted({use.text for use in uses} - {draft.symbol}),
            [block.line for block in draft.blocks],
            list(_parts(draft, scope)),
            sorted(draft.traits),
            draft.target,
            None,
            fingerprint(draft.header),
            [loads.resolved(found, variables, bound, targets, asked) for found in loaded],
            effects,
        )

    def _tie(self, symbol: str, *names: str, form: Form = Form.LOCAL) -> None:
        self._ties.setdefault(symbol, set()).update(Mention(form, name) for name in names)

    def _draft(self, symbol: str, line: int, suffix: str = "") -> Draft:
        if symbol + suffix not in self.drafts:
            self.drafts[symbol + suffix] = Draft(symbol, line, self._loading)
        return self.drafts[symbol + suffix]

    def _scope(self, node: ast.Module | ast.ClassDef, owner: str, guards: list[object]) -> None:
        self._doctest(node, owner)
        self._statements(node.body[1:] if docstring(node) is not None else node.body, owner, guards)

    def _statements(self, statements: Sequence[ast.stmt], owner: str, guards: list[object]) -> None:
        """`guards` are the conditions around these statements, which are part of all that they define."""
        for node in statements:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self._function(node, owner, guards)
            elif isinstance(node, ast.ClassDef):
                symbol = _inside(owner, node.name)
                header: list[object] = ["class", node.decorator_list, node.bases, node.keywords]
                draft = self._define(symbol, range(first_line(node), node.lineno + 1), owner, *guards, *header)
                draft.entries += [*node.decorator_list, *node.bases, *node.keywords]
                draft.traits.add("class")
                draft.header += filter(None, [ast.get_docstring(node)])
                if node.keywords or traits.decorators_of(node):
                    draft.traits.add(SIDE_EFFECTS)
                bases = (dotted(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases)
                self._tie(symbol, *bases, form=Form.INHERITED)
                self._scope(node, symbol, [])
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._imports(node, owner, guards)
            elif branches := list(_branches(node)):
                for header, inner in branches:
                    self._statements(inner, owner, [*guards, *header])
            elif not isinstance(node, ast.Pass) and not _is_text(node):
                top = self.drafts[WHOLE_FILE]
                if not _is_script_only(guards):
                    top.effects += [(top.blocks[0], subject, node) for subject in loads.subjects_of(node)]
                names = [_inside(owner, name) for name in _assigned(node)]
                # A call such as TABLE.update(...) is part of TABLE, if this scope defines it.
                subject = _inside(owner, _subject(node))
                if not names and subject in self.drafts:
                    names = [subject]
                if names and self._imported.issuperset(names) and not _rebinds(node):
                    names = []  # It alters another module's state.
                for name in names or [owner or WHOLE_FILE]:
                    draft = self._define(name, _span(node), owner, *guards, node)
                    draft.entries += traits.entries_of(node)
                    draft.target = ""
                    if name == WHOLE_FILE and not _is_script_only(guards):
                        draft.traits.add(SIDE_EFFECTS)

    def _define(self, symbol: str, lines: range, owner: str, *nodes: object) -> Draft:
        is_new = symbol not in self.drafts
        draft = self._draft(symbol, lines.start)
        if symbol == WHOLE_FILE and not draft.spans:
            draft.blocks[0].line = lines.start
        draft.put(draft.blocks[0], *nodes, evaluated_by=self._loading)
        draft.owner = owner
        draft.spans.append(lines)
        draft.code_lines.update(lines)
        if owner and symbol != owner:
            # Fields and options are often read by reflection, so the class depends on them.
            parent = self.drafts[owner]
            self._tie(owner, symbol)
            if is_new:
                parent.blocks[0].tokens.append(symbol.rpartition(".")[2])
        return draft

    def _function(self, node: Function, owner: str, guards: list[object]) -> None:
        decorators = [getattr(d, "attr", None) or getattr(d, "id", "") for d in node.decorator_list]
        if "overload" in decorators:
            return
        symbol = _inside(owner, node.name)
        draft = self._draft(symbol, node.lineno, next((f".{d}" for d in decorators if d in traits.ACCESSORS), ""))
        draft.put(draft.blocks[0], *guards, evaluated_by=self._loading)
        draft.add_function(node)
        draft.spans.append(_span(node))
        draft.owner, draft.target = owner, ""
        draft.entries += [*node.decorator_list, *filter(None, [*node.args.defaults, *node.args.kw_defaults])]
        if any(name.endswith("fixture") for name in traits.decorators_of(node)):
            draft.traits.add("injected")
        elif traits.decorators_of(node) and not node.name.startswith("test"):
            draft.traits.add(SIDE_EFFECTS)
            # A framework may act on the annotations, and show the docstring as help.
            draft.entries += [a.annotation for a in [*node.args.args, *node.args.kwonlyargs] if a.annotation]
            draft.entries += [[node.body[0], ast.Name(node.name, ast.Load())]] if docstring(node) else []
        if node.name.startswith("test") or "injected" in draft.traits:
            self._tie(symbol, *(each.arg for each in node.args.args if each.arg != "self"), form=Form.FIXTURE)
        if owner:
            self._tie(symbol, owner)
            if node.name.startswith("__") and node.name.endswith("__"):
                self._tie(owner, symbol)
        self._doctest(node, symbol)

    def _imports(self, node: ast.Import | ast.ImportFrom, owner: str, guards: list[object]) -> None:
        origin = ("." * node.level + (node.module or "")) if isinstance(node, ast.ImportFrom) else ""
        for alias, bound, target, loaded in imported_names(node):
            symbol = (owner or WHOLE_FILE) if bound == "*" else _inside(owner, bound)
            lines = range(alias.lineno, alias.lineno + 1)
            is_only_imported = symbol not in self.drafts or bool(self.drafts[symbol].target)
            draft = self._define(symbol, lines, owner, "import", header_tokens(guards), origin, alias.name)
            draft.spans.append(_span(node))
            self._imported.add(symbol)
            self._tie(symbol, loaded, form=Form.IMPORT)
            if bound == "*":
                self._star_imports.append(target.removesuffix("*"))
            elif is_only_imported:
                draft.target = target

    def _doctest(self, node: Function | ast.ClassDef | ast.Module, owner: str) -> None:
        text = docstring(node)
        if text and ">>>" in text:
            lines = [line.strip() for line in text.strip().splitlines()]
            draft = self._define(_inside(owner, "__doc__"), _span(node.body[0]), "", lines)
            draft.spans.clear()
            self._tie(draft.symbol, *filter(None, [owner]))
            examples = " ".join(line for line in lines if line.startswith((">>>", "...")))
            self._tie(draft.symbol, *WORD.findall(examples), form=Form.ATTRIBUTE)
            draft.blocks[0].loads |= _loads_of_examples(examples)


def _loads_of_examples(examples: str) -> set[str]:
    """Any word of a doctest may be a global, an attribute or a module."""
    words = set(WORD.findall(examples))
    found = {
        load
        for word in words
        for load in (word, Mention(Form.ATTRIBUTE, word).text, Mention(Form.IMPORT, f"{word}.").text)
    }
    return found | {ANY_NAME} if "getattr" in words else found


def _words_of(node: ast.stmt) -> tuple[int, list[str]]:
    """A statement's fingerprint, and the names in it."""
    seen = Tokenizer()
    seen.add(node)
    return fingerprint(seen.tokens), sorted({word for use in seen.uses for word in use.split(".") if word})


def _parts(draft: Draft, scope: ModuleScope) -> Iterator[tuple[int, list[str]]]:
    for entry in draft.entries[: traits.MAX_ENTRIES]:
        seen = Tokenizer()
        seen.add(entry)
        if uses := scope.uses(draft, seen):
            yield fingerprint(seen.tokens), sorted(use.text for use in uses)


def _is_script_only(guards: list[object]) -> bool:
    return any(isinstance(guard, ast.Compare) and dotted(guard.left) == "__name__" for guard in guards)


def _by_line(statements: Sequence[tuple[range, Block]]) -> Lines:
    lines: Lines = {}
    for span, block in statements:
        for line in span:
            lines[line] = (*lines.get(line, ()), block.index)
    return lines


def _inside(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name


def _span(node: ast.stmt) -> range:
    return range(first_line(node), (node.end_lineno or node.lineno) + 1)


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _branches(node: ast.stmt) -> Iterator[tuple[list[object], Sequence[ast.stmt]]]:
    """The parts of a compound statement, each with what decides whether it runs."""
    if isinstance(node, ast.If | ast.While):
        yield ["if", node.test], node.body
        yield ["else", node.test], node.orelse
    elif isinstance(node, ast.For):
        yield ["for", node.target, node.iter], [*node.body, *node.orelse]
    elif isinstance(node, ast.With):
        yield ["with", node.items], node.body
    elif isinstance(node, ast.Try | ast.TryStar):
        yield ["try"], [*node.body, *node.orelse, *node.finalbody]
        for handler in node.handlers:
            yield ["except", handler.type], handler.body
    elif isinstance(node, ast.Match):
        yield from ((["case", node.subject, case.pattern, case.guard], case.body) for case in node.cases)


def _assigned(node: ast.stmt) -> list[str]:
    """The names that a statement binds or alters: `a`, `a.b` and `a[0]` all count as `a`."""
    pending = list(
        getattr(node, "targets", None) or filter(None, [getattr(node, "target", getattr(node, "name", None))])
    )
    names = []
    while pending:
        target = pending.pop(0)
        if isinstance(target, ast.Name):
            names.append(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            pending += target.elts
        elif isinstance(target, ast.Attribute | ast.Subscript | ast.Starred):
            pending.append(target.value)
    return names


def _rebinds(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)


def _subject(node: ast.stmt) -> str:
    call = node.value if isinstance(node, ast.Expr) else None
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Name):
        return call.func.value.id
    return ""
