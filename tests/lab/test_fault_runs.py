"""Real pytest runs against faults that loop, hang, crash, eat memory and delete files."""

import json
import subprocess
import sys

import pytest

SOURCE = """
    import functools, os, threading

    def count_down(n):
        while n > 0:
            n -= 1
        return n

    def allocate(n):
        return len(bytes(n // 1000))

    def hazards(abort=False, wait=False, remove=False):
        if abort:
            os.abort()
        if wait:
            threading.Event().wait()
        if remove:
            os.remove("data.txt")

    def rate():
        return 1 + 1

    RATE = rate()

    @functools.cache
    def cached():
        return 2 + 1

    def closure():
        def inner(n):
            return n + 1
        return inner

    INCREMENT = closure()

    def branch(n):
        if n:
            return n + 1
        return n - 1

    def in_child(n):
        return n + 1

    def leak():
        global LEAKED
        LEAKED = 1 - 1

    LEAKED = 0

    def unused(n):
        return n + 1
    """
TESTS = """
    import os, pathlib, subprocess, sys, unittest
    import pytest
    import shop

    STATE = []

    @pytest.mark.parametrize("n", [1, 2, 3, 4])
    def test_count(n): assert shop.count_down(n) == 0
    def test_allocate(): assert shop.allocate(2_000_000) == 2000
    def test_hazards():
        shop.hazards()
        assert os.path.exists("data.txt")
    def test_both():
        assert shop.count_down(0) == 0 and os.path.exists("data.txt")
    def test_rate(): assert shop.RATE == 2
    def test_cached(): assert shop.cached() == 3
    def test_cached_again(): assert shop.cached() == 3
    def test_leak(): shop.leak()
    def test_no_leak(): assert shop.LEAKED == 0
    def test_increment(): assert shop.INCREMENT(1) == 2
    def test_taken(): assert shop.branch(1) == 2
    class TestUnit(unittest.TestCase):
        def test_not_taken(self): self.assertEqual(shop.branch(0), -1)
    def test_child():
        subprocess.run([sys.executable, "-c", "import shop; assert shop.in_child(1) == 2"], check=True)
    def test_broken(): assert shop.branch(1) == 0
    def test_flaky():
        runs = pathlib.Path(os.environ["RUNS"])
        runs.write_text(runs.read_text() + "x")
        assert shop.branch(1) and runs.read_text() != "xxx"
    def test_sets_up(): STATE.append(1)
    def test_leans(): assert STATE and shop.branch(1) == 2
    @pytest.mark.skip
    def test_skipped(): pass
    """
PATCH = """
    --- a/src/shop.py
    +++ b/src/shop.py
    @@ -36,3 +36,3 @@
         if n:
    -        return n + 1
    +        return n + "1"
         return n - 1
    """


def contents(folder):
    return {path: (path.is_dir() or path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def study(shared_lab):
    lab = shared_lab
    project = lab.write("shop", {"src/shop.py": SOURCE, "tests/test_shop.py": TESTS, "data.txt": "kept"})
    (project / "link.txt").symlink_to(project / "data.txt")
    lab.write("own", {"good.patch": PATCH, "stale.patch": PATCH.replace("if n:", "if m:")})
    (lab.home / "own/windows.diff").write_bytes(
        b"\xef\xbb\xbf"
        + (lab.home / "own/good.patch").read_bytes().replace(b" a/", b" ").replace(b" b/", b" ").replace(b"\n", b"\r\n")
    )
    lab.environment |= {"RUNS": str(lab.write("", {"runs": ""}) / "runs"), "PYTHONPATH": str(project / "src")}
    before = contents(project)
    options = ["--operators", "arithmetic,condition", "--patch", "own", "--check", 0, "--timeout", 3, "--memory", 300]
    result = lab.run("faults", "shop", *options)
    result.matrix, result.untouched = lab.matrix(), contents(project) == before
    result.faults = {row["fault"].rpartition("::")[2]: row for row in lab.table("faults.csv")}
    result.excluded, result.outcomes = lab.table("excluded.csv"), lab.table("outcomes.csv")
    return result


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("count_down:arithmetic:1", {f"test_count[{n}]": "timeout" for n in (1, 2, 3, 4)}),
        ("allocate:arithmetic:1", {"test_allocate": "memory"}),
        ("hazards:condition:1", {"test_hazards": "crash"}),
        ("hazards:condition:2", {"test_hazards": "timeout"}),
        ("hazards:condition:3", {"test_hazards": "failure"}),
        ("rate:arithmetic:1", {"test_rate": "failure"}),
        ("cached:arithmetic:1", {"test_cached": "failure", "test_cached_again": "failure"}),
        ("closure:arithmetic:1", {"test_increment": "failure"}),
        ("branch:arithmetic:1", {"test_taken": "failure"}),
        ("branch:arithmetic:2", {"test_not_taken": "failure"}),
        ("in_child:arithmetic:1", {"test_child": "error"}),
        ("unused:arithmetic:1", {}),
        ("own/good.patch", {"test_taken": "error"}),
        ("own/windows.diff", {"test_taken": "error"}),
    ],
)
def test_the_fault_matrix(study, fault, expected):
    assert study.matrix[fault] == expected


