"""Names and messages, as a Java developer reads them."""

import pytest

from redfirst.report.jvm_names import readable, spellings
from redfirst.report.text import gist, message_lines


@pytest.mark.parametrize(
    ("unit", "shown"),
    [
        ("shop.Price#rounded(I)J", "Price.rounded(int)"),
        ("Price#of([[DLjava/util/Map$Entry;[Ljava/lang/String;)V", "Price.of(double[][], Entry, String[])"),
        ("shop.Cart$Line#<init>(Z)V", "new Cart.Line(boolean)"),
        ("shop.Cart#<clinit>()V", "Cart's static initializer"),
        ("shop.Cart#LIMIT", "Cart.LIMIT"),
        ("shop.Cart#$default$size()I", "Cart.size"),
        ("shop.Till#goods$default(Lshop/Till;IILjava/lang/Object;)I", "Till.goods's default arguments"),
        ("src/test/resources/a#b.txt", "src/test/resources/a#b.txt"),
        ("shop/price.py::Price.rounded", "shop/price.py::Price.rounded"),
    ],
)
def test_a_unit_is_shown_without_its_descriptor(unit, shown):
    assert readable(unit) == shown


def test_a_name_is_taken_as_it_is_shown():
    assert {"p.Price#of", "p.Price.of(int, String)", "p.Price#of(int,String)"} < spellings("p.Price#of(ILp/String;)V")


def test_a_message_is_whole_if_its_first_line_only_introduces_it():
    assert gist("AssertionFailedError: \nexpected: 1\n but was: 2") == "AssertionFailedError: expected: 1 but was: 2"
    assert message_lines("AssertionError: [sum] \nExpecting:\n  1") == [
        "AssertionError: [sum]",
        "  Expecting:",
        "    1",
    ]
    assert message_lines("assert [1] == [2]\n  At index 0") == ["assert [1] == [2]"]
    assert message_lines("Wrapped: no context\nlong\nCaused by: Bad") == ["Wrapped: no context", "  Caused by: Bad"]
