"""`triage --format brief`: a run of any size in a few lines."""

import random
import re
import shlex

from redfirst.core.model.details import Details, Proof
from redfirst.core.model.findings import LastRun, LikelyCause, Suspect
from redfirst.report import brief

ROUNDED = Suspect("shop/price.py::rounded", "shop/price.py", 5, "changed", 3, 0)
TEST = "tests/test_price.py::test_rounds[it's half]"
CAUSE = LikelyCause(
    TEST, [TEST], [TEST, "other"], [ROUNDED], "assert 104 == 105", "change", site="tests/test_price.py:9"
)
RED = LastRun(outcomes={TEST: "f", "other": "f"}, causes=[CAUSE])


def test_a_cause_has_its_place_message_diff_and_command():
    lines = brief.lines(RED, Details(diffs={ROUNDED.name: ["-old", "+new"]}))
    assert lines[:-1] == [
        "2 failures, 1 likely cause",
        f"tests/test_price.py:9: failed: {TEST}, and 1 more",
        "    assert 104 == 105",
        "shop/price.py:5: suspect: rounded, changed",
        "    -old",
        "    +new",
    ]
    assert shlex.split(lines[-1]) == ["rerun:", "redfirst", "replay", TEST]


def test_a_proof_takes_the_place_of_the_suspect():
    patch = "diff --git a/shop/price.py b/shop/price.py\n"
    patch += "--- a/shop/price.py\n+++ b/shop/price.py\n@@ -1,2 +1,2 @@\n same\n--- a comment\n+old\n"
    lines = brief.lines(RED, Details(proofs={TEST: Proof(TEST, "proven", [ROUNDED.name], patch)}))
    assert lines[3].startswith("shop/price.py:5: proven: ")
    assert lines[4:6] == ["    -old", "    +-- a comment"]
    cleared = brief.lines(RED, Details(proofs={TEST: Proof(TEST, "flaky", note="It passes at times.")}))
    assert "    flaky: It passes at times." in cleared
    assert not any("suspect" in line for line in cleared)


def test_an_unfinished_run_never_reads_as_green():
    [line] = brief.lines(LastRun(ending="crash"), Details())
    assert line.startswith("the run did not finish")
    assert "no test failed" not in line


def test_any_run_fits_and_each_cause_shown_is_whole():
    chance = random.Random(1)

    def text():
        return "".join(chance.choices("ab \n\r\x0c\x1b\u2028", k=chance.choice([1, 5, 900])))

    for _ in range(200):
        causes, proofs, diffs = [], {}, {}
        for number in range(chance.choice([1, 2, 4, 5, 60])):
            name, suspect = f"test {number} {text()}", ROUNDED._replace(name=f"{number}{text()}")
            causes.append(
                CAUSE._replace(read_first=name, message=text(), suspects=[suspect], new=chance.random() < 0.5)
            )
            diffs[suspect.name] = [f"+{text()}" for _ in range(chance.choice([0, 2, 50]))]
            if verdict := chance.choice(["", "proven", "undecided", "order"]):
                proofs[name] = Proof(name, verdict, [suspect.name] * 9, "@@\n" + "-a\n+b\n" * 40, note=text())
        outcomes = {cause.read_first: "f" for cause in causes}
        run = LastRun(outcomes=outcomes, causes=causes, ending=chance.choice(["", "interrupt"]), left_out=["one"])
        lines = "\n".join(brief.lines(run, Details(proofs, diffs))).splitlines()
        assert len(lines) <= 30
        assert all(map(str.isprintable, lines))
        places = [line for line in lines if re.match(r"tests/test_price.py:9: ", line)]
        assert len(places) == sum("rerun: " in line for line in lines) == min(len(causes), brief.MAX_CAUSES)
        assert (": failed: " in places[0]) == any(cause.new for cause in causes)
