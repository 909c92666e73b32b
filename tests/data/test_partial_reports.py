"""What the report and the commands say of runs that did not run every test, beside pytest's own count."""

import re
from pathlib import Path

import pytest
from data.pages import PHONE, cause, fits_the_width, import_run
from playwright.sync_api import expect

from redfirst.core.model.details import Details
from redfirst.core.model.findings import Suspect

PYTEST = ("-m", "pytest", "--redfirst", "--redfirst-order-check=0")
BREAK_LABEL = ("name.title()", "name.upper()")


def edit(shop, old, new, name="shop.py"):
    shop.write(name, Path(name).read_text().replace(old, new))


def facts(page):
    """The counts under the heading, by label."""
    return {
        text.partition(" ")[2]: int(text.partition(" ")[0]) for text in page.locator("h1 + .note a").all_inner_texts()
    }


def test_each_test_counts_once_and_says_why_it_ran_or_did_not(shop, opened):
    shop.python(*PYTEST)
    edit(shop, "int(cents + 0.5)", "int(0.5 + cents)")
    shop.python(*PYTEST, "--redfirst-affected", "-k", "not test_total")
    page = opened()
    assert facts(page) == {"passed": 3, "left out as unaffected": 3, "deselected": 1}
    page = opened(at="#tests?show=left-out")
    expect(page.locator("td.why")).to_contain_text(["no edit affects it"] * 3)
    page = opened(at="#test?name=tests/test_shop.py::test_rounded")
    expect(page.locator("main")).to_contain_text("Affected: it is among the tests that run rounded (shop.py:2).")
    assert "left out: no edit affects it" in shop("why", "test_label")


@pytest.mark.parametrize(
    "stop", ["pytest.exit('enough', returncode=0)", "__import__('os')._exit(1)", "raise KeyboardInterrupt"]
)
def test_an_unfinished_run_keeps_earlier_failures_apart(shop, opened, stop):
    edit(shop, *BREAK_LABEL)
    shop.python(*PYTEST)
    edit(shop, "    assert shop.tax(0) == 0", f"    {stop}", "tests/test_shop.py")
    shop.python(*PYTEST, "--redfirst-order=untreated")
    page = opened()
    assert facts(page) == {"passed": 3, "not reached": 4}
    expect(page.locator(".banner")).to_contain_text("From earlier runs: 1 failure.")
    expect(page.locator(".banner")).not_to_contain_text("So far")


def test_a_collection_error_keeps_its_diff(shop, opened):
    shop.python(*PYTEST)
    edit(shop, "import shop", "import shop, missing", "tests/test_shop.py")
    shop.python(*PYTEST)
    page = opened()
    expect(page.locator(".banner")).to_contain_text("So far: 1 file failed to load.")
    expect(page.locator(".added").first).to_have_text("+import shop, missing")


def test_an_expected_failure_is_no_skip_and_the_slowest_time_is_this_runs(shop, opened):
    shop.write(
        "tests/test_more.py",
        "import os, time, pytest\n@pytest.mark.xfail\ndef test_known():\n    assert 0\n"
        "def test_slow():\n    time.sleep(float(open('pause').read()))\n",
    )
    for pause in ("0", "0.6"):
        shop.write("pause", pause)
        shop.python(*PYTEST)
    page = opened()
    assert facts(page) == {"passed": 8, "failed as expected": 1}
    shown = page.locator("section", has_text="The slowest tests").locator("td.time").first.inner_text()
    assert not re.fullmatch(r"[1-5]?\d?\d ms", shown), shown


def test_a_search_says_that_the_filter_hides_its_match(redfirst, opened):
    import_run(redfirst, {"apple": 1, "pear": 1}, ["pear"])
    page = opened(at="#tests?show=failed&q=apple")
    expect(page.get_by_role("status")).to_contain_text("The filter hides 1 matching test.")
    page.get_by_role("button", name="Show all tests").click()
    expect(page.locator("td.id")).to_have_text(["apple"])


def test_long_ids_suspects_and_diffs_keep_what_tells_them_apart(redfirst, opened, supposing):
    names = [f"{'a' * 200}{middle}{'z' * 200}" for middle in ("north", "south", "west")]
    import_run(redfirst, dict.fromkeys(names, 1), names)
    suspect = Suspect("s" * 150, "shop.py", 1, "changed", 1, 0)
    moved = [f"{sign}step_{n}()" for sign in ("-", "+    ") for n in range(20)]
    diff = [*moved, f"-{'x' * 500} < limit", f"+{'x' * 500} <= limit"]
    supposing(Details(diffs={suspect.name: diff}), causes=[cause(name, [suspect]) for name in names])
    page = opened()
    page.set_viewport_size(PHONE)
    page.reload()
    expect(page.locator(".index td.id")).to_contain_text(["north", "south", "west"])
    expect(page.locator(".cause").first.locator(".diff")).to_contain_text("<= limit")
    assert fits_the_width(page)


BAZEL = """<testsuites><testsuite name="shop/cart_test"><testcase name="shop/cart_test" time="1">{}</testcase>
<system-out>\nGenerated test.log (if the file is not UTF-8, then this may be unreadable):
<![CDATA[starting\nValueError: no such coin\ndone]]></system-out></testsuite></testsuites>"""
EXITED = '<error message="exited with error code 1"></error>'


def test_an_import_keeps_the_real_error_of_playwright_and_of_bazel(redfirst):
    text = "  [webkit] \u203a pay.spec.ts:3:1 \u203a pays\n\n    Error: no button\n\n      at /e2e/pay.spec.ts:4:9"
    case = f'<testcase name="pays"><failure message="pay.spec.ts:3:1 pays" type="FAILURE">{text}</failure></testcase>'
    redfirst.write("r/a.xml", f"<testsuite>{case}</testsuite>")
    redfirst.write("r/test.xml", BAZEL.format(EXITED))
    redfirst("import", "junit", "r")
    messages = {each["message"].partition("\n")[0] for each in redfirst.json("triage")["causes"]}
    assert messages == {"Error: no button", "ValueError: no such coin"}


def test_a_marked_retry_that_passed_is_flaky_and_an_unmarked_namesake_still_fails(redfirst):
    mark = "<properties><property name='Repetition' value='1'/></properties>"
    tries = {"marked": mark, "twin": ""}
    cases = (
        f"<testcase name='{name}'>{end}{text}</testcase>" for name, text in tries.items() for end in ("<failure/>", "")
    )
    redfirst.write("r/a.xml", f"<testsuite>{''.join(cases)}</testsuite>")
    redfirst.write("r/cart/test_attempts/attempt_1.xml", BAZEL.format(EXITED))
    redfirst.write("r/cart/test.xml", BAZEL.format(""))
    redfirst("import", "junit", "r")
    outcomes = {test["name"]: test["outcome"] for test in redfirst.json("tests")["tests"]}
    assert outcomes == {"marked": "flaky", "twin": "failed", "shop/cart_test": "flaky"}
