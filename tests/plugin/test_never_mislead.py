"""No false red, no false green, and the new failure first."""

import pytest
from throwaway import BREAK_ROUNDING, BYSTANDERS

STOCK = "ITEMS = []\ndef add(item):\n    ITEMS.append(item)\ndef size():\n    return len(ITEMS)\n"
DEPENDENT = {
    "polluted": (
        "def test_one():\n    assert stock.size() == 0\ndef test_two():\n    stock.add(1)",
        ("append(item)", "extend([item])"),
        "test_one",
        "test_two",
    ),
    "needs": (
        "def test_one():\n    stock.add(1)\ndef test_two():\n    assert stock.size() == 1",
        ("len(ITEMS)", "len(list(ITEMS))"),
        "test_two",
        "test_one",
    ),
}


@pytest.mark.parametrize("xdist", [(), ("-n2", "--dist=loadfile")], ids=["one process", "xdist"])
@pytest.mark.parametrize(("tests", "edit", "victim", "other"), DEPENDENT.values(), ids=DEPENDENT)
def test_a_failure_that_our_order_caused_is_named_and_not_repeated(throwaway, tests, edit, victim, other, xdist):
    throwaway.plugins += ["xdist"] if xdist else []
    throwaway.write(BYSTANDERS, {"stock.py": STOCK, "test_stock.py": f"import stock\n{tests}"}).pytest(status=0)
    throwaway.edit("stock.py", *edit)
    assert "another worker" not in throwaway.pytest(*xdist, status=0).output
    (cause,) = throwaway.causes()
    assert (cause["basis"], cause["suspects"]) == ("order", [])
    assert (cause["tests"], cause["other_tests"]) == ([f"test_stock.py::{victim}"], [f"test_stock.py::{other}"])
    throwaway.edit("stock.py", *reversed(edit))
    throwaway.pytest(*xdist, status=0)


def test_a_needed_test_on_another_worker_is_put_down_to_xdist(throwaway):
    one, two = "import stock\ndef test_one(): stock.add(1)", "import stock\ndef test_two(): assert stock.size() == 1"
    throwaway.write({"stock.py": STOCK, "test_a.py": one, "test_b.py": two}).pytest(status=0)
    throwaway.plugins.append("xdist")
    output = throwaway.pytest("-n2", "--dist=loadfile", status=1).output
    assert "test_b.py::test_two needs test_a.py::test_one, which xdist gave to another worker" in output
    assert throwaway.plain("-n2", "--dist=loadfile").status == 1


def test_the_items_of_an_unknown_collector_stay_whole(throwaway):
    conftest = """
        import pytest, steps
        class Step(pytest.Item):
            def runtest(self):
                getattr(steps, self.name)()
        class Script(pytest.File):
            def collect(self):
                return [Step.from_parent(self, name=line) for line in self.path.read_text().split()]
        def pytest_collect_file(file_path, parent):
            if file_path.suffix == ".steps":
                return Script.from_parent(parent, path=file_path)
    """
    steps = "def fill():\n    return 1\ndef boil():\n    return 2\n"
    throwaway.write(BYSTANDERS, {"conftest.py": conftest, "steps.py": steps, "z.steps": "fill boil"}).pytest(status=0)
    throwaway.edit("steps.py", "2", "3")
    assert throwaway.pytest(status=0).order[:2] == ["fill", "boil"]


