import pytest
from watch.watching import Watch


@pytest.fixture
def watching():
    """Starts `watch --json`. Afterwards it is ended, and must leave no process behind."""
    started = []

    def start(root, environment, *arguments):
        started.append(Watch(root, environment, *arguments))
        return started[-1]

    yield start
    for watch in started:
        watch.close()


@pytest.fixture
def watched(throwaway, watching):
    """Writes a Python project, and starts watching it."""

    def start(*files, arguments=("--order-check=0",), sweeps=False):
        throwaway.write(*files)
        throwaway.env["PYTEST_ADDOPTS"] = " ".join(f"-p {plugin}" for plugin in throwaway.plugins)
        return watching(throwaway.root, throwaway.env, *["--no-sweep"] * (not sweeps), *arguments)

    return start
