"""`redfirst watch --json` on pytest projects."""

import json
import os
import re
import shlex
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from throwaway import BREAK_ROUNDING, SHOP
from watch.watching import eventually

MEND_ROUNDING = (BREAK_ROUNDING[0], BREAK_ROUNDING[2], BREAK_ROUNDING[1])
HALF_UP = "tests/test_price.py::test_rounds_half_up"
HANGING = {
    "tests/test_hang.py": """
        import pathlib, signal, subprocess, sys, time
        import pytest

        @pytest.fixture
        def server():
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            yield
            pathlib.Path("../torn down").touch()

        def test_hang(server):
            pass  # Here it will hang.
    """
}
HANG = "pathlib.Path('../hanging').touch(); time.sleep(600)"


def test_a_save_runs_fresh_code_and_names_the_cause(watched):
    watch = watched(SHOP)
    first = watch.cycle()
    assert [event["event"] for event in first.events] == ["started", "finished", "ready"]
    assert (first.tests, first.state, first.finished["causes"]) == (6, "passed", [])
    watch.save(*BREAK_ROUNDING)
    red = watch.cycle()
    assert (red.state, red.tests) == ("failed", 3)
    assert "assert 104 == 105" in red.failures[HALF_UP]
    [cause] = red.finished["causes"]
    assert (cause["read_first"], cause["suspects"][0]) == (HALF_UP, "shop/price.py::rounded")
    assert [event["new"] for event in red.events if event["event"] == "failure"] == [True] * 3
    watch.press("f")
    again = watch.cycle()
    assert [event["new"] for event in again.events if event["event"] == "failure"] == [False] * 3
    assert (again.tests, again.failures.keys()) == (3, red.failures.keys())
    watch.save(*MEND_ROUNDING)
    assert watch.cycle().state == "passed"
    watch.said("passed    the 3 affected tests")
    watch.press("a")
    assert watch.cycle().tests == 6
    watch.press("q")
    assert watch.process.wait(60) == 0


def test_a_new_failure_is_proven_while_idle_and_the_editors_task_finds_its_places(watched, throwaway):
    watch = watched(SHOP, {"redfirst.toml": "prove = true"})
    watch.cycle()
    watch.save(*BREAK_ROUNDING)
    assert watch.cycle().finished["causes"][0]["proof"] is None
    watch.said("with this edit undone, all 3 pass")
    assert watch.is_quiet()
    manual = (Path(__file__).parents[2] / "docs/watch.md").read_text("utf-8")
    task = json.loads(manual.partition("```json")[2].partition("```")[0])["tasks"][1]
    brief = throwaway.redfirst(*task["command"].split()[1:]).stdout
    problems = re.findall(task["problemMatcher"]["pattern"]["regexp"], brief, re.MULTILINE)
    assert [(file, line, text.partition(":")[0]) for file, line, text in problems] == [
        ("tests/test_price.py", "11", "failed"),
        ("shop/price.py", "5", "proven"),
    ]
    assert throwaway.redfirst(*shlex.split(brief.partition("rerun: redfirst")[2]), status=1).ids == [HALF_UP]
    watch.press("p")
    eventually(lambda: watch.errors.read_text().count("with this edit undone") == 2, watch.errors.read_text)


@pytest.mark.parametrize(("arguments", "imported"), [((), 1), (("--fresh",), 4)])
def test_with_much_to_collect_the_first_test_does_not_wait_for_it(watched, arguments, imported):
    test = """
        import pytest, shop
        shop.IMPORTED.append(__name__)

        @pytest.mark.parametrize("n", range(30))
        def test_it(n):
            print(len(shop.IMPORTED), file=open("../imported", "a"))
            assert shop.same(n) == n
    """
    files = {f"test_{number}.py": test for number in range(4)}
    files["test_other.py"] = "def test_other():\n    pass\n"
    shop = {"shop.py": "IMPORTED = []\ndef same(n):\n    return n\n"}
    files["conftest.py"] = "import time\nSTARTED = time.time()\n"  # So that no run is loaded ahead.
    watch = watched(files, shop, arguments=("--order-check=0", *arguments))  # Its trials would count as runs.
    watch.cycle()
    (watch.root.parent / "imported").unlink()
    watch.save("shop.py", "return n", "return n or -1")
    red = watch.cycle()
    assert (red.events[0], len(red.failures)) == ({"event": "started", "tests": 120}, 4)
    counts = (watch.root.parent / "imported").read_text().split()
    assert (len(counts), int(counts[0])) == (120, imported)


