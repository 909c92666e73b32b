import subprocess

import pytest
from throwaway import SHOP


@pytest.fixture
def shop(throwaway, tmp_path):
    """The shop, not yet run, with a temporary folder of its own."""
    (tmp_path / "tmp").mkdir()
    throwaway.env["TMPDIR"] = str(tmp_path / "tmp")
    return throwaway.write(SHOP)


@pytest.fixture
def apply(need):
    """Applies a diff at a project's root, as a user would."""

    def run(project, patch):
        command = [need("patch"), "-p1"]
        done = subprocess.run(
            command, cwd=project.root, input=patch.encode(errors="surrogateescape"), capture_output=True
        )
        assert done.returncode == 0, (patch, done)
        for stale in project.root.rglob("*.pyc"):
            stale.unlink()

    return run
