import tomllib

import pytest
from throwaway import BREAK_ROUNDING, SHOP

WORK = {"work.py": "def step():\n    return 1\n"}
TOUCH = ("work.py", "return 1", "return 2 - 1")


def reordered(project, *arguments):
    """Record, touch `work.step`, and run again."""
    project.pytest(*arguments, status=0)
    project.edit(*TOUCH)
    return project.pytest(*arguments, status=0)


def test_pytest_order_is_a_hard_constraint(throwaway):
    tests = """
        import pytest, work
        @pytest.mark.order(-1)
        def test_last(): work.step()
        def test_free(): pass
        @pytest.mark.order(after="test_early")
        def test_late(): work.step()
        def test_early(): pass
        @pytest.mark.order(1)
        def test_second(): work.step()
        @pytest.mark.order(0)
        def test_first(): pass
    """
    throwaway.write(WORK, {"test_it.py": tests}).plugins.append("pytest_order")
    done = reordered(throwaway)
    assert done.order == ["test_first", "test_second", "test_early", "test_late", "test_free", "test_last"]
    assert "redfirst: keeping the order declared with pytest-order" in done.notices


def test_dependencies_run_first_so_nothing_is_skipped(throwaway):
    tests = """
        import pytest, work
        def test_free(): pass
        @pytest.mark.dependency(name="made")
        def test_make(): pass
        @pytest.mark.dependency(depends=["made"])
        def test_use(): pass
        @pytest.mark.dependency(depends=["test_use"])
        def test_drop(): work.step()
    """
    throwaway.write(WORK, {"test_it.py": tests}).plugins.append("dependency")
    done = reordered(throwaway)
    assert done.order == ["test_make", "test_use", "test_drop", "test_free"]
    assert set(done.outcomes.values()) == {"PASSED"}


def test_django_keeps_its_database_tiers(throwaway):
    tests = """
        import pytest, work
        from django.test import TestCase
        def test_plain(): work.step()
        @pytest.mark.django_db(transaction=True)
        def test_flushing(): work.step()
        class Inside(TestCase):
            def test_case(self): pass
        def test_inside(db): work.step()
    """
    settings = "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}"
    throwaway.write(WORK, {"test_it.py": tests, "site_settings.py": settings}).plugins.append("django")
    order = reordered(throwaway, "--ds=site_settings").order
    assert order.index("test_flushing") > max(order.index("test_inside"), order.index("test_case"))
    assert order.index("test_plain") < order.index("test_case"), "a test with no database need not wait"


@pytest.mark.parametrize("order", ["smart", "random", "method-addtl"])
def test_shared_fixtures_are_not_rebuilt_again_and_again(throwaway, order):
    conftest = """
        import time, pytest
        @pytest.fixture(scope="session", params=["a", "b"])
        def engine(request):
            print("\\nbuilt engine")
        @pytest.fixture(scope="module")
        def slow():
            print("\\nbuilt slow")
            time.sleep(0.1)
        @pytest.fixture(scope="class")
        def cheap():
            print("\\nbuilt cheap")
    """
    body = "@pytest.mark.parametrize('n', range(8))\n{0}def test_it({1}, n):\n{0}    n % 2 and work.step()\n"
    head = "import pytest, work\n"
    files = {f"test_{name}{n}.py": head + body.format("", name) for name in ("engine", "slow") for n in range(2)}
    files["test_cheap.py"] = head + "class TestIt:\n    " + body.format("    ", "self, cheap")
    throwaway.write(WORK, files, {"conftest.py": conftest})
    output = reordered(throwaway, "-s", f"--redfirst-order={order}").output
    assert (output.count("built engine"), output.count("built slow")) == (2, 2)
    assert 1 <= output.count("built cheap") <= 3


@pytest.mark.parametrize(
    ("flag", "notice", "first"),
    [
        ("--sw", "--sw decides the order", "test_count"),
        ("--ff", "--ff decides which tests come first", "test_refund"),
        ("-prandomly", "redfirst decides the order; pytest-randomly", "test_refund"),
    ],
)
def test_one_line_says_who_decided(recorded_shop, flag, notice, first):
    recorded_shop.edit("shop/price.py", "-int(-cents + 0.5)", "-int(0.5 - cents)")
    done = recorded_shop.pytest(flag, status=0)
    assert sum(notice in line for line in done.notices) == 1
    assert done.order[0] == first


