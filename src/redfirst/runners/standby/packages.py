"""What is installed, as far as the names in the folders of packages show it."""

import os
from collections.abc import Iterable
from contextlib import suppress


def installed(folders: Iterable[str]) -> set[str]:
    names: set[str] = set()
    for folder in folders:
        with suppress(OSError):
            names.update(os.listdir(folder))
    return names - {"__pycache__"}
