"""Turn one JVM's probes into the store's block ids, and credit shared work to the tests that depend on it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pyroaring import AbstractBitMap, BitMap, FrozenBitMap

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
        self._several: dict[int, AbstractBitMap] = {}
        """The probes that stand for several ids."""
        self._known_as_several = BitMap()
        self._inner_blocks = BitMap()
        self._entries: dict[int, int] = {}
        """The unit of each lambda or anonymous class, which can run without the code that created it."""
        self._touches: dict[int, list[str]] = {}
        self._triggers = BitMap()
        self._implied: dict[int, BitMap] = {}
        """For a block, the headers of the classes that it names, and the blocks of the inline functions in it."""
        self._implying = BitMap()
        self._shared: dict[str, BitMap] = {}
        self._credits: dict[str, BitMap] = {}
        self._headers: dict[str, BitMap] = {}
        self._beans: dict[str, Sequence[str]] = {}
        self._initialized: dict[int, str] = {}
        """The probes of reflection that may make a class initialize, each with that class."""
        self._objects: dict[str, tuple[BitMap, BitMap]] = {}
        """For each class, the first blocks of its constructors, and those of the methods that need an object."""
        self.contexts = BitMap()
        """The probes that the users of a shared context hit."""

    def add_class(self, found: Class, base: int, entry_only: Collection[int]) -> None:
        """Each probe in `entry_only` is its method's only one."""
        ids = found.source.ids
        probe = base
        constructors = BitMap()
        for method in found.each_method():
            if method.unit >= 0:
                blocks = ids[method.first_block : method.first_block + method.blocks]
                self._ids.update(enumerate(blocks, probe))
                self._known.add_range(probe, probe + method.blocks)
                self._inner_blocks.update(blocks[1:] if method.first_block == method.entry_block else blocks)
                self._entries[blocks[0]] = ids[method.entry_block]
                self._touch(blocks[0], found.name)
                if method.name == "<init>":
                    constructors.add(blocks[0])
                if probe in entry_only:
                    self.add_input(probe, BitMap(blocks))
            probe += method.blocks
        if constructors and found.on_objects:
            self._objects[found.name] = constructors, BitMap(ids[index] for index in found.on_objects)
        for owner, indexes in found.statics.items():
            for index in indexes:
                self._touch(ids[index], owner)
        for owner in found.named.keys() & self._classes.keys():
            for index in found.named[owner]:
                self._imply(ids[index], self.headers(owner))
        for index, owner, line in found.inlined:
            if original := self._classes.get(owner):
                blocks_there = BitMap(original.blocks_at(line))
                self._imply(ids[index], blocks_there)
                self._inner_blocks.update(blocks_there - original.source.functions)

    def add_context(self, probe: int, bean_types: Sequence[str]) -> None:
        self.contexts.add(probe)
        self._beans[context_owner(probe)] = bean_types

    def add_input(self, probe: int, ids: AbstractBitMap) -> None:
        if probe >= 0 and ids:
            self._several[probe] = ids
            self._known_as_several.add(probe)

    def add_initializing(self, probe: int, name: str) -> None:
        self._initialized[probe] = name

    def add_shared(self, owner: str, hits: Iterable[int]) -> None:
        self._shared.setdefault(owner, BitMap()).update(hits)

    def headers(self, name: str) -> BitMap:
        """Those of a class and of its supertypes."""
        if name not in self._headers:
            self._headers[name] = BitMap(each.source.ids[each.header] for each in self.lineage(name))
        return self._headers[name]

    def lineage(self, name: str) -> Iterator[Class]:
        """A class and its supertypes, as far as they are the project's and have names."""
        if found := self._classes.get(name):
            yield from [found] * (found.header >= 0)
            for parent in found.parents:
                yield from self.lineage(parent)

    def credited(self, hits: BitMap, classes: Iterable[str] = ()) -> FrozenBitMap:
        """The blocks behind these probes, with the shared work of `classes` and of all that the blocks touch."""
        blocks, touched = self._read(hits)
        blocks = blocks.union(*map(self._credit, touched.union(classes)))
        return FrozenBitMap(blocks - self._inner_blocks if self._methods_only else blocks)

    def credit_makers(self, ran: Sequence[FrozenBitMap]) -> list[FrozenBitMap]:
        """A test that calls an object and makes none of its class lives on the earlier tests that made one."""
        credited = list(ran)
        for constructors, methods in self._objects.values():
            makers: list[FrozenBitMap] = []
            for index, blocks in enumerate(credited):
                if constructors.intersect(blocks):
                    makers.append(blocks)
                elif makers and methods.intersect(blocks):
                    makers = [FrozenBitMap.union(*makers)]
                    credited[index] = blocks | makers[0]
        return credited

    def _touch(self, block: int, name: str) -> None:
        self._touches.setdefault(block, []).append(name)
        self._triggers.add(block)

    def _imply(self, block: int, ids: BitMap) -> None:
        self._implied[block] = self._implied[block] | ids if block in self._implied else ids
        self._implying.add(block)

    def _read(self, hits: BitMap) -> tuple[BitMap, set[str]]:
        blocks = BitMap(map(self._ids.__getitem__, hits & self._known))
        inputs = hits & self._known_as_several
        blocks = BitMap.union(blocks, *map(self._several.__getitem__, inputs))
        triggers = blocks & self._triggers
        blocks.update(map(self._entries.get, triggers, triggers))
        blocks = BitMap.union(blocks, *map(self._implied.__getitem__, blocks & self._implying))
        owners = {*map(context_owner, hits & self.contexts), *filter(None, map(self._initialized.get, inputs))}
        return blocks, owners.union(*map(self._touches.__getitem__, triggers))

    def _credit(self, name: str) -> BitMap:
        if name not in self._credits:
            credit, seen, queue = BitMap(), {name}, [name]
            for owner in queue:
                if owner in self._credits:
                    credit |= self._credits[owner]
                    continue
                blocks, touched = self._read(self._shared.get(owner, BitMap()))
                credit |= blocks | self.headers(owner)
                touched.update(self._beans.get(owner, ()))
                if found := self._classes.get(owner):
                    touched.update(found.parents)
                queue += touched - seen
                seen |= touched
            self._credits[name] = credit
        return self._credits[name]
