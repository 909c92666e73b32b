"""Group items that share a key, directly or through other items."""

from collections.abc import Callable, Hashable, Iterable, Sequence


def clusters(items: Sequence[int], keys: Callable[[int], Iterable[Hashable]]) -> list[list[int]]:
    """Groups and their members keep the order of `items`."""
    parent = {item: item for item in items}

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = item = parent[parent[item]]
        return item

    holders: dict[Hashable, int] = {}
    for item in items:
        for key in keys(item):
            parent[root(item)] = root(holders.setdefault(key, item))
    groups: dict[int, list[int]] = {}
    for item in items:
        groups.setdefault(root(item), []).append(item)
    return list(groups.values())
