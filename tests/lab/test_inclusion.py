import pytest

SOURCE = """
    def base(x):
        return x + 1

    def middle(x):
        return base(x) * 2

    def top(x):
        log(x)
        return middle(x) + 1

    def lenient(x):
        base(x)
        return True

    def log(x):
        print(x)

    def never_run():
        return 1
    """
# top covers middle, which covers base. lenient covers base too, but does not look at its result.
TESTS = """
    from shop import *

    def test_base():
        assert base(1) == 2

    def test_middle():
        value = middle(1)
        assert value == 4

    def test_top():
        value = top(1)
        expected = 5
        assert value == expected

    def test_lenient():
        value = lenient(1)
        assert value

    def test_empty():
        pass
    """


@pytest.fixture(scope="module")
def study(shared_lab):
    shared_lab.write("shop", {"shop.py": SOURCE, "test_shop.py": TESTS})
    result = shared_lab.run(
        "inclusion", "--operators", "deletion,arithmetic", "--check", 2, cwd=shared_lab.home / "shop"
    )
    (result.figures,) = result.data["programs"]
    return result


def test_the_cases_are_the_papers(study, shared_lab):
    columns = ("inner", "covering", "covering_broken", "mixed")
    assert {
        (row["fault"].removeprefix("shop.py::"), row["test"].rpartition("::")[2], *(row[key] for key in columns))
        for row in shared_lab.table("cases.csv")
    } == {
        ("base:deletion:1", "test_base", "failure", "3", "2", "True"),
        ("middle:deletion:1", "test_middle", "failure", "1", "1", "True"),
        ("base:arithmetic:1", "test_base", "failure", "3", "2", "False"),
        ("middle:arithmetic:1", "test_middle", "failure", "1", "1", "False"),
    }


def test_the_tallies(study):
    keys = ("cases", "all_broke", "covering_passed", "inner_survived", "same_messages", "different_messages", "mixed")
    assert [study.figures["deletion"][key] for key in keys] == [2, 1, 1, 0, 0, 1, 2]
    assert [study.figures["finer"][key] for key in keys] == [2, 1, 1, 0, 0, 1, 0]


def test_the_hierarchys_figures(study):
    keys = ("tests", "empty", "nodes", "edges", "longest_chain", "methods", "methods_covered")
    assert [study.figures["hierarchy"][key] for key in keys] == [5, 1, 4, 3, 3, 6, 5]


def test_methods_whose_deletion_no_test_notices(study):
    assert study.figures["unnoticed"] == ["shop.py::log"]


def test_specific_tests_are_measured_against_those_above(study):
    assert [study.figures["lines"][key] for key in ("nodes", "less", "more")] == [2, 2, 0]


def test_triage_is_tried_on_each_detected_mutant(study, shared_lab):
    places = {row["fault"]: row["among_decoys"] for row in shared_lab.table("triage.csv")}
    assert len(places) == study.figures["triage"]["mutants"] == 6
    assert places["shop.py::middle:arithmetic:1"] == "1"


def test_few_observations_give_messages(study, shared_lab):
    assert "too few observations for a verdict" in study.data["verdict"][0]
    assert "p" not in study.figures["kinds"]
    assert "Too few" in study.figures["seconds"]["message"]
    assert "shop.py::log" in (shared_lab.out / "inclusion.html").read_text("utf-8")


def test_full_runs_agree(study):
    assert (study.figures["faults"]["checked"], study.figures["faults"]["disagreed"]) == (2, 0)
