"""Files that the project's code writes in one test and reads in a later one, as it does with a cache on disk."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MAX_FILES = 1000


class LeftFiles:
    def __init__(self) -> None:
        self._writers: dict[str, Sequence[int]] = {}
        """For the latest files, all that the test which wrote each has run."""
        self._written: list[str] = []
        self._read: list[Sequence[int]] = []

    def __contains__(self, filename: str) -> bool:
        return filename in self._writers

    def note_writing(self, filename: str) -> None:
        self._writers.pop(filename, None)
        self._written.append(filename)

    def note_reading(self, filename: str) -> None:
        self._read.append(self._writers[filename])

    def harvest(self, hits: Sequence[int]) -> set[int]:
        """Takes what a test has run. Returns what the earlier tests had run whose files it read."""
        read, self._read = self._read, []
        self._writers.update(dict.fromkeys(self._written[-MAX_FILES:], hits))
        self._written.clear()
        while len(self._writers) > MAX_FILES:
            del self._writers[next(iter(self._writers))]
        return set().union(*{id(blocks): blocks for blocks in read}.values())
