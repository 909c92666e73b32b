import os
import shutil
import signal

import pytest
from throwaway import SHOP, Project

# A shell's `&` leaves Ctrl-C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def need():
    """Find a program. Without it a test is skipped, except in CI, where it fails."""

    def find(program):
        path = shutil.which(program)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on PATH")
        return path

    return find


@pytest.fixture
def throwaway(tmp_path):
    """An empty project, in a folder whose name has a space."""
    (tmp_path / "a project").mkdir()
    return Project(tmp_path / "a project")


@pytest.fixture
def recorded_shop(throwaway):
    """A small project whose passing tests have been recorded."""
    throwaway.write(SHOP).pytest(status=0)
    return throwaway
