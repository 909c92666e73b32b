"""`redfirst watch` in a real terminal."""

import os
import select
import subprocess
import sys

import pytest
from throwaway import BREAK_ROUNDING, SHOP
from watch.watching import MAX_WAIT_SECONDS, eventually

termios = pytest.importorskip("termios")
READY = "watching for saves"
# Makes the terminal the controlling one, so that Ctrl-C is a signal.
LOGIN = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, '-m', 'redfirst', 'watch'])"


class Terminal:
    def __init__(self, project):
        self.outer, self.inner = os.openpty()
        self.mode = termios.tcgetattr(self.inner)
        self.unread = ""
        environment = {**project.env, "PYTEST_ADDOPTS": "-p redfirst", "TERM": "xterm", "NO_COLOR": ""}
        self.process = subprocess.Popen(
            [sys.executable, "-c", LOGIN], cwd=project.root, env=environment, stdin=self.inner
        )

    def until(self, text):
        while text not in self.unread:
            assert select.select([self.outer], [], [], MAX_WAIT_SECONDS)[0], self.unread
            self.unread += os.read(self.outer, 1 << 16).decode(errors="replace")
        shown, _, self.unread = self.unread.partition(text)
        return shown

    def type(self, keys):
        os.write(self.outer, keys.encode())


@pytest.fixture
def terminal(throwaway):
    opened = Terminal(throwaway.write(SHOP))
    yield opened
    opened.process.kill()
    opened.process.wait()
    os.close(opened.outer)
    os.close(opened.inner)


def test_saves_and_keys(terminal, throwaway):
    assert "ran 6 tests" in terminal.until(READY)
    terminal.type("f")
    terminal.until("no test is known to fail")
    throwaway.edit(*BREAK_ROUNDING)
    red = terminal.until(READY)
    assert red.index("shop/price.py saved") < red.index("\x1b[1;31mFAILED after") < red.index("read first")
    terminal.type("o")
    terminal.until("short test summary info")
    terminal.type("\x1b[A")  # This arrow key is no `a`.
    terminal.type("f")
    again = terminal.until(READY)
    assert "3 of 3 tests failed" in again
    assert (again.count("still failing after"), again.count("FAILED after")) == (3, 0)
    terminal.type("a")
    assert "3 of 6 tests failed" in terminal.until(READY)
    terminal.type("q")
    assert terminal.process.wait(MAX_WAIT_SECONDS) == 0
    assert termios.tcgetattr(terminal.inner) == terminal.mode


def test_ctrl_c_tears_fixtures_down_and_restores_the_terminal(terminal, throwaway):
    terminal.until(READY)
    test = """
        import pathlib, time, pytest

        @pytest.fixture
        def held():
            yield
            pathlib.Path("../torn down").touch()

        def test_first(held):
            assert 0, "\\x1b[2Jwiped"

        def test_second(held):
            pathlib.Path("../torn down").unlink(missing_ok=True)
            pathlib.Path("../hanging").touch()
            time.sleep(600)
    """
    throwaway.write({"tests/test_hang.py": test})
    eventually((throwaway.root.parent / "hanging").exists)
    terminal.type("\x03")
    assert terminal.process.wait(MAX_WAIT_SECONDS) == 130
    assert "\x1b[2J" not in terminal.until("cancelled")
    assert (throwaway.root.parent / "torn down").exists()
    assert termios.tcgetattr(terminal.inner) == terminal.mode
