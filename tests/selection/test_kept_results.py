"""However a result is kept, an edit to what computed it selects the later test that only used it."""

import textwrap

import pytest
from throwaway import BYSTANDERS, Project

AFFECTED = ("--redfirst-affected", "--redfirst-order-check=0")
# Each has `get`, which keeps what `compute` returns. No two share the name of what they keep it in.
KEEPERS = {
    "wrapped_later": """
        def plain_result(): return compute()
        get = functools.cache(plain_result)
    """,
    "in_a_table": """
        @functools.cache
        def listed(): return compute()
        TABLE = {"key": listed}
        def get(): return TABLE["key"]()
    """,
    "as_a_default": """
        @functools.cache
        def usual(): return compute()
        def get(source=usual): return source()
    """,
    "default_dict": """
        RESULTS = collections.defaultdict(compute)
        def get(): return RESULTS[0]
    """,
    "missing_key": """
        class Filling(dict):
            def __missing__(self, key):
                self[key] = compute()
                return self[key]
        FILLING = Filling()
        def get(): return FILLING[0]
    """,
    "function_attribute": """
        def get():
            if not hasattr(get, "remembered"):
                get.remembered = compute()
            return get.remembered
    """,
    "cache_object": """
        class Box:
            def __init__(self): self.contents = {}
            def look(self, key): return self.contents.get(key)
            def put(self, key, value): self.contents[key] = value
        BOX = Box()
        def get():
            if BOX.look("key") is None:
                BOX.put("key", compute())
            return BOX.look("key")
    """,
    "singleton": """
        class Once(type):
            instances = {}
            def __call__(cls):
                if cls not in cls.instances:
                    cls.instances[cls] = super().__call__()
                return cls.instances[cls]
        class Only(metaclass=Once):
            def __init__(self): self.amount = compute()
        def get(): return Only().amount
    """,
    "thread_local": """
        LOCAL = threading.local()
        def get():
            if not hasattr(LOCAL, "per_thread"):
                LOCAL.per_thread = compute()
            return LOCAL.per_thread
    """,
    "on_disk": """
        FOLDER = tempfile.TemporaryDirectory()
        def get():
            file = pathlib.Path(FOLDER.name, "result")
            if not file.exists():
                file.write_text(str(compute()))
            return int(file.read_text())
    """,
    "own_kind_of_namespace": """
        class Namespace(dict):
            def items(self): raise AssertionError("the recorder ran the project's code")
            values = items
        class Plain:
            def __init__(self):
                self.__dict__ = Namespace(noted=None)
        PLAIN = Plain()
        def get():
            vars(PLAIN)["noted"] = PLAIN.noted or compute()
            return PLAIN.noted
    """,
    "private_attribute": """
        class Holder:
            def __init__(self): self.__hidden = None
            def reveal(self):
                if self.__hidden is None:
                    self.__hidden = compute()
                return self.__hidden
        HOLDER = Holder()
        def get(): return HOLDER.reveal()
    """,
}
HEAD = "import collections, functools, pathlib, tempfile, threading\ndef compute():\n    return 1\n"
TESTS = "import {0}\ndef test_first():\n    {0}.get()\ndef test_later():\n    assert {0}.get() == 1\n"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    files = {f"{name}.py": HEAD + textwrap.dedent(source) for name, source in KEEPERS.items()}
    tests = {f"tests/test_{name}.py": TESTS.format(name) for name in KEEPERS}
    project = Project(tmp_path_factory.mktemp("recorded")).write(BYSTANDERS, files, tests)
    project.pytest(status=0)
    return project


@pytest.mark.parametrize("name", KEEPERS)
def test_the_later_test_is_selected(recorded, tmp_path, name):
    project = recorded.copy(tmp_path / "copy")
    project.edit(f"{name}.py", "return 1", "return 2")
    done = project.pytest(*AFFECTED, status=1)
    assert done.outcomes[f"tests/test_{name}.py::test_later"] == "FAILED"
    assert not [test for test in done.order if "bystander" in test], done


@pytest.mark.parametrize(
    ("leak", "check"),
    [("os.environ['LEAKED'] = '1'", "'LEAKED' not in os.environ"), ("os.chdir('..')", "os.path.exists('work.py')")],
)
def test_a_new_leak_into_the_process_brings_in_the_later_test(throwaway, leak, check):
    tests = f"import os, work\ndef test_first():\n    work.do()\ndef test_later():\n    assert {check}\n"
    throwaway.write({"work.py": "import os\ndef do():\n    pass\n", "tests/test_work.py": tests})
    throwaway.pytest(status=0)
    throwaway.edit("work.py", "pass", leak)
    assert throwaway.pytest(*AFFECTED, status=1).outcomes["tests/test_work.py::test_later"] == "FAILED"


def test_a_cached_result_that_is_now_altered_brings_in_its_readers(throwaway):
    source = """
        import functools
        @functools.cache
        def defaults():
            return {"sizes": [1]}
        def enlarged():
            return defaults()["sizes"].copy().append(2)
    """
    tests = """
        import sizes
        def test_first():
            sizes.enlarged()
        def test_later():
            assert sizes.defaults()["sizes"] == [1]
    """
    throwaway.write(BYSTANDERS, {"sizes.py": source, "tests/test_sizes.py": tests})
    throwaway.pytest(status=0)
    throwaway.edit("sizes.py", ".copy()", "")
    assert throwaway.pytest(*AFFECTED, status=1).order == ["test_first", "test_later"]


def test_a_child_that_cannot_be_recorded_keeps_its_test_selected(throwaway):
    test = """
        import subprocess, sys
        def test_child():
            assert subprocess.check_output([sys.executable, "main.py"], env={}).strip() == b"1"
    """
    sources = {"main.py": "import part\nprint(part.one())\n", "part.py": "def one():\n    return 1\n"}
    throwaway.write(sources, {"tests/test_child.py": test})
    throwaway.pytest(status=0)
    throwaway.edit("part.py", "1", "2")
    throwaway.pytest(*AFFECTED, status=1)


def test_imports_that_change_places_select_the_readers_of_what_they_computed(throwaway):
    numbered = "import counter\nNUMBER = next(counter.NUMBERS)\n"
    throwaway.write(
        BYSTANDERS,
        {"counter.py": "NUMBERS = iter(range(9))\n", "left.py": numbered, "right.py": numbered},
        {"both.py": "import left\nimport right\n"},
        {"tests/test_both.py": "import both, left\ndef test_left():\n    assert left.NUMBER == 0\n"},
    )
    throwaway.pytest(status=0)
    throwaway.edit("both.py", "import left\nimport right", "import right\nimport left")
    assert throwaway.pytest(*AFFECTED, status=1).order == ["test_left"]
