"""The basic blocks of a function, from its statements. Both recorders take their blocks from here.

A block is a run of statements that is entered at its top. Expressions are not split, and nested
functions add their blocks to the unit around them.
"""

import ast
from collections.abc import Iterator, Sequence

from redfirst.languages.python.analysis.loads import subjects_of
from redfirst.languages.python.analysis.tokens import Tokenizer, fingerprint

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Block:
    def __init__(self, line: int, depth: int = 0) -> None:
        self.line = line
        self.tokens = [str(depth)]
        self.loads: set[str] = set()
        self.index = 0
        """Its place among all blocks of the file."""


class Body:
    """What one code object runs: a function, or a lambda."""

    def __init__(self, name: str, line: int, first: Block) -> None:
        self.name = name
        self.line = line
        self.first = first
        self.suspends = False
        self.leaders: list[tuple[range, Block]] = []
        """The lines of the statement that opens each block."""
        self.followers: list[tuple[range, Block]] = []
        """The lines of the other statements, at which a generator can come back in."""


class Draft:
    """A unit while it is being read."""

    def __init__(self, symbol: str, line: int, loading: set[str]) -> None:
        """`loading` gets what is loaded as the module is."""
        self.symbol = symbol
        self.loading = loading
        self.functions: list[tuple[Function, Block]] = []
        """The function and those nested in it, each with its first block."""
        self.header: list[str] = []
        """All of a function that is not its body, or a class's docstring."""
        self.effects: list[tuple[Block, str, ast.stmt]] = []
        """The statements that are run for their effect, with the name that they act on."""
        self.blocks = [Block(line)]
        self.bodies: list[Body] = []
        self.is_function = False
        self.tokenizer = Tokenizer()
        self.owner = ""
        """The class in whose body it stands."""
        self.entries: list[object] = []
        """Its decorators, or the entries of its table."""
        self.traits: set[str] = set()
        self.parameters: set[str] = set()
        self.target = ""
        self.hints: list[str] = []
        """Annotations: part of its version, but of no block."""
        self.spans: list[range] = []
        self.code_lines: set[int] = set()
        self.probes: list[tuple[list[ast.stmt], ast.stmt | None, bool, Block, int]] = []
        """Where a probe goes: (statements, beside which or else last, whether after it, block, line)."""

    def put(self, block: Block, *nodes: object, evaluated_by: set[str] | None = None) -> None:
        """Add syntax to a block. What it loads counts for that block, unless other code evaluates it."""
        self._put(block.tokens, block.loads if evaluated_by is None else evaluated_by, block.loads, nodes)

    def _put(self, tokens: list[str], loads: set[str], later: set[str], nodes: Sequence[object]) -> None:
        self.tokenizer.tokens, self.tokenizer.loads, self.tokenizer.loads_later = tokens, loads, later
        for node in nodes:
            self.tokenizer.add(node)

    def _hint(self, node: object, loads: set[str]) -> None:
        self._put(self.hints, loads, self.blocks[0].loads, [node])

    def block_of(self, tokens: list[str]) -> Block:
        return next((block for block in reversed(self.blocks) if block.tokens is tokens), self.blocks[0])

    def add_function(self, node: Function, around: Block | None = None, depth: int = 0) -> None:
        """`around` is the block that defines a nested function."""
        first = self._open(node.lineno, depth) if self.is_function else self.blocks[0]
        if not self.is_function:
            self.blocks[0].line = node.lineno
        self.is_function = True
        body = Body(node.name, first_line(node), first)
        self.bodies.append(body)
        self.functions.append((node, first))
        (around.tokens if around else self.header).append(str(outside_bodies(node)))
        tokenizer = self.tokenizer
        outer, tokenizer.bound = tokenizer.bound, set()
        self._signature(node, first, around.loads if around else self.loading)
        if not around:
            self.parameters |= tokenizer.bound
        self.code_lines.update(_header_lines(node))
        statements = node.body[1:] if docstring(node) is not None else node.body
        leader = next((statement for statement in statements if not _is_silent(statement)), None)
        self.probes.append((node.body, leader, False, first, first_line(leader or node)))
        before = tokenizer.suspensions
        self._walk(node.body, statements, body, first, 0)
        body.suspends = tokenizer.suspensions > before or isinstance(node, ast.AsyncFunctionDef)
        if around:  # A variable that hides the outer function's, or a `yield`, changes all of the inner one.
            first.tokens += [*sorted(tokenizer.bound & outer), str(body.suspends)]
            tokenizer.suspensions = before
        tokenizer.bound |= outer

    def _signature(self, node: Function, block: Block, definer: set[str]) -> None:
        arguments = node.args
        header = type(node).__name__, node.decorator_list, arguments.defaults, arguments.kw_defaults
        self.put(block, *header, evaluated_by=definer)
        annotations: list[object] = [node.returns, getattr(node, "type_params", [])]
        groups = (arguments.posonlyargs, arguments.args, [arguments.vararg], arguments.kwonlyargs, [arguments.kwarg])
        for group in groups:
            block.tokens.append("|")
            for argument in filter(None, group):
                block.tokens.append(argument.arg)
                self.tokenizer.bound.add(argument.arg)
                annotations.append(argument.annotation)
        if node.decorator_list:  # A decorator may act on annotations, as validators and web frameworks do.
            self.put(block, annotations, evaluated_by=definer)
        else:
            self._hint(annotations, definer)

    def _open(self, line: int, depth: int) -> Block:
        self.blocks.append(Block(line, depth))
        return self.blocks[-1]

    def _walk(
        self, home: list[ast.stmt], statements: Sequence[ast.stmt], body: Body, block: Block | None, depth: int
    ) -> Block | None:
        """Read statements into `block`, or into a new one. Return the block that is still open after them."""
        for statement in statements:
            lines = _header_lines(statement)
            self.code_lines.update(lines)
            if _is_silent(statement):
                self._hint(statement, set())
                if not isinstance(statement, ast.AnnAssign):
                    body.first.tokens += header_tokens([statement])
                continue
            if block is None:
                block = self._open(lines.start, depth)
                self.probes.append((home, statement, False, block, lines.start))
                body.leaders.append((lines, block))
            else:
                body.followers.append((lines, block))
            block = self._statement(home, statement, body, block, depth)
        return block

    def _statement(self, home: list[ast.stmt], node: ast.stmt, body: Body, block: Block, depth: int) -> Block | None:
        branches: list[tuple[list[ast.stmt], list[object]]] = []
        if isinstance(node, ast.If | ast.While):
            self.put(block, type(node).__name__, node.test)
            branches = [(node.body, []), (node.orelse, ["else"])]
        elif isinstance(node, ast.For | ast.AsyncFor):
            self.put(block, type(node).__name__, node.target, node.iter)
            branches = [(node.body, []), (node.orelse, ["else"])]
        elif isinstance(node, ast.Match):
            self.put(block, "match", node.subject)
            branches = [(case.body, ["case", case.pattern, case.guard]) for case in node.cases]
        elif isinstance(node, ast.With | ast.AsyncWith):
            self.put(block, type(node).__name__, node.items)
            self._walk(node.body, node.body, body, block, depth + 1)
        elif isinstance(node, ast.Try | ast.TryStar):
            self.put(block, type(node).__name__)
            self._walk(node.body, node.body, body, block, depth + 1)
            branches = [(handler.body, ["except", handler.type, handler.name]) for handler in node.handlers]
            branches += [(node.orelse, ["else"]), (node.finalbody, ["finally"])]
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self._nested(node, block, depth)
            return block
        else:
            before = self.tokenizer.suspensions
            self.effects += [(block, subject, node) for subject in subjects_of(node)]
            if isinstance(node, ast.AnnAssign):
                self._hint(node.annotation, set())
                self.put(block, ast.Assign([node.target], node.value or node.target))
            else:
                self.put(block, node)
            if self.tokenizer.suspensions > before and not isinstance(node, ast.Return | ast.Raise):
                self.probes.append((home, node, True, block, node.lineno))
            return block
        for statements, header in branches:
            if statements:
                # The tests that a new or edited branch takes over are among those that ran its header.
                self.put(block, *header)
                opened = len(self.blocks)
                self._walk(statements, statements, body, None, depth + 1)
                if len(self.blocks) > opened:
                    self.blocks[opened].tokens += header_tokens(header)
        self.code_lines.update(_clause_lines(node))
        return None

    def _nested(self, node: ast.stmt, block: Block, depth: int) -> None:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            self.put(block, "def", ast.Name(node.name, ast.Store()))
            self.add_function(node, block, depth + 1)
        elif isinstance(node, ast.ClassDef):
            header = node.decorator_list, node.bases, node.keywords, getattr(node, "type_params", [])
            self.put(block, "class", ast.Name(node.name, ast.Store()), *header, ast.get_docstring(node))
            for statement in node.body[1:] if docstring(node) is not None else node.body:
                self._nested(statement, block, depth + 1)
            block.tokens.append(")")
        else:
            self.code_lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
            self.put(block, node)


