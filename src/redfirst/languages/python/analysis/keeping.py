"""Where a function may compute something that outlasts the test: in a cache, a singleton or a lazy attribute.

Syntax only says where a recorder should look. What runs there, and who then lives on the result, is observed.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence

from redfirst.languages.python.analysis.blocks import Function
from redfirst.languages.python.analysis.tokens import ALTERING, BY_NAME, dotted

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
RECEIVERS = ("self", "cls")


class Fill:
    def __init__(self, statements: list[ast.stmt], start: int, names: Sequence[str], is_lasting: bool) -> None:
        self.statements = statements
        self.start = start
        """It takes the statements from this one on."""
        self.names = names
        self.receiver = ""
        """The variable that holds the one object whose attributes it sets, if that is all that it does."""
        self.is_cache = False
        """Python's own cache wraps it, so its result is known to be kept."""
        self.decorators_to_check = 0
        """The number of its decorators, if it is a fill only because one of them may be a cache."""
        self.is_lasting = is_lasting
        """It fills a global, a class or a default, and not an object that may live no longer than the test."""


class Store:
    def __init__(self, name: str, line: int, is_lasting: bool, receiver: str = "") -> None:
        self.name, self.line, self.is_lasting, self.receiver = name, line, is_lasting, receiver


class Stores:
    """What one function stores outside its own variables, and which functions of its file it calls."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.calls: list[tuple[str, str, int]] = []
        self.is_generator = False
        self._values: dict[str, list[ast.expr]] = {}
        """What each variable is given."""
        self._declared: set[str] = set()
        self._choices: list[ast.stmt] = []
        """The statements that choose within an expression."""
        self._assigning: set[int] = set()
        """The lines of assignments, without those of an argument or of a call such as `logger.add()`."""
        self._parameters = {argument.arg for argument in ast.walk(function.args) if type(argument) is ast.arg}
        targets = [target for statement in _statements(function.body) for target in self._read(statement)]
        arguments = function.args
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        self._shared = {"cls", *(given.arg for given, value in defaults if value and type(value) is not ast.Constant)}
        self.own = [store for target in targets for store in self._store(target)]

    def fills(self, others: Mapping[str, Sequence[Store]]) -> list[Fill]:
        """`others` are the stores of the file's functions, by their bare names."""
        stores: dict[str, list[Store]] = {}
        passed_on = (
            Store(s.name, line, s.is_lasting, receiver if s.receiver == receiver == "self" else "")
            for receiver, name, line in self.calls
            for s in others.get(name, ())
        )
        for store in [*self.own, *passed_on]:
            stores.setdefault(store.name, []).append(store)
        if not stores:
            return []
        body = self.function.body
        for statement in self._choices:
            if found := _fill(body, 0, self._consulted(statement), stores, statement):
                return [found]
        guarded = list(self._guarded(body, stores))
        lasting = {store.name for store in self.own if store.is_lasting and store.line in self._assigning}
        return guarded or ([Fill(body, 0, sorted(lasting), True)] if lasting and not self.is_generator else [])

    def _guarded(self, statements: list[ast.stmt], stores: Mapping[str, Sequence[Store]]) -> Iterator[Fill]:
        """The statements that a function reaches only after it has looked at what they store."""
        for place, node in enumerate(statements):
            inner = [] if isinstance(node, (*FUNCTIONS, ast.ClassDef)) else list(_lists(node))
            if inner and isinstance(node, ast.If | ast.Try | ast.With):
                consulted = self._consulted(node.test if isinstance(node, ast.If) else node.body[0])
                branches = inner if isinstance(node, ast.If) else [h.body for h in getattr(node, "handlers", ())]
                for branch in branches:
                    is_elif = branch is not node.body and len(branch) == 1 and isinstance(branch[0], ast.If)
                    if not is_elif and (found := _fill(branch, 0, consulted, stores)):
                        inner.remove(branch)
                        yield found
                leaves = any(isinstance(last, ast.Return | ast.Continue) for branch in inner for last in branch[-1:])
                if leaves and (found := _fill(statements, place + 1, consulted, stores)):
                    yield found
                    return
            for branch in inner:
                yield from self._guarded(branch, stores)

    def _consulted(self, guard: ast.AST) -> set[str]:
        direct = set(_words(guard))
        return direct.union(*(_words(value) for word in direct for value in self._values.get(word, ())))

    def _read(self, statement: ast.stmt) -> Iterator[ast.expr]:
        """Yields what the statement assigns to or alters."""
        if isinstance(statement, ast.Global | ast.Nonlocal):
            self._declared.update(statement.names)
        value = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
        is_altering = isinstance(value, ast.Call) and getattr(value.func, "attr", "") in ALTERING - {"setdefault"}
        if value and not is_altering and dotted(value) not in self._parameters:
            self._assigning.add(statement.lineno)
        for node in _expressions(statement):
            if type(node) is ast.NamedExpr:
                value = node.value
            elif type(node) is ast.Name and type(node.ctx) is ast.Store:
                self._values.setdefault(node.id, []).extend(filter(None, [value]))
                yield node
            elif (type(node) is ast.Attribute or type(node) is ast.Subscript) and type(node.ctx) is ast.Store:
                if not isinstance(statement, ast.AugAssign):
                    yield node
            elif type(node) is ast.Call:
                yield from self._called(node)
            elif type(node) is ast.Yield or type(node) is ast.YieldFrom:
                self.is_generator = True
            elif (type(node) is ast.BoolOp or type(node) is ast.IfExp) and not hasattr(statement, "body"):
                self._choices.append(statement)

    def _called(self, call: ast.Call) -> Iterator[ast.expr]:
        receiver, _, name = dotted(call.func).rpartition(".")
        if not receiver or receiver in RECEIVERS:
            self.calls.append((receiver, name, call.lineno))
        if isinstance(call.func, ast.Attribute) and call.func.attr in ALTERING:
            yield ast.copy_location(ast.Subscript(call.func.value, call), call)
        elif name in ("setattr", "__setattr__") and len(call.args) > 1:
            named = call.args[-2]
            attribute = str(named.value) if isinstance(named, ast.Constant) else dotted(named).rpartition(".")[2]
            yield ast.copy_location(ast.Attribute(call.args[0], attribute), call)

    def _store(self, target: ast.expr) -> Iterator[Store]:
        if isinstance(target, ast.Name):
            yield from [Store(target.id, target.lineno, True)] if target.id in self._declared else []
            return
        holder = target.value if isinstance(target, ast.Subscript) else target
        for place in [holder, *self._values.get(dotted(holder), ())]:
            root, names = place, []
            while isinstance(root, ast.Attribute | ast.Subscript):
                names += [root.attr] if isinstance(root, ast.Attribute) else []
                root = root.value
            start = root.id if isinstance(root, ast.Name) else ""
            is_local = (start in self._values or start in self._parameters) and start not in self._declared
            is_own = not start or (is_local and start not in self._shared)
            if is_own and not names and start != "self":
                continue
            if names[:1] == ["__dict__"] and isinstance(target, ast.Subscript):
                names[:0] = _words(target.slice)
            if not (is_own and self.function.name == "__init__"):
                receiver = start if is_own and place is target and len(names) == 1 and dotted(target) else ""
                yield Store([*names, start][0], target.lineno, not is_own or "__class__" in names, receiver)


