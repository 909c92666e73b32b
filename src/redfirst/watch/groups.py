"""Ends processes together with all that they started.

Run as a program, this is the janitor: it is told of each group, and ends those that are left when its input closes.
So no test outlives watch, even if watch is killed.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def interrupt(group: int) -> None:
    """As Ctrl-C does, so that fixtures are torn down."""
    with suppress(OSError):
        if sys.platform == "win32":
            kill(group)
        else:
            os.killpg(group, signal.SIGINT)


def kill(group: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(group)], capture_output=True)
        else:
            os.killpg(group, signal.SIGKILL)


class Janitor:
    def __init__(self, scratch: str) -> None:
        """It removes the folder `scratch` too."""
        command = [sys.executable, "-I", "-S", __file__, scratch]
        quiet = subprocess.DEVNULL
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, bufsize=0, start_new_session=True
        )

    def adopt(self, group: int) -> None:
        self._tell(group)

    def end(self, group: int) -> None:
        kill(group)
        self._tell(-group)

    def close(self) -> None:
        self._process.communicate()

    def _tell(self, number: int) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(b"%d\n" % number)


def _clean_up() -> None:
    groups: set[int] = set()
    for number in map(int, sys.stdin):
        groups = groups | {number} if number > 0 else groups - {-number}
    for group in groups:
        kill(group)
    import shutil

    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    _clean_up()
