"""Bulk work in the tests' process makes many objects and no cycles, and would set off one collection after another."""

import gc


class Paused:
    """A context manager in which the garbage collector rests."""

    def __enter__(self) -> None:
        self._was_on = gc.isenabled()
        gc.disable()

    def __exit__(self, *exception: object) -> None:
        if self._was_on:
            gc.enable()
