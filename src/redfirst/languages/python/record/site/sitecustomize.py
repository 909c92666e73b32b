"""Starts recording in a child where `redfirst-children.pth` cannot. The parent puts this folder on PYTHONPATH."""

import os
import sys

sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
try:  # noqa: SIM105
    __import__("redfirst.languages.python.record.child", fromlist=["start"]).start()
except ImportError:
    pass  # This is another environment's Python.

# Make way for the module that this one hides. If there is none, Python expects the error and ignores it.
_this = sys.modules.pop(__name__)
__import__(__name__)
