"""--affected runs what a change can reach, and says what it left out."""

import pytest
from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP, Project

AFFECTED = "--redfirst-affected"
BROKEN = {"test_receipt", "test_total", "test_rounds_half_up"}


def test_an_edit_its_undoing_and_no_edit(throwaway):
    assert "no record" in throwaway.write(SHOP, BYSTANDERS).pytest(AFFECTED, status=0).output
    done = throwaway.pytest(AFFECTED, status=0)
    assert not done.ids
    assert "left out 14 tests" in done.output
    throwaway.edit("shop/price.py", "return int(cents + 0.5)", "return int(0.5 + cents)")
    preview = throwaway.json("order", "--affected")["order"]
    done = throwaway.pytest(AFFECTED, status=0)
    assert set(done.order) == BROKEN
    assert sorted(done.ids) == sorted(preview)
    throwaway.edit("shop/price.py", "return int(0.5 + cents)", "return int(cents + 0.5)")
    assert not throwaway.pytest(AFFECTED, status=0).ids


def test_failing_and_new_tests_run_also_under_xdist(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    recorded_shop.pytest(AFFECTED, status=1)
    recorded_shop.write({"tests/test_new.py": "def test_new(): pass"})
    recorded_shop.plugins.append("xdist")
    assert "3 failed, 1 passed" in recorded_shop.pytest(AFFECTED, "-n2", status=1).output


def test_a_file_that_is_not_needed_is_not_imported(throwaway):
    noisy = {"tests/test_noisy.py": "class Noisy:\n    said = print('imported')\ndef test_quiet(): pass"}
    assert "imported" in throwaway.write(SHOP, noisy).pytest("-s", status=0).output
    throwaway.edit(*BREAK_ROUNDING)
    assert "imported" not in throwaway.pytest(AFFECTED, "-s", status=1).output


def test_tests_that_the_same_filter_deselects_do_not_make_their_file_needed(throwaway):
    tests = "class Noisy:\n    said = print('imported')\ndef test_quiet(): pass\ndef test_slow(): assert False"
    throwaway.write(SHOP, {"tests/test_noisy.py": tests}).pytest("-k", "not slow", status=0)
    assert "imported" not in throwaway.pytest(AFFECTED, "-s", "-k", "not slow", status=0).output
    assert "1 failed" in throwaway.pytest(AFFECTED, status=1).output


def test_an_edit_that_breaks_an_import_is_not_passed_over(recorded_shop):
    recorded_shop.edit("shop/cart.py", "def count", "import nothing_of_this_name\n\ndef count")
    recorded_shop.pytest(AFFECTED, status=2)


def test_a_failure_of_a_test_that_was_left_out_counts_as_a_miss_and_the_edits_since_are_known(throwaway, tmp_path):
    flag = tmp_path / "flag of another service"
    test = f"import os\ndef test_mode():\n    assert not os.path.exists({str(flag)!r})"
    throwaway.write(SHOP, {"tests/test_mode.py": test}).pytest(status=0)
    throwaway.edit("shop/price.py", "int(cents + 0.5)", "int(0.5 + cents)")
    flag.touch()
    throwaway.pytest(AFFECTED, status=0)
    output = throwaway.pytest(status=1).output
    assert "--affected would have missed 1 new failure: tests/test_mode.py" in output
    assert throwaway.causes()[0]["suspects"] == ["shop/price.py::rounded"]
    counts = throwaway.json("triage")["affected"]
    assert (counts["failures_checked"], counts["failures_missed"]) == (1, 1)


SUBTLE = {
    "m.py": """
        '''Usage: tool'''
        import os
        from lib import COMMANDS, ROUTES, command, route

        def usage():
            return __doc__

        def separator(is_odd):
            if is_odd:
                return "odd"
            return os.sep

        def number(is_odd):
            if is_odd:
                print(1)
            return 2

        @route("/items/new")
        def new_item(): pass

        @route("/items/")
        def any_item(): pass

        def first_match(path):
            return next(view.__name__ for start, view in ROUTES if path.startswith(start))
    """,
    "commands.py": 'from lib import command\n@command\ndef build():\n    """Builds it."""',
    "lib.py": """
        import inspect
        ROUTES, COMMANDS = [], {}
        def route(start):
            return lambda view: ROUTES.append((start, view))
        def command(function):
            COMMANDS[function.__name__] = inspect.getdoc(function)
    """,
    "names.py": "__all__ = ['ONE', 'TWO']\nONE, TWO = 1, 2",
    "cases/a.txt": "good",
    "tests/base.py": "class Base:\n    def test_base(self): pass\n",
    "tests/test_good.py": "from base import Base\nclass TestGood(Base):\n    is_good = True",
    "tests/test_worse.py": "from base import Base\nclass TestWorse(Base):\n    is_good = False",
    "tests/test_cases.py": """
        import pathlib, pytest
        @pytest.mark.parametrize("case", sorted(pathlib.Path("cases").iterdir()), ids=str)
        def test_case(case):
            assert case.read_text() == "good"
    """,
    "tests/test_m.py": """
        import commands, lib, m
        from names import *
        def test_usage(): assert m.usage() == "Usage: tool"
        def test_separator(): assert m.separator(False)
        def test_number(): assert m.number(False) == 2
        def test_route(): assert m.first_match("/items/new") == "new_item"
        def test_help(): assert lib.COMMANDS["build"] == "Builds it."
        def test_star(): assert TWO == 2
    """,
}
NEW_ITEM, ANY_ITEM = '@route("/items/new")\ndef new_item(): pass', '@route("/items/")\ndef any_item(): pass'
# The test that fails, and the edit.
SUBTLE_EDITS = {
    "test_usage": ("m.py", "Usage", "Use"),
    "test_separator": ("m.py", 'return "odd"', "import os"),
    "test_number": ("m.py", "print(1)", "yield 1"),
    "test_route": ("m.py", f"{NEW_ITEM}\n\n{ANY_ITEM}", f"{ANY_ITEM}\n\n{NEW_ITEM}"),
    "test_help": ("commands.py", "Builds", "Makes"),
    "test_star": ("names.py", ", 'TWO'", ""),
    "TestWorse::test_new": ("tests/base.py", "pass\n", "pass\n    def test_new(self): assert self.is_good"),
    "test_case[cases/b.txt]": ("cases/b.txt", None, "bad"),
}


@pytest.fixture(scope="module")
def subtle(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("subtle")).write(SUBTLE)
    project.pytest(status=0)
    return project


@pytest.mark.parametrize("test", SUBTLE_EDITS)
def test_an_edit_to_no_line_that_the_test_ran_still_selects_it(subtle, tmp_path, test):
    project, (path, old, new) = subtle.copy(tmp_path / "copy"), SUBTLE_EDITS[test]
    project.edit(path, old, new) if old else project.write({path: new})
    done = project.pytest(AFFECTED, "--redfirst-order-check=0", status=1)
    assert [name.partition("::")[2] for name, outcome in done.outcomes.items() if outcome == "FAILED"] == [test]


def test_new_helpers_and_namesakes_of_a_caller_select_nothing_more(throwaway):
    source = """
        class Form:
            def get(self): return 1

        class Settings:
            def load(self, values):
                if not hasattr(self, "value"):
                    self.value = values.get("key")
                return self.value

        def price(is_rare):
            if is_rare:
                return 1
            return 2
    """
    tests = """
        import m
        def test_form(): assert m.Form().get()
        def test_settings(): assert m.Settings().load({"key": 1})
        def test_rare(): assert m.price(True) == 1
        def test_usual(): assert m.price(False) == 2
    """
    throwaway.write({"m.py": source, "tests/test_m.py": tests}).pytest(status=0)
    throwaway.edit("m.py", "(self): return 1", "(self): return 2")
    throwaway.edit("m.py", "        return 1", "        return RARE")
    throwaway.edit("m.py", "def price", "RARE = 3\n\ndef price")
    assert "1 failed, 1 passed" in throwaway.pytest(AFFECTED, status=1).output


def test_a_module_that_a_test_imports_keeps_what_it_called_and_not_what_it_named(throwaway):
    views = "def home(): return 1\ndef about(): return 2\ndef limit(): return 3"
    urls = "import views\nROUTES = {'/': views.home, '/about': views.about}\nLIMIT = views.limit()"
    tests = """
        import importlib
        def urls(): return importlib.import_module("urls")
        def test_home(): assert urls().ROUTES["/"]()
        def test_about(): assert urls().ROUTES["/about"]()
        def test_limit(): assert urls().LIMIT == 3
    """
    throwaway.write({"views.py": views, "urls.py": urls, "tests/test_site.py": tests}).pytest(status=0)
    throwaway.edit("views.py", "return 1", "return 4")
    assert "1 passed, 2 deselected" in throwaway.pytest(AFFECTED, status=0).output
    throwaway.edit("views.py", "return 3", "return 5")
    assert "test_limit" in throwaway.pytest(AFFECTED, status=1).output


def test_early_tests_do_not_wait_for_the_values_and_the_rest_are_still_selected_by_them(throwaway):
    limits = "LOW, HIGH = 1, 9\nSPAN = HIGH - LOW\ndef low():\n    return LOW\n"
    files = {
        "limits.py": limits,
        "tests/test_low.py": "import limits\ndef test_low():\n    assert limits.low() == 1\n",
        "tests/test_span.py": "import limits\ndef test_span():\n    assert limits.SPAN == 8\n",
    }
    throwaway.write(SHOP, files).pytest(status=0)
    throwaway.edit("limits.py", "1, 9", "1, 10")
    done = throwaway.pytest("--redfirst-affected", "--redfirst-early", "--redfirst-order-check=0", status=1)
    assert "likeliest tests before collecting the rest" in done.output
    assert done.outcomes["tests/test_span.py::test_span"] == "FAILED"
    assert set(done.order) <= {"test_low", "test_span"}
    assert f"left out {8 - len(done.order)} tests" in done.output
    throwaway.edit("limits.py", "1, 10", "2, 10")
    done = throwaway.pytest("--redfirst-affected", "--redfirst-order-check=0", status=1)
    assert {name.rpartition("::")[2]: outcome for name, outcome in done.outcomes.items()} == {
        "test_low": "FAILED",
        "test_span": "PASSED",
    }


def test_an_edit_that_was_undone_does_not_lead_the_order_after_the_next_one(throwaway):
    throwaway.write(SHOP).pytest(status=0)
    throwaway.edit("shop/cart.py", "len(items)", "len([*items])")
    throwaway.pytest("--redfirst-affected", status=0)
    throwaway.write(SHOP)
    assert throwaway.pytest("--redfirst-affected", status=0).order == []
    throwaway.edit("shop/price.py", "cents + 0.5)\n\n", "0.5 + cents)\n\n")
    assert throwaway.pytest("--redfirst-affected", status=0).order[3:] == ["test_count"]