def test_a_test_that_needs_an_unaffected_one_is_red_only_once(watched):
    files = {
        "app.py": "ready = []\ndef prepare():\n    ready.append(1)\ndef use():\n    return len(ready) > 0\n",
        "test_a.py": "import app\ndef test_prepare():\n    app.prepare()\n",
        "test_b.py": "import app\ndef test_use():\n    assert app.use()\n",
    }
    watch = watched(files, arguments=())
    watch.cycle()
    watch.save("app.py", "> 0", ">= 1")
    [cause] = watch.cycle().finished["causes"]
    assert (cause["basis"], cause["other_tests"]) == ("order", ["test_a.py::test_prepare"])
    watch.save("app.py", ">= 1", "!= 0")
    assert watch.cycle().state == "passed"


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(watched):
    watch = watched(
        {"tests/test_it.py": "import code_\ndef test_it():\n    assert code_.X == 1\n", "code_.py": "X = 1\n"}
    )
    watch.cycle()
    for name, old, new, state in [("code_.py", "1", "2", "failed"), ("tests/test_it.py", "== 1", "== 2", "passed")]:
        file, draft = watch.root / name, watch.root / "draft.tmp"
        draft.write_text(file.read_text().replace(old, new))
        os.utime(draft, ns=(file.stat().st_atime_ns, file.stat().st_mtime_ns))
        draft.replace(file)
        assert watch.cycle().state == state


def test_it_survives_a_syntax_error_a_broken_conftest_and_a_crash(watched):
    watch = watched(SHOP, {"conftest.py": "import os\n"})
    watch.cycle()
    for name, good, bad, told in [
        ("shop/price.py", "def label(cents):", "def label(cents", "SyntaxError"),
        ("conftest.py", "import os", "import no_such_module", "no_such_module"),
        ("shop/cart.py", "return len(items)", "import os; os._exit(0)", "test_count"),
        ("shop/cart.py", "return len(items)", "import os; os.abort()", "test_count"),
        ("pytest.ini", "[pytest]", "[pytest", "pytest.ini"),
    ]:
        watch.save(name, good, bad)
        broken = watch.cycle()
        assert (broken.state, len(broken.runs)) == ("incomplete", 1), broken
        assert told in repr(broken)
        if name in ("conftest.py", "shop/price.py"):
            assert broken.finished["causes"][0]["suspects"][0].startswith(name)
        watch.save(name, bad, good)
        assert watch.cycle().state == "passed"


@pytest.mark.parametrize("arguments", [(), ("--fresh",)])
def test_a_save_cancels_a_hanging_test_and_its_children(watched, arguments):
    watch = watched(HANGING, arguments=arguments)
    watch.cycle()
    idle, (hanging, torn_down) = len(watch.processes()), (watch.root.parent / n for n in ("hanging", "torn down"))
    torn_down.unlink()
    watch.save("tests/test_hang.py", "pass", HANG)
    eventually(hanging.exists)
    watch.save("tests/test_hang.py", HANG, "assert torn_down_first")
    watch.until("finished")
    assert torn_down.exists()
    assert "torn_down_first" in repr(watch.cycle().failures)
    watch.save("tests/test_hang.py", "assert torn_down_first", "return")
    assert watch.cycle().state == "passed"
    eventually(lambda: len(watch.processes()) <= idle, watch.processes)


def test_a_test_that_ignores_the_interrupt_is_killed_and_so_is_all_if_watch_is(watched):
    watch = watched(HANGING)
    watch.cycle()
    hanging = watch.root.parent / "hanging"
    watch.save("tests/test_hang.py", "pass", f"signal.signal(signal.SIGINT, signal.SIG_IGN); {HANG}")
    eventually(hanging.exists)
    hanging.unlink()
    watch.save("tests/test_hang.py", "600)  #", "601)  #")
    cancelled = watch.until("finished")[-1]
    assert (cancelled["state"], cancelled["cancelled"]) == ("incomplete", True)
    eventually(hanging.exists)
    watch.process.send_signal(signal.SIGKILL)
    eventually(lambda: not watch.processes(), watch.processes)


