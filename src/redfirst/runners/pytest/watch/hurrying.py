"""Ends a run quickly when a save is waiting for that. Its fixtures, hooks and exit handlers still run."""

import atexit
import gc
import os
import sys

import pytest

_is_hurried: list[bool] = []


def hurry(interrupt: "pytest.ExceptionInfo[BaseException]") -> None:
    gc.freeze()  # pytest collects the garbage several times as it ends.
    interrupt.traceback = interrupt.traceback[-1:]  # It would parse the file of each frame.
    _is_hurried.append(True)


@atexit.register  # This module is loaded before the project and its libraries, so their handlers come first.
def _leave() -> None:
    """Python would now free every object, one by one."""
    if _is_hurried:
        sys.stdout.flush()
        os._exit(pytest.ExitCode.INTERRUPTED)
