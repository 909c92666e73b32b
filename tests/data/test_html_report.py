"""The report, opened from disk in Chromium with the network off."""

import random
import re
import shlex
from pathlib import Path

import pytest
from data.pages import PHONE, cause, fits_the_width, import_run
from playwright.sync_api import expect

from redfirst.cli import report as command
from redfirst.core.model.details import Details, Proof
from redfirst.core.model.findings import Suspect

PREFIX = "tests/test_shop.py::"


def test_a_failing_run_by_keyboard(shop, opened):
    shop.python("-m", "pytest", "--redfirst")
    shop.break_rounding()
    shop.python("-m", "pytest", "--redfirst")
    page = opened()
    expect(page.locator("h1")).to_have_text("4 failures, 1 likely cause")
    expect(page.locator(".cause a.big")).to_have_text(PREFIX + "test_rounded")
    expect(page.locator(".message")).to_contain_text("assert 0 == 1")
    expect(page.locator(".suspects li").first).to_contain_text("rounded shop.py:2 · changed")
    expect(page.locator(".evidence").first).to_have_text("Run by 4 of 4 failing 0 of 3 passing")
    expect(page.locator(".node")).to_have_count(3)
    expect(page.locator(".edge")).to_have_count(2)

    page.locator(".node").first.focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text(PREFIX + "test_total")
    expect(page.locator(".message")).to_contain_text("assert 10 == 11")
    expect(page.locator(".sentence").first).to_contain_text(re.compile(r"\d of 7: .*shop.py::rounded"))
    expect(page.locator(".history li")).to_have_text(["✓", "✕"])
    page.get_by_text("Covers 4 tests").press("Enter")
    expect(page.locator("details tbody tr")).to_have_count(4)

    page.keyboard.press("/")
    page.keyboard.type("TAX half |")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Copy").press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert words == ["redfirst", "replay", PREFIX + "TestTax::test_half[a.b|c]"]
    assert "1 failed" in shop.python("-m", *words).stdout


def test_every_cause_is_on_the_first_screen_new_before_known(redfirst, opened, supposing):
    names = [f"test_{letter}" for letter in "abcdefgh"]
    import_run(redfirst, dict.fromkeys(names, 1), names)
    for count, size in ((2, {"width": 1280, "height": 720}), (8, {"width": 1280, "height": 720}), (8, PHONE)):
        supposing(causes=[cause(name, new=name != "test_a") for name in names[:count]])
        page = opened()
        page.set_viewport_size(size)
        page.reload()
        expect(page.locator("h1")).to_have_text(f"{count} failures, {count} likely causes: {count - 1} new")
        expect(page.locator(".cause a.big")).to_have_text([*names[1:count], "test_a"])
        expect(page.locator(".index")).to_be_visible(visible=count > 2)
        expect(page.get_by_role("link", name="test_a").first).to_be_in_viewport()


def test_each_cause_says_how_it_is_known(redfirst, opened, supposing):
    import_run(redfirst, dict.fromkeys("abcdef", 1), "abcde")
    edited, old = (
        Suspect("m.py::edited", "m.py", 3, "changed", 1, 0),
        Suspect("m.py::old", "m.py", 9, "unchanged", 1, 0),
    )
    patch = "diff --git a/m.py b/m.py\n--- a/m.py\n+++ b/m.py\n@@ -3 +3 @@\n-secret = 2\n+secret = 1\n"
    proofs = {
        "a": Proof("a", "proven", [edited.name], patch, place="m.py:3"),
        "e": Proof("e", "flaky", note="it passed when run again"),
    }
    causes = [
        cause("a", [edited]),
        cause("b", [old, edited]),
        cause("c", [old], "code", unexplained=True),
        cause("d", basis="order", other_tests=["f"]),
        cause("e", [edited]),
    ]
    supposing(Details(proofs, {edited.name: ["-secret <b>", "+secret"]}), causes=causes)
    page = opened()
    grounds = page.locator(".cause > :last-child")
    expect(grounds.locator("h2")).to_have_text(["Proven", "Suspect", "Unexplained", "The order", "Flaky"])
    expect(page.locator(".removed")).to_have_text(["-secret = 1", "-secret <b>"])
    expect(grounds.nth(1).locator("b")).to_have_text("edited")
    expect(grounds.nth(1)).to_contain_text("1 of 1 failing")
    expect(grounds.nth(2)).to_contain_text("Unchanged code to look atold")
    expect(grounds.nth(3).get_by_role("link")).to_have_text("f")
    expect(grounds.nth(4)).not_to_contain_text("edited")

    page = opened("--no-source")
    expect(grounds.first).to_contain_text("with this edit undone, it passes")
    assert "secret" not in Path("redfirst-report.html").read_text("utf-8")


