"""Once idle, watch runs the tests that it left out."""

import os
import subprocess
import sys

from throwaway import BREAK_ROUNDING, SHOP
from watch.watching import eventually

HARMLESS = ("shop/cart.py", "len(items)", "len(list(items))")
# Selection cannot see files outside the project, so these tests are steered from there.
OUTSIDE = """
    import os, pathlib, time

    def test_outside():
        print(__name__, os.nice(0), file=open("../ran", "a"))
        while pathlib.Path(f"../hang {__name__}").exists():
            time.sleep(0.02)
        if pathlib.Path(f"../crash {__name__}").exists():
            os._exit(3)
        assert not pathlib.Path(f"../break {__name__}").exists()
"""
STEERED = {f"tests/test_{name}.py": OUTSIDE for name in "xyz"}


def started(watched, *arguments):
    watch = watched(SHOP, STEERED, arguments=arguments, sweeps=True)
    watch.cycle()
    (watch.root.parent / "ran").write_text("")
    return watch


def ran(watch):
    return [line.split()[0] for line in (watch.root.parent / "ran").read_text().splitlines()]


def test_it_runs_the_rest_at_low_priority_and_leaves_the_last_run_and_its_report(watched, throwaway):
    watch = started(watched, "--", sys.executable, "-m", "pytest", "--junitxml=../report.xml", "-k", "not test_z")
    watch.save(*HARMLESS)
    assert watch.cycle().tests == 1
    assert watch.until("swept") == [{"event": "swept", "state": "passed", "tests": 7, "causes": []}]
    assert (watch.root.parent / "ran").read_text() == "test_x 19\ntest_y 19\n"
    assert (watch.root.parent / "report.xml").read_text().count("<testcase") == 1
    assert throwaway.json("triage")["affected"]["because"][0]["edit"] == "shop/cart.py::count"
    assert watch.is_quiet()


def test_no_sweep_turns_it_off(watched):
    watch = started(watched, "--no-sweep")
    watch.save(*HARMLESS)
    watch.cycle()
    assert watch.is_quiet(2)
    assert ran(watch) == []


def test_a_failure_is_shown_counted_as_a_miss_and_proven(watched, throwaway):
    hidden = "import linecache\nfrom shop import cart\ndef test_lines():\n"
    hidden += "    assert cart.receipt.__code__.co_firstlineno == 10\n"
    watch = watched(SHOP, {"tests/test_lines.py": hidden}, arguments=(), sweeps=True)
    assert watch.cycle().state == "passed"
    watch.save("shop/cart.py", "return len(items)", "size = len(items)\n    return size")
    assert watch.cycle().state == "passed"
    failure, swept = watch.until("swept")
    assert (failure["event"], failure["test"]) == ("failure", "tests/test_lines.py::test_lines")
    assert (swept["state"], swept["causes"][0]["suspects"]) == ("failed", ["shop/cart.py::count"])
    watch.said("with this edit undone")
    assert throwaway.json("triage")["affected"]["failures_missed"] == 1


def test_a_save_cancels_a_hanging_sweep_which_resumes_with_those_that_waited_longest(watched):
    watch = started(watched)
    (hang := watch.root.parent / "hang test_y").touch()
    watch.save(*HARMLESS)
    watch.cycle()
    eventually(lambda: ran(watch) == ["test_x", "test_y"], lambda: ran(watch))
    watch.save(*BREAK_ROUNDING)
    assert watch.until("finished")[-1]["state"] == "failed"
    hang.unlink()
    swept = watch.until("swept")[-1]
    assert ran(watch)[2:] == ["test_y", "test_z", "test_x"]
    assert (swept["state"], [cause["new"] for cause in swept["causes"]]) == ("failed", [False])


def test_it_yields_to_another_run_and_goes_on_afterwards(watched, throwaway):
    watch = started(watched)
    (hang := watch.root.parent / "hang test_y").touch()
    watch.save(*HARMLESS)
    watch.cycle()
    eventually(lambda: ran(watch) == ["test_x", "test_y"], lambda: ran(watch))
    busy = len(watch.processes())
    (other_hangs := watch.root.parent / "hang test_x").touch()
    command = [sys.executable, "-m", "pytest", "--redfirst", "tests/test_x.py"]
    with subprocess.Popen(command, cwd=watch.root, env=throwaway.env, stdout=subprocess.DEVNULL):
        try:
            eventually(lambda: len(watch.processes()) < busy)
            hang.unlink()
            assert watch.is_quiet()
        finally:
            other_hangs.unlink()
    assert watch.until("swept")[-1]["state"] == "passed"
    assert ran(watch) == ["test_x", "test_y", "test_x", "test_y", "test_z"]