def test_an_atomic_save_and_a_checkout_are_one_change_each(watched, throwaway, need):
    need("git")
    throwaway.write(SHOP).commit()
    throwaway.git("checkout", "-qb", "other")
    throwaway.write({f"shop/extra/part{number}.py": f"X = {number}\n" for number in range(200)})
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.commit()
    throwaway.git("checkout", "-q", "main")
    watch = watched()
    watch.cycle()
    throwaway.git("checkout", "-q", "other")
    assert [run["state"] for run in watch.cycle().runs] == ["failed"]
    file = watch.root / "shop/price.py"
    mended = file.read_text().replace(*MEND_ROUNDING[1:])
    (watch.root / "shop/.price.py.swp").write_text("as vim does")
    file.rename(watch.root / "shop/price.py~")
    file.write_text(mended)
    (watch.root / "shop/price.py~").unlink()
    assert [run["state"] for run in watch.cycle().runs] == ["passed"]
    (watch.root / "shop/.price.py.swp").unlink()
    assert watch.is_quiet()
    throwaway.write({"more/tests/test_new.py": "def test_new():\n    assert 0\n"})
    assert "more/tests/test_new.py::test_new" in watch.cycle().failures
    watch.save("more/tests/test_new.py", "0", "1")
    assert watch.cycle().state == "passed"


# A trial of the order check does not report what it writes, so a new name in each would cost one more run.
@pytest.mark.parametrize(("new_name", "arguments"), [("uuid.uuid4().hex", ["--order-check=0"]), ("0", [])])
def test_files_that_tests_write_start_no_loop(watched, new_name, arguments):
    writers = """
        import pathlib, subprocess, sys, time, uuid

        def test_writes():
            for name in ("out.log", "generated.py", "shop/stamp.py", f"{NEW_NAME}.py"):
                pathlib.Path(name).write_text(f"X = {time.time()}")
            subprocess.run([sys.executable, "-c", "import time; print(time.time(), file=open('child.log', 'a'))"])
            assert pathlib.Path("given.txt").read_text() == "good"
    """
    files = {"tests/test_writes.py": writers.replace("NEW_NAME", new_name), "shop/stamp.py": "X = 0"}
    watch = watched(SHOP, files, {"given.txt": "good"}, arguments=arguments)
    assert [run["state"] for run in watch.cycle().runs] == ["passed"]
    watch.save("given.txt", "good", "bad")
    assert [run["state"] for run in watch.cycle().runs] == ["failed"]
    assert watch.is_quiet()


def test_source_that_a_child_of_a_test_rewrites_is_found_out(watched):
    writer = """
        import subprocess, sys, time

        def test_writes():
            subprocess.run([sys.executable, "-c", "import time; print(time.time(), file=open('version.py', 'w'))"])
            assert 0
    """
    watch = watched({"tests/test_writes.py": writer, "version.py": "0"})
    watch.said("the tests seem to write version.py")
    watch.press("q")
    assert watch.process.wait(60) == 0


