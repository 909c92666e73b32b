"""Proofs, a suspect's changed lines, and changed lines that no test ran, wherever a run is told of."""

from throwaway import BREAK_ROUNDING

OLD, NEW = "-    return int(cents + 0.5)", "+    return int(cents)"
UNTESTED = "def count(items):\n    if items is None:\n        items = []\n        print('none')\n"


def told(project):
    formats = {name: project.redfirst("triage", "--format", name).stdout for name in ("text", "brief", "markdown")}
    project.redfirst("report", "-o", str(page := project.root.with_name("report.html")))
    return formats | {"page": page.read_text()}


def test_a_suspect_shows_its_lines_and_a_proof_takes_its_place_until_the_files_change(shop):
    shop.pytest(status=0)
    shop.edit(*BREAK_ROUNDING)
    assert f"{OLD}\n            {NEW}\n" in shop.pytest(status=1).stdout
    assert all("int(cents + 0.5)" in text and "undone, all 3" not in text for text in told(shop).values())
    assert shop.causes()[0]["diff"] == [OLD, NEW]
    shop.redfirst("prove")
    assert all("int(cents + 0.5)" in text and "proven" in text.lower() for text in told(shop).values())
    assert shop.causes()[0]["proof"]["edits"] == ["shop/price.py::rounded"]
    assert "file=shop/price.py,line=5,title=proven cause" in shop.redfirst("triage", "--format", "github").stdout
    shop.edit("shop/price.py", "int(cents)", "int(cents - 1)")
    shop.pytest(status=1)
    assert shop.causes()[0]["proof"] is None


def test_a_run_proves_its_new_causes_on_request(shop):
    shop.pytest(status=0)
    shop.edit(*BREAK_ROUNDING)
    output = shop.pytest("--redfirst-prove", status=1).stdout
    assert "proven      rounded  shop/price.py:5: with this edit undone, all 3 pass" in output


def test_only_a_whole_run_names_the_changed_lines_that_no_test_ran(shop, tmp_path):
    shop.write({"shop/export.py": "def export():\n    a = 1\n    return a\n"}).pytest(status=0)
    partial, affected = shop.copy(tmp_path / "partial"), shop.copy(tmp_path / "affected")
    affected.edit("shop/cart.py", "def count(items):\n", UNTESTED)
    assert "no test ran: shop/cart.py:6-7" in affected.pytest("--redfirst-affected", status=0).stdout
    for project in (shop, partial):
        project.edit("shop/export.py", "a = 1", "# Two.\n    a = 2")
        project.edit("shop/cart.py", "def count(items):\n", UNTESTED)
        project.edit("shop/price.py", "def label", "def unused():\n    return 1\n\ndef label")
    assert "no test ran" not in partial.pytest("tests/test_price.py", status=0).stdout
    assert partial.json("changes")["untested"] == []
    line = "4 changed lines that no test ran: shop/cart.py:6-7, shop/export.py:3, shop/price.py:8"
    assert line in shop.pytest(status=0).stdout
    assert line in shop.redfirst("changes").stdout
    assert shop.json("changes")["untested"] == [
        {"path": "shop/cart.py", "lines": [6, 7]},
        {"path": "shop/export.py", "lines": [3]},
        {"path": "shop/price.py", "lines": [8]},
    ]
    assert "::notice file=shop/cart.py,line=6," in shop.redfirst("triage", "--format", "github").stdout
