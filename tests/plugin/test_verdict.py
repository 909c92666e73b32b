"""Whatever our order or our selection does to a test, the run ends as a plain one would."""

from xml.etree import ElementTree

import pytest
from throwaway import BREAK_ROUNDING, BYSTANDERS, SHOP

STYLE = "THEME = {}\ndef width(text):\n    return len(text)\n"
TOUCH = ("style.py", "len(text)", "len(text.strip())")
HEAD = "import os, pathlib, pytest, style\n"
WAYS = {
    "memory": ("assert not style.THEME", "style.THEME['edge'] = '#'"),
    "a variable": ("assert 'EDGE' not in os.environ", "os.environ['EDGE'] = '#'"),
    "a file": ("assert not os.path.exists('edge.txt')", "pathlib.Path('edge.txt').touch()"),
}


def polluted(project, way="memory", *more):
    """The polluter comes last in a plain run, and first after the edit."""
    check, spoil = WAYS[way]
    victims = f"{HEAD}def test_rule(): {check}\n@pytest.fixture\ndef clean(): {check}\ndef test_set_up(clean): pass"
    files = {"test_b.py": victims, "test_z.py": f"{HEAD}def test_table():\n    {spoil}\n    assert style.width('ab')"}
    project.write(BYSTANDERS, {"style.py": STYLE}, files, *more).pytest(status=0)
    (project.root / "edge.txt").unlink(missing_ok=True)
    project.edit(*TOUCH)
    return project


def reported(project):
    suite = ElementTree.parse(project.root / "report.xml").find("testsuite")
    cases = sorted((case.get("name"), [child.tag for child in case]) for case in suite.iter("testcase"))
    return cases, [suite.get(key) for key in ("tests", "failures", "errors", "skipped")]


def agrees(project, *arguments, ours=()):
    done = project.plain("--redfirst", "--junitxml=report.xml", *arguments, *ours)
    report = reported(project)
    (project.root / "edge.txt").unlink(missing_ok=True)
    plain = project.plain("--junitxml=report.xml", *arguments)
    assert (done.status, report) == (plain.status, reported(project)), done
    assert done.stdout.rpartition(" in ")[0].split("= ")[-1] == plain.stdout.rpartition(" in ")[0].split("= ")[-1]
    return done


@pytest.mark.parametrize("way", WAYS)
def test_the_status_the_report_and_the_summary_agree_with_a_plain_run(throwaway, way):
    done = agrees(polluted(throwaway, way))
    assert (done.outcomes["test_b.py::test_rule"], done.status) == ("FAILED", 0)
    assert "it fails after test_z.py::test_table" in done.output
    assert throwaway.json("triage")["state"] == "passed"
    assert "::error" not in throwaway.redfirst("triage", "--format=github").stdout


def test_other_plugins_are_told_the_corrected_status(throwaway):
    hook = "def pytest_sessionfinish(session, exitstatus):\n    session.exitstatus |= exitstatus"
    assert agrees(polluted(throwaway, "memory", {"conftest.py": hook})).status == 0


def test_a_real_failure_beside_it_stays(throwaway):
    polluted(throwaway, "memory", {name: text for name, text in SHOP.items() if name != "pytest.ini"})
    throwaway.edit(*BREAK_ROUNDING)
    assert "3 failures, 1 likely cause" in agrees(throwaway).output


@pytest.mark.parametrize("xdist", [(), ("-n1",)], ids=["one process", "xdist"])
def test_it_does_not_use_up_the_one_failure_that_x_allows(throwaway, xdist):
    throwaway.plugins += ["xdist"] if xdist else []
    assert agrees(polluted(throwaway), "-x", *xdist).status == 0


def test_an_order_asked_for_by_name_stays_exact(throwaway):
    asked = "order", "--order=method-diff-total"
    before = polluted(throwaway).json(*asked)["order"]
    throwaway.pytest(status=0)
    throwaway.edit("style.py", "strip", "lstrip")
    assert throwaway.json(*asked)["order"] == before
    assert throwaway.pytest("--redfirst-order=method-diff-total", status=0).ids == before
    assert before[0] == "test_z.py::test_table" != throwaway.json("order")["order"][0]