class TestImportingAhead:
    """Each package here notes the process that imports it."""

    NOTE = "import os\nIMPORTED_IN = os.getpid()\n"

    @pytest.fixture
    def install(self, throwaway):
        folder = throwaway.root.parent / "site-packages"
        folder.mkdir()
        throwaway.env["PYTHONPATH"] = str(folder)

        def write(**modules):
            for name, text in modules.items():
                (folder / f"{name}.py").write_text(self.NOTE + text)

        return write

    def test_packages_are_held_until_they_change(self, watched, install):
        install(library="VALUE = 1\n")
        test = (
            "import os, library\ndef test_it():\n    assert 0, (library.IMPORTED_IN == os.getppid(), library.VALUE)\n"
        )
        watch = watched({"test_it.py": test})
        watch.cycle()
        watch.press("a")
        assert "(True, 1)" in repr(watch.cycle().failures)
        os.link(watch.root.parent / "site-packages/library.py", watch.root.parent / "linked, as uv does")
        watch.press("a")
        assert "(True, 1)" in repr(watch.cycle().failures)
        assert "restarting" not in watch.errors.read_text()
        install(library="VALUE = 22\n", another="")
        assert ", 22)" in repr(watch.cycle().failures)

    def test_none_is_held_that_depends_on_the_project(self, watched, install):
        install(
            reads="MODE = os.environ.get('MODE')\n",
            wraps="from reads import MODE\n",
            calls_back="try:\n    from settings import NAME\nexcept ImportError:\n    NAME = None\n",
            warns="import warnings\nwarnings.warn('old', DeprecationWarning)\n",
        )
        files = {
            "conftest.py": "import os\n",
            "settings.py": "NAME = 'first'\n",
            "test_it.py": "import wraps, calls_back, warns\ndef test_it(): assert 0, (wraps.MODE, calls_back.NAME)",
        }
        watch = watched(files)
        watch.cycle()
        watch.save("settings.py", "first", "second")
        assert "(None, 'second')" in repr(watch.cycle().failures)
        watch.save("conftest.py", "import os", "import os; os.environ['MODE'] = 'test'")
        assert "('test', 'second')" in repr(watch.cycle().failures)
        watch.save("conftest.py", "import os", "import os, warnings; warnings.simplefilter('error'); import warns")
        assert "DeprecationWarning" in repr(watch.cycle())

    @pytest.mark.parametrize(
        ("patch", "seen"),
        [
            ("import base; base.LIMIT = 2", "(2, 1)"),
            ("import base, unittest.mock as m\nwith m.patch('base.LIMIT', 3): import user", "(3, 1)"),
            ("import sys, types; sys.modules['base'] = types.SimpleNamespace(LIMIT=4)", "(4, 1)"),
            ("import os; os.getppid = lambda: 0", "(1, 0)"),
            ("import sys; sys.path.insert(0, 'vendor')", "(5, 1)"),
        ],
    )
    def test_a_package_sees_what_a_conftest_patches_before_its_import(self, watched, install, patch, seen):
        install(base="LIMIT = 1\n", user="import base\nSEEN = base.LIMIT, min(os.getppid(), 1)\n")
        test = "import user\ndef test_it(): assert 0, user.SEEN"
        watch = watched({"conftest.py": "pass", "vendor/base.py": "LIMIT = 5", "test_it.py": test})
        assert "(1, 1)" in repr(watch.cycle().failures)
        watch.save("conftest.py", "pass", patch)
        assert seen in repr(watch.cycle().failures)
        watch.press("a")
        assert seen in repr(watch.cycle().failures)

    def test_a_package_is_not_there_before_the_run_imports_it(self, watched, install):
        install(heavy="")
        test = "import sys\ndef test_lazy():\n    assert 'heavy' not in sys.modules\n    import heavy\n"
        watch = watched({"test_it.py": test})
        watch.cycle()
        watch.press("a")
        assert watch.cycle().state == "passed"

    def test_generators_are_seeded_as_in_a_new_process(self, watched, install):
        install(dice="import random\nFREE, FIXED = random.Random(), random.Random(1)\nrandom.seed(2)\n")
        test = """
            import dice, json, numpy.random, random
            def test_it():
                drawn = dice.FIXED.random(), random.random(), dice.FREE.random(), numpy.random.random()
                print(json.dumps(drawn), file=open("../drawn", "a"))
        """
        watch = watched({"test_it.py": test})
        for _ in range(2):
            watch.cycle()
            watch.press("a")
        watch.cycle()
        runs = map(json.loads, (watch.root.parent / "drawn").read_text().splitlines())
        assert [len(set(numbers)) for numbers in zip(*runs, strict=True)] == [1, 1, 3, 3]

    def test_a_package_with_a_thread_gets_a_spare_process(self, watched, install):
        start = "import threading, time\nT = threading.Thread(target=time.sleep, args=[600], daemon=True)\nT.start()\n"
        install(threaded=start)
        test = "import os, threaded as t\ndef test_it(): assert 0, (t.T.is_alive(), t.IMPORTED_IN == os.getpid())"
        watch = watched({"test_it.py": test})
        watch.cycle()
        for _ in range(2):
            watch.press("a")
            assert "(True, True)" in repr(watch.cycle().failures)


def test_a_project_that_is_a_plugin_is_imported_afresh(watched):
    files = {
        "pytest.ini": "[pytest]\naddopts = -p own\nfilterwarnings = error\n",
        "own.py": "import pytest\n@pytest.fixture\ndef answer():\n    return 42\n",
        "test_it.py": "def test_it(answer):\n    assert answer == 42\n",
    }
    watch = watched(files)
    assert watch.cycle().state == "passed"
    watch.save("own.py", "42", "43")
    assert "43 == 42" in repr(watch.cycle().failures)
    watch.save("own.py", "43", "42")
    assert watch.cycle().state == "passed"


