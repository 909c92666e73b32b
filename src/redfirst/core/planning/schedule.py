"""Turn the order that we would like into one that the suite allows."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from redfirst.core.clusters import clusters
from redfirst.core.model.suite import NO_PLACEMENT, Record

# Repeated set-up may add this share of the suite's time, and no scope is entered more often than this.
REPEAT_SHARE = 0.03
REPEAT_FLOOR = 0.005
MAX_ENTRIES = 3

Atom = list[int]
"""Tests that move as one."""


def schedule(order: Sequence[int], tests: Sequence[Record], setup_seconds: Mapping[str, float]) -> list[int]:
    """Keep groups whole, tiers in sequence and prerequisites first, and limit repeated set-up."""
    if all(test.placement is NO_PLACEMENT for test in tests):
        return list(order)
    atoms = sorted(atoms_of(order, tests), key=lambda atom: tests[atom[0]].placement.tier)
    used = {scope for test in tests for scope in test.placement.scopes}
    total = sum(test.duration or 0 for test in tests) + sum(setup_seconds.get(scope, 0) for scope in sorted(used))
    walk = _ScopeWalk(tests, setup_seconds, max(REPEAT_SHARE * total, REPEAT_FLOOR))
    tiers = groupby(_prerequisites_first(atoms, tests), key=lambda atom: tests[atom[0]].placement.tier)
    walked = [atom for _, tier in tiers for atom in walk.through(list(tier))]
    return [test for atom in _prerequisites_first(walked, tests) for test in atom]


def atoms_of(order: Sequence[int], tests: Sequence[Record]) -> list[Atom]:
    """Gather each group, in its own order, at the place of its best test."""
    atoms: dict[object, Atom] = {}
    for index in order:
        placement = tests[index].placement
        atoms.setdefault((placement.together, placement.tier) if placement.together else index, []).append(index)
    return [sorted(atom) for atom in atoms.values()]


def bundles(order: Sequence[int], tests: Sequence[Record]) -> list[list[int]]:
    """The tests that must run in one process, by the place of their best."""
    return clusters(
        order,
        lambda i: [
            tests[i].name,
            *tests[i].placement.after,
            *(("group", g) for g in [tests[i].placement.together] if g),
        ],
    )


def _prerequisites_first(atoms: list[Atom], tests: Sequence[Record]) -> list[Atom]:
    """Pull what a test must follow to just before it. In a cycle, the demand met last gives way."""
    if not any(test.placement.after for test in tests):
        return atoms
    home = {tests[test].name: place for place, atom in enumerate(atoms) for test in atom}

    def needs(place: int) -> Iterator[int]:
        return (home[name] for test in atoms[place] for name in tests[test].placement.after if name in home)

    entered: set[int] = set()
    placed = []
    for start in range(len(atoms)):
        stack = [] if start in entered else [(start, needs(start))]
        entered.add(start)
        while stack:
            needed = next((place for place in stack[-1][1] if place not in entered), None)
            if needed is None:
                placed.append(atoms[stack.pop()[0]])
            else:
                entered.add(needed)
                stack.append((needed, needs(needed)))
    return placed


class _ScopeWalk:
    """Follows the wanted order, but finishes a scope when leaving it and coming back would cost too much."""

    def __init__(self, tests: Sequence[Record], setup_seconds: Mapping[str, float], allowance: float) -> None:
        self._tests = tests
        self._setup_seconds = setup_seconds
        self._allowance = allowance
        self._exits: Counter[tuple[str, ...]] = Counter()

    def through(self, atoms: list[Atom]) -> Iterator[Atom]:
        paths = [tuple(self._tests[atom[0]].placement.scopes) for atom in atoms]
        waiting: dict[tuple[str, ...], deque[int]] = {}
        for place, path in enumerate(paths):
            for depth in range(len(path) + 1):
                waiting.setdefault(path[:depth], deque()).append(place)
        done = [False] * len(atoms)

        def best(scope: tuple[str, ...]) -> int | None:
            queue = waiting[scope]
            while queue and done[queue[0]]:
                queue.popleft()
            return queue[0] if queue else None

        current: tuple[str, ...] = ()
        while (wanted := best(())) is not None:
            while paths[wanted][: len(current)] != current:
                inside = best(current)
                if inside is not None and not self._may_leave(current):
                    wanted = inside
                else:
                    current = current[:-1]
            done[wanted] = True
            current = paths[wanted]
            yield atoms[wanted]

    def _may_leave(self, scope: tuple[str, ...]) -> bool:
        price = self._setup_seconds.get(scope[-1], float("inf"))
        if price > self._allowance or self._exits[scope] + 1 >= MAX_ENTRIES:
            return False
        self._allowance -= price
        self._exits[scope] += 1
        return True
