"""What a library has read for one test, and may have kept for all that enter it later."""

from collections.abc import Iterable

from pyroaring import AbstractBitMap, BitMap, FrozenBitMap

ALWAYS = 0
"""It stands for a library that any test may enter, and for no condition. No block has this id."""


class Kept:
    def __init__(self) -> None:
        self._by_library: dict[int, dict[int, BitMap]] = {}
        self._libraries = BitMap()
        self._by_entered: dict[FrozenBitMap, dict[int, BitMap]] = {}

    def add(self, libraries: Iterable[int], ids: AbstractBitMap, condition: int = ALWAYS) -> None:
        """With a `condition`, they are only for the tests whose records hold that id."""
        for library in libraries:
            self._libraries.add(library)
            self._by_library.setdefault(library, {}).setdefault(condition, BitMap()).update(ids)

    def added_to(self, blocks: FrozenBitMap) -> FrozenBitMap:
        entered = FrozenBitMap(self._libraries & blocks)
        if entered not in self._by_entered:
            self._by_entered[entered] = self._kept_by(entered)
        kept = self._by_entered[entered]
        return blocks.union(kept[ALWAYS], *(ids for condition, ids in kept.items() if condition in blocks))

    def _kept_by(self, entered: FrozenBitMap) -> dict[int, BitMap]:
        """What a library keeps may be the work of another library."""
        kept = {ALWAYS: BitMap()}
        libraries = [ALWAYS, *entered]
        for library in libraries:
            for condition, ids in self._by_library.get(library, {}).items():
                kept.setdefault(condition, BitMap()).update(ids)
                libraries += (other for other in self._libraries & ids if other not in libraries)
        return kept
