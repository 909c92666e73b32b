import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pygraphviz
import pytest

import redfirst as api
from redfirst.cli import progress
from redfirst.report.text import printable

PREFIX = "tests/test_shop.py::"


def test_a_recorded_suite(shop):
    shop.python("-m", "pytest", "--redfirst")
    stats = shop.json("hierarchy")["stats"]
    assert [stats[key] for key in ("tests", "empty", "nodes", "edges", "longest_chain")] == [7, 1, 5, 3, 3]
    assert (stats["incomparable"], stats["share_covered"]) == (1, 0.8)
    assert shop.json("hierarchy", "--level", "block")["stats"]["edges"] == 2
    by_class = shop.json("hierarchy", "--granularity", "class")
    assert [node["tests"] for node in by_class["nodes"]] == [["tests/test_shop.py"], [PREFIX + "TestTax"]]
    assert by_class["edges"] == [[0, 1]]
    text = shop("hierarchy")
    assert re.search(r"2 tests, 2 methods, \d\.\d+ s\n.*test_half", text)
    assert text.endswith(PREFIX + "test_nothing\n")
    about = shop.json("hierarchy", "test_rounded")["test"]
    assert (about["covers"], about["covered_by"][-1]) == ([], PREFIX + "test_total")
    assert "test_total  (indirectly)" in shop("hierarchy", "test_rounded")
    assert "It is empty" in shop("hierarchy", "test_nothing")
    assert "no recorded test" in shop.refused("hierarchy", "absent")


def test_graphviz_reads_awkward_names_as_text(awkward, awkward_names):
    graph = pygraphviz.AGraph(string=awkward("hierarchy", "--dot"))
    drawn = ElementTree.fromstring(graph.draw(format="svg", prog="dot"))
    assert sorted(text.text for text in drawn.findall(".//{*}text")) == sorted(map(printable, awkward_names))
    assert graph.edges() == [(f"n{node + 1}", f"n{node}") for node in range(len(awkward_names) - 1)]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(awkward, monkeypatch, terminal):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    awkward("hierarchy")
    assert ("Indexing coverage [" in awkward.notices) == terminal


def test_the_documented_api_example(redfirst):
    result = redfirst.python("-m", "doctest", "-v", str(Path(__file__).parents[2] / "docs" / "api.md"))
    assert result.returncode == 0, result.stdout
    assert re.search(r"\b1\d passed", result.stdout)


def test_the_api_keeps_elements_as_given_and_explains_misuse():
    suite = api.Suite({"a": {1, (2, 3)}, "b": {1}})
    assert suite.triage(["a"])[0].suspects[0] == (2, 3)
    with pytest.raises(ValueError, match="no test 'c'"):
        suite.triage(["c"])
    with pytest.raises(ValueError, match="unknown order"):
        suite.order("best")
    with pytest.raises(TypeError, match="not the string"):
        suite.order(changed="f")


def test_importing_the_package_loads_nothing_else(redfirst):
    code = "import sys; before = set(sys.modules); import redfirst; print(*set(sys.modules) - before)"
    assert redfirst.python("-c", code).stdout.split() == ["redfirst"]
