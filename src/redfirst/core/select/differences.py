"""Where two graphs of values differ. Both are walked side by side from their roots, so no object needs a name."""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from redfirst.core.model.values import GLOBAL_ROOT, MODULE_ROOT, Node, Sort, Values

ROOT = 0
UNREADABLE, LIBRARY = Sort.UNREADABLE, Sort.LIBRARY  # An enum's attributes are slow to load.
BAGS = {Sort.BAG, Sort.MUTABLE_BAG}
# Which of these one has matters, and not only what it holds.
WITH_IDENTITY = {Sort.OBJECT, Sort.LIBRARY_OBJECT, Sort.MUTABLE_BAG}


class Difference(NamedTuple):
    node: int
    """In the new graph."""
    label: str
    """The edge of that node which differs, or which only one of the graphs has."""
    is_certain: bool
    """Something came or went. A plain value or an order may also differ by chance, as the time of day does."""
    is_import: bool = False
    """The edge leads to a module, or to a library's class or function."""
    leaves: tuple[int, int] | None = None
    """The old and the new fingerprint of a plain value."""
    maker: str | None = None
    """For what is unreadable, the module that made it."""


class Comparison:
    def __init__(self, old: Values, new: Values, changed_libraries: Collection[str]) -> None:
        self._old, self._new = old.nodes, new.nodes
        self._changed_libraries = changed_libraries
        self._pairs = [(ROOT, ROOT), *_classes_by_name(old, new)]
        self._seen = set(self._pairs)
        self._new_partners: dict[int, int] = {}
        self._old_partners: dict[int, int] = {}
        self._parents = {index: (ROOT, "") for _, index in self._pairs}
        self.differences: list[Difference] = []
        for pair in self._pairs:
            self._compare(*pair)

    def trail(self, difference: Difference) -> Iterator[str]:
        """The labels and names on a way from a root to the difference, last first."""
        node, label = difference.node, difference.label
        while node != ROOT:
            yield from (label, self._new[node].name)
            node, label = self._parents[node]
        yield label

    def _compare(self, old: int, new: int) -> None:
        before, after, found = self._old[old].edges, self._new[new].edges, self.differences.append
        for label in after.keys() ^ before.keys() if after.keys() != before.keys() else ():
            # A module or a library's object that only one graph has shows in the edges that lead to it.
            if new != ROOT or not label.startswith((MODULE_ROOT, GLOBAL_ROOT)):
                target = _at(self._new, after[label]) if label in after else _at(self._old, before[label])
                found(Difference(new, label, True, _is_import(target)))
        may_be_rearranged = len(after) > 1 and new != ROOT and self._new[new].sort in BAGS
        if may_be_rearranged and (matched := self._rearranged(before, after)):
            found(Difference(new, next(label for label in after if matched[label] != before[label]), False))
            before = matched
        for label, second in after.items():
            first = before.get(label)
            if first is None or (first < 0 and first == second):
                continue
            if first < 0 and second < 0:
                found(Difference(new, label, False, leaves=(first, second)))
                continue
            one, other = self._old[first] if first >= 0 else None, self._new[second] if second >= 0 else None
            if not (one and other and self._are_alike(one, other)):
                is_other_member = one and other and one.sort == other.sort == Sort.OBJECT
                found(Difference(new, label, not is_other_member, _is_import(one) and _is_import(other)))
            elif other.sort in WITH_IDENTITY and not (
                self._new_partners.setdefault(first, second) == second
                and self._old_partners.setdefault(second, first) == first
            ):
                found(Difference(new, label, False))
            else:
                if one.content != other.content:
                    found(Difference(new, label, False))
                elif other.sort == UNREADABLE:
                    found(Difference(new, label, False, maker=other.name))
                if (pair := (first, second)) not in self._seen:
                    self._seen.add(pair)
                    self._parents.setdefault(second, (new, label))
                    self._pairs.append(pair)

    def _rearranged(self, before: dict[str, int], after: dict[str, int]) -> dict[str, int] | None:
        """If a container has the same items in other places, the old ones by their new places."""
        if before.keys() != after.keys():
            return None
        moved = [label for label in after if self._old[before[label]][:3] != self._new[after[label]][:3]]
        olds = sorted((before[label] for label in moved), key=lambda index: self._old[index][:3])
        moved.sort(key=lambda label: self._new[after[label]][:3])
        is_same = [self._old[index][:3] for index in olds] == [self._new[after[label]][:3] for label in moved]
        return before | dict(zip(moved, olds, strict=True)) if moved and is_same else None

    def _are_alike(self, one: Node, other: Node) -> bool:
        sort = other.sort
        if sort != one.sort or sort == UNREADABLE:
            return sort == one.sort
        is_changed_library = sort == LIBRARY and other.name in self._changed_libraries
        return one.shape == other.shape and one.name == other.name and not is_changed_library


def _at(nodes: Sequence[Node], edge: int) -> Node | None:
    return nodes[edge] if edge >= 0 else None


def _is_import(node: Node | None) -> bool:
    return node is not None and node.sort in (Sort.LIBRARY, Sort.MODULE)


def _classes_by_name(old: Values, new: Values) -> list[tuple[int, int]]:
    """A test may have met a class by a way that the two graphs do not share."""
    before, after = ({n.name: i for i, n in enumerate(v.nodes) if n.sort == Sort.WATCHED_CLASS} for v in (old, new))
    return [(before[name], index) for name, index in after.items() if name in before]


def moved_imports(old: Values, new: Values) -> list[str]:
    """The paths of the modules that are now imported on the other side of some other module."""
    before, after = ([label for label in v.nodes[ROOT].edges if label.startswith(MODULE_ROOT)] for v in (old, new))
    places = {label: place for place, label in enumerate(before)}
    now = [places[label] for label in after if label in places]
    latest, earliest = accumulate(now, max), reversed(list(accumulate(reversed(now), min)))
    moved = (place for place, high, low in zip(now, latest, earliest, strict=True) if high != low)
    return [before[place].removeprefix(MODULE_ROOT) for place in moved]