def test_the_command_and_the_configuration_choose_the_tests(watched, throwaway):
    throwaway.plugins.append("xdist")
    script = os.path.join(os.path.dirname(sys.executable), "pytest")
    watch = watched(SHOP, arguments=["--", script, "-n2", "tests/test_price.py"])
    assert watch.cycle().tests == 3
    watch.save(*BREAK_ROUNDING)
    assert list(watch.cycle().failures) == [HALF_UP]
    watch.save("pytest.ini", "[pytest]", "[pytest]\naddopts = -k label -n0")
    narrowed = watch.cycle()
    assert (narrowed.tests, narrowed.failures) == (1, {})
    assert [cause["new"] for cause in narrowed.finished["causes"]] == [False]


def test_a_second_redfirst_on_the_store_changes_no_verdict(watched, throwaway):
    watch = watched(SHOP)
    watch.cycle()
    throwaway.pytest(status=0)
    assert watch.is_quiet()
    with closing(sqlite3.connect(throwaway.store, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        watch.save(*BREAK_ROUNDING)
        watch.until("failure")
        watch.said("locked")  # As it reads or, if it was loaded ahead, as it saves.
    assert watch.until("finished")[-1]["state"] == "failed"


def test_a_save_is_not_lost_while_watch_is_suspended_and_the_kernels_queue_fills(watched):
    watch = watched(SHOP, {"shop/node_modules/a.js": "", "shop/node_modules/b.js": ""})
    watch.cycle()
    watch.process.send_signal(signal.SIGSTOP)
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 100):
        os.utime(watch.root / f"shop/node_modules/{'ab'[number % 2]}.js")
    watch.save(*BREAK_ROUNDING)
    watch.process.send_signal(signal.SIGCONT)
    assert watch.cycle().state == "failed"


def test_the_closest_tests_answer_first(watched):
    slow = "import time\nfrom shop import price\ndef test_slow():\n    time.sleep(0.3)\n    price.rounded(1)\n"
    watch = watched(SHOP, {"tests/test_slow.py": slow})
    watch.cycle()
    watch.save("shop/price.py", "int(cents + 0.5)", "int(0.5 + cents)")
    watch.cycle()
    lines = watch.errors.read_text().splitlines()
    assert lines[-2:] == ["passed    the 3 tests closest to the change", "passed    the other 1 affected test"]


def test_polling_sees_saves_too(watched):
    watch = watched(SHOP, arguments=["--poll"])
    watch.cycle()
    watch.save(*BREAK_ROUNDING)
    assert watch.cycle().state == "failed"


def test_a_wrong_command_is_refused(throwaway):
    throwaway.write(SHOP)
    assert "not a test command" in throwaway.redfirst("watch", "--", "make", "test", status=2).output
    assert "after --" in throwaway.redfirst("watch", "tests", status=2).output
    assert "cannot start" in throwaway.redfirst("watch", "--", "nowhere/pytest", status=2).output


def test_a_signal_ends_watch_even_if_it_strikes_where_exceptions_are_ignored(watched, throwaway):
    site = """
        import os, signal, sys

        class Garbage:
            def __del__(self):
                os.kill(os.getpid(), signal.SIGTERM)
                sum(range(10))

        def audit(event, arguments):
            if event == "sqlite3.connect" and "watch" in sys.argv and os.path.exists("../armed"):
                os.remove("../armed")
                Garbage()

        sys.addaudithook(audit)
    """
    throwaway.write({"../site/sitecustomize.py": site}).env["PYTHONPATH"] = str(throwaway.root.parent / "site")
    watch = watched(SHOP)
    watch.cycle()
    (watch.root.parent / "armed").touch()
    watch.press("a")
    assert watch.process.wait(30) == 130


def test_the_closest_tests_do_not_wait_until_many_values_are_compared(watched):
    table = "import os\nLIMIT = 3\nTABLE = {n: [n] for n in range(8000)}\ndef limit():\n    return LIMIT\n"
    tests = """
        import table

        def test_other():
            assert table.TABLE

        def test_limit():
            assert table.limit() == 3
    """
    conftest = "def pytest_deselected(items):\n    print('planned', file=open('../log', 'a'))\n"
    conftest += "def pytest_runtest_call(item):\n    print(item.name, file=open('../log', 'a'))\n"
    watch = watched({"table.py": table, "test_table.py": tests, "conftest.py": conftest})
    watch.cycle()
    (log := watch.root.parent / "log").write_text("")
    watch.save("table.py", "LIMIT = 3", "LIMIT = 4")
    red = watch.cycle()
    assert (red.state, list(red.failures)) == ("failed", ["test_table.py::test_limit"])
    assert red.finished["causes"][0]["suspects"] == ["table.py::LIMIT"]
    assert log.read_text().split() == ["test_limit", "planned"]
