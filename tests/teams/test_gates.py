"""Gates on coverage."""

import pytest
from teams.cases import LIBRARY, UNITTEST, affected, run
from throwaway import SHOP

AFFECTED, GATE = "--redfirst-affected", "--redfirst-fail-untested"
UNTESTED = ("shop/cart.py", "    return len(items)", "    if items is None:\n        return 0\n    return len(items)")


@pytest.mark.parametrize("workers", [[], ["-n2"]])
def test_pytest_covs_gate_judges_only_a_run_that_left_nothing_out(throwaway, workers):
    throwaway.plugins += ["pytest_cov", "xdist"]
    throwaway.write(SHOP, {".coveragerc": "[report]\nfail_under = 100\n"})
    assert "not applied" not in throwaway.pytest("--cov=shop", AFFECTED, *workers, status=0).output
    throwaway.edit(*UNTESTED)
    for option in (AFFECTED, AFFECTED, "--redfirst-shard=1/2"):
        assert "gate of 100% was not applied" in throwaway.pytest("--cov=shop", option, *workers, status=0).output
    throwaway.pytest("--cov=shop", *workers, status=1)


def test_an_untested_changed_line_fails_each_run_until_a_test_runs_it(recorded_shop):
    recorded_shop.edit(*UNTESTED)
    for _ in range(2):
        assert "shop/cart.py:6" in recorded_shop.pytest(AFFECTED, GATE, status=1).output
    recorded_shop.write(
        {"tests/test_none.py": "from shop import cart\ndef test_it():\n    assert cart.count(None) == 0\n"}
    )
    recorded_shop.pytest(AFFECTED, GATE, status=0)


def test_a_run_that_cannot_tell_says_so(recorded_shop):
    recorded_shop.edit(*UNTESTED)
    assert "was not applied" in recorded_shop.pytest(GATE, "tests/test_price.py", status=0).output


def test_with_no_record_the_changed_lines_come_from_git(throwaway):
    throwaway.write(SHOP).commit()
    throwaway.edit(*UNTESTED)
    throwaway.pytest(GATE, status=1)


def test_under_unittest(throwaway):
    run(throwaway.write(LIBRARY), UNITTEST)
    throwaway.edit(*UNTESTED)
    assert "shop/cart.py:6" in affected(throwaway, UNITTEST, "--fail-untested", status=1).output
