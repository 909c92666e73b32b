"""A trial waits for its turn before it uses a socket, a database server or another program, which may use either."""

import sys
import threading
from typing import Any

from . import messages
from .forks import is_probe
from .pipe import Pipe

SHARING = frozenset(
    (
        *("socket.bind", "socket.connect", "socket.sendto"),
        *("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.exec", "os.fork", "os.forkpty"),
    )
)


class Turns:
    def __init__(self, pipe: Pipe) -> None:
        self.must_ask = False
        """True from the start of a request until the turn is ours."""
        self.is_loading = False
        self._pipe = pipe
        self._lock = threading.RLock()
        self._modules: set[str] = set()
        self._has_driver = False
        sys.addaudithook(self._audit)

    def before_test(self) -> None:
        if self.must_ask and self._finds_driver():
            self._ask()

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.must_ask:
            return
        if event in SHARING and not (self.is_loading and is_probe(event, arguments)):
            self._ask()
        elif event == "import" and not self.is_loading:
            self.before_test()

    def _finds_driver(self) -> bool:
        """A database driver may connect from C, unseen. PEP 249 gives every driver an `apilevel`."""
        if len(sys.modules) != len(self._modules):
            modules = dict(sys.modules)
            for name in modules.keys() - self._modules:
                if type(modules[name]) is type(sys) and "sqlite" not in name:
                    self._has_driver |= "apilevel" in vars(modules[name])
            self._modules = set(modules)
        return self._has_driver

    def _ask(self) -> None:
        if self._pipe.is_ours:
            with self._lock:
                if self.must_ask:
                    self._pipe.send(messages.AskTurn())
                    is_granted = next(self._pipe.messages(), None) is not None
                    self.must_ask = False
                    if not is_granted:
                        raise KeyboardInterrupt
