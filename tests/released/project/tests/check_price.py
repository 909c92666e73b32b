import pytest
from shop import price


@pytest.fixture(scope="module")
def rate():
    return price.rate()


def test_label():
    assert price.label(105) == "$1.05"


@pytest.mark.parametrize("net", [100, 0])
def test_gross(rate, net):
    assert price.rounded(net * (100 + rate) / 100) == net * 1.2


def test_rounds_half_up():
    assert price.rounded(104.5) == 105


@pytest.mark.skip(reason="not written")
def test_discount():
    raise NotImplementedError
