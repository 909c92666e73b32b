"""`redfirst prove` on real pytest projects. Patches are applied with `patch`, and the tests are then run plainly."""

import shutil
import subprocess

import pytest
from throwaway import BREAK_ROUNDING

HARMLESS = [
    ("shop/price.py", "cents / 100:.2f", "cents * 0.01:.2f"),
    ("shop/cart.py", "return len(items)", "return len(list(items))"),
    ("shop/cart.py", "rounded(sum(items))", "rounded(sum(items, 0))"),
]
ROUNDED = "shop/price.py::rounded"


def breaks(project, *edits, files=None, removed=(), status=1):
    """Record the project green, change it, and run it again."""
    project.commit()
    project.pytest(status=0)
    for edit in edits:
        project.edit(*edit)
    project.write(files or {})
    for name in removed:
        (project.root / name).unlink()
    return project.pytest(status=status)


def only_proof(project, *arguments):
    (proof,) = project.json("prove", *arguments)["proofs"]
    return proof


def contents(project):
    files = (path for path in project.root.rglob("*") if path.is_file() and ".redfirst" not in path.parts)
    return {path: path.read_bytes() for path in files}, project.json("tests")


def test_the_guilty_edit_is_proven_among_others_and_nothing_else_changes(shop, apply, tmp_path):
    breaks(shop, BREAK_ROUNDING, ("shop/price.py", "if cents < 0", "if 0 > cents"), *HARMLESS)
    before = contents(shop)
    proof = shop.json("prove")["proofs"][0]
    assert (proof["verdict"], proof["edits"], len(proof["mended"])) == ("proven", [ROUNDED], 3)
    assert contents(shop) == before
    assert list((tmp_path / "tmp").iterdir()) == []
    assert b"int(cents" not in shop.store.read_bytes()
    output = shop.redfirst("prove").stdout
    assert "rounded  shop/price.py:5: with this one of your 4 edits undone, all 3 pass" in output
    assert "-    return int(cents + 0.5)\n            +    return int(cents)\n" in output
    apply(shop, shop.redfirst("prove", "--patch").stdout)
    assert "if 0 > cents" in (shop.root / "shop/price.py").read_text()
    assert shop.plain().status == 0


def test_two_edits_that_each_break_the_test_are_both_found(shop):
    breaks(shop, BREAK_ROUNDING, ("shop/price.py", ":.2f", ":.1f"), *HARMLESS[1:])
    assert set(only_proof(shop, "test_receipt")["edits"]) == {ROUNDED, "shop/price.py::label"}


def test_tests_that_the_proof_does_not_mend_become_a_cause_of_their_own(shop, apply):
    breaks(shop, BREAK_ROUNDING, ("shop/price.py", "-int(-cents + 0.5)", "-int(-cents)"))
    assert len(shop.causes()) == 1
    proofs = shop.json("prove")["proofs"]
    assert [proof["verdict"] for proof in proofs] == ["proven", "proven"]
    assert sorted(len(cause["tests"]) for cause in shop.causes()) == [1, 3]
    assert len({proof["patch"] for proof in proofs}) == 2
    apply(shop, shop.redfirst("prove", "--patch").stdout)
    assert shop.plain().status == 0


def test_an_edit_is_undone_with_the_import_and_the_deleted_file_that_it_needs(shop, apply):
    shop.write({"shop/half way.txt": "", "shop/half.py": "HALF = 0.5\n"})
    shop.edit("shop/price.py", "def rounded", "from shop.half import HALF\n\ndef rounded")
    shop.edit("shop/price.py", "int(cents + 0.5)", "int(cents + HALF)")
    edits = ("shop/price.py", "from shop.half import HALF\n", ""), ("shop/price.py", "cents + HALF", "cents")
    breaks(shop, *edits, *HARMLESS, removed=["shop/half.py"])
    proof = shop.json("prove")["proofs"][0]
    assert set(proof["edits"]) == {ROUNDED, "shop/price.py::HALF", "shop/half.py"}
    assert "shop/half.py:1\n            -HALF = 0.5\n" in shop.redfirst("prove").stdout
    apply(shop, proof["patch"])
    assert shop.plain().status == 0


def test_an_edit_in_a_moved_file_is_told_from_the_move(shop, apply):
    moved = {"shop/money.py": (shop.root / "shop/price.py").read_text().replace(*BREAK_ROUNDING[1:])}
    edits = ("shop/cart.py", "shop.price", "shop.money"), ("tests/test_price.py", "import ", "import money as ")
    breaks(shop, *edits, files=moved, removed=["shop/price.py"])
    assert {tuple(proof["edits"]) for proof in shop.json("prove")["proofs"]} == {("shop/money.py::rounded",)}
    apply(shop, shop.redfirst("prove", "--patch").stdout)
    assert shop.plain().status == 0


