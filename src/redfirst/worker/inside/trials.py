"""A worker for trials, whichever runner it has. PYTEST_DONT_REWRITE

It waits twice. First, with the runner loaded and the project not yet, it forks to `collect` each variant. Then, with
the tests collected, it forks to `run` each choice of them.
"""

import atexit
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from . import messages, redirect
from .errors import first_line, message_of, unwrapped
from .forks import ForkServer
from .limits import Stopper, limit_memory
from .pipe import Pipe
from .protocol import STOP_FILE
from .swap import LoadedFunctions
from .turns import Turns


class Trials:
    def __init__(self) -> None:
        self._pipe = Pipe()
        self._forks = ForkServer(self._pipe)
        self._turns = Turns(self._pipe)
        self._stopper = Stopper(os.path.join(redirect.HOME, STOP_FILE))
        self._request = messages.Collect()
        self._loaded: list[str] = []
        """The test files that have loaded. A trial may ask about these as if they were tests."""
        self._root = ""
        self.is_fork = False
        """This process is a fork of the one that collected."""
        redirect.follow_children()

    def wait_to_collect(self, root: str, configuration: str = "") -> list[str]:
        """Returns the files to collect, in the process that is to do so. None at all means the whole suite."""
        self._root = os.path.join(root, "")
        loaded = [file for file in [*_module_files(), configuration] if file.startswith(redirect.HOME)]
        self._pipe.send(messages.Ready(can_fork=self._forks.can_fork, loaded=loaded))
        for request in self._pipe.messages():
            if isinstance(request, messages.Collect) and self._forks.begin(request.fork):
                self._request = request
                sys.path_importer_cache.clear()  # The finders remember which files each folder had.
                limit_memory(4 * request.memory)  # Libraries reserve much address space as they load.
                self._forks.start_loading()
                self._stopper.phase, self._turns.must_ask, self._turns.is_loading = "load", True, True
                return list(request.files)
        os._exit(0)

    def report_unloaded(self, name: str, error: BaseException) -> None:
        self._pipe.send(messages.Unloaded(name=name, error=first_line(message_of(unwrapped(error)))))

    def wait_to_run(self, tests: Sequence[str]) -> messages.RunTests | None:
        """Returns the request, in the process that is to serve it, or None if this process is to end."""
        live = LoadedFunctions() if self._request.swaps else None
        limit_memory(self._request.memory)
        self._forks.stop_loading()
        self._stopper.phase, self._turns.must_ask, self._turns.is_loading = "idle", False, False
        self._pipe.send(messages.Collected(can_fork=self._forks.can_fork, tests=tests))
        for request in () if self._stopper.is_stopping else self._pipe.messages():
            if isinstance(request, messages.Leave):
                break
            if not isinstance(request, messages.RunTests) or (request.fork and not self._forks.begin(fork=True)):
                continue
            if request.fork:
                self.is_fork = True
                atexit._clear()  # What loading has set up is the parent's to take down.
                if live and request.swap and not live.swap(*request.swap):
                    self._pipe.send(messages.Unswappable())
                    self.leave()
            for name in set(self._loaded).intersection(request.tests).difference(tests):
                self._pipe.send(messages.Tested(name=name, outcome="passed"))
            self._turns.must_ask = True
            return request
        return None

    def leave(self) -> NoReturn:
        """Python's own exit would take long to free all that is loaded."""
        try:
            for relative in filter(None, map(redirect.in_working_tree, _module_files())):
                redirect.report(f"read {relative}")
            atexit._run_exitfuncs()
        finally:
            os._exit(0)


def _module_files() -> list[str]:
    files = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys))
    return [file for file in files if isinstance(file, str)]
