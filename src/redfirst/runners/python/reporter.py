"""Tells `redfirst watch` how one run is going, whichever runner it has."""

import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from redfirst.languages.python.real import Real
from redfirst.runners.python import auditing
from redfirst.runners.python.hidden import top_of
from redfirst.runners.python.preload import is_library, loaded_files
from redfirst.runners.python.warm_process import WarmProcess
from redfirst.worker.inside import messages
from redfirst.worker.inside.messages import Request
from redfirst.worker.inside.redirect import CHANGES, WRITING

MAX_MESSAGE = 4000
SQLITE_ENDINGS = ("", "-journal", "-wal", "-shm")


class Reporter:
    def __init__(self, warm_process: WarmProcess, request: Request, root: Path) -> None:
        self.pipe, self.send = warm_process.pipe, warm_process.pipe.send
        self._warm_process, self._cancelled = warm_process, request.cancelled
        self._inherited = set(sys.modules)
        self._failed: set[str] = set()
        self._written: set[str] = set()
        self._root = os.path.join(os.path.realpath(root), "")
        auditing.listen(CHANGES, self._audit)

    def stop_if_cancelled(self) -> None:
        """A test that has swallowed the interrupt may fail through it, so its outcome must not count."""
        if Real.access(self._cancelled, os.F_OK):
            raise KeyboardInterrupt

    def check_preloaded(self) -> None:
        """Start again if the project has changed something that a package used when it was imported ahead."""
        if self._warm_process.hidden:
            self._warm_process.hidden.check_visible()

    def fail(self, test: str, message: str, trace: str) -> None:
        if test not in self._failed:
            self._failed.add(test)
            self.send(messages.Failed(test=test, message=message[:MAX_MESSAGE], trace=trace[-MAX_MESSAGE:]))

    def tell_libraries(self, but: Collection[str] = ()) -> None:
        """What this run imported and the next need not, without the packages in `but`."""
        names = [name for name, file in loaded_files().items() if name not in self._inherited and is_library(file)]
        # An installed copy of the project must be recorded as it is imported.
        places = ((name, Path(self._root, top, name)) for name in set(map(top_of, names)) for top in (".", "src"))
        own = {name for name, place in places if (place / "__init__.py").exists()}
        self.send(messages.Imported(modules=[name for name in names if top_of(name) not in own.union(but)]))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or arguments[2] & WRITING:
            for name in (arguments[place] for place in CHANGES[event][0]):
                try:
                    path = Real.normpath(os.path.join(Real.getcwd(), os.fsdecode(name)))
                    if path.startswith(self._root) and path not in self._written:
                        self._written.add(path)
                        for ending in SQLITE_ENDINGS if event == "sqlite3.connect" else [""]:
                            self.send(messages.Wrote(path=path + ending))
                except Exception:  # It would surface in the test. The name may be a descriptor, for one.
                    continue
