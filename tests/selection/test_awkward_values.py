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
    "view": ("VALUE = {'n': 7001}.values()", "next(iter(m.VALUE))"),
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


# Each import leaves another time, another hash and another order, in objects that the edited module can get at.
UNSTEADY = {
    "engine.py": """
        import time
        class Part:
            def __init__(self, name): self.label = Label(name)
        class Label:
            def __init__(self, name): self.text = name
        class Engine:
            def __init__(self):
                self.started, self.token, self.limit = time.time(), hash("token"), 1
                self.names = list({f"name {n}" for n in range(30)})
                self.parts = {Part(f"part {n}") for n in range(30)}
        ENGINE = Engine()
        def limit(): return ENGINE.limit
    """,
    "plugin.py": "import engine\nUSED = [engine.ENGINE]\n",
    "tests/test_engine.py": """
        import engine, plugin
        def test_limit():
            assert len([engine.ENGINE]) == engine.limit()
    """,
}


def test_values_that_differ_at_each_import_select_nothing_and_hide_nothing(throwaway):
    throwaway.env["PYTHONHASHSEED"] = "random"
    throwaway.write(UNSTEADY).pytest(status=0)
    throwaway.edit("plugin.py", "USED", "UNREAD = 1\nUSED")
    assert throwaway.pytest("--redfirst-affected", status=0).order == []
    throwaway.edit("plugin.py", "UNREAD = 1", "engine.ENGINE.limit = 2")
    throwaway.pytest("--redfirst-affected", status=1)


def test_a_view_of_a_dict_is_read_and_so_does_not_count_as_changed(throwaway):
    test = "import m\ndef test_names():\n    assert 'a' in m.NAMES"
    throwaway.write({"m.py": "NAMES = {'a': 1}.keys()\n", "tests/test_m.py": test}).pytest(status=0)
    throwaway.edit("m.py", "NAMES", "UNREAD = 1\nNAMES")
    assert throwaway.pytest("--redfirst-affected", status=0).order == []


def test_the_recorders_stand_ins_are_no_values(throwaway):
    source = "from os import stat\ndef size(name):\n    return stat(name).st_size\n"
    throwaway.write({"sizes.py": source, "tests/test_sizes.py": "import sizes\ndef test_size():\n    sizes.size('.')"})
    throwaway.pytest(status=0)
    throwaway.edit("sizes.py", "def size", "UNREAD = 1\ndef size")
    assert throwaway.pytest("--redfirst-affected", status=0).order == []


def test_a_test_may_take_away_the_function_that_gives_frames(throwaway):
    test = """
        import sys
        def test_without_frames(monkeypatch):
            monkeypatch.delattr(sys, "_getframe")
            exec("open(__file__).close()")
    """
    throwaway.write({"tests/test_frames.py": test}).pytest(status=0)
    assert throwaway.pytest("--redfirst-affected", status=0).order == []


def test_reading_an_installed_twin_of_a_file_leaves_the_record_whole(throwaway, tmp_path_factory):
    twin = tmp_path_factory.mktemp("other") / "site-packages" / "table.txt"
    twin.parent.mkdir()
    twin.write_text("other")
    test = f"def test_twin():\n    open({str(twin)!r}).close()"
    throwaway.write({"table.txt": "own", "tests/test_twin.py": test}).pytest(status=0)
    assert throwaway.pytest("--redfirst-affected", status=0).order == []
