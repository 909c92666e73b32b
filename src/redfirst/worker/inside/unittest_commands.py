"""Command lines that start `python -m unittest` or Django's `test`, perhaps through a launcher such as `uv run`."""

import os
import re
import sys
from collections.abc import Sequence

SCRIPT = re.compile(r"manage\w*\.py", re.IGNORECASE)
ADMIN = re.compile(r"django-admin(\.py|\.exe)?", re.IGNORECASE)
COVERAGE = re.compile(r"(-m)?coverage[-\d.]*(\.exe)?", re.IGNORECASE)


def own_words(command: Sequence[str]) -> tuple[int, list[str]] | None:
    """The place of the script or module that runs the tests, and the words from there on as Python takes them."""
    for place, word in enumerate(command):
        rest, name = list(command[place + 1 :]), os.path.basename(word)
        module = word[2:] if word.startswith("-m") else word if command[place - 1 : place] == ["-m"] else ""
        is_test = rest[:1] == ["test"]
        if module == "unittest" or (is_test and module.rpartition(".")[2] in ("django", "manage")):
            return place, ["-m", module, *rest]
        if is_test and SCRIPT.fullmatch(name):
            return place, [word, *rest]
        if is_test and ADMIN.fullmatch(name):
            return place, ["-P", "-m", "django", *rest]
    return None


def runs_here() -> bool:
    """Whether this process is to run the tests. A launcher may be written in Python too."""
    found, main = own_words(sys.orig_argv), len(sys.orig_argv) - len(sys.argv)
    return found is not None and (found[0] == main or bool(COVERAGE.fullmatch(os.path.basename(sys.orig_argv[main]))))
