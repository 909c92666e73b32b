import json

import pytest

from redfirst.cli import main
from redfirst.core.metrics import time_to_first_failure
from redfirst.core.model.code import NOTHING
from redfirst.core.model.suite import Record, RecordedSuite
from redfirst.lab.studies import scoring

# Test 2 covers the most; after it only test 0 adds anything.
COVERAGE = "1\n2 3\n2 3 4\n\n"
FAULTS = "version\tfault\ttests\nv1\ta\t0\nv1\tb\t2 3\nv1\tunseen\t\nv2\tc\t3\n"


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "coverage.txt").write_text(COVERAGE)
    assert main(["import", "matrix", "coverage.txt"]) == 0

    def run(*options, faults=FAULTS, status=0):
        (tmp_path / "faults.tsv").write_text(faults)
        capsys.readouterr()
        assert main(["lab", "score", "faults.tsv", *options]) == status
        return capsys.readouterr()

    return run


def test_scores_are_means_over_versions(score):
    found = json.loads(score("--json", "--ties", "original", "--seeds", "80").out)
    apfd = found["apfd"]
    assert apfd["untreated"] == (62.5 + 12.5) / 2
    assert apfd["optimal"] == (75 + 87.5) / 2
    assert apfd["method-total"] == apfd["block-total"] == (62.5 + 12.5) / 2
    assert apfd["method-addtl"] == (75 + 12.5) / 2
    assert apfd["random"] == pytest.approx(((50 + 70.83) / 2 + 50) / 2, abs=2)
    assert (found["faults"], found["undetected"], found["optimal_is_exact"]) == (3, 1, True)
    assert "apfdc" not in found


def test_a_named_change_reaches_the_orders_that_use_one(score):
    apfd = json.loads(score("--json", "--changed", "1", faults="version,fault,tests\nv,a,0\n").out)["apfd"]
    assert (apfd["method-diff-total"], apfd["smart"], apfd["method-total"]) == (87.5, 87.5, 37.5)


def test_times_are_those_of_the_core():
    seconds = [1.0, 2.0, 3.0, 4.0]
    suite = RecordedSuite([Record(str(test)) for test in range(4)], NOTHING, NOTHING)
    faults = [{1, 3}, {3}]
    scores = dict(scoring.score(suite, None, {"v": faults}, seconds, "method", scoring.Chance()))
    each = [time_to_first_failure(range(4), fault, dict(enumerate(seconds))) for fault in faults]
    assert scores["untreated"]["v"].first_failure == pytest.approx(sum(each) / 2) == 65
    assert scores["untreated"]["v"].curve[::25] == [0, 0, 50, 50, 100]


def test_the_text_names_what_was_left_out(score):
    text = score().out
    assert "T3 optimal" in text
    assert "left out: 1 fault that no test detects" in text


def test_nothing_to_score_is_an_error(score):
    assert "nothing to score" in score(faults="version\tfault\ttests\nv\ta\t\n", status=2).err
