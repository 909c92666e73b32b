"""An edit that breaks a test must bring it to the front, however the test depends on it."""

import pytest
from throwaway import BYSTANDERS

SETTINGS = """
    import functools, json, pathlib
    RATE = 2
    DOUBLE_RATE = RATE * 2
    UNIT = "kg"
    TABLE = {}
    TABLE.update(a=1)
    STATUS = json.loads((pathlib.Path(__file__).parent / "status.json").read_text())

    def squares():
        return [n * n for n in range(4)]

    SQUARES = squares()

    def tagged(function):
        function.tag = "new"
        return function

    @tagged
    def handler():
        return handler.tag

    class Box:
        LIMIT = 3
        def fits(self, n):
            return n <= self.LIMIT
        def kind(self):
            return "box"

    class Crate(Box):
        pass

    def scaled(n, factor=5):
        return n * factor

    def taxed(n):
        return n * DOUBLE_RATE

    def status():
        return STATUS["ok"]

    def parse():
        return 7

    @functools.lru_cache
    def loaded():
        return parse()

    _memory = []
    def slow():
        return 9

    def remembered():
        if not _memory:
            _memory.append(slow())
        return _memory[0]

    def query():
        with open(pathlib.Path(__file__).with_name("query.sql")) as file:
            return file.read()
"""
TESTS = """
    import settings
    from settings import UNIT as unit

    def test_warm_up():
        settings.loaded(), settings.remembered()
    def test_imports_only():
        assert settings
    def test_derived():
        assert settings.taxed(1) == 4
    def test_alias():
        assert unit == "kg"
    def test_table():
        assert settings.TABLE["a"] == 1
    def test_computed():
        assert settings.SQUARES[3] == 9
    def test_decorated():
        assert settings.handler() == "new"
    def test_limit():
        assert settings.Box().fits(3)
    def test_inherited():
        assert settings.Crate().kind() == "box"
    def test_default():
        assert settings.scaled(1) == 5
    def test_status():
        assert settings.status() == 200
    def test_cached():
        assert settings.loaded() == 7
    def test_remembered():
        assert settings.remembered() == 9
    def test_query():
        assert settings.query() == "select 1"
"""
FILES = {"settings.py": SETTINGS, "status.json": '{"ok": 200}', "query.sql": "select 1", "tests/test_z.py": TESTS}
EDITS = {
    "test_derived": ("settings.py::RATE", "RATE = 2", "RATE = 3"),
    "test_alias": ("settings.py::UNIT", '"kg"', '"g"'),
    "test_table": ("settings.py::TABLE", "a=1", "a=2"),
    "test_computed": ("settings.py::squares", "n * n", "n + n"),
    "test_decorated": ("settings.py::tagged", '"new"', '"old"'),
    "test_limit": ("settings.py::Box.LIMIT", "LIMIT = 3", "LIMIT = 2"),
    "test_inherited": ("settings.py::Crate.kind", "    pass", "    def kind(self):\n        return 'crate'"),
    "test_default": ("settings.py::scaled", "factor=5", "factor=6"),
    "test_status": ("status.json", "200", "201"),
    "test_cached": ("settings.py::parse", "return 7", "return 8"),
    "test_remembered": ("settings.py::slow", "return 9", "return 8"),
    "test_query": ("query.sql", "1", "2"),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    from throwaway import Project

    project = Project(tmp_path_factory.mktemp("recorded")).write(BYSTANDERS, FILES)
    project.pytest(status=0)
    return project


@pytest.mark.parametrize("test", EDITS)
def test_the_broken_test_is_among_the_first_three(recorded, tmp_path, test):
    project = recorded.copy(tmp_path / "moved")
    unit, old, new = EDITS[test]
    project.edit(unit.partition("::")[0], old, new)
    done = project.pytest(status=1)
    assert test in done.order[:3], done
    assert done.order.index(test) < done.order.index("test_imports_only")
    assert [cause["suspects"][0] for cause in project.causes()] == [unit]


def test_test_modules_that_pytest_cached_in_another_folder_are_recorded(recorded, tmp_path):
    project = recorded.copy(tmp_path / "moved")
    # Later releases of pytest correct the path in their cache. This makes them behave as pytest 8 does.
    project.write({"conftest.py": "from _pytest.assertion import rewrite\nrewrite._fix_code_filename = lambda c, _: c"})
    project.store.unlink()
    project.pytest(status=0)
    assert project.coverage()["tests/test_z.py::test_alias"] == {("tests/test_z.py::test_alias", 0)}


def test_the_tests_that_cover_a_constant_are_those_that_use_it(recorded):
    assert recorded.covering("settings.py::RATE") == {"test_derived"}


def test_harmless_edits_move_nothing(recorded, tmp_path):
    project = recorded.copy(tmp_path / "moved")
    own = project.plain().ids
    project.write({"conftest.py": "def unused():\n    return 1\n"})
    project.edit("settings.py", "def taxed(n):", '# Why.\ndef taxed(\n    n,\n):\n    """Taxed."""')
    project.edit("settings.py", 'return "box"', "return (\n            'box'\n        )")
    assert project.pytest(status=0).ids == own
    assert [(c["status"], c["name"]) for c in project.json("changes")["changes"] if c["kind"] == "function"] == [
        ("added", "conftest.py::unused")
    ]


def test_the_tests_of_moved_code_move_up(recorded_shop):
    recorded_shop.write(BYSTANDERS).pytest(status=0)
    (recorded_shop.root / "shop/cart.py").rename(recorded_shop.root / "shop/basket.py")
    recorded_shop.write({"shop/cart.py": "from shop.basket import *"})
    recorded_shop.edit("shop/basket.py", "len(items)", "len(items) - 1")
    done = recorded_shop.pytest(status=1)
    assert set(done.order[:3]) == {"test_count", "test_total", "test_receipt"}
    assert recorded_shop.causes()[0]["suspects"][0] == "shop/basket.py::count"


def test_shared_set_up_is_credited_to_every_user_and_billed_to_none(throwaway):
    tests = """
        import time, unittest, pytest, work

        @pytest.fixture(scope="session")
        def server():
            time.sleep(0.4)
            yield work.start()
            work.stop()

        def test_first(server): pass
        def test_second(server): pass
        def test_asks_later(request): request.getfixturevalue("server")
        def test_without(): pass

        class TestClass:
            @classmethod
            def setup_class(cls): work.per_class()
            def test_one(self): pass
            def test_two(self): pass
    """
    unit = "import unittest, work\ndef setUpModule(): work.per_module()\nclass T(unittest.TestCase):\n"
    unit += "    def test_three(self): pass\n    def test_four(self): pass"
    work = "".join(f"def {name}(): pass\n" for name in ("start", "stop", "per_class", "per_module"))
    throwaway.write({"work.py": work, "test_a.py": tests, "test_b.py": unit}).pytest(status=0)
    assert throwaway.covering("start") == throwaway.covering("stop") == {"test_first", "test_second", "test_asks_later"}
    assert throwaway.covering("per_class") == {"test_one", "test_two"}
    assert throwaway.covering("per_module") == {"test_three", "test_four"}
    assert throwaway.json("why", "test_first")["duration"] < 0.4


def test_children_and_threads_are_credited(throwaway):
    ways = ["module", "script", "fork", "spawn", "forkserver", "pool", "thread", "killed"]
    work = "".join(f"def by_{way}(*_):\n    return 1\n" for way in ways if way != "script")
    tests = """
        import multiprocessing, subprocess, sys, threading, pytest, work

        def test_module():
            subprocess.run([sys.executable, "-c", "import work; work.by_module()"], check=True)
        def test_script():
            subprocess.run([sys.executable, "tool.py"], check=True)
        @pytest.mark.parametrize("way", ["fork", "spawn", "forkserver"])
        def test_process(way):
            process = multiprocessing.get_context(way).Process(target=getattr(work, "by_" + way))
            process.start(), process.join()
        def test_pool():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(work.by_pool, [1]) == [1]
        def test_thread():
            thread = threading.Thread(target=work.by_thread)
            thread.start(), thread.join()
        def test_killed():
            subprocess.run([sys.executable, "-c", "import os, work; work.by_killed(); os.kill(os.getpid(), 9)"])
        def test_a_child_sees_no_trace():
            code = "import sys, work; print(sorted(m for m in sys.modules if m in ('ast', 'mmap') or 'redfirst' in m))"
            done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
            assert (done.stdout, done.stderr) == ("[]\\n", "")
    """
    script = "def by_script():\n    return 1\nby_script()"
    throwaway.write({"work.py": work, "tool.py": script, "test_it.py": tests}).pytest(status=0)
    coverage = throwaway.coverage()
    for way in ways:
        (runner,) = [test for test, blocks in coverage.items() if any(u.endswith(f"::by_{way}") for u, _ in blocks)]
        assert runner.endswith((f"test_{way}", f"[{way}]"))


def test_a_child_that_serves_many_tests_is_credited_to_each(throwaway):
    work = "def step(n):\n    if n:\n        return 1\ndef task(count):\n    return [step(n) for n in range(count)]"
    tests = """
        import multiprocessing, pytest, work
        @pytest.fixture(scope="session")
        def pool():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                yield pool
        def test_first(pool): pool.apply(work.task, [5000])
        def test_idle(pool): pool.apply(work.task, [0])
        def test_later(pool): pool.apply(work.task, [5000])
    """
    throwaway.write({"work.py": work, "test_it.py": tests}).pytest(status=0)
    assert throwaway.covering("step") == {"test_first", "test_later"}
    coverage = throwaway.coverage()
    assert ("work.py::step", 1) in coverage["test_it.py::test_first"] & coverage["test_it.py::test_later"]


def test_a_file_that_tests_write_is_no_change(throwaway):
    test = "import os\ndef test_log():\n    open('log.txt').close()\n    with open('log.txt', 'ab') as f: f.write(b'x')"
    throwaway.write({"log.txt": "", "test_it.py": test}).pytest(status=0)
    assert "no code changed" in throwaway.pytest(status=0).notices[0]


def test_growing_and_unstable_parameters(throwaway):
    tests = """
        import os, pytest, work
        @pytest.mark.parametrize("token", [os.urandom(4).hex() for _ in range(2)])
        def test_unstable(token): assert work.check(token)
        @pytest.mark.parametrize("case", range(int(os.environ["CASES"])))
        def test_growing(case): pass
    """
    throwaway.write(BYSTANDERS, {"work.py": "def check(token):\n    return True", "tests/test_z.py": tests})
    throwaway.env["CASES"] = "2"
    throwaway.pytest(status=0)
    throwaway.env["CASES"] = "3"
    assert throwaway.pytest(status=0).order[0] == "test_growing[2]"
    throwaway.pytest(status=0)
    throwaway.edit("work.py", "True", "False")
    assert [name.partition("[")[0] for name in throwaway.pytest(status=1).order[:2]] == ["test_unstable"] * 2
    assert len(throwaway.json("tests")["tests"]) == 8 + 2 + 3
    (throwaway.root / "tests/test_z.py").unlink()
    throwaway.pytest(status=0)
    assert len(throwaway.json("tests")["tests"]) == 8


def test_a_file_that_a_test_rewrites_and_restores_is_still_an_input(throwaway):
    tests = """
        from pathlib import Path
        FILE = Path("rate.txt")
        def test_rewrites():
            text = FILE.read_text()
            FILE.write_text("0"), FILE.write_text(text)
        def test_reads():
            assert FILE.read_text() == "2"
    """
    throwaway.write({"rate.txt": "2", "test_it.py": tests}).pytest(status=0)
    throwaway.write({"rate.txt": "3"}).pytest(status=1)
    assert [cause["suspects"] for cause in throwaway.causes()] == [["rate.txt"]]


def test_code_that_mentions_a_cache_does_not_draw_in_all_its_callers_or_their_failures(throwaway):
    work = """
        _cache = {}
        def date(text):
            return int(text)
        def merge(a, b):
            return a + b
        def parse(text):
            _cache.clear()
            return date(text) if text.isdigit() else text
        def load(text):
            return parse(text)
    """
    tests = """
        import pytest, work
        @pytest.mark.parametrize("text", "123")
        def test_date(text): assert work.load(text) == int(text)
        def test_merge(): assert work.merge(work.load("a"), "b") == "ab"
        def test_text(): assert work.load("a") == "a"
    """
    throwaway.write(BYSTANDERS, {"work.py": work, "tests/test_it.py": tests}).pytest(status=0)
    throwaway.edit("work.py", "int(text)", "-int(text)")
    throwaway.edit("work.py", "a + b", "b + a")
    assert "date  work.py:4" in throwaway.pytest(status=1).output
    causes = [(cause["suspects"][0], len(cause["tests"])) for cause in throwaway.causes()]
    assert causes == [("work.py::date", 3), ("work.py::merge", 1)]


def test_an_import_of_a_renamed_function_has_that_as_its_suspect(recorded_shop):
    recorded_shop.edit("shop/price.py", "def label", "def caption")
    recorded_shop.pytest(status=2)
    assert [cause["suspects"] for cause in recorded_shop.causes()] == [["shop/price.py::label"]]
