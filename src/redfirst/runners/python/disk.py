"""The digests of a project's files. A file whose size and times are as they were is not read again."""

import marshal
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from redfirst.engine.source_history import ignored_among
from redfirst.languages.python.analysis.outline import ANALYSIS, source_digest
from redfirst.languages.python.digests import data_digest
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import read

# A file can be written twice within one tick of a coarse clock, so a digest this young is not remembered.
SETTLING_SECONDS = 2
MAX_UNREAD_BYTES = 4 << 20
NOT_AN_INPUT = ""

Signature = tuple[int, int, int]


class Disk:
    def __init__(self, project: Project, memory: Path | None) -> None:
        self._project = project
        self._memory = memory
        self._earlier: dict[str, tuple[Signature, str]] = {}
        """By path. A question mark before it marks the verdict of `unread`."""
        self._now: dict[str, tuple[Signature, str]] = {}
        self._settled_before = (time.time() - SETTLING_SECONDS) * 1e9
        with suppress(OSError, EOFError, ValueError, TypeError):
            analysis, remembered = marshal.loads(memory.read_bytes() if memory else b"")
            self._earlier = remembered if analysis == ANALYSIS else {}

    def digest(self, path: str) -> str:
        """Raises OSError if the file cannot be read."""
        compute = (lambda filename: source_digest(read(filename))) if path.endswith(".py") else data_digest
        return self.remembered(path, self._project.filename(path), compute)

    def remembered(self, path: str, filename: str, compute: Callable[[str], str]) -> str:
        signature = _signature(filename)
        known, digest = (self._now if path in self._now else self._earlier).get(path, (None, ""))
        if known != signature or not digest:
            digest = compute(filename)
        if max(signature[:2]) < self._settled_before:
            self._now[path] = signature, digest
        return digest

    def unread(self, paths: Sequence[str], tracked: Mapping[str, str], last_run: tuple[float, float]) -> dict[str, str]:
        """The digests of files that no test was seen to read, without those that are nobody's input.

        These are files that git ignores, very large ones, and outputs, which were written during the `last_run`.
        An output that is already `tracked` keeps the digest that it has there.
        """
        digests, doubtful = {}, {}
        for path in paths:
            with suppress(OSError):
                signature = _signature(self._project.filename(path))
                known, digest = self._earlier.get(f"?{path}", (None, ""))
                is_output = last_run[0] <= signature[0] / 1e9 <= last_run[1]
                if known == signature or is_output or signature[2] > MAX_UNREAD_BYTES:
                    digests[path] = digest if known == signature else tracked.get(path, NOT_AN_INPUT)
                    self._now[f"?{path}"] = signature, digests[path]
                elif path in tracked:
                    digests[path] = self.digest(path)
                else:
                    doubtful[path] = signature
        ignored = ignored_among(Path(self._project.root), doubtful)
        for path, signature in doubtful.items():
            with suppress(OSError):
                if path in ignored:
                    self._now[f"?{path}"] = signature, NOT_AN_INPUT
                else:
                    digests[path] = self.digest(path)
        return {path: digest for path, digest in digests.items() if digest != NOT_AN_INPUT}

    def remember(self) -> None:
        if self._memory and self._now != self._earlier:
            with suppress(OSError):  # Only time is lost.
                draft = self._memory.with_name(f"{self._memory.name}.{os.getpid()}")
                draft.write_bytes(marshal.dumps((ANALYSIS, self._now)))
                draft.replace(self._memory)


def _signature(filename: str) -> Signature:
    found = os.stat(filename)
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size
