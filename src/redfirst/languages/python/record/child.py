"""Recording in the processes that tests start.

A child marks its hits in a memory-mapped file, so that they survive `os._exit` and signals.
`redfirst-children.pth` calls `start` in each new interpreter that inherits the variable.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from redfirst.languages.python.record.recorder import Loaded, Recorder

VARIABLE = "REDFIRST_CHILDREN"
VERSION = 2
"""Of the files in docs/protocols.md. A child whose redfirst has another version records nothing."""
SETUP = f"setup-{VERSION}"
CHILD_FLAG = "flag"
FAILED = "failed"
"""A child makes this file if it cannot record."""


def start() -> None:
    """Record this interpreter for the test run that started it."""
    if "redfirst.errors" in sys.modules:
        return  # This is no new interpreter: a program that uses redfirst has called `site.addsitedir`.
    # A virtual environment may read its start-up files twice.
    if VARIABLE in os.environ and not hasattr(sys, "_redfirst_recorder"):
        try:
            from redfirst.languages.python.record.private import PrivateImporter

            PrivateImporter().load(__name__).record()
        except Exception:  # Python would print it, into output that a test may be checking.
            _report_failure(os.environ[VARIABLE])
    for name in [name for name in sys.modules if name.partition(".")[0] == "redfirst"]:
        del sys.modules[name]


def _report_failure(folder: str) -> None:
    for name, flags in ((FAILED, os.O_WRONLY | os.O_CREAT), (CHILD_FLAG, os.O_WRONLY)):
        try:
            descriptor = os.open(os.path.join(folder, name), flags)
            os.write(descriptor, b"\1")
            os.close(descriptor)
        except OSError:
            return  # The run has ended and removed the folder.


def stop() -> None:
    """Give way to a test run that starts in this process."""
    recorder = vars(sys).pop("_redfirst_recorder", None)
    if recorder:
        recorder.stop()


def record() -> None:
    """Runs in a private copy of this module, so the child sees none of these imports."""
    import marshal

    from redfirst.languages.python.analysis.cache import Cache
    from redfirst.languages.python.project import Project
    from redfirst.languages.python.real import read
    from redfirst.languages.python.record.choice import started

    folder = os.environ[VARIABLE]
    root, paths, own, spare_folder = marshal.loads(read(os.path.join(folder, SETUP)))
    recorder = vars(sys)["_redfirst_recorder"] = started(Project(root, paths, own), Cache(spare_folder))
    follow_forks(recorder, folder, lambda: vars(sys).get("_redfirst_recorder") is recorder)()


def follow_forks(recorder: "Recorder", folder: str, is_active: "Callable[[], bool]") -> "Callable[[], None]":
    """Make each forked child report to `folder`. The function returned does so for this process."""
    import mmap

    from redfirst.languages.python.real import Real, write
    from redfirst.languages.python.record.recorder import MAX_BLOCKS

    def line(file: "Loaded") -> bytes:
        return f"{file.base} {file.size} {file.digest} {file.path}\0".encode(errors="surrogateescape")

    def append(path: str, files: "list[Loaded]") -> None:
        try:  # noqa: SIM105
            write(path, b"".join(map(line, files)), "a")
        except OSError:
            pass  # The run has ended and removed the folder.

    def spool() -> None:
        if not is_active():
            return
        stem = f"{folder}{Real.separator}{Real.getpid()}-{Real.urandom(4).hex()}"
        try:
            with Real.FileIO(f"{stem}.hits", "w+") as hits:
                hits.truncate(MAX_BLOCKS)
                recorder.divert(memoryview(mmap.mmap(hits.fileno(), MAX_BLOCKS)))
            append(f"{stem}.files", recorder.loaded)
            write(f"{folder}{Real.separator}{CHILD_FLAG}", b"\1", "r+")
        except OSError:
            _report_failure(folder)
            return
        recorder.on_load = lambda file: append(f"{stem}.files", [file])

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=spool)
    return spool
