"""`redfirst check`, alone and beside a running watch."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from throwaway import BREAK_ROUNDING, SHOP

PROVEN = "shop/price.py:5: proven: it passes with this edit to rounded undone"


@pytest.mark.parametrize("has_watch", [False, True])
def test_it_runs_the_affected_tests_proves_and_prints_the_brief(throwaway, watched, has_watch):
    files = SHOP | {"conftest.py": "import os\ndef pytest_runtest_call():\n"}
    files["conftest.py"] += "    print(os.environ.get('WATCHED_BY', '')[:1] or '-', file=open('../ran', 'a'))\n"
    throwaway.write(files)
    if has_watch:
        watched().cycle()
    assert throwaway.redfirst("check").stdout.startswith("no test failed")
    throwaway.edit(*BREAK_ROUNDING)
    assert PROVEN in throwaway.redfirst("check", status=1).stdout.splitlines()
    throwaway.edit("shop/price.py", "return int(cents)", "return int(cents")
    assert "SyntaxError" in throwaway.redfirst("check", status=2).stdout
    throwaway.edit("shop/price.py", "return int(cents", "return int(0.5 + cents)")
    assert throwaway.redfirst("check").stdout.startswith("no test failed")
    assert set((throwaway.root.parent / "ran").read_text().split()) == {"/" if has_watch else "-"}


def test_a_command_that_runs_no_test_is_never_green(throwaway):
    throwaway.write(SHOP).redfirst("check")
    assert "--no-such-option" in throwaway.redfirst("check", "--", "pytest", "--no-such-option", status=2).stdout


def test_the_manuals_hook_gives_the_agent_the_brief(throwaway):
    manual = (Path(__file__).parents[2] / "docs/watch.md").read_text("utf-8")
    [hook] = json.loads(manual.rpartition("```json")[2].partition("```")[0])["hooks"]["PostToolUse"][0]["hooks"]
    throwaway.env["PATH"] = os.path.dirname(sys.executable) + os.pathsep + throwaway.env["PATH"]
    assert throwaway.write(SHOP).run("sh", "-c", hook["command"]).status == 0
    throwaway.edit(*BREAK_ROUNDING)
    done = throwaway.run("sh", "-c", hook["command"])
    assert (done.status, done.stdout, PROVEN in done.output) == (2, "", True)


def test_it_runs_the_tests_itself_while_watch_is_suspended(throwaway, watched):
    watch = watched(SHOP)
    watch.cycle()
    watch.process.send_signal(signal.SIGSTOP)
    try:
        throwaway.edit(*BREAK_ROUNDING)
        assert PROVEN in throwaway.redfirst("check", status=1).stdout
    finally:
        watch.process.send_signal(signal.SIGCONT)


def test_a_failure_that_the_command_did_not_run_is_not_called_still_failing(throwaway):
    assert "running" in throwaway.write(SHOP).redfirst("check").output.rpartition("redfirst: ")[2]
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.redfirst("check", status=1)
    assert PROVEN in throwaway.redfirst("check", status=1).stdout.splitlines()
    throwaway.write(SHOP)
    brief = throwaway.redfirst("check", "--", sys.executable, "-m", "pytest", "tests/test_price.py", status=1).stdout
    assert brief.splitlines()[0].endswith("; 2 tests failed earlier and did not run again")
    assert "still failing" not in brief
