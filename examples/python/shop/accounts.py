import hashlib


def password_hash(password):
    return hashlib.pbkdf2_hmac("sha256", password.encode(), b"example", 200_000)


def is_email(address):
    name, _, domain = address.partition("@")
    return bool(name) and "." in domain