def test_messages_are_kept(study):
    assert "AssertionError: assert 0 == 2" in {row["message"] for row in study.outcomes}


def test_only_the_tests_that_can_be_affected_run(study):
    ran = {name: int(row["tests_run"]) for name, row in study.faults.items()}
    assert (ran["branch:arithmetic:1"], ran["own/good.patch"], ran["unused:arithmetic:1"]) == (1, 2, 0)
    assert ran["rate:arithmetic:1"] == study.data["tests"]


def test_unsound_tests_are_left_out(study):
    reasons = {row["test"].rpartition("::")[2]: row["reason"].split()[0] for row in study.excluded}
    assert reasons == {"test_broken": "failed", "test_skipped": "skipped", "test_flaky": "flaky", "test_leans": "flaky"}


def test_a_patch_that_does_not_apply_is_reported(study):
    assert study.faults["own/stale.patch"]["status"] == "invalid"
    assert "own/stale.patch is skipped: the patch does not apply" in study.errors


def test_the_users_tree_is_untouched(study):
    assert study.untouched


def test_the_matrix_can_be_scored(study, shared_lab):
    files = [shared_lab.out / "faults.tsv", "--store", shared_lab.out / "store.db"]
    output = subprocess.check_output([sys.executable, "-m", "redfirst", "lab", "score", "--json", *files])
    scores = json.loads(output)
    assert scores["faults"] == study.data["detected"]
    assert scores["apfd"]["optimal"] == max(scores["apfd"].values()) > scores["apfd"]["untreated"]


def test_a_full_run_exposes_what_shared_state_hides(study, shared_lab):
    only = ["--operators", "arithmetic", "--only", "leak", "--only", "branch", "--timeout", 3, "--memory", 300]
    result = shared_lab.run("faults", "shop", *only, "--out", shared_lab.home / "checked")
    assert (result.data["checked"], result.data["disagreed"]) == (3, 1)
    assert "a full run differs in 1 test, such as tests/test_shop.py::test_no_leak" in result.errors
    assert "recording" not in result.errors


def test_a_fault_that_stops_the_import_breaks_every_test(lab):
    source = "def rate():\n    return 4 + 4\nRATE = 16 // rate()\ndef other(): return 1\n"
    lab.write("p", {"m.py": source, "conftest.py": "import m", "test_m.py": "import m\ndef test_a(): m.other()\n"})
    lab.run("faults", "p", "--operators", "arithmetic")
    ((kind, message),) = [(row["kind"], row["message"]) for row in lab.table("outcomes.csv")]
    assert kind == "error"
    assert message.startswith("ZeroDivisionError")


def test_one_off_work_is_not_taken_for_a_loop(lab):
    tests = """
        import functools, time, m
        @functools.cache
        def model():
            until = time.process_time() + 0.4
            while time.process_time() < until: pass
        def test_first(): model()
        def test_middle(): model(); m.f(1)
        def test_last(): model()
        """
    lab.write("p", {"m.py": "def f(n): return n + 1\n", "test_m.py": tests})
    lab.run("faults", "p", "--operators", "arithmetic", "--check", 0, "--timeout", 4)
    assert lab.matrix() == {"f:arithmetic:1": {}}


def test_the_projects_own_pytest_options_do_no_harm(lab):
    files = {
        "pytest.ini": "[pytest]\naddopts = -x -n 2 --cov=m --redfirst -p no:asyncio -p no:randomly\n"
        "filterwarnings = error\n",
        "m.py": "def f(n): return n + 1\n",
        "test_m.py": "import m\ndef test_a(): assert m.f(1) == 2\ndef test_b(): assert m.f(2) == 3\n",
    }
    lab.write("p", files)
    lab.run(
        "faults",
        "p",
        "--operators",
        "arithmetic",
        "--check",
        0,
        command=[*lab.pytest, "-p", "xdist", "-p", "pytest_cov"],
    )
    assert lab.matrix() == {"f:arithmetic:1": {"test_a": "failure", "test_b": "failure"}}
