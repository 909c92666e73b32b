"""Cuts a diff short without hiding what changed. Each line begins with `-` or `+`."""

import re
from collections import Counter
from collections.abc import Sequence

CONTEXT = 30
COMMENT = re.compile(r"\s*(#|//|/?\*|$)")


def by_importance(changed: Sequence[str]) -> list[int]:
    """Removed and added lines take turns. Comments and lines that were only moved or indented come last."""
    present = {(line[0], line[1:].strip()) for line in changed}
    seen: Counter[tuple[bool, str]] = Counter()
    keys = []
    for line in changed:
        is_idle = ("+-"[line[0] == "+"], line[1:].strip()) in present or bool(COMMENT.match(line, 1))
        seen[is_idle, line[0]] += 1
        keys.append((is_idle, seen[is_idle, line[0]]))
    return sorted(range(len(changed)), key=keys.__getitem__)


def excerpt(changed: Sequence[str], most: int, width: int) -> list[str]:
    """At most so many lines, in their order. A line that is too wide begins near its difference from the other side."""
    shown = [changed[index] for index in sorted(by_importance(changed)[:most])]
    return [_focused(line, shown, width) for line in shown]


def _focused(line: str, others: Sequence[str], width: int) -> str:
    if len(line) <= width:
        return line
    same = max((_common_length(line[1:], other[1:]) for other in others if other[0] != line[0]), default=0)
    line = f"{line[0]}...{line[1 + same - CONTEXT :]}" if same > width - 2 * CONTEXT else line
    return line if len(line) <= width else f"{line[: width - 3]}..."


def _common_length(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))
