"""Proofs under odd set-ups and bad input: the answer is honest, and nothing is left behind."""

import json
import os
import signal
import sqlite3
import sys
import zlib
from contextlib import closing

import pytest
from throwaway import broken, is_gone, soon

ROUNDED = "shop/price.py::rounded"
# It fails in the working tree, and says so and waits in a trial that has undone the edit.
WAITING = """
    import os, pathlib, time
    from shop import price

    def test_waits():
        assert price.rounded(104.5) == 105
        if "REDFIRST_TRIAL_COPY" in os.environ:
            pathlib.Path(os.environ["WAITING"] + ".new").write_text(str(os.getpid()))
            os.rename(os.environ["WAITING"] + ".new", os.environ["WAITING"])
            time.sleep(600)
"""


def test_no_failure_and_an_unknown_test_get_a_line(shop):
    shop.pytest(status=0)
    assert "no failure to prove" in shop.redfirst("prove").output
    assert shop.json("prove") == {"proofs": []}
    assert "test_nothing" in shop.redfirst("prove", "test_nothing", status=2).output
    assert "nothing to prove" in shop.redfirst("prove", "test_label").stdout


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
def test_an_interrupt_and_a_kill_leave_no_process_or_folder(shop, tmp_path):
    shop.env["WAITING"] = str(mark := tmp_path / "waiting")
    broken(shop, {"tests/test_waits.py": WAITING})
    for number in (signal.SIGINT, signal.SIGKILL):
        mark.unlink(missing_ok=True)
        with shop.start(sys.executable, "-m", "redfirst", "prove", "--json", "test_waits") as process:
            assert soon(mark.exists)
            process.send_signal(number)
            output, errors = process.communicate()
        if number == signal.SIGINT:
            (proof,) = json.loads(output)["proofs"]
            assert (process.returncode, proof["verdict"], errors) == (130, "undecided", "")
        assert soon(lambda: is_gone(int(mark.read_text())) and not list((tmp_path / "tmp").iterdir()))
        assert "int(cents)" in (shop.root / "shop/price.py").read_text()
    (proof,) = shop.json("prove", "test_waits", "--prove-time=2")["proofs"]
    assert (proof["verdict"], "--prove-time" in proof["note"]) == ("undecided", True)


def test_a_trial_that_crashes_clears_no_edit(shop):
    broken(shop, {"tests/test_waits.py": WAITING.replace("pathlib.Path(", "os._exit(7); pathlib.Path(")})
    (proof,) = shop.json("prove", "test_waits")["proofs"]
    assert (proof["verdict"], "crashed (exit status 7)" in proof["note"]) == ("undecided", True)


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
def test_no_room_for_a_copy_is_undecided(shop, tmp_path):
    import resource

    broken(shop, {"large.bin": b"\0" * 3_000_000})
    done = shop.redfirst("prove", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20)))
    assert done.stdout.count("undecided") == len(shop.causes())
    assert "make room" in done.stdout
    assert list((tmp_path / "tmp").iterdir()) == []


def test_with_no_source_kept_and_no_git_it_says_what_is_missing(shop):
    broken(shop, None, "--redfirst-keep-source=0")
    assert not list(shop.store.parent.rglob("kept.db"))
    proof = shop.json("prove")["proofs"][0]
    assert (proof["verdict"], "shop/price.py is neither kept nor in git" in proof["note"]) == ("undecided", True)


def test_an_ignored_file_is_never_kept_or_shown(shop):
    test = "def test_key():\n    matches = open('keys.txt').read().endswith('1')\n    assert matches\n"
    shop.write({"keys.txt": "hunter1", ".gitignore": "keys.txt\n", "tests/test_key.py": test}).pytest(status=0)
    shop.write({"keys.txt": "hunter2"})
    shown = shop.pytest("--redfirst-prove", status=1).output + shop.redfirst("prove", "--json").output
    assert "look at what else changed: keys.txt" in shown
    assert "hunter" not in shown + shop.redfirst("triage").output
    with closing(sqlite3.connect(shop.private / "kept.db")) as kept:
        texts = [zlib.decompress(text) for (text,) in kept.execute("SELECT text FROM kept WHERE text IS NOT NULL")]
    assert any(b"def rounded" in text for text in texts)
    assert not any(b"hunter" in text for text in texts)


def test_a_child_process_runs_the_variant_of_a_project_that_is_installed_by_its_full_path(shop):
    child = """
        import os, subprocess, sys

        def test_child(tmp_path):
            code = "from shop import price; assert price.rounded(104.5) == 105"
            subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env={{"PYTHONPATH": {root!r}}}, check=True)
    """
    broken(shop, {"tests/test_child.py": child.format(root=str(shop.root))})
    (proof,) = shop.json("prove", "test_child")["proofs"]
    assert (proof["verdict"], proof["edits"]) == ("proven", [ROUNDED])


def test_trials_start_as_the_run_did_or_through_a_launcher(shop, need):
    shop.write({"pytest.ini": "[pytest]\n", "launch": '#!/bin/sh\nshift 2\nexec "$PYTHON" -m "$@"\n'})
    broken(shop, None, "-o", "pythonpath=.")
    script = os.path.join(os.path.dirname(sys.executable), "pytest")
    assert shop.json("prove")["proofs"][0]["edits"] == [ROUNDED]
    shop.env["PYTHON"] = sys.executable
    launched = shop.redfirst("prove", "--patch", "--", need("sh"), "launch", "--with", "pytest", "pytest")
    assert "+    return int(cents + 0.5)" in launched.stdout
    assert "No module named 'shop'" in shop.redfirst("prove", "--", script).stdout
