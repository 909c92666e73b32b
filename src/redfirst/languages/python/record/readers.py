"""Tells who reads a function's bytecode, and so must not see probes, from who only wants its name or arguments."""

from __future__ import annotations

from redfirst.languages.python.real import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

# The parts of a code object that probes change, and the modules that take one apart.
ATTRIBUTES = ("co_code", "co_consts", "co_names", "co_stacksize", "co_lnotab", "co_linetable", "co_exceptiontable")
MODULES = ("dis", "opcode", "marshal", "bytecode")
SIGNS = tuple(
    sign.encode()
    for sign in (*ATTRIBUTES, *(form.format(name) for name in MODULES for form in ("import {}\n", "from {} ")))
)
NAMES = frozenset((*ATTRIBUTES, *MODULES))
# This compiler hands code objects from one of its modules to another.
JIT = "numba"


class BytecodeReaders:
    def __init__(self) -> None:
        self._files: dict[str, bool] = {}
        self._callers: dict[int, tuple[CodeType, bool]] = {}
        """By address, since hashing code is slow. The entry keeps the object alive."""

    def includes(self, frame: FrameType) -> bool:
        """Whether the code that asks for a function's `__code__` in this frame may go on to read the bytecode."""
        code = frame.f_code
        if (address := object.__hash__(code)) not in self._callers:
            self._callers[address] = code, self._reads(code, frame.f_globals.get("__name__", "").partition(".")[0])
        return self._callers[address][1]

    def _reads(self, code: CodeType, package: str) -> bool:
        if package == JIT or not NAMES.isdisjoint(code.co_names):
            return True
        # Most callers are in `inspect`, which reads bytecode only in the functions that name it.
        if package == "inspect":
            return False
        if code.co_filename not in self._files:
            try:
                text = read(code.co_filename).replace(b"\r", b"")
            except OSError:
                text = b""
            self._files[code.co_filename] = any(sign in text for sign in SIGNS)
        return self._files[code.co_filename]
