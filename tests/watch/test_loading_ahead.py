"""The next run is loaded before the save, and serves it only if its outcomes are those of a new process."""

import pytest
from throwaway import BREAK_ROUNDING, SHOP

COUNTING = {"conftest.py": "print('loaded', file=open('../loads', 'a'))\n"}
SHAPES = """
    import functools

    def scaled(factor):
        def scale(n):
            return n * factor
        return scale

    def size():
        return 3

    class Box:
        @property
        def side(self):
            return 2

        @functools.cache
        def area(self):
            return self.side ** 2

    def kind():
        return [1]

    double = scaled(2)
    SIZE = size()
    HANDLERS = {"kind": kind}
"""
TESTS = """
    import shapes

    def test_double():
        assert shapes.double(2) == 4

    def test_size():
        assert shapes.SIZE == 3

    def test_area():
        assert shapes.Box().area() == 4

    def test_kind():
        assert shapes.HANDLERS["kind"]() == [1]
"""


def loads_until_finished(watch, *edit):
    """How often the project was loaded between the save and the first test, and the run's events."""
    (loads := watch.root.parent / "loads").write_text("")
    watch.save(*edit)
    watch.until("started")
    count = len(loads.read_text().split())
    return count, [event for event in watch.until("ready") if event["event"] == "failure"]


@pytest.mark.parametrize(
    ("edit", "is_loaded_again", "failing"),
    [
        (("shapes.py", "return 2", "side = 3\n        return side"), False, "test_area"),
        (("shapes.py", "return [1]", "return [2]"), False, "test_kind"),
        (("test_shapes.py", "== 4\n\ndef test_size", "== 5\n\ndef test_size"), False, "test_double"),
        (("shapes.py", "n * factor", "n * factor + 1"), None, "test_double"),
        (("shapes.py", "return 3", "return 4"), True, "test_size"),
        (("shapes.py", "scaled(2)", "scaled(3)"), True, "test_double"),
        (("shapes.py", "return [1]", "yield 1"), True, "test_kind"),
        (("test_shapes.py", "def test_kind", "def test_new():\n    assert 0\n\ndef test_kind"), True, "test_new"),
    ],
)
def test_an_edit_is_in_force_and_is_recorded(watched, throwaway, edit, is_loaded_again, failing):
    watch = watched(COUNTING, {"shapes.py": SHAPES, "test_shapes.py": TESTS})
    watch.cycle()
    loads, failures = loads_until_finished(watch, *edit)
    assert [failure["test"] for failure in failures] == [f"test_shapes.py::{failing}"]
    assert is_loaded_again in (None, bool(loads))
    assert "assert" in failures[0]["message"]
    watch.save(edit[0], edit[2], edit[1])
    assert watch.cycle().state == "passed"
    watch.press("q")
    watch.process.wait(60)
    throwaway.edit(*edit)
    outcomes = throwaway.pytest("--redfirst-affected", "--redfirst-order-check=0", status=1).outcomes
    assert outcomes[f"test_shapes.py::{failing}"] == "FAILED"


def test_code_below_the_edit_has_its_new_lines(watched):
    test = "import inspect, shapes\ndef test_it():\n    shapes.double(1)\n    box = shapes.Box\n"
    test += "    assert box().side == 2, (getattr(box, '__firstlineno__', 14), shapes.kind.__code__.co_firstlineno)\n"
    watch = watched(COUNTING, {"shapes.py": SHAPES, "test_it.py": test})
    watch.cycle()
    text = (watch.root / "shapes.py").read_text()
    edited = text.replace("import functools", "import functools\n\n").replace("return 2", "return 3")
    loads, [failure] = loads_until_finished(watch, "shapes.py", text, edited)
    assert (loads, failure["message"].splitlines()[0]) == (0, "AssertionError: (14, 23)")