def header_tokens(nodes: Sequence[object]) -> list[str]:
    tokenizer = Tokenizer()
    tokenizer.add(list(nodes))
    return tokenizer.tokens


def outside_bodies(node: ast.AST) -> int:
    """A fingerprint of all the syntax that is not the body of a function. Docstrings count."""
    tokenizer = Tokenizer(with_bodies=False)
    tokenizer.add(node)
    return fingerprint(tokenizer.tokens)


def docstring(node: Function | ast.ClassDef | ast.Module) -> str | None:
    return ast.get_docstring(node, clean=False)


def first_line(node: ast.stmt) -> int:
    decorators = getattr(node, "decorator_list", None)
    return int(decorators[0].lineno) if decorators else node.lineno


def _is_silent(node: ast.stmt) -> bool:
    """Whether it compiles to nothing."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None and isinstance(node.target, ast.Name)
    return isinstance(node, ast.Global | ast.Nonlocal)


def _header_lines(node: ast.stmt) -> range:
    """A statement's own lines, without those of the statements inside it."""
    inner = getattr(node, "body", None)
    if isinstance(node, ast.Match):
        end = node.subject.end_lineno or node.lineno
    elif inner:
        end = max(first_line(inner[0]) - 1, node.lineno)
    else:
        end = node.end_lineno or node.lineno
    return range(first_line(node), end + 1)


def _clause_lines(node: ast.stmt) -> Iterator[int]:
    yield from (handler.lineno for handler in getattr(node, "handlers", ()))
    yield from (case.pattern.lineno for case in getattr(node, "cases", ()))
