"""Runs as each Python process of a trial or of a unittest command starts, since this folder is first on PYTHONPATH."""

import os
import sys
from importlib.machinery import PathFinder

PACKAGE = "redfirst_worker"
HERE = os.path.dirname(__file__)

_package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
_package.__path__ = [os.path.dirname(HERE)]
_redirect = __import__(f"{PACKAGE}.redirect", fromlist=["install"])
_redirect.install()

_hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != HERE])
if _hidden and _hidden.loader:
    from importlib.util import module_from_spec

    _hidden.loader.exec_module(module_from_spec(_hidden))

# unittest has no plugins, so a variable names the module that hooks it. This Python may lack redfirst.
if _module := os.environ.get(_redirect.START_VARIABLE):
    from importlib import import_module
    from importlib.util import find_spec

    is_there = _module.startswith(PACKAGE) or find_spec("redfirst")
    if is_there and import_module(f"{PACKAGE}.unittest_commands").runs_here():
        import_module(os.environ.pop(_redirect.START_VARIABLE)).start()