@pytest.mark.parametrize(
    ("conftest", "reason"),
    [
        ("import time\nEXPIRES = time.time() + 60\n", "conftest.py reads the clock as it is loaded"),
        (
            "import os, socket\nsocket.socket(socket.AF_UNIX).bind('../socket')\nos.remove('../socket')",
            "loading the tests opens a socket",
        ),
        ("open('../shared.db', 'w').close()\n", "loading the tests writes shared.db"),
    ],
)
def test_a_suite_that_could_not_wait_unharmed_is_loaded_for_each_run(watched, conftest, reason):
    watch = watched(SHOP, {"conftest.py": COUNTING["conftest.py"] + conftest})
    watch.cycle()
    watch.said(f"each run will load the tests anew, since {reason}")
    loads, failures = loads_until_finished(watch, *BREAK_ROUNDING)
    assert (loads, len(failures)) == (1, 3)


def test_a_test_file_that_reads_the_clock_is_loaded_again_only_for_its_own_tests(watched):
    timed = "import time\nfrom shop import cart\nNOW = time.time()\ndef test_it():\n    cart.count([NOW])\n"
    watch = watched(SHOP, COUNTING, {"tests/test_timed.py": timed})
    watch.cycle()
    assert loads_until_finished(watch, "shop/price.py", "cents + 0.5)\n\n", "0.5 + cents)\n\n")[0] == 0
    assert loads_until_finished(watch, "shop/cart.py", "len(items)", "len([*items])")[0] == 1


def test_djangos_database_is_made_ahead_and_again_when_a_migration_changes(watched, throwaway):
    throwaway.plugins.append("pytest_django.plugin")
    files = {
        "pytest.ini": "[pytest]\npythonpath = .\nDJANGO_SETTINGS_MODULE = settings\n",
        "settings.py": "INSTALLED_APPS = ['garden']\nUSE_TZ = True\n"
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'garden.db'}}\n",
        "garden/__init__.py": "",
        "garden/beds.py": """
            from django.db import connection

            def first_width():
                return 2

            def dig(apps, editor):
                print("migrated", file=open("../loads", "a"))
                editor.execute(f"CREATE TABLE beds AS SELECT {first_width()} AS width")

            def width():
                return connection.cursor().execute("SELECT width FROM beds").fetchone()[0]
        """,
        "garden/migrations/__init__.py": "",
        "garden/migrations/0001_beds.py": """
            from django.db import migrations
            from garden import beds

            class Migration(migrations.Migration):
                operations = [migrations.RunPython(beds.dig)]
        """,
        "test_beds.py": "from garden import beds\ndef test_width(db):\n    assert beds.width() == 2\n",
    }
    watch = watched(files)
    assert watch.cycle().state == "passed"
    for edit, migrations in [(("()[0]", "()[0] + 1"), 0), (("return 2", "return 3"), 1)]:
        (loads := watch.root.parent / "loads").write_text("")
        watch.save("garden/beds.py", *edit)
        assert "3 == 2" in watch.until("failure")[-1]["message"]
        assert len(loads.read_text().split()) == migrations
        watch.until("ready")
        watch.save("garden/beds.py", *reversed(edit))
        assert watch.until("finished")[-1]["state"] == "passed"
        watch.until("ready")


def test_it_is_not_used_once_another_run_has_removed_a_folder_that_it_made(watched):
    conftest = "import os, shutil\nos.makedirs('../out', exist_ok=True)\n"
    conftest += "def pytest_unconfigure():\n    shutil.rmtree('../out')\n"
    test = "import os\nfrom shop import cart\ndef test_out():\n    assert cart.count(os.listdir('../out')) == 0\n"
    watch = watched(SHOP, {"conftest.py": conftest, "tests/test_out.py": test}, sweeps=True)
    watch.cycle()
    watch.save("shop/price.py", "cents + 0.5)\n\n", "0.5 + cents)\n\n")
    watch.until("swept")
    watch.save("shop/cart.py", "len(items)", "len([*items])")
    assert watch.cycle().state == "passed"


def test_a_call_that_only_looks_like_reading_the_clock_does_not_stop_it(watched):
    models = """
        import datetime, types
        func = types.SimpleNamespace(now=str)

        class Row:
            default, server_default = lambda: datetime.datetime.now(), func.now()
    """
    files = {"shapes.py": SHAPES, "test_shapes.py": TESTS + "    import models\n", "models.py": models}
    watch = watched(COUNTING, files)
    watch.cycle()
    assert loads_until_finished(watch, "shapes.py", "return [1]", "return [2]")[0] == 0
