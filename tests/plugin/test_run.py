import sys

import pytest
from throwaway import BREAK_ROUNDING, SHOP

OWN_ORDER = ["test_count", "test_receipt", "test_total", "test_label", "test_refund", "test_rounds_half_up"]


def test_a_break_runs_first_and_is_named(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    done = recorded_shop.pytest(status=1)
    assert set(done.order[:3]) == {"test_rounds_half_up", "test_total", "test_receipt"}
    assert done.order[3:] == ["test_count", "test_label", "test_refund"]
    assert "redfirst: 1 function changed; 3 of 6 tests reach it and run first" in done.notices
    assert done.output.index("first failure after") < done.output.index("E    ") < done.output.index("test_label")
    assert "redfirst: 3 failures, 1 likely cause" in done.output
    assert (
        "read first  tests/test_price.py::test_rounds_half_up\n            AssertionError: assert 104 == 105"
        in done.output
    )
    assert "suspect     rounded  shop/price.py:5  (changed; run by 3 of 3 failing tests, 1 of 3 passing)" in done.output


def test_the_suspect_outlasts_reruns_and_later_edits(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    recorded_shop.pytest(status=1)
    recorded_shop.edit("shop/cart.py", "sum(items)", "sum(items, 0)")
    assert "1 function changed" in recorded_shop.pytest(status=1).notices[0]
    assert "no code changed" in recorded_shop.pytest(status=1).notices[0]
    assert [cause["suspects"] for cause in recorded_shop.causes()] == [["shop/price.py::rounded"]]


def test_two_faults_are_two_causes(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    recorded_shop.edit("shop/cart.py", "len(items)", "len(items) + 1")
    recorded_shop.pytest(status=1)
    found = {cause["suspects"][0]: len(cause["tests"]) for cause in recorded_shop.causes()}
    assert found == {"shop/price.py::rounded": 3, "shop/cart.py::count": 1}


def test_a_signature_that_no_longer_fits_is_the_suspect_though_it_never_starts(recorded_shop):
    recorded_shop.edit("shop/price.py", "def label(cents)", "def label(cents, currency)")
    recorded_shop.edit("shop/cart.py", "sum(items)", "sum(items, 0)")
    recorded_shop.pytest(status=1)
    assert [(cause["suspects"][0], len(cause["tests"])) for cause in recorded_shop.causes()] == [
        ("shop/price.py::label", 2)
    ]


def test_fold_keeps_one_traceback_and_every_summary_line(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    done = recorded_shop.pytest("--redfirst-fold", status=1)
    section = done.output.partition("= FAILURES =")[2].partition("short test summary")[0]
    assert "_ test_rounds_half_up _" in section
    assert "test_total" not in section
    assert done.output.count("\nFAILED ") == 3


def test_tests_that_x_did_not_reach_stay_pending(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    (first,) = recorded_shop.pytest("-x", status=1).ids
    pending = [test["name"] for test in recorded_shop.json("tests", "--pending")["tests"]]
    assert len(pending) == 2, "of the others, only these reach the edited line"
    assert first not in pending
    done = recorded_shop.pytest(status=1)
    assert sorted(done.ids[:2]) == pending
    assert done.ids.index(first) >= 2, "a known failure waits for the tests that may show a new one"
    assert set(done.order[:3]) == {"test_rounds_half_up", "test_total", "test_receipt"}


def test_a_deselected_test_keeps_an_old_change_to_itself(recorded_shop):
    recorded_shop.edit("shop/price.py", "int(cents + 0.5)", "int(0.5 + cents)")
    recorded_shop.pytest("-k", "not half_up", status=0)
    assert "no code changed" in recorded_shop.pytest("-k", "not half_up", status=0).notices[0]
    assert recorded_shop.pytest(status=0).order == [OWN_ORDER[-1], *OWN_ORDER[:-1]]


def test_new_and_edited_tests_come_first(recorded_shop):
    recorded_shop.edit("tests/test_price.py", "(-104.5) == -105", "(-1.5) == -2\n\ndef test_new():\n    pass")
    assert recorded_shop.pytest(status=0).order[:2] == ["test_refund", "test_new"]


def test_recording_is_skipped_only_when_all_is_on_record(throwaway):
    spy = "import os\ndef pytest_sessionstart(): print('recording', 'REDFIRST_CHILDREN' in os.environ)"
    throwaway.write(SHOP, {"conftest.py": spy})
    steps = [["tests/test_cart.py"], ["tests/test_cart.py"], [], []]
    assert ["recording True" in throwaway.pytest(*step).output for step in steps] == [True, False, True, False]
    assert throwaway.covering("rounded") == {"test_receipt", "test_total", "test_refund", "test_rounds_half_up"}
    throwaway.edit("shop/price.py", "def label", "# A comment.\ndef label")
    assert "recording True" in throwaway.pytest().output


@pytest.mark.parametrize("arguments", [[], ["--redfirst", "--no-redfirst"]])
def test_when_off_it_imports_nothing_heavy_and_writes_nothing(throwaway, arguments):
    check = "import sys\ndef test_light():\n    assert not {'pyroaring', 'sqlite3', 'redfirst.core'} & set(sys.modules)"
    done = throwaway.write({"test_light.py": check}).plain(*arguments)
    assert (done.status, done.notices) == (0, [])
    assert not throwaway.store.parent.exists()


@pytest.mark.parametrize("flag", ["--redfirst-readonly", "--collect-only", "--setup-only"])
def test_reading_orders_but_writes_nothing(recorded_shop, flag):
    before = recorded_shop.store.read_bytes()
    recorded_shop.edit("shop/price.py", "cents / 100", "cents * 0.01")
    output = recorded_shop.pytest(flag, status=0).output
    assert output.index("test_label") < output.index("test_count")
    assert recorded_shop.store.read_bytes() == before


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("--redfirst-order=best", "choose from smart, untreated, random, block-total"),
        ("--redfirst-shard=5/3", "K from 1 to N"),
        ("--redfirst-budget=0s", "a time above zero"),
    ],
)
def test_a_wrong_option_is_a_usage_error(throwaway, argument, expected):
    done = throwaway.write(SHOP).pytest(argument, status=4)
    assert expected in done.output
    assert not done.ids
    assert not throwaway.store.parent.exists()


def test_settings_choose_the_order_and_the_unit_that_moves(recorded_shop):
    recorded_shop.write({"pyproject.toml": '[tool.redfirst]\norder = "method-total"\nties = "original"'})
    assert recorded_shop.pytest().order[:3] == ["test_receipt", "test_total", "test_count"]
    recorded_shop.edit("shop/price.py", "-int(-cents + 0.5)", "-int(0.5 - cents)")
    done = recorded_shop.pytest("--redfirst-order=smart", "--redfirst-granularity=module")
    assert done.order == [*OWN_ORDER[3:], *OWN_ORDER[:3]]


def test_method_level_records_entries_only(throwaway):
    throwaway.write(SHOP).pytest("--redfirst-level=method", status=0)
    assert {index for blocks in throwaway.coverage().values() for _, index in blocks} == {0}
    throwaway.edit(*BREAK_ROUNDING)
    assert throwaway.pytest(status=1).order[-2:] == ["test_count", "test_label"]


def test_source_names_the_code_under_test(throwaway):
    throwaway.write(SHOP).pytest("--redfirst-source=shop/price.py", status=0)
    functions = {test["name"].rpartition("::")[2]: test["functions"] for test in throwaway.json("tests")["tests"]}
    assert (functions["test_count"], functions["test_receipt"]) == (0, 2)


def test_trouble_inside_costs_one_line(recorded_shop):
    recorded_shop.write({"conftest.py": "import redfirst.engine.run\nredfirst.engine.run.Run.order = None"})
    del recorded_shop.env["REDFIRST_DEBUG"]
    before = recorded_shop.coverage()
    done = recorded_shop.pytest(status=0)
    assert done.order == OWN_ORDER
    assert len(done.notices) == 1
    assert "switched off for this run after TypeError" in done.notices[0]
    assert recorded_shop.coverage() == before
    assert recorded_shop.json("triage")["state"] == "incomplete"


def test_run_passes_options_and_the_status_on(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    done = recorded_shop.redfirst(
        "run", "--order", "untreated", "--fail-fast", "--", sys.executable, "-m", "pytest", status=1
    )
    assert done.order == OWN_ORDER[:2]
    assert "not a test command" in recorded_shop.redfirst("run", "--", "ls", status=2).output


@pytest.mark.parametrize("broken", ["fixture", "import"])
def test_one_break_of_130_tests_is_one_cause(throwaway, broken):
    files = {
        f"tests/test_{n}.py": "import db\n" + "".join(f"def test_{k}(link): pass\n" for k in range(10))
        for n in range(13)
    }
    conftest = "import pytest\n@pytest.fixture(scope='session')\ndef link():\n    import db\n    return db.connect()"
    throwaway.write(files, {"db.py": "PORT = 1\ndef connect():\n    return 1 / PORT", "conftest.py": conftest}).pytest()
    throwaway.edit("db.py", "PORT = 1", "PORT = 0" if broken == "fixture" else "PORT = 1 / 0")
    plain = throwaway.plain()
    assert throwaway.pytest(status=plain.status).outcomes == plain.outcomes
    (cause,) = throwaway.causes()
    assert len(cause["tests"]) == (130 if broken == "fixture" else 13)
    assert cause["suspects"][0] == "db.py::PORT"
