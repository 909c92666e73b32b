import pytest
from shop import accounts


@pytest.mark.parametrize("number", range(12))
def test_passwords_hash_differently(number):
    assert accounts.password_hash(f"secret {number}") != accounts.password_hash("secret")


def test_an_email_needs_a_domain():
    assert accounts.is_email("ann@example.com")
    assert not accounts.is_email("ann@")
