"""xdist, shards, budgets, merging and --early."""

import re
import shutil
from xml.etree import ElementTree

import pytest
from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP

from redfirst.store.database import Store

FAILING = {"test_receipt", "test_total", "test_rounds_half_up"}
SHARED = {
    "tests/test_shared.py": """
        import pytest
        from shop import price
        @pytest.fixture(scope="module")
        def tag():
            return price.label(1)
        @pytest.mark.xdist_group("one")
        @pytest.mark.parametrize("mail", ["a@b", "c"])
        def test_tag(tag, mail): pass
    """
}


@pytest.mark.parametrize("mode", ["load", "loadscope", "loadfile", "loadgroup", "worksteal", "each"])
def test_xdist_stores_what_a_serial_run_stores(throwaway, tmp_path, mode):
    serial = throwaway.write(SHOP, SHARED).copy(tmp_path / "serial")
    serial.pytest(status=0)
    throwaway.plugins.append("xdist")
    throwaway.pytest("-n2", f"--dist={mode}", status=0)
    assert throwaway.coverage() == serial.coverage()
    throwaway.edit(*BREAK_ROUNDING)
    done = throwaway.pytest("-n2", f"--dist={mode}", status=1)
    assert "1 function changed; 3 of 8 tests reach it" in done.notices[0]
    assert "read first  tests/test_price.py::test_rounds_half_up" in done.output


@pytest.mark.parametrize("mode", ["load", "worksteal"])
def test_every_worker_begins_with_one_of_the_best(throwaway, mode):
    throwaway.write(SHOP, BYSTANDERS).pytest(status=0)
    throwaway.plugins.append("xdist")
    throwaway.edit(*BREAK_ROUNDING)
    output = throwaway.pytest("-n2", f"--dist={mode}", status=1).output
    assert [re.search(rf"\[{worker}\] \[.*?\] (\w+)", output)[1] for worker in ("gw0", "gw1")] == ["FAILED"] * 2


def test_a_crashed_worker_is_survived(throwaway):
    throwaway.write(SHOP, {"tests/test_crash.py": "import os\ndef test_crash(): os._exit(3)"}).plugins.append("xdist")
    throwaway.pytest("-n2", status=1)
    assert throwaway.covering("rounded") == {*FAILING, "test_refund"}
    assert [cause["tests"] for cause in throwaway.causes()] == [["tests/test_crash.py::test_crash"]]


def test_shards_are_disjoint_and_complete_and_merge_in_any_order(throwaway, tmp_path):
    throwaway.write(SHOP, BYSTANDERS).pytest(status=0)
    state = (store := Store(throwaway.store)).load()
    for test in list(state.records.values()):
        state.put(test._replace(duration=1))  # In so small a suite, noise would decide the split.
    store.save(state)
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.write({"tests/test_new.py": "def test_new(): pass"})
    shards = [throwaway.copy(tmp_path / f"shard{k}") for k in (1, 2)]
    runs = [shard.pytest(f"--redfirst-shard={k}/2", status=1) for k, shard in enumerate(shards, 1)]
    assert sorted(runs[0].ids + runs[1].ids) == sorted(throwaway.plain().ids)
    for run in runs:
        outcomes = [outcome for name, outcome in run.outcomes.items() if "test_new" not in name]
        assert outcomes == sorted(outcomes)  # FAILED before PASSED
    assert len({run.notices[1].rpartition("plan ")[2] for run in runs}) == 1
    answers = []
    for stores in ([shard.store for shard in shards], [shard.store for shard in reversed(shards)]):
        shutil.rmtree(throwaway.store.parent)
        assert throwaway.json("merge", "--check", *stores)["trouble"] == []
        answers.append([throwaway.json(command) for command in ("tests", "order", "triage")])
    assert answers[0] == answers[1]
    assert not throwaway.json("tests", "--pending")["tests"]
    assert [(len(cause["tests"]), cause["suspects"]) for cause in throwaway.causes()] == [
        (3, ["shop/price.py::rounded"])
    ]


def test_shards_run_in_turn_from_one_store_still_agree(throwaway):
    throwaway.write(SHOP, BYSTANDERS)
    ran = [name for k in (1, 2, 3) for name in throwaway.pytest(f"--redfirst-shard={k}/3", status=0).ids]
    assert sorted(ran) == sorted(throwaway.plain().ids)
    assert not throwaway.pytest("--redfirst-shard=20/20", status=0).ids


def test_merge_reports_plans_that_differ_and_refuses_damage(recorded_shop, tmp_path):
    other = recorded_shop.copy(tmp_path / "other").write(BYSTANDERS)
    recorded_shop.pytest("--redfirst-shard=1/2")
    other.pytest("--redfirst-shard=2/2")
    (tmp_path / "bad.db").write_bytes(other.store.read_bytes()[:5000])
    before = recorded_shop.store.read_bytes()
    assert "bad.db is damaged" in recorded_shop.redfirst("merge", other.store, tmp_path / "bad.db", status=2).output
    assert recorded_shop.store.read_bytes() == before
    assert "the shards' plans differ" in recorded_shop.redfirst("merge", "--check", other.store, status=1).output


