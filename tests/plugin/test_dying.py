"""A run that dies keeps what it knew."""

import sys

import pytest
from throwaway import BREAK_ROUNDING, SHOP

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they send signals")
WAYS = {
    "exit": "os._exit(3)",
    "segfault": "ctypes.string_at(0)",
    "terminated": "os.kill(os.getpid(), signal.SIGTERM)",
    "killed": "os.kill(os.getpid(), signal.SIGKILL)",
}
DIES = "import ctypes, os, signal\nfrom shop.price import rounded\ndef test_dies():\n    rounded(0.5) or {}"


@pytest.mark.parametrize("way", WAYS)
def test_triage_and_the_report_have_the_change_the_outcomes_and_the_running_test(throwaway, way):
    throwaway.write(SHOP, {"tests/test_z.py": DIES.format(WAYS[way])}).pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    assert throwaway.plain("--redfirst", "--redfirst-order=untreated").status not in (0, 1)
    triage = throwaway.json("triage")
    assert (triage["state"], triage["running"]) == ("incomplete", ["tests/test_z.py::test_dies"])
    assert [(len(cause["tests"]), cause["suspects"][0]) for cause in triage["causes"]] == [
        (3, "shop/price.py::rounded")
    ]
    assert "during tests/test_z.py::test_dies" in throwaway.redfirst("triage").stdout
    throwaway.redfirst("report", "report.html")
    assert "during tests/test_z.py::test_dies" in (throwaway.root / "report.html").read_text("utf-8")
    throwaway.edit("shop/price.py", "int(cents)", "int(0.5 + cents)")
    assert "test_dies" in throwaway.pytest("--redfirst-affected", status=0).order
    assert throwaway.json("triage")["state"] == "passed"


def test_with_no_failure_before_it_the_edit_is_still_named(throwaway):
    throwaway.write({"shop/price.py": SHOP["shop/price.py"], "test_z.py": DIES.format("os._exit(3)")}).pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.pytest(status=3)
    assert "rounded" in throwaway.redfirst("triage").stdout


def test_a_first_run_and_a_shard_keep_it_too(throwaway, tmp_path):
    throwaway.write(SHOP, {"tests/test_z.py": DIES.format("os._exit(3)")}).edit(*BREAK_ROUNDING)
    throwaway.pytest(status=3)
    merged = f"--store={tmp_path / 'merged.db'}"
    assert throwaway.json("merge", throwaway.store.parent, merged)["state"] == "incomplete"
    for store in ((), (merged,)):
        assert sum(len(cause["tests"]) for cause in throwaway.json("triage", *store)["causes"]) == 3


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe", b"[1, 2]\n", b'["plan", {"runner": 3}]\n', b"{}\n"])
def test_a_damaged_journal_leaves_the_run_unfinished(throwaway, damage):
    throwaway.write(SHOP, {"tests/test_z.py": DIES.format("os._exit(3)")}).pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.pytest(status=3)
    throwaway.store.with_name("store.db.run").joinpath("journal").write_bytes(damage)
    assert throwaway.json("triage")["state"] == "incomplete"
