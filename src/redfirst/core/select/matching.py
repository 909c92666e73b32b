"""Which item of a container in one graph of values is which in the other, where their places do not say."""

from collections.abc import Mapping, Sequence

from redfirst.core.model.values import BAGS, ORDER_BITS, Node

KEY = " key"
"""In the label of an edge that leads to a key, or to a member of a set. Keys that look alike are numbered after it."""
MOST_DEPTH = 6


class Likeness:
    """Nodes that look the same down to some depth have the same number."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._known: dict[tuple[int, int], int] = {}

    def of(self, index: int, depth: int) -> int:
        node = self._nodes[index]
        if not depth:
            return hash(node[:3])
        if (index, depth) not in self._known:
            parts = [target if target < 0 else self.of(target, depth - 1) for target in node.edges.values()]
            inside = tuple(sorted(parts)) if node.sort in BAGS else frozenset(zip(node.edges, parts, strict=True))
            self._known[index, depth] = hash((node[:3], node.content >> ORDER_BITS, inside))
        return self._known[index, depth]


class Matcher:
    def __init__(self, old: Sequence[Node], new: Sequence[Node]) -> None:
        self._old, self._new = Likeness(old), Likeness(new)

    def matched(self, before: Mapping[str, int], after: Mapping[str, int]) -> tuple[dict[str, int], str | None]:
        """The old items by their new labels, and a label at which the order differs. Both have the same labels."""
        groups: dict[str, list[str]] = {}
        for label in after:
            groups.setdefault(label.partition(KEY)[0] if KEY in label else "", []).append(label)
        found = dict(before)
        for key, labels in groups.items():
            if len(labels) > 1:
                found |= self._match(labels, before, after, MOST_DEPTH if key else 1)
        return found, next((label for label in groups.get("", ()) if found[label] != before[label]), None)

    def _match(
        self, labels: Sequence[str], before: Mapping[str, int], after: Mapping[str, int], most: int
    ) -> dict[str, int]:
        """Those that are most alike are paired first, and an item stays in its place where it can."""
        enough = (d for d in range(1, most) if len({self._new.of(after[label], d) for label in labels}) == len(labels))
        found, olds, news = {}, list(labels), list(labels)
        for depth in range(next(enough, most), -1, -1):
            was = {label: self._old.of(before[label], depth) for label in olds}
            now = {label: self._new.of(after[label], depth) for label in news}
            free: dict[int, list[str]] = {}
            for label in reversed(olds):
                if was[label] != now.get(label):
                    free.setdefault(was[label], []).append(label)
            for label in news:
                if was.get(label) == now[label]:
                    found[label] = label
                elif free.get(now[label]):
                    found[label] = free[now[label]].pop()
            taken = set(found.values())
            olds, news = [label for label in olds if label not in taken], [n for n in news if n not in found]
        return {new: before[old] for new, old in [*found.items(), *zip(news, olds, strict=True)]}
