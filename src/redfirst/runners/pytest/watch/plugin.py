"""Makes pytest stand by once it has loaded its plugins, before any conftest. PYTEST_DONT_REWRITE

A project that is itself one of those plugins has been imported by then. For it, `__main__` stands by before
pytest starts.
"""

import json
import os
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path

import pytest

from redfirst.runners.python import without_rewriting

with without_rewriting():
    from redfirst.runners.pytest.session import IS_AHEAD, SWEEPS
    from redfirst.runners.pytest.watch.ahead import Ahead
    from redfirst.runners.pytest.watch.reporter import PytestReporter
    from redfirst.runners.pytest.watch.sweep import Sweep
    from redfirst.runners.python import configuration
    from redfirst.runners.python.preload import is_library, loaded_files
    from redfirst.runners.python.randomness import Generators
    from redfirst.runners.python.warm_process import WarmProcess
    from redfirst.worker.inside.messages import Request
    from redfirst.worker.inside.protocol import VARIABLE

passed: list[tuple[WarmProcess, Request]] = []
"""Filled by `__main__`, which has waited already."""
_ENVIRONMENT = dict(os.environ)
GENERATORS = Generators()  # Before the other plugins are imported.


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, object, object]:
    if not passed and VARIABLE not in os.environ:  # An xdist worker, or a pytest that a test has started.
        GENERATORS.stop()
        return (yield)
    warm_process, request = passed.pop() if passed else _stand_by(early_config)
    options = {**_options(request, early_config), "redfirst_prove": False}  # Watch proves, once the run is over.
    for namespace in (early_config.known_args_namespace, early_config.option):
        vars(namespace).update(options)
    reporter = PytestReporter(warm_process, request, early_config)
    early_config.pluginmanager.register(reporter, "redfirst-watch")
    if request.scope == "ahead":
        early_config.stash[IS_AHEAD] = True
        early_config.pluginmanager.register(Ahead(warm_process, early_config))
    elif request.scope == "sweep":
        early_config.stash[SWEEPS] = request.tests
        early_config.pluginmanager.register(Sweep())
        args += ["-n0"] if early_config.pluginmanager.has_plugin("xdist") else []
    try:
        return (yield)
    finally:
        reporter.check_preloaded()


def _stand_by(config: pytest.Config) -> tuple[WarmProcess, Request]:
    warm_process = WarmProcess(configuration.FILES, GENERATORS)
    if not all(map(is_library, loaded_files().values())):
        is_module = getattr(sys.modules["__main__"], "__spec__", None) is not None
        first_path = os.getcwd() if is_module else os.path.dirname(os.path.abspath(sys.argv[0]))
        command = [sys.executable, "-m", __package__, first_path, *config.invocation_params.args]
        warm_process.restart(direct={"command": command, "environment": _ENVIRONMENT})
    warm_process.configuration.update([os.path.realpath(config.inipath)] if config.inipath else [])
    return warm_process, warm_process.wait()


def _options(request: Request, config: pytest.Config) -> dict[str, object]:
    if request.scope == "named":
        folder = tempfile.TemporaryDirectory(prefix="redfirst-")
        config.add_cleanup(folder.cleanup)
        Path(folder.name, "tests.json").write_text(json.dumps(request.tests), "utf-8")
        return {"redfirst_affected": False, "redfirst_replay": str(Path(folder.name, "tests.json"))}
    if request.scope == "sweep":
        return {"redfirst_affected": False, "no_cov": True}
    return {"redfirst_affected": request.scope != "all"}
