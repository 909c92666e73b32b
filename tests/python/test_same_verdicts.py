"""Code that could notice a recorder gives the verdicts that it gives without one."""

import os

import pytest
from throwaway import SHOP

RUN_SCRIPT = """
    import subprocess, sys
    def test_script():
        done = subprocess.run([sys.executable, "-X", "dev", "tool/main.py"], capture_output=True, text=True)
        assert (done.stdout, done.stderr) == ("fine\\n", "")
"""


def test_threads_of_a_child_import_while_it_is_recorded(throwaway):
    body = "".join(f"def f{n}(x):\n    return x and {n}\n" for n in range(40))
    main = """
        import sys, threading, warnings
        sys.setswitchinterval(1e-5)
        filters, before, loaded = warnings.filters[:], set(sys.modules), {}
        def load(name):
            loaded[name] = __import__(name)
            loaded[name].f0(1)
        threads = [threading.Thread(target=load, args=[f"part{n}"]) for n in range(6)]
        for step in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                step(thread)
        assert {name: sys.modules[name] for name in sys.modules.keys() - before} == loaded
        assert warnings.filters == filters
        print("fine")
    """
    parts = {f"tool/part{n}.py": f"{body}NUMBER = {n}" for n in range(6)}
    throwaway.write(parts, {"tool/main.py": main, "test_it.py": RUN_SCRIPT}).pytest(status=0)
    ran = throwaway.coverage()["test_it.py::test_script"]
    assert {unit for unit, _ in ran if "::f" in unit and "part" in unit} == {f"tool/part{n}.py::f0" for n in range(6)}


def test_a_child_may_have_modules_with_the_names_of_those_that_we_use(throwaway):
    names = ["ast", "collections", "enum", "keyword", "opcode", "re", "typing", "zlib"]
    unused = {f"tool/{name}.py": f"print('{name} was imported')" for name in names}
    own = {"tool/ast.py": "def word():\n    return 'fine'", "tool/main.py": "import ast\nprint(ast.word())"}
    throwaway.write(unused, own, {"test_it.py": RUN_SCRIPT}).pytest(status=0)
    assert throwaway.covering("word") == {"test_script"}


def test_a_child_warns_about_a_file_once(throwaway):
    test = """
        import subprocess, sys
        def test_script():
            assert subprocess.run([sys.executable, "odd.py"], capture_output=True).stderr.count(b"SyntaxWarning") == 1
    """
    throwaway.write({"odd.py": "print(len('') is 0)", "test_it.py": test}).pytest(status=0)


def test_readers_of_bytecode_see_no_probes_and_later_tests_are_recorded(throwaway):
    work = """
        def cost(row):
            if row.free:
                return None
            return row.price
        PAIR = lambda row: row.left, lambda row: row.right
    """
    reading = """
        import hashlib, marshal
        def code_of(function):
            return function.__code__
        def key(function):
            code = code_of(function)
            return hashlib.sha256(code.co_code + repr(code.co_consts).encode()).hexdigest()
    """
    tests = """
        import inspect, subprocess, sys, types, reading, work
        def test_names():
            assert [reading.code_of(f).co_names for f in work.PAIR] == [("left",), ("right",)]
            assert inspect.getclosurevars(work.cost).unbound <= {"free", "price"}
        def test_marshal():
            assert reading.marshal.loads(reading.marshal.dumps(reading.code_of(work.cost))).co_name == "cost"
        @__import__("pytest").mark.parametrize("flags", [[], ["-S"]], ids=["recorded", "not recorded"])
        def test_key(flags):
            script = "import reading, work; print(reading.key(work.cost), end='')"
            assert subprocess.check_output([sys.executable, *flags, "-c", script], text=True) == reading.key(work.cost)
        def test_signature():
            inspect.signature(work.cost)
        def test_free():
            work.cost(types.SimpleNamespace(free=True))
    """
    throwaway.write({"work.py": work, "reading.py": reading, "test_it.py": tests}).pytest(status=0)
    coverage = {test: {n for unit, n in ran if unit == "work.py::cost"} for test, ran in throwaway.coverage().items()}
    assert coverage["test_it.py::test_signature"] == set()
    assert coverage["test_it.py::test_free"] == {0, 1}


def test_pony_translates_a_lambda_and_the_function_that_it_calls(throwaway):
    pytest.importorskip("pony")
    books = """
        from pony import orm
        db = orm.Database("sqlite", ":memory:")
        class Book(db.Entity):
            pages = orm.Required(int)
            def is_long(self):
                return self.pages > 300
        db.generate_mapping(create_tables=True)
    """
    test = """
        from books import Book, orm
        @orm.db_session
        def test_long():
            Book(pages=30), Book(pages=900)
            assert Book.select(lambda book: book.is_long()).count() == 1
    """
    throwaway.write({"books.py": books, "test_it.py": test}).pytest(status=0)
    assert throwaway.covering("is_long") == {"test_long"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("shop/price.py", "int(cents + 0.5)", "int(cents + 0.1)"), ("tests/test_price.py", "== 105", "== 106")],
)
def test_an_edit_that_pythons_bytecode_misses_is_tested(throwaway, name, old, new):
    throwaway.write(SHOP).plain()  # Leaves the bytecode.
    throwaway.pytest(status=0)
    path = throwaway.root / name
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for _ in range(2):  # The second run need not record.
        assert throwaway.pytest(status=1).outcomes["tests/test_price.py::test_rounds_half_up"] == "FAILED"
