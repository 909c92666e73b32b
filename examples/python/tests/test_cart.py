import pytest
from shop.cart import Cart


@pytest.mark.parametrize(("discount", "cents"), [(0, 210), (5, 200), (15, 179), (25, 158), (50, 105)])
def test_total_with_discount(discount, cents):
    assert Cart(110, 100).total(discount).rounded() == cents


def test_receipt():
    assert Cart(110, 100).receipt(25) == "2 items: $1.58"
