"""Which few of many tests have an effect on a later one."""

from collections.abc import Callable, Sequence

HasEffect = Callable[[Sequence[str]], bool]


def culprits(tests: Sequence[str], has_effect: HasEffect, repeats: int) -> list[str]:
    """A few of `tests` that have the effect of all, or none if there is no effect that holds up when repeated."""

    def search(before: list[str], part: list[str], after: list[str]) -> list[str]:
        if len(part) <= 1:
            return part
        first, second = part[: len(part) // 2], part[len(part) // 2 :]
        for half in (second, first):
            if has_effect([*before, *half, *after]):
                return search(before, half, after)
        if len(part) == len(tests) and not has_effect(part):
            return []
        first = search(before, first, [*second, *after])
        return [*first, *search([*before, *first], second, after)]

    found = search([], list(tests), [])
    return found if found and all(has_effect(found) and not has_effect(()) for _ in range(repeats)) else []
