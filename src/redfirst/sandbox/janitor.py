"""A process that ends a sandbox's processes and removes its folder once its owner has gone, even by a kill.

It is run as a script with the folder as its argument, and reads `+ID` and `-ID` for each process group to end or not.
"""

import os
import shutil
import signal
import subprocess
import sys
import time

GRACE_SECONDS = 0.1
MAX_REMOVALS = 5


def end_tree(process: int) -> None:
    """End a process that leads a group of its own, and all that it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process)], capture_output=True)
        return
    try:
        os.killpg(process, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return


def remove(folder: str) -> None:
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


def main(folder: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    if groups:
        time.sleep(GRACE_SECONDS)  # Their input has closed too, on which they end their own forks.
    for group in groups:
        end_tree(group)
    remove(folder)


if __name__ == "__main__":
    main(sys.argv[1])
