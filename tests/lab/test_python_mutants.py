import ast
import inspect
import textwrap

import pytest

from redfirst.lab.faults.python_mutants import mutants, mutated


def behaviours(source, operator, *arguments):
    """What `f` returns under each mutant of one kind."""
    source = textwrap.dedent(source)
    found = []
    for fault in mutants("m.py", source):
        if fault.operator == operator:
            namespace = {}
            exec(mutated(source, fault), namespace)
            found.append(namespace["f"](*arguments))
    return found


@pytest.mark.parametrize(
    ("operator", "body", "expected"),
    [
        ("deletion", "return x + 1", [None]),
        ("condition", "return 'yes' if(x)else 'no'", ["no"]),
        ("condition", "return x and 0", [3]),
        ("condition", "return [n for n in range(x) if n]", [[0]]),
        ("boundary", "return 3 <= x < 3", [False, True]),
        ("arithmetic", "return ('é' and (x  # a + here\n    ) + 1)", [2]),
        ("arithmetic", "x //= 2; return x", [6]),
        ("arithmetic", "return 'a%d' % x", []),
        ("call", "seen = []; seen.append(x); return seen", [[]]),
        ("return", "return x > 1", [False]),
        ("return", "return x, *[x]", [None]),
        ("return", "return None", []),
    ],
)
def test_each_operator(operator, body, expected):
    assert behaviours(f"def f(x):\n    {body}\n", operator, 3) == expected


def test_a_deleted_generator_yields_nothing():
    (generator,) = behaviours("def f():\n    'doc'\n    yield 1\n", "deletion")
    assert list(generator) == []


def test_a_body_that_starts_with_a_decorator_is_deleted_whole():
    assert behaviours("def f():\n    @staticmethod\n    def g(): pass\n    return g\n", "deletion") == [None]


def test_names_fold_nested_functions_and_skip_empty_bodies():
    source = textwrap.dedent("""
        class A:
            class B:
                def outer(self):
                    def inner(n: int | None):
                        return n + 1
            def empty(self):
                "Nothing."
                ...
        """)
    found = mutants("p/m.py", source)
    assert {fault.unit for fault in found} == {"p/m.py::A.B.outer"}
    assert [(fault.operator, fault.line) for fault in found] == [("deletion", 4), ("return", 6), ("arithmetic", 6)]


@pytest.mark.parametrize("module", ["fractions", "asyncio.locks"])
def test_mutants_of_real_code_parse_differ_and_keep_their_lines(module):
    source = inspect.getsource(pytest.importorskip(module))
    original = ast.dump(ast.parse(source))
    found = mutants("m.py", source)
    assert len({fault.name for fault in found}) == len(found) > 50
    for fault in found[:: len(found) // 40]:
        text = mutated(source, fault)
        assert text.count("\n") == source.count("\n")
        assert ast.dump(ast.parse(text)) != original
