"""Single keys from the terminal, or letters from a pipe."""

import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redfirst.watch.inbox import Inbox, Pressed

ENTER = "\n"
SPECIAL_KEY = re.compile(r"\x1b(\[[0-9;]*.|O.)?")
"""Such as an arrow key, which ends in a letter."""


@contextmanager
def reading_keys(inbox: Inbox) -> Iterator[bool]:
    """Yields whether the keys come from a terminal. The end of the input ends nothing but the keys."""
    is_terminal = os.isatty(0)

    def read(next_keys: Callable[[], str]) -> None:
        with suppress(OSError):
            for keys in iter(next_keys, ""):
                for key in SPECIAL_KEY.sub("", keys).replace("\r", ENTER) if is_terminal else keys:
                    if is_terminal or not key.isspace():
                        inbox.put(Pressed(key))

    def listen(next_keys: Callable[[], str] = lambda: os.read(0, 64).decode(errors="replace")) -> None:
        threading.Thread(target=read, args=[next_keys], daemon=True).start()

    if not is_terminal:
        listen()
        yield False
    elif sys.platform == "win32":
        import msvcrt

        listen(msvcrt.getwch)
        yield True
    else:
        with _unbuffered() as is_ours:
            if is_ours:
                listen()
            yield is_ours


@contextmanager
def _unbuffered() -> Iterator[bool]:
    """Have the terminal pass on each key at once and unechoed, unless we are a job in the background."""
    import termios
    import tty

    def is_ours() -> bool:
        try:
            return os.tcgetpgrp(0) == os.getpgrp()
        except OSError:  # It controls no jobs of ours, so using it cannot stop us.
            return True

    def take(*_: object) -> None:
        if is_ours():
            with suppress(termios.error):
                tty.setcbreak(0, termios.TCSANOW)

    if not is_ours():
        yield False
        return
    mode = termios.tcgetattr(0)
    take()
    earlier = signal.signal(signal.SIGCONT, take)  # After Ctrl-Z, the shell has put its own mode back.
    try:
        yield True
    finally:
        signal.signal(signal.SIGCONT, earlier)
        if is_ours():
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, mode)
