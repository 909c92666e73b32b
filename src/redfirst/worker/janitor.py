"""Ends groups of processes: first with an interrupt and time to tear down, then by force.

Run as a script, it does so for a launcher whose owner has gone, even by a kill, and removes the launcher's folder,
which is its argument. It reads `ID` for each group to end, and `-ID` to spare it.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Collection

TEAR_DOWN_SECONDS = 10.0
GRACE_SECONDS = 3.0
"""Under watch, how long a process may take to exit after it is interrupted, or after its last test."""
STOP_FILE = "stopping"
MAX_REMOVALS = 5
MAX_ROUNDS = 100


def interrupt(group: int) -> None:
    """As Ctrl-C does, so that fixtures are torn down."""
    if sys.platform == "win32":
        kill(group)
    else:
        _signal(-group, signal.SIGINT)


def kill(group: int) -> None:
    """End a process that leads a group of its own, and all that it started."""
    if sys.platform == "win32":
        import subprocess

        subprocess.run(["taskkill", "/T", "/F", "/PID", str(group)], capture_output=True)
    else:
        _signal(group, signal.SIGSTOP)  # So that it starts no more.
        kill_children(group)
        _signal(-group, signal.SIGKILL)


def kill_children(parent: int, spared: Collection[int] = ()) -> None:
    """With all that they started, even in groups of their own. Only Linux lists a process's children."""
    for _ in range(MAX_ROUNDS):
        doomed = [child for child in children(parent) if child not in spared]
        for process in doomed:
            doomed += children(process)
        if not (alive := list(filter(is_alive, doomed))):
            return
        for process in alive:
            _signal(process, signal.SIGKILL)
        time.sleep(0.002)


def children(parent: int) -> list[int]:
    found: list[int] = []
    try:
        for thread in os.listdir(f"/proc/{parent}/task"):
            with open(f"/proc/{parent}/task/{thread}/children") as listing:
                found += map(int, listing.read().split())
    except OSError:
        pass
    return found


def is_alive(process: int) -> bool:
    if sys.platform != "linux":
        return sys.platform != "win32" and _signal(process, 0)
    try:
        with open(f"/proc/{process}/stat", "rb") as status:
            return status.read().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


def end(groups: Collection[int], folder: str, is_running: Callable[[int], bool] = is_alive) -> None:
    """Interrupt the groups, wait for their leaders to end, and kill what is left. `folder` is their launcher's."""
    flag = os.path.join(folder, STOP_FILE)
    if running := list(filter(is_running, groups)):
        try:  # noqa: SIM105  contextlib is slow to import.
            open(flag, "wb").close()
        except OSError:
            pass
        for group in running:
            interrupt(group)
    waited = 0.0  # Counted and not read from the clock, which a test may have frozen.
    while any(map(is_running, running)) and waited < TEAR_DOWN_SECONDS:
        time.sleep(pause := min(0.002 + waited / 10, 0.1))
        waited += pause
    for group in groups:
        kill(group)


def remove(folder: str) -> None:
    import shutil

    for _ in range(MAX_REMOVALS):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        # A test may have left a folder that cannot be written to.
        for parent, folders, _files in os.walk(folder):
            for path in (os.path.join(parent, name) for name in folders):
                if os.path.exists(path) and not os.path.islink(path):
                    os.chmod(path, 0o700)
        time.sleep(0.1)


def _signal(process: int, number: int) -> bool:
    try:
        os.kill(process, number)
    except OSError:
        return False
    return True


def _main(folder: str) -> None:
    groups: set[int] = set()
    for number in map(int, sys.stdin):
        (groups.add if number > 0 else groups.discard)(abs(number))
    if groups:
        end(groups, folder)
    if os.path.exists(folder):
        remove(folder)


if __name__ == "__main__":
    _main(sys.argv[1])
