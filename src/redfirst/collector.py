"""Bulk work makes many objects and no cycles, and would set off one garbage collection after another.

The tests' child processes load this module, so it imports little.
"""

import gc


class Paused:
    """A context manager in which the garbage collector rests."""

    def __enter__(self) -> None:
        self._was_on = gc.isenabled()
        gc.disable()

    def __exit__(self, *exception: object) -> None:
        if self._was_on:
            gc.enable()


class BulkLoading(Paused):
    """For our own commands: what is loaded here is not scanned by any later collection."""

    def __exit__(self, *exception: object) -> None:
        gc.freeze()
        gc.set_threshold(200_000)
        super().__exit__(*exception)
