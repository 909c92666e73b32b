import json
import sys

import pytest
from teams.cases import LIBRARY, UNITTEST, affected, run
from throwaway import BREAK_ROUNDING
from watch.watching import Watch

HEAD = "import unittest\nfrom shop import price\nfrom tests.logged import Logged, log\n"
HALF_UP = "tests/test_price.py::Price::test_rounds_half_up"


@pytest.fixture
def library(throwaway):
    throwaway.write(LIBRARY)
    (throwaway.root / "pytest.ini").unlink()
    return throwaway


def with_tests(project, text, name="tests/test_more.py"):
    project.write({name: text})
    project.write({name: HEAD + (project.root / name).read_text()})


def test_it_orders_selects_triages_and_proves(library):
    assert run(library, UNITTEST).ran == ["test_count", "test_total", "test_label", "test_rounds_half_up"]
    assert affected(library, UNITTEST).ran == []
    library.edit(*BREAK_ROUNDING)
    assert set(library.json("order", "--affected")["order"]) == {HALF_UP, "tests/test_cart.py::Cart::test_total"}
    done = run(library, UNITTEST, "--prove", status=1)
    assert done.ran[0] == "test_rounds_half_up"
    assert done.output.index(f"s: {HALF_UP}") < done.output.index("Ran 4 tests")
    [cause] = library.causes()
    assert (cause["read_first"], cause["suspects"][0]) == (HALF_UP, "shop/price.py::rounded")
    assert cause["proof"]["verdict"] == "proven"
    assert library.json("why", "tests.test_price.Price.test_rounds_half_up")["test"] == HALF_UP
    library.edit(BREAK_ROUNDING[0], BREAK_ROUNDING[2], BREAK_ROUNDING[1])
    assert sorted(affected(library, UNITTEST).ran) == ["test_rounds_half_up", "test_total"]


def test_a_new_file_or_method_runs_and_nothing_else(library):
    run(library, UNITTEST)
    with_tests(library, "class More(Logged, unittest.TestCase):\n    def test_new(self):\n        pass\n")
    library.write({"notes.txt": "A file that nothing opens."})
    assert affected(library, UNITTEST).ran == ["test_new"]
    library.edit("tests/test_more.py", "        pass\n", "        pass\n    def test_newer(self):\n        pass\n")
    assert "test_newer" in (ran := affected(library, UNITTEST).ran)
    assert "test_count" not in ran


@pytest.mark.parametrize(
    "addition",
    [
        "\ndef setUpModule():\n    raise ValueError\n",
        "\n    @classmethod\n    def setUpClass(cls):\n        raise ValueError\n",
        "\n    def tearDown(self):\n        raise ValueError\n",
        "\nPrice.test_label = unittest.expectedFailure(Price.test_label)\n",
    ],
)
def test_what_unittest_itself_reads_of_a_class_or_a_module_is_an_input(library, addition):
    run(library, UNITTEST)
    file = library.root / "tests/test_price.py"
    library.write({"tests/test_price.py": file.read_text() + addition})
    assert "test_count" not in affected(library, UNITTEST, status=1).ran


def test_shared_set_up_counts_for_each_of_its_tests_and_its_failure_is_one_cause(library):
    with_tests(
        library,
        """
        def setUpModule():
            log("module")

        class Shared(Logged, unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.refund = price.rounded(-1.5)

            def test_one(self):
                self.assertEqual(self.refund, -2)

            def test_two(self):
                self.assertEqual(self.refund, -2)
        """,
    )
    run(library, UNITTEST)
    library.edit("shop/price.py", "-cents + 0.5", "0.5 - cents")
    assert sorted(affected(library, UNITTEST).ran) == ["module", "test_one", "test_two"]
    library.edit("shop/price.py", "0.5 - cents", "None")
    assert affected(library, UNITTEST, status=1).ran == ["module"]
    [cause] = library.causes()
    assert (len(cause["tests"]), cause["suspects"]) == (2, ["shop/price.py::rounded"])


def test_subtests_skips_expected_failures_and_tear_downs_end_as_under_plain_unittest(library):
    with_tests(
        library,
        """
        class Kinds(unittest.TestCase):
            def test_subtests(self):
                for n in (1, 2):
                    with self.subTest(n=n):
                        self.assertEqual(n, 1)

            @unittest.skip("no")
            def test_skipped(self):
                pass

            @unittest.expectedFailure
            def test_expected(self):
                self.fail()

            def test_with_a_suite_of_its_own(self):
                inner = unittest.TestSuite([Kinds("test_subtests")]).run(unittest.TestResult())
                self.assertEqual(len(inner.failures), 1)

        class Torn(unittest.TestCase):
            @classmethod
            def tearDownClass(cls):
                raise ValueError("torn")

            def test_last(self):
                pass
        """,
    )
    done = run(library, UNITTEST, status=1)
    assert "FAILED (failures=1, errors=1, skipped=1, expected failures=1)" in done.output
    failing = {test.rpartition("::")[2] for cause in library.causes() for test in cause["tests"]}
    assert failing == {"test_subtests", "test_last"}