@pytest.mark.parametrize("setter", ["def test_setter(): style.THEME[1] = 1", "import theme\ndef test_it(): pass"])
def test_a_test_or_an_import_that_affected_left_out_is_found_and_kept(throwaway, setter):
    needy = f"{HEAD}def test_needy(): assert style.width('a') in style.THEME"
    files = {"theme.py": "import style\nstyle.THEME[1] = 1", "test_a.py": HEAD + setter, "test_z.py": needy}
    throwaway.write(BYSTANDERS, {"style.py": STYLE}, files).pytest(status=0)
    throwaway.edit(*TOUCH)
    assert "it needs test_a.py::" in throwaway.pytest("--redfirst-affected", status=0).output
    assert throwaway.pytest("--redfirst-affected", status=0).outcomes["test_z.py::test_needy"] == "PASSED"


def test_a_test_that_an_edit_made_lean_on_its_neighbour_is_cleared(throwaway):
    tests = f"{HEAD}def test_one(): style.THEME[1] = 1\ndef test_two(): pass"
    throwaway.write(BYSTANDERS, {"style.py": STYLE, "test_it.py": tests}).pytest(status=0)
    throwaway.edit("test_it.py", "pass", "assert style.THEME")
    assert "it needs test_it.py::test_one" in agrees(throwaway).output


def test_our_order_does_not_hide_a_failure_of_the_plain_run(throwaway):
    tests = f"{HEAD}def test_one(): style.THEME[1] = 1\ndef test_two(): assert not style.THEME"
    throwaway.write(BYSTANDERS, {"style.py": STYLE, "test_it.py": tests}).pytest(status=1)
    done = agrees(throwaway)
    assert (done.outcomes["test_it.py::test_two"], done.status) == ("PASSED", 1)
    assert throwaway.pytest(status=1).outcomes["test_it.py::test_two"] == "FAILED"


def test_what_cannot_be_settled_in_time_stays_red_and_is_tried_again(throwaway):
    done = polluted(throwaway).pytest("--redfirst-order-check=0.01", status=1)
    assert "it is not settled whether 2 tests would fail" in done.output
    throwaway.edit("style.py", "strip", "lstrip")
    throwaway.pytest(status=0)


def test_a_real_failure_gets_two_trials_at_most_and_then_none(throwaway, tmp_path):
    log = tmp_path / "trials"
    conftest = f"""
        import os
        def pytest_runtest_call(item):
            if "REDFIRST_TRIAL_COPY" in os.environ:
                open({str(log)!r}, "a").write(item.name + "\\n")
    """
    throwaway.write(SHOP, {"conftest.py": conftest}).pytest(status=0)
    throwaway.edit(*BREAK_ROUNDING)
    throwaway.pytest(status=1)
    trials = log.read_text().split()
    assert len(trials) <= 2 and len(set(trials)) == 1
    throwaway.pytest(status=1)
    throwaway.edit("shop/price.py", "int(cents)", "int(cents + 0.5)")
    throwaway.pytest(status=0)
    assert log.read_text().split() == trials


def test_a_clock_that_a_test_left_frozen_does_not_lift_the_limit(throwaway):
    frozen = "import time\ndef test_freeze():\n    time.monotonic = time.time = lambda: 0.0\n    style.width('')"
    waits = "import time\ndef test_it():\n    time.sleep(600 * ('REDFIRST_TRIAL_COPY' in os.environ))"
    waits += "\n    assert style.width(' ')"
    throwaway.write(BYSTANDERS, {"style.py": STYLE, "test_y.py": HEAD + frozen, "test_z.py": HEAD + waits})
    throwaway.pytest(status=0)
    throwaway.edit(*TOUCH)
    assert "3 s were not enough" in throwaway.pytest("--redfirst-order-check=3", "--redfirst-affected", status=1).output


def test_a_test_with_several_failed_subtests_is_cleared_whole(throwaway):
    case = f"""{HEAD}import unittest
class TestIt(unittest.TestCase):
    def test_parts(self):
        for part in range(3):
            with self.subTest(part=part):
                self.assertFalse(style.THEME)
"""
    polluted(throwaway, "memory", {"test_b.py": case}).pytest("--junitxml=report.xml", status=0)
    cases, (_, failures, errors, _) = reported(throwaway)
    assert (failures, errors, dict(cases)["test_parts"]) == ("0", "0", [])


def test_a_failure_that_does_not_come_back_stays_red_and_is_called_flaky(throwaway):
    once = f"{HEAD}def test_it(): assert style.width(' ') or 'REDFIRST_TRIAL_COPY' in os.environ"
    throwaway.write(BYSTANDERS, {"style.py": STYLE, "test_z.py": once}).pytest(status=0)
    throwaway.write({"test_zz.py": "def test_that_runs_first(): pass"})
    throwaway.edit(*TOUCH)
    assert "possibly flaky" in throwaway.pytest(status=1).output
    assert throwaway.json("triage")["state"] == "failed"
