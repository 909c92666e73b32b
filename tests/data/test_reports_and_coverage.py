"""Importing JUnit XML and coverage.py data."""

import sys
from pathlib import Path

import coverage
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
    assert set(redfirst.json("order")["order"][:2]) == {"p.A#narrow", "p.A#wide"}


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


def failures(redfirst, text):
    redfirst("import", "junit", redfirst.write("r.xml", text))
    records = Store(redfirst.store).load().records
    return {name: r.failure and (r.failure.message.partition("\n")[0], r.failure.site) for name, r in records.items()}


def test_a_report_of_jest(redfirst):
    report = """<testsuites><testsuite name="undefined">
    <testcase classname=" " name=" "/>
    <testcase classname=" alone" name=" alone"/>
    <testcase classname="tax rounds" name="tax rounds"><failure>TypeError: no rate
        at rate (/app/node_modules/rates/index.js:9:1)
        at Object.&lt;anonymous&gt; (/app/tax.test.ts:3:56)
        at run (node:internal/process/task_queues:95:5)</failure></testcase>
    </testsuite></testsuites>"""
    expected = {"(untitled)": None, "alone": None, "tax rounds": ("TypeError: no rate", "/app/tax.test.ts:3")}
    assert failures(redfirst, report) == expected


def test_a_report_of_go(redfirst):
    report = """<testsuites><testsuite name="a.org/tax">
    <testcase classname="a.org/tax" name="TestTax"><failure message="Failed"/></testcase>
    <testcase classname="a.org/tax" name="TestTax/half"><failure message="Failed" type="">=== RUN   TestTax/half
        tax_test.go:6: got 1
    --- FAIL: TestTax/half (0.00s)</failure></testcase>
    <testcase classname="a.org/tax" name="TestRate"><failure message="Failed"/></testcase>
    <system-out>panic: no rate
\t/usr/lib/go/src/testing/testing.go:1974 +0x232
\t/app/tax/rate.go:3</system-out>
    </testsuite><testsuite name="a.org/cart"><testcase classname="a.org/cart" name="[build failed]">
    <error message="Build error">cart/cart.go:2:12: undefined: y</error></testcase></testsuite></testsuites>"""
    assert failures(redfirst, report) == {
        "a.org/tax#TestTax": ("tax_test.go:6: got 1", "tax_test.go:6"),
        "a.org/tax#TestTax/half": ("tax_test.go:6: got 1", "tax_test.go:6"),
        "a.org/tax#TestRate": ("panic: no rate", "/app/tax/rate.go:3"),
        "a.org/cart#[build failed]": ("cart/cart.go:2:12: undefined: y", "cart/cart.go:2"),
    }
    assert len(redfirst.json("triage")["causes"]) == 3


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


def test_coveragepy_data_equals_a_recording_and_sees_later_edits(shop, monkeypatch):
    monkeypatch.setenv("COVERAGE_CORE", "ctrace")
    assert shop.python("-m", "pytest", "--cov=.", "--cov-context=test").returncode == 0
    assert shop.python("-m", "pytest", "--redfirst", "--redfirst-store=recorded.db").returncode == 0
    shop("import", "coveragepy", ".coverage")
    assert shop.notices == ""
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


@pytest.mark.skipif(sys.version_info < (3, 14), reason="before 3.14 the sysmon core cannot measure branches")
@pytest.mark.parametrize("branches", [[], ["--cov-branch"]])
def test_contexts_from_the_sysmon_core_are_not_taken_as_whole(shop, monkeypatch, branches):
    monkeypatch.setenv("COVERAGE_CORE", "sysmon")
    shop.python("-m", "pytest", "--cov=.", "--cov-context=test", *branches)
    if branches:
        shop("import", "coveragepy")
    assert "COVERAGE_CORE=ctrace" in (shop.notices if branches else shop.refused("import", "coveragepy"))


@pytest.mark.parametrize(
    ("lines", "sign"),
    [
        ({"a": [5, 6], "b": [5, 7]}, ""),
        ({"a": [5, 6], "b": [13]}, "may be incomplete: no two tests ran the same code. "),
        ({"a": [5, 6], "b": [5, 7], "c": [7]}, "may be incomplete: c ran the middle of a function"),
    ],
)
def test_one_sign_of_incomplete_contexts_is_mentioned(shop, lines, sign):
    data = coverage.CoverageData(".coverage")
    for test, numbers in lines.items():
        data.set_context(test)
        data.add_lines({str(Path("shop.py").resolve()): numbers})
    shop("import", "coveragepy")
    assert sign in shop.notices if sign else not shop.notices


def test_bad_coveragepy_data_is_refused(shop):
    assert "not a coverage.py data file" in shop.refused("import", "coveragepy", "shop.py")
    shop.python("-m", "coverage", "run", "shop.py")
    assert "--cov-context=test" in shop.refused("import", "coveragepy")
