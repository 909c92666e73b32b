import os
import shutil

import pytest


@pytest.fixture(scope="session")
def need():
    """Find a program. Without it a test is skipped, except in CI, where it fails."""

    def find(program):
        path = shutil.which(program)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on PATH")
        return path

    return find
