"""Each kind of input selects the test that it breaks, and not the bystanders."""

import os

import pytest
from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP, Project

AFFECTED = ("--redfirst-affected", "--redfirst-order-check=0")
FILES = {
    "goods.py": """
        import abc, smtplib
        DEFAULTS = {"size": 1}

        class Shelf(abc.ABC):
            @abc.abstractmethod
            def load(self): ...

        class Rack(Shelf):
            def load(self): return 2

        class Courier:
            def deliver(self, parcel): raise OSError

        def options(**given):
            merged = dict(DEFAULTS)
            merged.update(given)
            return merged

        def size():
            return DEFAULTS["size"]
    """,
    "pages.py": """
        import jinja2
        PAGES = jinja2.Environment(loader=jinja2.FileSystemLoader("pages"), auto_reload=False)
    """,
    "pages/label.txt": "{{ 1 }} kg",
    "weigh.sh": "#!/bin/sh\n",
    "units/metric.txt": "kg",
    "units/imperial.txt": "lb",
    "tests/test_goods.py": """
        import pathlib, subprocess
        from unittest import mock
        import goods, pages

        def test_abstract_method():
            assert goods.Rack()
        def test_signature():
            mock.create_autospec(goods.Courier, instance=True).deliver("box")
        def test_patch_target():
            with mock.patch("goods.smtplib.SMTP"):
                pass
        def test_options():
            assert goods.options(size=2)["size"] == 2
        def test_altered_value():
            assert goods.size() == 1
        def test_first_rendering():
            assert pages.PAGES.get_template("label.txt").render()
        def test_cached_template():
            assert pages.PAGES.get_template("label.txt").render() == "1 kg"
        def test_mode():
            subprocess.run(["./weigh.sh"], check=True)
        def test_link():
            assert pathlib.Path("unit.txt").read_text() == "kg"
    """,
}


def relink(project):
    (project.root / "unit.txt").unlink()
    (project.root / "unit.txt").symlink_to("units/imperial.txt")


CHANGES = {
    "test_abstract_method": lambda project: project.edit(
        "goods.py", "def load(self): return", "def lift(self): return"
    ),
    "test_signature": lambda project: project.edit("goods.py", "parcel)", "parcel, street)"),
    "test_patch_target": lambda project: project.edit("goods.py", "abc, smtplib", "abc"),
    "test_altered_value": lambda project: project.edit("goods.py", "dict(DEFAULTS)", "DEFAULTS"),
    "test_cached_template": lambda project: project.edit("pages/label.txt", "kg", "lb"),
    "test_mode": lambda project: (project.root / "weigh.sh").chmod(0o644),
    "test_link": relink,
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("recorded")).write(BYSTANDERS, FILES)
    (project.root / "weigh.sh").chmod(0o755)
    (project.root / "unit.txt").symlink_to("units/metric.txt")
    project.pytest(status=0)
    return project


@pytest.mark.parametrize("test", CHANGES)
def test_a_change_selects_the_test_that_it_breaks(recorded, tmp_path, test):
    project = recorded.copy(tmp_path / "copy")
    CHANGES[test](project)
    done = project.pytest(*AFFECTED, status=1)
    assert done.outcomes[f"tests/test_goods.py::{test}"] == "FAILED"
    assert not [name for name in done.order if "bystander" in name], done


def test_a_file_that_nothing_opened_affects_no_test(recorded, tmp_path):
    project = recorded.copy(tmp_path / "copy")
    project.edit("units/imperial.txt", "lb", "oz")
    assert project.pytest(*AFFECTED, status=0).order == []


def test_an_annotation_affects_the_test_that_reads_it_and_not_the_callers(throwaway):
    source = """
        import inspect, jinja2
        def render(text: str):
            return inspect.iscoroutinefunction(text) or jinja2.Template(text).render()
    """
    tests = """
        import typing
        from pages import render
        def test_call():
            assert render("a") == "a"
        def test_hints():
            assert typing.get_type_hints(render) == {"text": str}
    """
    throwaway.write({"pages.py": source, "tests/test_pages.py": tests}).pytest(status=0)
    throwaway.edit("pages.py", "text: str", "text: bytes")
    assert throwaway.pytest(*AFFECTED, status=1).order == ["test_hints"]


