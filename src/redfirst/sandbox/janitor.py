"""A process that ends a sandbox's processes and removes its folder once its owner has gone, even by a kill.

It is run as a script with the folder as its argument. It reads `ID` for each process group to end, `-ID` to spare it.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

GRACE_SECONDS = 0.1
MAX_REMOVALS = 5


def kill(group: int) -> None:
    """End a process that leads a group of its own, and all that it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(group)], capture_output=True)
        else:
            os.killpg(group, signal.SIGKILL)


def interrupt(group: int) -> None:
    """As Ctrl-C does, so that fixtures are torn down."""
    with suppress(OSError):
        if sys.platform == "win32":
            kill(group)
        else:
            os.killpg(group, signal.SIGINT)


def _remove(folder: str) -> None:
    for _ in range(MAX_REMOVALS):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        # A test may have left something that cannot be written to.
        for parent, folders, files in os.walk(folder):
            for path in (os.path.join(parent, name) for name in [*folders, *files]):
                if os.path.exists(path) and not os.path.islink(path):
                    os.chmod(path, 0o700)
        time.sleep(GRACE_SECONDS)


def _main(folder: str) -> None:
    groups: set[int] = set()
    for number in map(int, sys.stdin):
        (groups.add if number > 0 else groups.discard)(abs(number))
    if groups:
        time.sleep(GRACE_SECONDS)  # Their input has closed too, on which they end their own forks.
    for group in groups:
        kill(group)
    _remove(folder)


if __name__ == "__main__":
    _main(sys.argv[1])
