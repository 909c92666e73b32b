"""Turn one JVM's probes into the store's block ids, and credit shared work to the tests that depend on it."""

from collections.abc import Iterable, Mapping, Sequence

from pyroaring import BitMap, FrozenBitMap

from redfirst.languages.jvm.classes import Class


def context_owner(probe: int) -> str:
    """Under this name the agent reports what the start of a context ran."""
    return f"context {probe}"


class Probes:
    """Running any of a class depends on its definition and its static initializer, and on its supertypes'."""

    def __init__(self, classes: Mapping[str, Class], methods_only: bool) -> None:
        self._classes = classes
        self._methods_only = methods_only
        self._ids: dict[int, int] = {}
        self._known = BitMap()
        self._inner_blocks = BitMap()
        self._entries: dict[int, int] = {}
        """The unit of each lambda or anonymous class, which can run without the code that created it."""
        self._touches: dict[int, list[str]] = {}
        self._triggers = BitMap()
        self._shared: dict[str, BitMap] = {}
        self._credits: dict[str, BitMap] = {}
        self._originals: dict[int, list[int]] = {}
        """For a block with a copy of an inline function, that function's blocks."""
        self._beans: dict[str, Sequence[str]] = {}
        self.contexts = BitMap()
        """The probes that the users of a shared context hit."""

    def add_class(self, found: Class, base: int) -> None:
        ids = found.source.ids
        probe = base
        for method in found.each_method():
            if method.unit >= 0:
                blocks = ids[method.first_block : method.first_block + method.blocks]
                self._ids.update(enumerate(blocks, probe))
                self._known.add_range(probe, probe + method.blocks)
                self._inner_blocks.update(blocks[1:] if method.first_block == method.entry_block else blocks)
                self._entries[blocks[0]] = ids[method.entry_block]
                self._touch(blocks[0], found.name)
            probe += method.blocks
        for owner, indexes in found.statics.items():
            for index in indexes:
                self._touch(ids[index], owner)
        for index, owner, line in found.inlined:
            if original := self._classes.get(owner):
                blocks_there = original.blocks_at(line)
                self._originals.setdefault(ids[index], []).extend(blocks_there)
                self._inner_blocks.update(BitMap(blocks_there) - original.source.functions)
                self._touch(ids[index], found.name)

    def add_context(self, probe: int, bean_types: Sequence[str]) -> None:
        self.contexts.add(probe)
        self._beans[context_owner(probe)] = bean_types

    def add_file(self, probe: int, unit: int) -> None:
        self._ids[probe] = unit
        self._known.add(probe)

    def add_shared(self, owner: str, hits: Iterable[int]) -> None:
        self._shared.setdefault(owner, BitMap()).update(hits)

    def credited(self, hits: BitMap, classes: Iterable[str] = ()) -> FrozenBitMap:
        """The blocks behind these probes, with the shared work of `classes` and of all that the blocks touch."""
        blocks, touched = self._read(hits)
        blocks = blocks.union(*map(self._credit, touched.union(classes)))
        return FrozenBitMap(blocks - self._inner_blocks if self._methods_only else blocks)

    def _touch(self, block: int, name: str) -> None:
        self._touches.setdefault(block, []).append(name)
        self._triggers.add(block)

    def _read(self, hits: BitMap) -> tuple[BitMap, set[str]]:
        blocks = BitMap(map(self._ids.__getitem__, hits & self._known))
        triggers = blocks & self._triggers
        blocks.update(map(self._entries.get, triggers, triggers))
        if self._originals:
            blocks.update(*(self._originals.get(block, ()) for block in triggers), ())
        return blocks, set(map(context_owner, hits & self.contexts)).union(*map(self._touches.__getitem__, triggers))

    def _credit(self, name: str) -> BitMap:
        if name not in self._credits:
            credit, seen, queue = BitMap(), {name}, [name]
            for owner in queue:
                if owner in self._credits:
                    credit |= self._credits[owner]
                    continue
                blocks, touched = self._read(self._shared.get(owner, BitMap()))
                credit |= blocks
                touched.update(self._beans.get(owner, ()))
                if found := self._classes.get(owner):
                    touched.update(found.parents)
                    credit.update([found.source.ids[found.header]] if found.header >= 0 else [])
                queue += touched - seen
                seen |= touched
            self._credits[name] = credit
        return self._credits[name]
