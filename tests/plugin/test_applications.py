"""Edits that tests do not run: tables built at import, files, folders, settings and packages."""

import pytest
from throwaway import BYSTANDERS, Project

APP = {
    "pytest.ini": "[pytest]\npythonpath = . ../library ../site-packages\n",
    "../library/units.py": "def metres(feet):\n    return feet * 3 // 10\n",
    "../site-packages/slugs.py": "def slug(text):\n    return text.lower()\n",
    "../site-packages/slugs-1.0.dist-info/METADATA": "Name: slugs\nVersion: 1.0\n",
    "../site-packages/slugs-1.0.dist-info/top_level.txt": "slugs\n",
    "web.py": """
        import flask
        app = flask.Flask(__name__)

        @app.route("/opening-hours")
        def hours():
            return "9 to 5"

        @app.route("/menu")
        def menu():
            return flask.render_template("menu.html")
    """,
    "templates/menu.html": '{% include "dish.html" %}',
    "templates/dish.html": "soup",
    "exporters.py": """
        class Exporter:
            pass

        class Csv(Exporter):
            pass

        def formats():
            return [cls.__name__ for cls in Exporter.__subclasses__()]
    """,
    "disk.py": """
        import importlib, os, warnings
        import slugs

        def themes():
            return sorted(os.listdir("themes"))

        def is_closed():
            return os.path.exists("closed.flag")

        def backend(name):
            return importlib.import_module("backend_" + name).SPEED

        def old_way():
            warnings.warn("use the new way", UserWarning)

        def address(title):
            return slugs.slug(title)
    """,
    "themes/dark.css": "",
    "backend_fast.py": "SPEED = 10\n",
    "headers.py": """
        class Range:
            @classmethod
            def parse(cls, text):
                return text

        class Cache:
            @classmethod
            def parse(cls, text):
                return LIMIT

        LIMIT = 1

        def range_of(text):
            return Range.parse(text)
    """,
    "tests/test_z.py": """
        import disk, exporters, headers, units, web

        def test_warm_up():
            web.app.test_client().get("/menu"), disk.backend("fast")
        def test_hours():
            assert web.app.test_client().get("/opening-hours").status_code == 200
        def test_menu():
            assert web.app.test_client().get("/menu").text == "soup"
        def test_formats():
            assert exporters.formats() == ["Csv"]
        def test_themes():
            assert disk.themes() == ["dark.css"]
        def test_open():
            assert not disk.is_closed()
        def test_backend():
            assert disk.backend("fast") == 10
        def test_old_way():
            disk.old_way()
        def test_address():
            assert disk.address("Hi") == "hi"
        def test_metres():
            assert units.metres(10) == 3
        def test_range():
            assert headers.range_of("1-2") == "1-2"
    """,
}


def upgrade(project):
    packages = project.root.parent / "site-packages"
    (packages / "slugs-1.0.dist-info").rename(packages / "slugs-2.0.dist-info")
    project.edit("../site-packages/slugs.py", "lower", "upper")


# The test that breaks: the suspect, and the edit.
EDITS = {
    "test_hours": ("web.py::hours", lambda p: p.edit("web.py", "/opening-hours", "/hours")),
    "test_menu": ("templates/dish.html", lambda p: p.edit("templates/dish.html", "soup", "stew")),
    "test_formats": (
        "exporters.py::Xml",
        lambda p: p.edit("exporters.py", "def formats", "class Xml(Exporter):\n    pass\n\ndef formats"),
    ),
    "test_themes": ("themes/light.css", lambda p: p.write({"themes/light.css": ""})),
    "test_open": ("closed.flag", lambda p: p.write({"closed.flag": ""})),
    "test_backend": ("backend_fast.py::SPEED", lambda p: p.edit("backend_fast.py", "10", "11")),
    "test_old_way": ("pytest.ini", lambda p: p.edit("pytest.ini", "]\n", "]\nfilterwarnings = error::UserWarning\n")),
    "test_address": ("package:slugs", upgrade),
    "test_metres": ("../library/units.py::metres", lambda p: p.edit("../library/units.py", "* 3", "* 4")),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    root = tmp_path_factory.mktemp("recorded") / "app"
    root.mkdir()
    Project(root).write(BYSTANDERS, APP).pytest(status=0)
    return Project(root.parent)


@pytest.fixture
def project(recorded, tmp_path):
    return Project(recorded.copy(tmp_path / "copy").root / "app")


@pytest.mark.parametrize("test", EDITS)
def test_the_broken_test_is_affected_and_early_and_the_edit_is_its_suspect(project, test):
    suspect, edit = EDITS[test]
    edit(project)
    done = project.pytest("--redfirst-affected", "--redfirst-order-check=0", status=1)
    assert test in done.order[:3], done
    (cause,) = project.causes()
    assert (cause["suspects"][0], cause["possibly_order_dependent"]) == (suspect, False)


def test_a_partial_run_does_not_forget_an_upgrade(project):
    upgrade(project)
    project.pytest("tests/test_a_bystanders.py", status=0)
    assert "1.0 to 2.0" in project.pytest("--redfirst-order-check=0", status=1).output


def pending(project):
    return {test["name"].rpartition("::")[2] for test in project.json("tests", "--pending")["tests"]}


def test_a_namesake_an_added_import_and_an_added_function_reach_nothing(project):
    project.edit("headers.py", "LIMIT = 1", "import json\nLIMIT = 2\n\ndef unused():\n    return json")
    assert pending(project) == set()


def test_an_edit_that_is_linked_to_no_test_is_listed_and_suspected(throwaway):
    test = "import ctypes\ndef test_native():\n    assert ctypes.CDLL(None).access(b'table.bin', 0) == 0"
    throwaway.write({"table.bin": "1", "test_native.py": test}).pytest(status=0)
    (throwaway.root / "table.bin").unlink()
    done = throwaway.pytest("--redfirst-affected", status=1)
    assert "redfirst: linked to no test: table.bin" in done.notices
    assert "a guess" in done.output
    assert throwaway.causes()[0]["suspects"] == ["table.bin"]


def test_depends_and_exclude(project):
    settings = 'exclude = ["headers.py", "nowhere"]\n[depends]\n"*test_open" = ["native/*.c"]\n'
    project.write({"redfirst.toml": settings, "native/door.c": "1"})
    assert "redfirst: exclude: no file matches 'nowhere'" in project.pytest(status=0).notices
    project.edit("native/door.c", "1", "2")
    project.edit("headers.py", "return text", "return str(text)")
    assert pending(project) == {"test_open"}


@pytest.mark.parametrize("setting", ["exclude = 3", "depends = { tests = [1] }"])
def test_a_malformed_setting_names_its_key(throwaway, setting):
    done = throwaway.write({"redfirst.toml": setting}).pytest(status=4)
    assert setting.split()[0] in done.output
