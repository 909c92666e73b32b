"""Patterns of paths and of tests, as the settings give them."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase, translate
from pathlib import Path


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A pattern is a path from the project's root, in which `*` also crosses folders. A folder matches all in it."""
    if not patterns:
        return lambda _: False
    forms = {form for pattern in patterns for form in (pattern, pattern.replace("**/", ""))}
    expression = re.compile("|".join(translate(form + ending) for form in sorted(forms) for ending in ("", "/*")))
    return lambda path: expression.match(path) is not None


def files_matching(root: Path, pattern: str, scanned: Sequence[str]) -> list[str]:
    """Among the scanned paths, and on disk, where the pattern may lead into a hidden folder or out of the root."""
    on_disk = [file for found in _on_disk(root, pattern) for file in (found.rglob("*") if found.is_dir() else [found])]
    paths = [
        file.relative_to(root).as_posix() for file in on_disk if file.is_file() and "__pycache__" not in file.parts
    ]
    return [*filter(matcher([pattern]), scanned), *paths]


def matches_something(root: Path, pattern: str) -> bool:
    if _on_disk(root, pattern):
        return True
    matches = matcher([pattern])
    start = (
        root
        / pattern[: min([*(pattern.find(mark) for mark in "*?[" if mark in pattern), len(pattern)])].rpartition("/")[0]
    )
    return any(matches(found.relative_to(root).as_posix()) for found in start.rglob("*"))


def names_test(pattern: str, test: str) -> bool:
    """A pattern of tests is the start of an id, with `*` and `?`."""
    return test.startswith(pattern) or fnmatchcase(test, f"{pattern}*")


def _on_disk(root: Path, pattern: str) -> list[Path]:
    """A pattern that begins with `*` is left to the scan, which does not enter environments."""
    return [] if pattern.startswith("*") else list(root.glob(re.sub(r"\*\*(?=[^/])|(?<=[^/])\*\*", "*", pattern)))
