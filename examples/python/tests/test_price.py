from shop.price import Price


def test_shows_dollars():
    assert str(Price(250)) == "$2.50"


def test_rounds_half_up():
    assert Price(104.5).rounded() == 105
