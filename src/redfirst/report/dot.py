"""The hierarchy in Graphviz's DOT language."""

from collections.abc import Iterator, Sequence

from redfirst.report.survey import Survey
from redfirst.report.text import printable

MAX_NAMES = 8
MAX_NAME_LENGTH = 300


def as_dot(
    survey: Survey, nodes: Sequence[int], edges: Sequence[tuple[int, int]], chosen: int | None = None
) -> Iterator[str]:
    yield "digraph hierarchy {"
    yield '  node [shape=box, style=rounded, fontname="Helvetica", fontsize=10];'
    for node in nodes:
        names = survey.names_in([node])
        lines = names if len(names) <= MAX_NAMES else [*names[:MAX_NAMES], f"and {len(names) - MAX_NAMES} more"]
        label = "\\n".join(map(_escaped, lines))
        yield f'  n{node} [label="{label}"{", penwidth=3" if node == chosen else ""}];'
    for upper, lower in edges:
        yield f"  n{upper} -> n{lower};"
    yield "}"


def _escaped(name: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a label, and limits its length."""
    text = printable(name if len(name) <= MAX_NAME_LENGTH else name[: MAX_NAME_LENGTH - 3] + "...")
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
