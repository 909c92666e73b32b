"""A fork has its parent's generators of random numbers, where a new process has new ones unless someone seeds them."""

import gc
import random
import sys
from typing import Any
from weakref import WeakSet

# numpy draws 128 bits from the system, and a seed that someone has typed is shorter.
LEAST_DRAWN_BITS = 96


class Generators:
    """Made before the libraries are imported, it notes which generators get their seeds from the system."""

    def __init__(self) -> None:
        self._unseeded: WeakSet[random.Random] = WeakSet()
        self._of_numpy: list[Any] = []
        self._chosen_state: tuple[Any, ...] | None = None
        self._is_seeded = False
        self._plain = seed_one, seed_shared = random.Random.seed, random.seed

        def of_instance(generator: random.Random, a: Any = None, version: int = 2) -> None:
            if type(generator).__hash__ is not None:
                (self._unseeded.add if a is None else self._unseeded.discard)(generator)
            seed_one(generator, a, version)

        def of_module(a: Any = None, version: int = 2) -> None:
            self._is_seeded = a is not None
            seed_shared(a, version)

        random.Random.seed, random.seed = of_instance, of_module  # type: ignore[method-assign, assignment]

    def before_fork(self) -> None:
        """Python seeds its shared generator anew in a fork, even if someone has chosen its seed."""
        self._chosen_state = random.getstate() if self._is_seeded else None

    def find_those_of_numpy(self) -> None:
        if kind := getattr(sys.modules.get("numpy.random"), "BitGenerator", None):
            known = set(map(id, self._of_numpy))
            for generator in gc.get_objects():
                if issubclass(type(generator), kind) and id(generator) not in known:
                    entropy = getattr(generator._seed_seq, "entropy", None)
                    self._of_numpy += [generator] * (type(entropy) is int and entropy.bit_length() > LEAST_DRAWN_BITS)

    def stop(self) -> None:
        random.Random.seed, random.seed = self._plain  # type: ignore[method-assign]

    def in_run(self) -> None:
        self.stop()
        if self._chosen_state:
            random.setstate(self._chosen_state)
        for generator in list(self._unseeded):
            generator.seed()
        for bits in self._of_numpy:
            if bits._seed_seq is not None:
                bits.state = type(bits)().state
