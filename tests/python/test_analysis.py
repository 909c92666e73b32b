import ast
import textwrap
from pathlib import Path

import pytest

from redfirst.core.change.diff import edits_between
from redfirst.core.model.state import ProjectState
from redfirst.languages.python import sources
from redfirst.languages.python.analysis.outline import source_digest
from redfirst.languages.python.analysis.parsing import outline_of
from redfirst.languages.python.rules import PYTHON

SAMPLE = Path(__file__).with_name("sample.py").read_text()


def units(text):
    return sources.units("m.py", outline_of(textwrap.dedent(text).encode()))


def edits(old, new):
    state = ProjectState()
    snapshots = []
    for text in (old, new):
        source = state.version("m.py", source_digest(text.encode()))
        state.set_units(source, units(text))
        snapshots.append(state.snapshot([source]))
    return {edit.name.removeprefix("m.py::"): edit for edit in edits_between(state, *snapshots, PYTHON)}


def test_formatting_and_comments_are_no_change_and_a_docstring_is_a_quiet_one():
    assert not edits(SAMPLE, ast.unparse(ast.parse(SAMPLE)))
    assert not edits(SAMPLE, SAMPLE.replace("\n", "\r\n"))
    found = edits("def f(x):\n    if x:\n        return 1", "def f(x):\n    'Text.'\n    if x: return 1")
    assert [(name, edit.extent.is_quiet, edit.blocks.old) for name, edit in found.items()] == [("f", True, ())]


@pytest.mark.parametrize(
    ("old", "new", "unit", "lines", "block_lines"),
    [
        ('kind = "some"', 'kind = "many"', "branches", 1, [18]),
        ("or n > 5", "or n > 6", "branches", 1, [12]),
        ("def branches(n):", "def branches(n=0):", "branches", 1, [9]),
        ("def branches(n):", "def branches(n: int):", "branches", 1, []),
        ('return "small"', 'n += 1\n            return "tiny"', "matching", 2, [75]),
        ("return n * self.factor", "return n", "decorated", 1, [97]),
        ("self._size = value", "self._size = 0", "Box.size.setter", 1, [127]),
        ("COUNT = 0", "COUNT = 1", "COUNT", 1, [6]),
    ],
)
def test_an_edit_is_found_with_its_lines_and_blocks(old, new, unit, lines, block_lines):
    found = edits(SAMPLE, SAMPLE.replace(old, new))
    assert list(found) == [unit]
    assert (found[unit].status, found[unit].text.lines, list(found[unit].text.block_lines)) == (
        "changed",
        lines,
        block_lines,
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def f(x):\n if x:\n  a()\n  b()", "def f(x):\n if x:\n  a()\n b()"),
        ("def f(x):\n with x:\n  a()\n  b()", "def f(x):\n with x:\n  a()\n b()"),
        ("def f(): return 1", "def f(): return 1.0"),
        ("def f(): return 1", "async def f(): return 1"),
        ("def f(a, b): pass", "def f(a, *, b): pass"),
        ("def f(*, a=1, b): pass", "def f(*, a, b=1): pass"),
        ("def f(): return x[1:]", "def f(): return x[:1]"),
        ("def f(): return f'{x!r}'", "def f(): return f'{x!s}'"),
        ("def f():\n x = 1", "def f():\n global x\n x = 1"),
        ("def f():\n try: a()\n except A: pass", "def f():\n try: a()\n except B: pass"),
        ("if A:\n def f(): pass", "if B:\n def f(): pass"),
        ("from a import f", "from b import f"),
        ("class f:\n a: int\n b: int", "class f:\n b: int\n a: int"),
    ],
)
def test_small_differences_are_changes(old, new):
    assert edits(old, new)["f"].status == "changed"


def test_added_and_deleted_functions_have_their_sizes():
    found = edits("def old():\n    return 1", "def new(x):\n    # Why.\n\n    x += 1\n    return x")
    assert {name: (edit.status, edit.text.lines) for name, edit in found.items()} == {
        "old": ("deleted", 2),
        "new": ("added", 3),
    }


def test_versions_are_the_same_on_every_python():
    text = "class A(B, m=M):\n    X = {**a, 1: f'{b:>{c}} é'}\n"
    text += "    def f(self, *a: int) -> None:\n        return lambda: (yield)"
    assert [unit.version for unit in units(text)] == [1114163558, 3485514030, 908024801, 2896371089]


def test_test_code_is_told_from_the_code_under_test(tmp_path):
    paths = [
        "src/a.py",
        "src/a/testing/fakes.py",
        "tests/helpers.py",
        "testing/test_b.py",
        "testing/util.py",
        "conftest.py",
    ]
    roles = sources.Roles(tmp_path, [], paths)
    assert [path for path in paths if roles.under_test(path)] == paths[:2]
