"""Stands by for `redfirst watch`, before the script or the module that runs the tests has begun."""

import atexit
import json
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redfirst.runners.python import configuration
from redfirst.runners.python.randomness import Generators
from redfirst.runners.python.reporter import Reporter
from redfirst.runners.python.warm_process import WarmProcess


def stand_by(root: Path, options: dict[str, Any]) -> tuple[Reporter, Sequence[str]]:
    """Returns in the process that is to run, with the tests that are due if that is a sweep. It sets the `options`."""
    unittest.installHandler = lambda: None  # A save is to stop the running test, and not only the next.
    warm_process = WarmProcess(configuration.FILES, Generators())
    request = warm_process.wait()
    options |= {"affected": request.scope == "affected", "prove": False}  # Watch proves, once the run is over.
    if request.scope == "named":
        folder = tempfile.TemporaryDirectory(prefix="redfirst-")
        atexit.register(folder.cleanup)
        options["replay"] = Path(folder.name, "tests.json")
        options["replay"].write_text(json.dumps(request.tests), "utf-8")
    return Reporter(warm_process, request, root), request.tests if request.scope == "sweep" else ()