@pytest.mark.parametrize("how", ["marker", "setting"])
def test_a_kept_order_moves_as_one(throwaway, how):
    mark = "pytestmark = pytest.mark.redfirst_keep_order" if how == "marker" else ""
    story = f"import pytest, work\n{mark}\ndef test_one(): pass\ndef test_two(): pass\ndef test_three(): work.step()"
    setting = {"redfirst.toml": 'keep-order = ["test_story.py"]'} if how == "setting" else {}
    throwaway.write(WORK, setting, {"test_a.py": "def test_free(): pass", "test_story.py": story})
    assert reordered(throwaway, "--strict-markers").order == ["test_one", "test_two", "test_three", "test_free"]


def around(first, last):
    others = "".join(f"def test_other_{n}(): pass\n" for n in range(4))
    return {"test_it.py": f"import work\nstate = []\n{first}\n{others}{last}\n"}


def test_recheck_finds_and_pins_a_polluter(throwaway):
    victim = "import json\ndef test_victim(): assert not hasattr(json, 'mark')"
    throwaway.write(WORK, around(victim, "def test_polluter(): json.mark = work.step()"))
    throwaway.pytest(status=0)
    throwaway.edit(*TOUCH)
    assert "no change is linked to it: redfirst recheck" in throwaway.pytest("--redfirst-order-check=0").output
    (found,) = throwaway.json("recheck", "--pin", "--repeats=2")["rechecks"]
    assert (found["verdict"], found["polluted_by"]) == ("order-dependent", ["test_it.py::test_polluter"])
    pins = tomllib.loads((throwaway.root / "redfirst-pins.toml").read_text())
    assert pins == {"pin": [{"first": "test_it.py::test_victim", "then": "test_it.py::test_polluter"}]}
    throwaway.pytest(status=0)
    throwaway.edit("work.py", "2 - 1", "3 - 2")
    assert throwaway.pytest(status=0).order[:2] == ["test_victim", "test_polluter"]


def test_recheck_finds_the_test_that_is_needed(throwaway):
    throwaway.write(WORK, around("def test_setter(): state.append(1)", "def test_needy(): assert work.step() in state"))
    throwaway.pytest(status=0)
    throwaway.edit(*TOUCH)
    throwaway.pytest("--redfirst-order-check=0", status=1)
    output = throwaway.redfirst("recheck", "--pin", "--repeats=2").output
    assert "test_it.py::test_needy: order-dependent" in output
    assert "needs                     test_it.py::test_setter" in output
    assert throwaway.pytest(status=0).order[:2] == ["test_setter", "test_needy"]


def test_recheck_tells_real_from_flaky(throwaway):
    flaky = "def test_flaky():\n    with open('tries', 'a') as f:\n        assert f.write('x') and f.tell() % 2"
    throwaway.write(SHOP, {"tests/test_z.py": flaky}).pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.pytest(status=1)
    before = throwaway.store.read_bytes()
    assert [found["verdict"] for found in throwaway.json("recheck", "--repeats=2")["rechecks"]] == ["real", "flaky"]
    assert throwaway.store.read_bytes() == before


@pytest.mark.parametrize(
    ("outcomes", "edits"), [("pfpf", "--e-"), ("pfpfpf", "-eeeee")], ids=["unexplained", "relapses"]
)
def test_a_flaky_test_that_reaches_changes_does_not_hold_the_front(throwaway, outcomes, edits):
    flaky = "import os, work\ndef test_flaky():\n    assert work.step() and os.environ['NOW'] == 'p'"
    throwaway.write(SHOP, WORK, {"tests/test_z.py": flaky})
    for outcome, edit in zip(outcomes, edits, strict=True):
        if edit == "e":
            throwaway.edit("work.py", "return ", "return 1 * ")
        throwaway.env["NOW"] = outcome
        throwaway.pytest(status=int(outcome == "f"))
    throwaway.edit(*BREAK_ROUNDING)
    assert throwaway.pytest(status=1).order[0] != "test_flaky"
