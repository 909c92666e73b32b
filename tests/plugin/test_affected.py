"""--affected runs what a change can reach, and says what it left out."""

from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP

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


def test_an_edit_that_breaks_an_import_is_not_passed_over(recorded_shop):
    recorded_shop.edit("shop/cart.py", "def count", "import nothing_of_this_name\n\ndef count")
    recorded_shop.pytest(AFFECTED, status=2)


def test_a_full_run_counts_what_selection_would_have_missed(throwaway):
    test = "import os\ndef test_mode():\n    assert 'MODE' not in os.environ"
    throwaway.write(SHOP, {"tests/test_mode.py": test}).pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.env["MODE"] = "1"
    assert "--affected would have missed 1 new failure: tests/test_mode.py" in throwaway.pytest(status=1).output
    counts = throwaway.json("triage")["affected"]
    assert (counts["failures_checked"], counts["failures_missed"]) == (4, 1)
