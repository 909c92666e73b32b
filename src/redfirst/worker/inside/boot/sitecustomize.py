"""Runs as each Python process of a trial starts, since this folder is first on the trial's PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder

PACKAGE = "redfirst_worker"
HERE = os.path.dirname(__file__)

_package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
_package.__path__ = [os.path.dirname(HERE)]
__import__(f"{PACKAGE}.redirect", fromlist=["install"]).install()

_hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != HERE])
if _hidden and _hidden.loader:
    from importlib.util import module_from_spec

    _hidden.loader.exec_module(module_from_spec(_hidden))
