"""A pytest plugin without which nine tenths of a Django suite's time can go into hashing passwords."""


def pytest_sessionstart():
    from django.contrib.auth.hashers import PBKDF2PasswordHasher

    PBKDF2PasswordHasher.iterations = 1
