"""Comparing values runs none of their code, and what it cannot read counts as changed."""

import pytest
from throwaway import BYSTANDERS

TOUCHY = """
    import os

    def touched(*_):
        os.mkdir("touched")
        raise RuntimeError

    class Kind(type):
        __getattr__ = __eq__ = __repr__ = __iter__ = touched
        __hash__ = type.__hash__

    class Touchy(dict, metaclass=Kind):
        __getattr__ = __eq__ = __repr__ = __iter__ = __len__ = __bool__ = __reduce__ = items = keys = touched
        __class__ = __dict__ = property(touched)
"""
# Each is a module, and an expression that gives its number.
VALUES = {
    "touchy": ("import touchy\nVALUE = [touchy.Touchy(n=7001)]", "m.VALUE[0]['n']"),
    "cyclic": ("VALUE = [7001]\nVALUE.append(VALUE)", "m.VALUE[1][1][0]"),
    "deep": ("VALUE = [7001]\nfor _ in range(20_000):\n    VALUE = [VALUE]", "innermost(m.VALUE)"),
    "huge": ("VALUE = [0] * 3_000_000 + [7001]", "m.VALUE[-1]"),
    "lazy": ("VALUE = (n for n in [7001])", "next(m.VALUE)"),
    "native": ("import itertools\nVALUE = itertools.count(7001)", "next(m.VALUE)"),
}
TEST = """
    import m
    def innermost(value):
        while isinstance(value, list):
            value = value[0]
        return value
    def test_number():
        assert {} == 7001
"""


@pytest.mark.parametrize("kind", VALUES)
def test_an_awkward_value_is_left_alone_and_its_change_is_seen(throwaway, kind):
    module, expression = VALUES[kind]
    throwaway.write(BYSTANDERS, {"touchy.py": TOUCHY, "m.py": module, "tests/test_m.py": TEST.format(expression)})
    throwaway.pytest(status=0)
    throwaway.edit("m.py", "7001", "7002")
    assert throwaway.pytest("--redfirst-affected", "--redfirst-order-check=0", status=1).order == ["test_number"]
    assert not (throwaway.root / "touched").exists()