def test_repeated_budgets_reach_every_test(throwaway):
    slow = "import time, pytest\n@pytest.mark.parametrize('n', range(6))\ndef test_slow(n): time.sleep(0.1)"
    throwaway.write(SHOP, {"tests/test_a.py": slow}).pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    done = throwaway.pytest("--redfirst-budget=45%", status=1)
    assert set(done.order[:3]) == FAILING
    left = 12 - len(done.ids)
    assert f"the budget left out {left} tests" in done.output
    assert len(throwaway.json("tests", "--pending")["tests"]) == left >= 3
    reached = set(done.ids)
    for _ in range(6):
        reached.update(throwaway.pytest("--redfirst-budget=45%").ids if len(reached) < 12 else ())
        assert len(throwaway.json("tests", "--pending")["tests"]) == 12 - len(reached)
    assert len(reached) == 12


def test_with_no_record_the_clock_holds_the_budget(throwaway):
    slow = "import time, pytest\n@pytest.mark.parametrize('n', range(9))\ndef test_slow(n): time.sleep(0.3)"
    done = throwaway.write({"test_it.py": slow}).pytest("--redfirst-budget=0.5s", status=0)
    assert len(done.ids) <= 4
    assert f"the budget left out {9 - len(done.ids)} tests" in done.output


@pytest.fixture
def slow_to_collect(throwaway):
    conftest = """
        import pytest
        @pytest.fixture(scope="session", autouse=True)
        def once():
            print("\\nsession set-up")
        def pytest_collection_modifyitems(items):
            for item in items:
                if "receipt" in item.name:
                    item.add_marker(pytest.mark.skip)
    """
    throwaway.write(SHOP, {"conftest.py": conftest, "tests/test_a.py": "print('\\ncollecting a')\ndef test_a(): pass"})
    throwaway.pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    return throwaway


def test_early_fails_before_the_rest_is_collected_and_changes_nothing_else(slow_to_collect):
    arguments = ["-s", "-k", "not total", "--junitxml=report.xml"]
    done = slow_to_collect.pytest("--redfirst-early", *arguments, status=1)
    assert done.output.index("first failure after") < done.output.index("collecting a")
    assert done.output.count("session set-up") == done.output.count("collecting a") == 1
    assert "1 failed, 4 passed, 1 skipped, 1 deselected" in done.output
    cases = [case.get("name") for case in ElementTree.parse(slow_to_collect.root / "report.xml").iter("testcase")]
    assert sorted(cases) == ["test_a", "test_count", "test_label", "test_receipt", "test_refund", "test_rounds_half_up"]
    assert slow_to_collect.covering("label") == {"test_label"}
    assert slow_to_collect.causes()[0]["suspects"] == ["shop/price.py::rounded"]


def test_early_with_x_stops_before_collecting(slow_to_collect):
    done = slow_to_collect.pytest("--redfirst-early", "-xs", status=1)
    assert "collecting a" not in done.output
    assert "1 failed" in done.output
    assert len(slow_to_collect.json("tests")["tests"]) == 7
    assert slow_to_collect.causes()[0]["suspects"] == ["shop/price.py::rounded"]


def test_early_keeps_the_status_of_a_lone_test_and_of_a_collection_error(slow_to_collect):
    assert slow_to_collect.pytest("--redfirst-early", "-k", "half_up", status=1).order == ["test_rounds_half_up"]
    slow_to_collect.write({"tests/test_b.py": "import nowhere"})
    assert "1 error during collection" in slow_to_collect.pytest("--redfirst-early", status=2).output


def test_merging_keeps_the_data_files_that_only_one_shard_opened(throwaway):
    tests = "".join(f"def test_{name}(): assert open('{name}.txt').read()\n" for name in "ab")
    throwaway.write({"a.txt": "a", "b.txt": "b", "test_it.py": tests})
    for shard in "12":
        throwaway.pytest(f"--redfirst-shard={shard}/2", f"--redfirst-store=.stores/{shard}.db", status=0)
    throwaway.redfirst("merge", "--check", ".stores/1.db", ".stores/2.db")
    changes = throwaway.json("changes")
    assert (changes["changes"], changes["pending"]) == ([], [])


@pytest.mark.parametrize("option", ["--redfirst-shard=1/2", "--redfirst-affected"])
def test_an_option_without_the_main_switch_gets_a_notice(recorded_shop, option):
    assert f"{option.partition('=')[0]} needs --redfirst too" in recorded_shop.plain(option).output


def test_a_mended_failure_does_not_use_up_later_budgets(recorded_shop):
    recorded_shop.edit(*BREAK_ROUNDING)
    recorded_shop.pytest(status=1)
    recorded_shop.write(SHOP).pytest(status=0)
    recorded_shop.pytest("-k", " or ".join(FAILING), status=0)
    assert recorded_shop.pytest("--redfirst-budget=1%", status=0).order[0] not in FAILING