def test_a_new_failure_comes_before_known_ones_which_stand_until_they_pass(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    recorded_shop.pytest(status=1)
    recorded_shop.edit("shop/cart.py", "len(items)", "0")
    done = recorded_shop.pytest("-x", status=1)
    assert done.order == ["test_count"]
    assert "3 known failures" in done.output
    assert [(cause["new"], len(cause["tests"])) for cause in recorded_shop.causes()] == [(True, 1), (False, 3)]
    recorded_shop.pytest("-k", "label", status=0)
    assert recorded_shop.json("triage")["state"] == "failed"


def test_a_strict_xfail_that_passes_is_explained(recorded_shop):
    test = "import pytest\nfrom shop import cart\n@pytest.mark.xfail(strict=True)\n"
    recorded_shop.write({"tests/test_z.py": test + "def test_one(): assert cart.count([]) == 1"}).pytest(status=0)
    recorded_shop.edit("shop/cart.py", "len(items)", "len(items) or 1")
    assert "test_one" in recorded_shop.pytest(status=1).order[:2]
    assert recorded_shop.causes()[0]["suspects"] == ["shop/cart.py::count"]


UNFINISHED = {
    "collection": {"tests/test_bad.py": "import nothing_of_this_name"},
    "start-up": {"conftest.py": "raise ValueError"},
    "crash": {"tests/test_bad.py": "import os\ndef test_bad(): os._exit(3)"},
    "interrupt": {"tests/test_bad.py": "def test_bad(): raise KeyboardInterrupt"},
}


@pytest.mark.parametrize("ending", UNFINISHED)
def test_a_run_that_did_not_finish_never_reads_as_green(recorded_shop, ending):
    assert recorded_shop.write(UNFINISHED[ending]).plain("--redfirst").status
    found = recorded_shop.json("triage")
    assert (found["state"], found["ending"]) == ("incomplete", ending)
    for form in ("text", "markdown"):
        assert "did not finish" in recorded_shop.redfirst("triage", "--format", form).output


def test_a_literal_that_changed_like_a_constant_is_its_own_suspect(throwaway):
    """javac copies constants into the code that uses them, and Python does not."""
    code = "SIZES = [\n    10\n]\ndef limit():\n    return (\n    10\n)\n"
    throwaway.write({"m.py": code, "test_m.py": "import m\ndef test_limit(): assert m.limit() == 10"}).pytest(status=0)
    throwaway.edit("m.py", "10", "20")
    throwaway.pytest(status=1)
    assert throwaway.causes()[0]["suspects"] == ["m.py::limit"]


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_data_files_suspect_is_at_its_edited_line(throwaway, is_tracked):
    test = "def test_it():\n    assert 'Keep off' in open('sign.html').read()\n"
    throwaway.write({"sign.html": "<p>\n" * 9 + "Keep off\n", "tests/test_sign.py": test})
    if is_tracked:
        throwaway.commit()
    throwaway.pytest(status=0)
    throwaway.edit("sign.html", "Keep off", "Come in")
    output = throwaway.pytest(status=1).output
    assert "sign.html:10" in output
    assert ("+Come in" in output) == is_tracked
    assert "sign.html:10: suspect" in throwaway.redfirst("triage", "--format=brief").output


def test_a_new_test_is_not_called_unlinked(recorded_shop):
    recorded_shop.write({"tests/test_new.py": "import os\nclass TestIt:\n    def test_it(self):\n        assert os\n"})
    assert "linked to no test" not in recorded_shop.pytest(status=0).output


def test_a_half_finished_rename_is_put_down_to_the_file_that_lost_the_name(throwaway):
    users = {f"{name}.py": "from tools import dig\ndef work():\n    return dig()\n" for name in ("beds", "wells")}
    tests = {
        f"tests/test_{name}": f"import {name[:-3]}\ndef test_it():\n    assert {name[:-3]}.work()\n" for name in users
    }
    throwaway.write({"tools.py": "def dig():\n    return 1\n"}, users, tests).pytest(status=0)
    for name in ("tools.py", "beds.py"):
        throwaway.edit(name, "dig", "delve")
    throwaway.pytest(status=2)
    assert throwaway.causes()[0]["suspects"][0] == "tools.py::dig"


def test_source_that_was_read_as_text_is_a_suspect_only_where_no_code_explains_the_failure(throwaway):
    """FastAPI reads the source of each endpoint that it calls."""
    view = "import inspect, limits\ndef view(size):\n    inspect.getsource(view)\n    assert size < limits.most()\n"
    tests = """
        import limits, views
        def test_view(): views.view(5)
        def test_limit(): assert limits.most()
        def test_style(): assert "TODO" not in open("views.py").read()
        """
    throwaway.write({"views.py": view, "limits.py": "def most():\n    return 9\n", "test_it.py": tests})
    throwaway.pytest("test_it.py", status=0)
    throwaway.write({"views.py": view + "# A remark.\n"}).edit("limits.py", "9", "3")
    throwaway.pytest("test_it.py", status=1)
    assert [cause["suspects"][0] for cause in throwaway.causes()] == ["limits.py::most"]
    throwaway.edit("limits.py", "3", "9")
    throwaway.edit("views.py", "A remark", "TODO")
    throwaway.pytest("test_it.py", status=1)
    assert [cause["suspects"] for cause in throwaway.causes()] == [["views.py"]]


def test_a_function_is_not_both_changed_and_unchanged(throwaway):
    test = "import m\ndef test_it(): assert m.half(4) == 2\n"
    files = {"m.py": "def half(n):\n    return n // 2\n", "test_old.py": test, "test_other.py": test}
    throwaway.write(files).pytest("test_old.py", status=0)
    throwaway.edit("m.py", "// 2", "// 0")
    throwaway.pytest("test_old.py", status=1)
    throwaway.pytest("test_old.py", "test_other.py", status=1)
    brief = throwaway.redfirst("triage", "--format=brief").output
    assert (brief.count("half, changed"), "unchanged" in brief) == (2, False), brief


def test_the_list_of_all_variables_is_a_poor_suspect(throwaway):
    tests = """
        import os, m
        def test_listing(): assert dict(os.environ) and m.half(4) == 2
        def test_zero(): assert m.half(0) == 0
        """
    throwaway.write({"m.py": "def half(n):\n    return n // 2\n", "test_it.py": tests}).pytest("test_it.py", status=0)
    throwaway.edit("m.py", "// 2", "// 3")
    throwaway.env["SET_IN_THIS_TERMINAL"] = "1"
    throwaway.pytest("test_it.py", status=1)
    assert throwaway.causes()[0]["suspects"] == ["m.py::half"]


def test_the_test_to_read_stays_the_same_while_its_cause_stands(throwaway):
    tests = "import m\ndef test_a(): assert m.half(4) == 2\ndef test_half(): assert m.half(6) == 3\n"
    throwaway.write({"m.py": "def half(n):\n    return n // 2\n", "test_it.py": tests}).pytest("test_it.py", status=0)
    throwaway.edit("m.py", "// 2", "// 5")
    throwaway.pytest("test_it.py", "--redfirst-order=untreated", status=1)
    [first] = throwaway.causes()
    throwaway.pytest("test_it.py::test_half", "test_it.py::test_a", "--redfirst-order=untreated", status=1)
    assert [cause["read_first"] for cause in throwaway.causes()] == [first["read_first"]]
