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


CALLED = """
class Base:
    def __init__(self):
        self.items = []

    def add(self, cents):
        self.items.append(rounded(cents))

class Cart(Base):
    def total(self):
        return rounded(sum(self.items))

class Unused:
    def total(self):
        return 0

def rounded(cents):
    return int(cents + 0.5)

def total(items):
    cart = Cart()
    cart.add(*items)
    return cart.total()
"""
CALLING = """
import pytest, shop
from shop import Cart, rounded as renamed

CASES = [shop.total]

@pytest.fixture
def cart():
    return Cart()

def filled(cart):
    cart.add(1)
    return cart

def test_alias():
    assert renamed(1.4) == 1

def test_function():
    assert shop.total([1]) == 1

@pytest.mark.parametrize("function", CASES)
def test_table(function):
    assert function([1]) == 1

def test_fixture(cart):
    assert cart.items == []

def test_helper(cart):
    assert filled(cart).total() == 1

def test_only_named():
    assert callable(shop.rounded)
"""


def test_the_direct_level_holds_only_what_test_code_calls(redfirst):
    redfirst.write("shop.py", CALLED)
    redfirst.write("test_shop.py", CALLING)
    assert redfirst.python("-m", "pytest", "--redfirst").returncode == 0
    graph = redfirst.json("hierarchy", "--level", "direct")
    nodes = [(" ".join(test.partition("::test_")[2] for test in n["tests"]), n["size"]) for n in graph["nodes"]]
    assert nodes == [("alias", 1), ("function table[total]", 1), ("fixture", 1), ("helper", 3)]
    assert (graph["level"], graph["edges"], graph["empty"]) == ("direct", [[3, 2]], ["test_shop.py::test_only_named"])
    assert len(redfirst.json("hierarchy")["edges"]) == 3
    assert "call no code under test directly" in redfirst("hierarchy", "--level", "direct")


def test_a_matrix_has_no_direct_level(awkward):
    assert "a matrix lacks" in awkward.refused("hierarchy", "--level", "direct")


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
