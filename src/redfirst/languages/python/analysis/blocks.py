"""The basic blocks of a function, from its statements. Both recorders take their blocks from here.

A block is a run of statements that is entered at its top. Expressions are not split, and nested
functions add their blocks to the unit around them.
"""

import ast
from collections.abc import Iterator, Sequence

from redfirst.languages.python.analysis.tokens import Tokenizer

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Block:
    def __init__(self, line: int, depth: int = 0) -> None:
        self.line = line
        self.tokens = [str(depth)]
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

    def __init__(self, symbol: str, line: int) -> None:
        self.symbol = symbol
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
        self.tests: list[ast.AST] = []
        """Its conditions, and the first statement of each `try`."""
        self.hints: list[str] = []
        """Annotations: part of its version, but of no block."""
        self.spans: list[range] = []
        self.code_lines: set[int] = set()
        self.probes: list[tuple[list[ast.stmt], ast.stmt | None, bool, Block, int]] = []
        """Where a probe goes: (statements, beside which or else last, whether after it, block, line)."""

    def put(self, tokens: list[str], *nodes: object) -> None:
        self.tokenizer.tokens = tokens
        for node in nodes:
            self.tokenizer.add(node)

    def add_function(self, node: Function, first: Block | None = None) -> None:
        if first is None:
            first = self._open(node.lineno, 0) if self.is_function else self.blocks[0]
        if not self.is_function:
            self.blocks[0].line = node.lineno
        self.is_function = True
        body = Body(node.name, first_line(node), first)
        self.bodies.append(body)
        self._signature(node, first)
        self.code_lines.update(_header_lines(node))
        statements = node.body[1:] if docstring(node) is not None else node.body
        leader = next((statement for statement in statements if not _is_silent(statement)), None)
        self.probes.append((node.body, leader, False, first, first_line(leader or node)))
        before = self.tokenizer.suspensions
        self._walk(node.body, statements, body, first, 0)
        body.suspends = self.tokenizer.suspensions > before or isinstance(node, ast.AsyncFunctionDef)

    def _signature(self, node: Function, block: Block) -> None:
        arguments = node.args
        self.put(block.tokens, type(node).__name__, node.decorator_list, arguments.defaults, arguments.kw_defaults)
        # A decorator may act on annotations, as validators and web frameworks do.
        hints = block.tokens if node.decorator_list else self.hints
        groups = (arguments.posonlyargs, arguments.args, [arguments.vararg], arguments.kwonlyargs, [arguments.kwarg])
        for group in groups:
            block.tokens.append("|")
            for argument in filter(None, group):
                block.tokens.append(argument.arg)
                self.tokenizer.bound.add(argument.arg)
                self.parameters.add(argument.arg)
                self.put(hints, argument.annotation)
        self.put(hints, node.returns, getattr(node, "type_params", []))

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
                self.put(self.hints, statement)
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
        tokens = block.tokens
        branches: list[tuple[list[ast.stmt], list[object]]] = []
        if isinstance(node, ast.If | ast.While):
            self.put(tokens, type(node).__name__, node.test)
            self.tests.append(node.test)
            branches = [(node.body, []), (node.orelse, ["else"])]
        elif isinstance(node, ast.For | ast.AsyncFor):
            self.put(tokens, type(node).__name__, node.target, node.iter)
            branches = [(node.body, []), (node.orelse, ["else"])]
        elif isinstance(node, ast.Match):
            self.put(tokens, "match", node.subject)
            branches = [(case.body, ["case", case.pattern, case.guard]) for case in node.cases]
        elif isinstance(node, ast.With | ast.AsyncWith):
            self.put(tokens, type(node).__name__, node.items)
            self._walk(node.body, node.body, body, block, depth + 1)
        elif isinstance(node, ast.Try | ast.TryStar):
            self.put(tokens, type(node).__name__)
            self.tests.append(node.body[0])
            self._walk(node.body, node.body, body, block, depth + 1)
            branches = [(handler.body, ["except", handler.type, handler.name]) for handler in node.handlers]
            branches += [(node.orelse, ["else"]), (node.finalbody, ["finally"])]
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self._nested(node, block, depth)
            return block
        else:
            before = self.tokenizer.suspensions
            if isinstance(node, ast.AnnAssign):
                self.put(self.hints, node.annotation)
                self.put(tokens, ast.Assign([node.target], node.value or node.target))
            else:
                self.put(tokens, node)
            if self.tokenizer.suspensions > before and not isinstance(node, ast.Return | ast.Raise):
                self.probes.append((home, node, True, block, node.lineno))
            return block
        for statements, header in branches:
            if statements:
                # The tests that a new or edited branch takes over are among those that ran its header.
                self.put(tokens, *header)
                opened = len(self.blocks)
                self._walk(statements, statements, body, None, depth + 1)
                if len(self.blocks) > opened:
                    self.blocks[opened].tokens += header_tokens(header)
        self.code_lines.update(_clause_lines(node))
        return None

    def _nested(self, node: ast.stmt, block: Block, depth: int) -> None:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            self.put(block.tokens, "def", node.name, node.decorator_list)
            self.add_function(node, self._open(node.lineno, depth + 1))
        elif isinstance(node, ast.ClassDef):
            self.put(block.tokens, "class", node.name, node.decorator_list, node.bases, node.keywords)
            for statement in node.body[1:] if docstring(node) is not None else node.body:
                self._nested(statement, block, depth + 1)
            block.tokens.append(")")
        else:
            self.code_lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
            self.put(block.tokens, node)


def header_tokens(nodes: Sequence[object]) -> list[str]:
    tokenizer = Tokenizer()
    tokenizer.add(list(nodes))
    return tokenizer.tokens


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
