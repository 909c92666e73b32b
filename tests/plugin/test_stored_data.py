import resource
import signal
import sqlite3
import sys
from contextlib import closing

import pytest
from throwaway import BREAK_ROUNDING, SHOP

ROUNDING_TESTS = {"test_receipt", "test_total", "test_rounds_half_up"}


@pytest.mark.parametrize("damage", ["garbage", "truncated"])
def test_a_damaged_store_is_kept_and_the_tests_run(recorded_shop, damage):
    content = b"not a database" * 100 if damage == "garbage" else recorded_shop.store.read_bytes()[:9000]
    recorded_shop.store.write_bytes(content)
    assert "is damaged" in recorded_shop.redfirst("order", status=2).output
    assert "it is kept as store.db.damaged" in recorded_shop.pytest(status=0).notices[0]
    assert recorded_shop.store.with_suffix(".db.damaged").read_bytes() == content
    assert len(recorded_shop.json("tests")["tests"]) == 6


def test_a_newer_store_is_left_untouched(recorded_shop):
    with closing(sqlite3.connect(recorded_shop.store)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = recorded_shop.store.read_bytes()
    recorded_shop.edit(*BREAK_ROUNDING)
    assert "has format 99, newer than this release's format" in recorded_shop.pytest(status=1).notices[0]
    assert recorded_shop.store.read_bytes() == before


def test_a_locked_store_changes_no_verdict(recorded_shop):
    with closing(sqlite3.connect(recorded_shop.store)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        done = recorded_shop.pytest(status=0)
    assert "it is locked" in done.notices[0]
    assert len(done.ids) == 6


def test_a_full_disk_changes_no_verdict_and_loses_no_record(recorded_shop):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    before = recorded_shop.json("tests")
    recorded_shop.env["PYTHONDONTWRITEBYTECODE"] = "1"
    recorded_shop.edit(*BREAK_ROUNDING)
    done = recorded_shop.pytest(status=1, preexec_fn=limit_file_size)
    assert "this run was not saved" in done.notices[-1]
    assert "read first" in done.output
    assert [test["history"] for test in recorded_shop.json("tests")["tests"]] == [t["history"] for t in before["tests"]]


def test_a_store_that_cannot_be_made_changes_no_verdict(throwaway):
    done = throwaway.write(SHOP, {".redfirst": "a file where the folder should be"}).pytest(status=0)
    assert "this run was not saved" in done.notices[-1]


def test_an_interrupted_run_keeps_what_it_has(recorded_shop):
    recorded_shop.edit("tests/test_cart.py", "assert cart.total", "raise KeyboardInterrupt\n    assert cart.total")
    recorded_shop.pytest("--redfirst-order=untreated", status=2)
    pending = [test["name"].rpartition("::")[2] for test in recorded_shop.json("tests", "--pending")["tests"]]
    assert pending == ["test_total"], "of the tests that did not run, only this one was edited"


def test_runs_at_once_lose_no_record(throwaway):
    for n in range(4):
        throwaway.write(
            {f"m{n}.py": "def f():\n    return 1", f"test_{n}.py": f"import m{n}\ndef test_{n}(): m{n}.f()"}
        )
    runs = [throwaway.start(sys.executable, "-m", "pytest", "--redfirst", f"test_{n}.py") for n in range(4)]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0] * 4
    for n, (_, blocks) in enumerate(sorted(throwaway.coverage().items())):
        assert blocks == {(f"m{n}.py::f", 0), (f"test_{n}.py::test_{n}", 0)}


def test_the_record_applies_elsewhere_and_from_a_subfolder(recorded_shop, tmp_path):
    assert str(tmp_path).encode() not in recorded_shop.store.read_bytes()
    moved = recorded_shop.copy(tmp_path / "elsewhere")
    moved.edit(*BREAK_ROUNDING)
    done = moved.pytest(cwd="tests", status=1)
    assert "1 function changed" in done.notices[0]
    assert set(done.order[:3]) == ROUNDING_TESTS
    assert "read first" in moved.redfirst("triage", cwd="tests").output


def test_switching_back_hides_no_change_and_invents_none(recorded_shop):
    file, good, bad = BREAK_ROUNDING
    recorded_shop.edit(file, good, bad)
    recorded_shop.pytest("-k", "total", status=1)
    recorded_shop.edit(file, bad, good)
    assert "1 function changed; 1 of 6 tests reach it" in recorded_shop.pytest(status=0).notices[0]
    assert recorded_shop.json("why", "test_total")["history"] == "pfp"
    assert "no code changed" in recorded_shop.pytest(status=0).notices[0]


def test_an_edit_during_the_run_is_seen_by_the_next(throwaway):
    editor = f"""
        import pathlib, shop.price
        def test_edits():
            path = pathlib.Path(shop.price.__file__)
            path.write_text(path.read_text().replace(*{BREAK_ROUNDING[1:]}))
    """
    throwaway.write(SHOP, {"tests/test_a.py": editor}).pytest(status=0)
    assert [change["name"] for change in throwaway.json("changes")["changes"]] == ["shop/price.py::rounded"]
    assert set(throwaway.pytest(status=1).order[:3]) == ROUNDING_TESTS