def test_load_tests_gives_doctests_its_own_order_and_its_own_kind_of_suite(library):
    library.edit("shop/cart.py", "def count(items):", 'def count(items):\n    """\n    >>> count([7])\n    1\n    """')
    with_tests(
        library,
        "import doctest\nfrom shop import cart\n"
        "def load_tests(loader, tests, pattern):\n    return doctest.DocTestSuite(cart)\n",
        "tests/test_docs.py",
    )
    with_tests(
        library,
        """
        class Steps(Logged, unittest.TestCase):
            def test_z_first(self):
                pass

            def test_a_second(self):
                price.rounded(-1)

        class Served(unittest.TestSuite):
            def run(self, result):
                log("up")
                super().run(result)
                log("down")

        def load_tests(loader, tests, pattern):
            return Served(map(Steps, ["test_z_first", "test_a_second"]))
        """,
    )
    run(library, UNITTEST)
    library.edit("shop/price.py", "-cents + 0.5", "0.5 - cents")
    assert affected(library, UNITTEST).ran == ["up", "test_z_first", "test_a_second", "down"]
    library.edit("shop/cart.py", "    1\n", "    2\n")
    affected(library, UNITTEST, status=1)
    assert library.causes()[0]["tests"] == ["tests/test_docs.py::shop.cart.count"]


def test_a_module_that_does_not_load_is_triaged_and_proven(library):
    run(library, UNITTEST)
    library.edit("shop/cart.py", "import label,", "import lable,")
    done = affected(library, UNITTEST, "--prove", status=1)
    assert "did not finish" in done.output
    [cause] = library.causes()
    assert (cause["read_first"], cause["proof"]["verdict"]) == ("tests/test_cart.py", "proven")


@pytest.mark.parametrize("options", [[], ["--fail-fast"]])
def test_a_failure_that_only_our_order_causes_leaves_the_run_green(library, options):
    with_tests(
        library,
        """
        import os

        class Needy(Logged, unittest.TestCase):
            def test_a_prepares(self):
                os.environ["READY"] = "yes"

            def test_b_needs(self):
                price.rounded(-1)
                self.assertIn("READY", os.environ)
        """,
    )
    run(library, UNITTEST)
    library.edit("shop/price.py", "-cents + 0.5", "0.5 - cents")
    assert "it needs tests/test_more.py::Needy::test_a_prepares" in run(library, UNITTEST, *options).output


def test_labels_and_patterns_clear_nothing_that_they_did_not_run(library):
    run(library, UNITTEST)
    library.edit(*BREAK_ROUNDING)
    assert affected(library, [*UNITTEST, "tests.test_price.Price.test_label"]).ran == []
    assert affected(library, [*UNITTEST, "-k", "count"]).ran == []
    assert sorted(affected(library, UNITTEST, status=1).ran) == ["test_rounds_half_up", "test_total"]


def test_shards_are_disjoint_and_complete_and_a_replay_is_exact(library):
    every = run(library, UNITTEST).ran
    assert sorted(name for k in (1, 2) for name in run(library, UNITTEST, f"--shard={k}/2").ran) == sorted(every)
    (library.root / "order.txt").write_text(f"{HALF_UP}\ntests/test_cart.py::Cart::test_count\n")
    log = library.root.with_name("log")
    log.write_text("")
    library.redfirst("replay", "order.txt")
    assert log.read_text().split() == ["test_rounds_half_up", "test_count"]


def test_an_interrupted_run_is_never_green(library):
    with_tests(
        library,
        "import os, signal\nclass Stop(unittest.TestCase):\n"
        "    def test_it(self):\n        os.kill(os.getpid(), signal.SIGINT)\n",
    )
    run(library, [*UNITTEST, "--catch"])
    assert library.json("triage")["ending"] == "interrupt"


def test_a_python_that_does_not_load_redfirst_runs_as_it_is(library):
    done = run(library, [sys.executable, "-E", "-m", "unittest"])
    assert (len(done.ran), "ran as it is" in done.output) == (4, True)


def test_under_coverage_and_beside_pytest_on_one_store(library):
    run(library, [sys.executable, "-m", "coverage", "run", "-m", "unittest"])
    assert "price.py" in library.run(sys.executable, "-m", "coverage", "report").stdout
    library.pytest(status=0)
    assert affected(library, UNITTEST).ran == []


def test_watch_runs_the_affected_tests_proves_and_sweeps(library):
    run(library, UNITTEST)
    watch = Watch(library.root, library.env, "--", *UNITTEST)
    try:
        assert watch.cycle().tests == 0
        assert watch.until("swept")[-1]["tests"] == 4
        watch.save(*BREAK_ROUNDING)
        cycle = watch.cycle()
        assert (cycle.state, cycle.tests, HALF_UP in cycle.failures) == ("failed", 2, True), json.dumps(cycle.events)
        watch.said("proven")
    finally:
        watch.close()