def test_a_test_that_crashes_is_named_and_the_others_still_run(watched):
    watch = started(watched)
    (watch.root.parent / "crash test_x").touch()
    watch.save(*HARMLESS)
    swept = watch.until("swept")[-1]
    assert (swept["state"], swept["message"]) == ("incomplete", "tests/test_x.py::test_outside ended its process")
    assert ran(watch) == ["test_x", "test_y", "test_z"]


def test_a_test_that_hangs_is_given_up(watched, throwaway):
    (folder := throwaway.root.parent / "impatient").mkdir()
    (folder / "sitecustomize.py").write_text(
        "import sys\nif 'watch' in sys.orig_argv:\n    import redfirst.watch.sweeper as s\n    s.HANG_SECONDS = 2\n"
    )
    throwaway.env["PYTHONPATH"] = os.fspath(folder)
    watch = started(watched)
    (watch.root.parent / "hang test_x").touch()
    watch.save(*HARMLESS)
    swept = watch.until("swept")[-1]
    assert (swept["state"], swept["message"]) == ("incomplete", "tests/test_x.py::test_outside had not ended after 2 s")
    assert ran(watch) == ["test_x", "test_y", "test_z"]


def test_what_its_tests_write_starts_no_run(watched):
    writer = """
        import pathlib, sqlite3, subprocess, sys, time

        DATABASE = sqlite3.connect("queue.db")
        DATABASE.executescript("PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS jobs (n)")

        def test_writes():
            pathlib.Path("generated.py").write_text(f"X = {time.time()}")
            subprocess.run([sys.executable, "-c", "import time; print(time.time(), file=open('child.log', 'a'))"])
    """
    watch = watched(SHOP, {"tests/test_writes.py": writer}, sweeps=True)
    watch.cycle()
    watch.save(*HARMLESS)
    watch.cycle()
    assert [event["event"] for event in watch.until("swept")] == ["swept"]
    assert watch.is_quiet()


def test_a_test_that_swallows_the_interrupt_is_no_failure(watched, throwaway):
    swallowing = """
        import pathlib, time

        def test_swallows():
            try:
                while pathlib.Path("../hang").exists():
                    pathlib.Path("../hanging").touch()
                    time.sleep(0.02)
            except KeyboardInterrupt:
                raise ValueError("aborted")
    """
    watch = watched(SHOP, {"tests/test_swallows.py": swallowing}, sweeps=True)
    watch.cycle()
    (hang := watch.root.parent / "hang").touch()
    watch.save(*HARMLESS)
    eventually((watch.root.parent / "hanging").exists)
    watch.cycle()
    watch.save("shop/price.py", "cents + 0.5)\n\n", "0.5 + cents)\n\n")
    assert [event["event"] for event in watch.until("finished")] == ["started", "finished"]
    hang.unlink()
    assert watch.until("swept")[-1]["state"] == "passed"
    assert throwaway.json("triage")["affected"]["failures_missed"] == 0


def test_under_xdist_it_runs_only_what_was_left_out(watched, throwaway):
    throwaway.plugins.append("xdist")
    watch = started(watched, "--", sys.executable, "-m", "pytest", "-n2")
    watch.save("tests/test_x.py", "    while", "    pass\n    while")
    assert watch.until("swept")[-1]["tests"] == 8
    assert ran(watch)[-3:] == ["test_x", "test_y", "test_z"]


def test_it_goes_on_after_it_stopped_for_a_failure_that_was_only_the_orders_doing(watched, throwaway):
    needy = f"""
        import pathlib, time
        from shop import cart
        ready = []

        def test_prepares():
            ready.append(cart.count([]))

        def test_needs_that():
            assert globals()["rea" + "dy"] or not pathlib.Path("{throwaway.root.parent}/needy").exists()
    """
    slow = "import pathlib, time\ndef test_slow():\n    time.sleep(5.1 * pathlib.Path('../needy').exists())\n"
    files = {"tests/test_needy.py": needy, "tests/test_slow.py": slow, "tests/test_z.py": OUTSIDE}
    watch = watched(SHOP, files, arguments=(), sweeps=True)
    watch.cycle()
    (watch.root.parent / "needy").touch()
    (watch.root.parent / "ran").write_text("")
    watch.save(*HARMLESS)
    failure, swept = watch.cycle() and watch.until("swept")
    assert (failure["test"], swept["state"]) == ("tests/test_needy.py::test_needs_that", "passed"), swept
    assert ran(watch) == ["test_z"]