def handed_over(tree: ast.Module) -> set[str]:
    """The names that are given to a call, alone or inside a lambda. What gets such a function may keep its result."""
    found = set()
    for call in (node for node in _walk(tree) if type(node) is ast.Call and dotted(node.func) not in BY_NAME):
        for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
            inner = argument.body if type(argument) is ast.Lambda else None
            named = inner.func if type(inner) is ast.Call else argument
            if type(named) is ast.Name:
                found.add(named.id)
    return found


def _fill(
    statements: list[ast.stmt],
    start: int,
    consulted: set[str],
    stores: Mapping[str, Sequence[Store]],
    within: ast.stmt | None = None,
) -> Fill | None:
    """These statements as a fill, if they store something that was consulted."""
    if start >= len(statements):
        return None
    lines = range((within or statements[start]).lineno, ((within or statements[-1]).end_lineno or 0) + 1)
    kept = [store for name in consulted.intersection(stores) for store in stores[name] if store.line in lines]
    if not kept:
        return None
    is_lasting = any(store.is_lasting for store in kept)
    beside = (store for found in stores.values() for store in found if store.is_lasting and store.line in lines)
    names = sorted({store.name for store in [*kept, *(beside if is_lasting else ())]})
    fill, receivers = Fill(statements, start, names, is_lasting), {store.receiver for store in kept}
    fill.receiver = receivers.pop() if len(receivers) == 1 else ""
    return fill


def _lists(node: ast.stmt) -> Iterator[list[ast.stmt]]:
    parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    return filter(None, (getattr(part, field, None) for part in parts for field in ("body", "orelse", "finalbody")))


def _statements(statements: list[ast.stmt]) -> list[ast.stmt]:
    """These and all inside them, but not those of nested functions and classes."""
    found = list(statements)
    for node in found:
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            found += (inner for branch in _lists(node) for inner in branch)
    return found


def _expressions(statement: ast.AST) -> list[ast.AST]:
    return _walk(statement, ast.stmt)


def _walk(top: ast.AST, left_out: type | tuple[()] = ()) -> list[ast.AST]:
    """As `ast.walk`, whose generators are slow."""
    found = [top]
    for node in found:
        if type(node) is not ast.Name and type(node) is not ast.Constant:
            for value in vars(node).values():
                if type(value) is list:
                    found += [each for each in value if isinstance(each, ast.AST) and not isinstance(each, left_out)]
                elif type(value) is not int and isinstance(value, ast.AST) and not isinstance(value, left_out):
                    found.append(value)
    return found


def _words(guard: ast.AST) -> Iterator[str]:
    for node in _expressions(guard):
        if isinstance(node, ast.Name | ast.Attribute) and type(node.ctx) is ast.Load:
            yield node.id if isinstance(node, ast.Name) else node.attr
        elif type(node) is ast.Constant and type(node.value) is str:
            yield node.value