@pytest.mark.parametrize("ending", ["start-up", "collection", "interrupt", "crash"])
def test_a_run_that_did_not_finish_is_never_green(redfirst, opened, supposing, ending):
    import_run(redfirst, {"a": 1, "b": 1})
    supposing(ending=ending)
    page = opened()
    expect(page.locator("h1")).to_have_text("The run did not finish")
    expect(page).to_have_title(re.compile("^The run did not finish"))
    expect(page.locator(".banner")).to_contain_text("The run did not finish: ")


def test_a_green_run_shows_what_was_tested(shop, opened, supposing):
    shop.python("-m", "pytest", "--redfirst")
    shop.write("shop.py", Path("shop.py").read_text().replace("return name.title()", "return str(name).title()"))
    shop.python("-m", "pytest", "--redfirst")
    supposing(Details(untested={"shop.py": [3, 4, 9]}), reaching=[PREFIX + "test_label"])
    page = opened()

    def card(title):
        return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))

    expect(page.locator("h1")).to_have_text("All 7 tests passed")
    expect(card("The change").locator("td")).to_have_text(["label", re.compile("shop.py:1[23]"), "changed function"])
    expect(card("1 test reached the change").get_by_role("link")).to_have_text(PREFIX + "test_label")
    expect(card("3 changed lines that no test ran").locator("li")).to_have_text("shop.py:3-4, 9")
    expect(card("The slowest tests").locator("tbody tr")).to_have_count(5)
    expect(card("Equivalent tests")).to_contain_text("test_half[a.b|c] and 1 more")


def test_tables_sort_and_a_failure_shows_its_own_time(redfirst, opened, supposing):
    import_run(redfirst, {"t9": 30, "t10": 2, "t1": 5})
    import_run(redfirst, {"t9": 0.5, "t10": 2, "t1": 5}, ["t9"])
    supposing(seconds={"t9": 0.5})
    page = opened(at="#tests")
    page.get_by_role("button", name="Time").click()
    expect(page.locator("td.time")).to_have_text(["5 s", "2 s", "500 ms"])
    page.get_by_role("button", name="Test", exact=True).click()
    expect(page.locator("td.id")).to_have_text(["t1", "t9", "t10"])
    page.get_by_role("button", name="Test", exact=True).click()
    page.reload()
    expect(page.locator("td.id")).to_have_text(["t10", "t9", "t1"])


def test_links_name_tests_and_back_keeps_the_place(redfirst, opened):
    import_run(redfirst, {f"case {number} & #{number % 2}?": 1 for number in range(600)})
    page = opened()
    page.get_by_role("searchbox").fill("#1")
    page.get_by_role("button", name="Show more").click()
    link = page.locator("tbody a").nth(250)
    name = link.inner_text()
    link.scroll_into_view_if_needed()
    search, top = page.url, page.evaluate("scrollY")
    link.click()
    expect(page.locator("h1")).to_have_text(name)
    assert (top > 0, page.evaluate("scrollY")) == (True, 0)
    address = page.url
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == top

    redfirst.store.unlink()
    import_run(redfirst, {"other": 1, name: 1})
    expect(opened(at=address[address.index("#") :]).locator("h1")).to_have_text(name)
    expect(opened(at=search[search.index("#") :]).locator("td.id")).to_have_text([name])
    expect(page.get_by_role("searchbox")).to_have_value("#1")
    expect(opened(at="#test?name=gone%").locator("h1")).to_have_text("No such test")


