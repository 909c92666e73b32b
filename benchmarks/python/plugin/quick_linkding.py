"""linkding's settings, without which nine tenths of its suite's time goes into hashing passwords."""

from bookmarks.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