def test_the_preview_and_the_run_give_the_same_reasons(recorded_shop):
    recorded_shop.edit("shop/price.py", ":.2f", ":0.2f")
    (reason,) = recorded_shop.json("order", "--affected")["because"]
    assert (reason["edit"], reason["rule"], reason["tests"]) == ("shop/price.py::label", "runs", 2)
    done = recorded_shop.pytest(*AFFECTED, status=0)
    assert done.notices[0] == "redfirst: 1 function changed; 2 of 6 tests are affected"
    assert "2  run label (shop/price.py:8)" in done.notices[1]
    assert recorded_shop.json("triage")["affected"]["because"] == [reason]


def test_a_pass_holds_only_for_its_options_and_a_skip_is_none(throwaway):
    conftest = """
        import pytest
        def pytest_addoption(parser):
            parser.addoption("--thorough", action="store_true")
        @pytest.fixture
        def thorough(request):
            if not request.config.getoption("thorough"):
                pytest.skip()
    """
    test = "import count\ndef test_all(thorough):\n    assert count.all() == 3"
    throwaway.write({"conftest.py": conftest, "count.py": "def all():\n    return 3", "tests/test_all.py": test})
    throwaway.pytest("--thorough", status=0)
    throwaway.edit("count.py", "3", "4")
    throwaway.pytest(*AFFECTED, status=0)
    throwaway.pytest(*AFFECTED, "--thorough", status=1)


def test_a_run_of_another_file_does_not_clear_a_broken_import(recorded_shop):
    recorded_shop.edit("shop/cart.py", "def count(items)", "def count(items=NOTHING)")
    recorded_shop.pytest(*AFFECTED, "tests/test_price.py", status=0)
    recorded_shop.pytest(*AFFECTED, status=2)


def test_a_package_counts_by_its_record_and_reaches_those_that_really_import_it(throwaway, tmp_path):
    def install(name, code):
        folder = tmp_path / "site-packages" / f"{name}-1.0.dist-info"
        folder.mkdir(parents=True, exist_ok=True)
        (folder.parent / f"{name}.py").write_text(code)
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (folder / "RECORD").write_text(f"{name}.py,sha256={code.encode().hex()},{len(code)}\n")

    throwaway.env["PYTHONPATH"] = os.fspath(tmp_path / "site-packages")
    install("inner", "def width():\n    return 8")
    install("outer", "import inner\ndef width():\n    return inner.width()")
    test = "import outer\ndef test_width():\n    assert outer.width() == 8"
    throwaway.write(BYSTANDERS, {"tests/test_width.py": test}).pytest(status=0)
    install("inner", "def width():\n    return 80")
    assert throwaway.pytest(*AFFECTED, status=1).order == ["test_width"]


def test_a_new_variable_selects_the_tests_that_list_them_but_does_not_put_them_first(throwaway):
    listing = "import os\n" + "".join(f"def test_lists_{n}():\n    assert dict(os.environ)\n" for n in range(5))
    throwaway.write(SHOP, {"tests/test_a_listing.py": listing}).pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.env["TERMINAL_WINDOW"] = "2"
    order = throwaway.pytest(*AFFECTED, status=1).order
    assert order[-5:] == [f"test_lists_{n}" for n in range(5)]


def test_the_readers_of_a_file_that_a_test_altered_run_once_and_not_for_ever(throwaway):
    tests = """
        import sqlite3

        def test_count():
            assert sqlite3.connect("queue.db").execute("SELECT count(*) FROM sqlite_master").fetchone()

        def test_enqueue():
            sqlite3.connect("queue.db").execute("SELECT 1")
    """
    throwaway.write(BYSTANDERS, {"tests/test_jobs.py": tests, "queue.db": b""}).pytest(status=0)
    throwaway.edit("tests/test_jobs.py", "SELECT 1", "CREATE TABLE IF NOT EXISTS jobs (n)")
    runs = [throwaway.pytest(*AFFECTED, status=0).order for _ in range(3)]
    assert runs == [["test_enqueue"], ["test_count"], []]