def test_the_theme_follows_the_system_until_it_is_chosen(redfirst, opened):
    import_run(redfirst, {"a": 1})
    page = opened()
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.get_by_role("button", name="Switch theme").press("Enter")
    page.reload()
    assert page.evaluate(background) == light


def test_the_timeline_compares_both_orders(redfirst, opened):
    redfirst("import", "matrix", redfirst.write("m", "1\n2\n"))
    import_run(redfirst, {"1": 2, "0": 5}, ["1"])
    expect(opened().locator(".key b")).to_have_text(["First failure after 2 s", "First failure after 7 s"])


def test_long_and_wide_text_fits_a_phone(redfirst, opened):
    names = ["検査" * 40, "👩‍👩‍👧‍👦🙂" * 30, "t[" + "W" * 5000 + "]"]
    rows = "".join(f"{name},{element}\n" for at, name in enumerate(names) for element in range(at + 1))
    redfirst("import", "matrix", redfirst.write("m.csv", "test,element\n" + rows))
    import_run(redfirst, dict.fromkeys(names, 1), names, "x" * 3000)
    page = opened()
    page.set_viewport_size(PHONE)
    expect(page.locator(".cause").first).to_contain_text("The message is cut after 1,000 characters")
    page.get_by_role("button", name="Show the whole message").first.click()
    expect(page.locator(".message").first).to_have_text("x" * 1000 + "…")
    assert fits_the_width(page)

    page.get_by_role("link", name="Hierarchy").click()
    spare = "node => node.querySelector('rect').getBBox().width - node.querySelector('text').getBBox().width"
    expect(page.locator(".node")).to_have_count(3)
    assert all(0 < node.evaluate(spare) < 120 for node in page.locator(".node").all())

    page.get_by_role("link", name="Tests", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(3)
    assert fits_the_width(page)
    assert page.locator("th, td").evaluate_all("cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth)")
    assert all(row.bounding_box()["height"] < 200 for row in page.locator("tbody tr").all())
    page.get_by_role("link", name="t[W").click()
    expect(page.locator("h1")).to_have_text(names[2])
    assert fits_the_width(page)


def test_markup_stays_text(awkward, awkward_names, opened):
    import_run(awkward, dict.fromkeys(awkward_names, 1), awkward_names, awkward_names[1])
    page = opened()
    expect(page.locator(".cause a.big").first).to_have_text(awkward_names[0])
    expect(page.locator(".message").first).to_have_text(awkward_names[1])
    page.get_by_role("link", name="Tests", exact=True).click()
    links = page.locator(".searched tbody a")
    for place in range(len(awkward_names)):
        text = links.nth(place).text_content()
        links.nth(place).click()
        expect(page.locator("h1")).to_have_text(text)
        assert page.evaluate("[window.broken, document.images.length, document.scripts.length]") == [None, 0, 2]
        page.go_back()


def test_commands_keep_awkward_names_as_one_word(awkward, awkward_names, opened, monkeypatch):
    monkeypatch.setattr(command, "IMPORTED", "no runner")  # Imported records have no commands.
    page = opened(at="#tests")
    named = set()
    for place in range(len(awkward_names)):
        page.locator("tbody a").nth(place).click()
        _, _, word = shlex.split(page.locator(".command code").text_content())
        assert word.isprintable()
        named.add(awkward.json("hierarchy", word)["test"]["name"])
        page.go_back()
    assert named == set(awkward_names)


def test_ten_thousand_tests_make_a_small_page(redfirst, opened):
    rng = random.Random(1)
    lines = (" ".join(map(str, rng.sample(range(300), rng.randint(1, 4)))) for _ in range(10_000))
    redfirst("import", "matrix", redfirst.write("m", "\n".join(lines)))
    page = opened(at="#tests")
    expect(page.get_by_role("status")).to_have_text("10,000 tests")
    assert page.locator("*").count() < 3000
    page.locator(".more").click()
    expect(page.locator("tbody tr")).to_have_count(400)
    page.get_by_role("searchbox").fill("9999")
    page.get_by_role("link", name="9999", exact=True).click()
    expect(page.locator("h1")).to_have_text("9999")
