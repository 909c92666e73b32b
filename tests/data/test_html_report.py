"""The report, opened from disk in Chromium with the network off."""

import random
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
from playwright.sync_api import expect, sync_playwright

from redfirst.formats.junit import xml_safe


@pytest.fixture(scope="module")
def browser(need):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def opened(browser, redfirst):
    context = browser.new_context(offline=True, color_scheme="light")
    page, problems, requests = context.new_page(), [], []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report():
        redfirst("report")
        page.goto(Path("redfirst-report.html").absolute().as_uri())
        return page

    yield open_report
    context.close()
    assert problems == []
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_a_failing_run_by_keyboard(shop, opened):
    shop.python("-m", "pytest", "--redfirst")
    shop.break_rounding()
    shop.python("-m", "pytest", "--redfirst")
    page = opened()
    expect(page.locator("h1")).to_have_text("4 failures, 1 likely cause")
    expect(page.locator(".cause .big")).to_have_text("tests/test_shop.py::test_rounded")
    expect(page.locator(".cause pre")).to_contain_text("assert 0 == 1")
    expect(page.locator(".suspects li").first).to_contain_text("rounded shop.py:2 · changed")
    expect(page.locator(".cause .node")).to_have_count(3)
    expect(page.locator(".cause .edge")).to_have_count(2)

    page.locator(".cause .big").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#focus .big")).to_have_text("tests/test_shop.py::test_total")
    page.get_by_text("Covers 4 tests").press("Enter")
    expect(page.locator("#focus li")).to_have_count(4)
    page.keyboard.press("/")
    page.keyboard.type("TAX half")
    expect(page.locator(".scroll li")).to_have_count(2)

    page.get_by_role("link", name="Order", exact=True).press("Enter")
    expect(page.locator("tbody tr")).to_have_count(7)
    expect(page.locator("tbody tr").first).to_contain_text("shop.py::rounded")
    expect(page.locator(".chart path")).to_have_count(2)
    page.go_back()
    expect(page.locator("#focus .big")).to_be_visible()

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.get_by_role("button", name="Switch theme").press("Enter")
    assert page.evaluate(background) == light


def test_the_timeline_compares_both_orders(redfirst, opened):
    redfirst("import", "matrix", redfirst.write("m", "1\n2\n"))
    cases = '<testcase name="1" time="2"><failure/></testcase><testcase name="0" time="5"/>'
    redfirst("import", "junit", redfirst.write("r.xml", f"<testsuite>{cases}</testsuite>"))
    page = opened()
    page.get_by_role("link", name="Order").click()
    expect(page.locator(".key b")).to_have_text(["First failure after 2 s", "First failure after 7 s"])


def test_markup_stays_text(awkward, awkward_names, opened):
    names = [quoteattr(xml_safe(name)) for name in awkward_names]
    cases = "".join(f"<testcase name={name}><failure message={names[1]}/></testcase>" for name in names)
    awkward("import", "junit", awkward.write("r.xml", f"<testsuite>{cases}</testsuite>"))
    page = opened()
    expect(page.locator(".cause .big")).to_have_text(awkward_names[0])
    expect(page.locator(".cause pre")).to_have_text(awkward_names[1])
    page.get_by_role("link", name="Order").click()
    page.get_by_role("link", name=awkward_names[1]).click()
    expect(page.locator("#focus .big")).to_have_text(awkward_names[1])
    assert page.evaluate("[window.broken, document.images.length, document.scripts.length]") == [None, 0, 2]


def test_ten_thousand_tests_make_a_small_page(redfirst, opened):
    rng = random.Random(1)
    lines = (" ".join(map(str, rng.sample(range(300), rng.randint(1, 4)))) for _ in range(10_000))
    redfirst("import", "matrix", redfirst.write("m", "\n".join(lines)))
    page = opened()
    expect(page.get_by_role("status")).to_have_text("10,000 tests")
    assert page.locator("*").count() < 3000
    page.locator(".scroll .more").click()
    expect(page.locator(".scroll li")).to_have_count(400)
    page.get_by_role("searchbox").fill("9999")
    page.get_by_role("link", name="9999", exact=True).click()
    expect(page.locator("#focus .big")).to_have_text("9999")