DATA_TEST = {
    "rates.txt": "food 7\nbooks 5\nrest 19",
    "tests/test_rates.py": """
        import os, warnings

        def test_rate():
            warnings.warn("rates may change")
            assert not os.path.exists(".closed")
            assert "rest 19" in open("rates.txt").read()
    """,
}
SPOILER = "import pytest, shop.price\n@pytest.fixture(autouse=True)\ndef spoil():\n    shop.price.label = str\n"


@pytest.mark.parametrize(
    ("edits", "files", "guilty", "status"),
    [
        ([("rates.txt", "19", "20"), ("rates.txt", "7", "8")], {}, "rates.txt", 1),
        ([("tests/test_price.py", "== -105", "== -104")], {}, "tests/test_price.py::test_refund", 1),
        ([], {"tests/conftest.py": SPOILER}, "tests/conftest.py", 1),
        ([("shop/price.py", "def label", "def tag")], {}, "shop/price.py::label", 2),
        ([("shop/price.py", "if cents < 0:", "if cents < 0")], {}, "shop/price.py", 2),
        ([("pytest.ini", "= .", "= .\nfilterwarnings = error\nxfail_strict = true")], {}, "pytest.ini", 1),
        ([], {".closed": ""}, ".closed", 1),
    ],
    ids=["data", "test code", "added file", "import error", "syntax error", "configuration", "path looked for"],
)
def test_every_kind_of_input_can_be_undone(shop, apply, edits, files, guilty, status):
    breaks(shop.write(DATA_TEST), *edits, HARMLESS[1], files=files, status=status)
    proof = shop.json("prove")["proofs"][0]
    assert (proof["verdict"], proof["edits"]) == ("proven", [guilty])
    apply(shop, proof["patch"])
    assert shop.plain().status == 0


def test_a_new_test_is_not_mended_by_taking_it_away(shop):
    new = {"tests/test_new.py": "from shop import price\ndef test_new():\n    assert price.rounded(1) == 2\n"}
    cases = "import pytest\n@pytest.mark.parametrize('n', [1])\ndef test_case(n):\n    assert n == 1\n"
    breaks(shop.write({"tests/test_case.py": cases}), HARMLESS[0], ("tests/test_case.py", "[1]", "[1, 2]"), files=new)
    proofs = shop.json("prove")["proofs"]
    assert [proof["verdict"] for proof in proofs] == ["not-the-edits"] * 2
    assert all("never seen to pass" in proof["note"] for proof in proofs)


def test_a_failure_from_the_environment_clears_the_edits(shop):
    shop.write({"tests/test_env.py": "import os\ndef test_env():\n    assert 'SHOP_CLOSED' not in os.environ\n"})
    shop.commit()
    shop.pytest(status=0)
    shop.edit(*HARMLESS[0])
    shop.env["SHOP_CLOSED"] = "1"
    shop.pytest(status=1)
    proof = only_proof(shop)
    assert (proof["verdict"], proof["edits"], proof["patch"]) == ("not-the-edits", [], "")
    assert "variable:SHOP_CLOSED" in proof["note"]


def test_a_flaky_test_proves_nothing(shop, tmp_path):
    counter = tmp_path / "counter"
    body = f"with open({str(counter)!r}, 'a') as file:\n        file.write('x')\n        assert file.tell() % 3 == 1"
    breaks(shop.write({"tests/test_luck.py": f"def test_luck():\n    {body}\n"}), *HARMLESS)
    assert only_proof(shop)["verdict"] == "flaky"


def test_a_polluted_test_is_put_down_to_the_order(shop):
    tests = "SEEN = []\ndef test_first():\n    pass\ndef test_second():\n    assert not SEEN\n"
    shop.write({"tests/test_shared.py": tests}).pytest(status=0)
    shop.edit("tests/test_shared.py", "pass", "SEEN.append(1)")
    shop.pytest("--redfirst-order=untreated", status=1)
    proof = only_proof(shop)
    assert proof["verdict"] == "order"
    assert "after tests/test_shared.py::test_first" in proof["note"]


def test_git_serves_when_only_the_store_was_restored_and_names_the_commit(shop):
    shop.commit()
    shop.pytest(status=0)
    shutil.rmtree(shop.store.with_name("store.db.source"), ignore_errors=True)
    shop.edit(*BREAK_ROUNDING)
    shop.git("commit", "-qam", "Round down")
    shop.edit(*HARMLESS[0])
    shop.commit()
    shop.pytest(status=1)
    proof = only_proof(shop)
    head = subprocess.check_output(["git", "rev-parse", "--short", "HEAD^"], cwd=shop.root, text=True).strip()
    assert (proof["edits"], proof["commit"]) == ([ROUNDED], f"{head} test: Round down")
