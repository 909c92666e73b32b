"""Importing JUnit XML and coverage.py data."""

from pathlib import Path

import pytest

from redfirst.formats.junit import read_reports
from redfirst.formats.naming import Matcher
from redfirst.store.database import Store

MATRIX = "test,element\np.A#wide,f\np.A#wide,g\np.A#narrow,g\np.B#other,f\n"
REPORT = """<testsuites><testsuite name="p.A">
<testcase classname="p.A" name="wide()" time="1.5"><failure message="too wide"/></testcase>
<testcase classname="p.A" name="narrow(int)[1]" time="0.25"/>
<testcase classname="p.A" name="narrow(int)[2]" time="0.25"><error type="java.lang.Error" message="boom">
 at java.base/java.util.List.of(List.java:1)
 at p.A.narrow(A.java:7)</error></testcase>
<testcase classname="p.B" name="other" time="2"><flakyFailure message="once"/></testcase>
<testcase classname="p.C" name="stranger"><skipped/></testcase>
</testsuite></testsuites>"""


def remembered(redfirst):
    return {name: (r.history, r.duration) for name, r in Store(redfirst.store).load().records.items()}


@pytest.mark.parametrize("step", [1, -1], ids=["matrix first", "report first"])
def test_a_matrix_and_a_report_give_order_and_triage(redfirst, step):
    for kind, text in [("matrix", MATRIX), ("junit", REPORT)][::step]:
        redfirst("import", kind, redfirst.write("file", text))
    assert remembered(redfirst) == {
        "p.A#wide": ("f", 1.5),
        "p.A#narrow": ("f", 0.5),
        "p.B#other": ("k", 2),
        "p.C#stranger": ("s", None),
    }
    (cause,) = redfirst.json("triage")["causes"]
    assert (cause["read_first"], cause["suspects"][0]) == ("p.A#narrow", "g")
    assert cause["message"] == "java.lang.Error: boom"
    assert Store(redfirst.store).load().records["p.A#narrow"].failure.site == "A.java:7"
    assert redfirst.json("order")["order"][:2] == ["p.A#narrow", "p.A#wide"]


@pytest.mark.parametrize(
    ("classname", "name", "known", "expected"),
    [
        ("tests.test_a.TestB", "test_c[1.5]", "tests/test_a.py::TestB::test_c[1.5]", True),
        ("tests.test_a", "test_c[x]", "tests/test_a.py::test_c[y]", False),
        ("tests.test_a", "test_c", "tests/test_b.py::test_c", False),
        ("p.A$Inner", "works()", "core:p.A$Inner#works", True),
        ("p.A", "works[3]", "p.A#works", True),
        ("p.ATest", "works", "p.ATest", True),
        ("example.com/m/cart", "TestTotal", "cart.TestTotal", True),
        ("Cart adds up", "Cart adds up", "Cart adds up", True),
        ("suite", "7", "7", True),
        ("suite", "case 7", "7", False),
    ],
)
def test_names_match_across_tools(classname, name, known, expected):
    assert Matcher([known]).match(classname, name) == (known if expected else None)


def test_an_ambiguous_name_matches_nothing():
    assert Matcher(["a:p.A#works", "b:p.A#works"]).match("p.A", "works") is None


@pytest.mark.parametrize(("times", "seconds"), [(["0,25", "1,234"], [0.25, 1.234]), (["0.5", "1,234"], [0.5, 1234])])
def test_times_follow_the_writers_locale(redfirst, times, seconds):
    text = "<testsuite>" + "".join(f'<testcase name="t" time="{time}"/>' for time in times) + "</testsuite>"
    assert [case.duration for case in read_reports([Path(redfirst.write("r.xml", text))])] == seconds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (REPORT[:150], "line 3: malformed XML"),
        (REPORT.replace('"2"', '"nan"'), "line 7: time='nan' is not a duration"),
        ("<coverage/>", "line 1: it starts with <coverage>"),
        ("<testsuite>\n<testcase/></testsuite>", "line 2: a <testcase> has no name"),
        ("<testsuite/>", "no <testcase>"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "may not declare entities"),
        pytest.param("<testsuite>" * 300, "nested deeper", id="deep"),
        ('<testsuite><testcase name="unknown"/></testsuite>', "no test of the report"),
    ],
)
def test_a_bad_report_is_refused_and_changes_nothing(redfirst, text, message):
    redfirst("import", "matrix", redfirst.write("m", MATRIX))
    assert message in redfirst.refused("import", "junit", redfirst.write("r.xml", text))


def test_a_folder_is_searched_and_export_gives_the_outcomes_back(redfirst):
    redfirst.write("target/reports/TEST-a.xml", REPORT)
    redfirst.write("target/pom.xml", "<project/>")
    redfirst("import", "junit", "target")
    before = remembered(redfirst)
    redfirst("export", "out.xml")
    redfirst.store.unlink()
    redfirst("import", "junit", "out.xml")
    assert len(before) == 4
    assert remembered(redfirst) == before


def test_coveragepy_data_equals_a_recording_and_sees_later_edits(shop):
    assert shop.python("-m", "pytest", "--cov=.", "--cov-context=test").returncode == 0
    assert shop.python("-m", "pytest", "--redfirst", "--redfirst-store=recorded.db").returncode == 0
    shop("import", "coveragepy", ".coverage")
    for level in ("method", "block"):
        imported = shop("export", "--level", level).splitlines()
        assert sorted(imported) == sorted(shop("export", "--level", level, "--store", "recorded.db").splitlines())
    assert "redfirst recorded" in shop.refused("import", "coveragepy", "--store", "recorded.db")

    shop.break_rounding()
    assert shop.json("order")["order"][0] == "tests/test_shop.py::test_rounded"
    shop.python("-m", "pytest", "--junitxml=r.xml")
    assert "no coverage matches" not in shop("import", "junit", "r.xml")
    (cause,) = shop.json("triage")["causes"]
    assert (cause["read_first"], len(cause["tests"])) == ("tests/test_shop.py::test_rounded", 4)
    assert cause["suspects"][0] == "shop.py::rounded"


def test_coveragepy_with_its_own_contexts_and_without_source(shop):
    shop.write(".coveragerc", "[run]\ndynamic_context = test_function\nbranch = true\nsource = .\n")
    shop.python("-m", "coverage", "run", "-m", "pytest")
    shop("import", "coveragepy")
    assert "tests/test_shop.py::TestTax::test_free,shop.py::tax\n" in shop("export")
    Path("shop.py").unlink()
    Path("tests/test_shop.py").unlink()
    shop("import", "coveragepy")
    assert "each line is an element" in shop.notices
    assert f"test_shop.test_label,{Path.cwd() / 'shop.py'}:13\n" in shop("export")


def test_bad_coveragepy_data_is_refused(shop):
    assert "not a coverage.py data file" in shop.refused("import", "coveragepy", "shop.py")
    shop.python("-m", "coverage", "run", "shop.py")
    assert "--cov-context=test" in shop.refused("import", "coveragepy")
