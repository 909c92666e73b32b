"""A report as a list of simple parts, written as one HTML file that works offline, or as text."""

import base64
import csv
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from redfirst.formats.tables import as_cell
from redfirst.report.text import printable


class Heading(NamedTuple):
    text: str
    level: int = 2


class Table(NamedTuple):
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1
    """How many columns, from the left, hold words and not figures."""


class Plot(NamedTuple):
    name: str
    caption: str
    svg: bytes

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


class Folded(NamedTuple):
    summary: str
    parts: Sequence["Part"]


Part = str | Heading | Table | Plot | Folded


def write_html(folder: Path, name: str, title: str, verdict: Sequence[str], parts: Sequence[Part]) -> Path:
    """Write the page, and each of its plots as a file too."""
    from jinja2 import Environment

    engine = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    engine.filters |= {"kind": lambda part: type(part).__name__, "printable": lambda cell: printable(str(cell))}
    template = engine.from_string((files(__package__) / "report.html").read_text("utf-8"))
    page = folder / f"{name}.html"
    page.write_text(template.render(title=title, verdict=verdict, parts=parts), "utf-8")
    for plot in _plots(parts):
        (folder / f"{plot.name}.svg").write_bytes(plot.svg)
    return page


def _plots(parts: Sequence[Part]) -> Iterator[Plot]:
    for part in parts:
        if isinstance(part, Plot):
            yield part
        elif isinstance(part, Folded):
            yield from _plots(part.parts)


def as_text(table: Table) -> list[str]:
    rows = [[printable(str(cell)) for cell in row] for row in [table.columns, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = [str.ljust if place < table.text_columns else str.rjust for place in range(len(widths))]
    lines = [
        "  ".join(align(cell, width) for align, cell, width in zip(aligned, row, widths, strict=True)) for row in rows
    ]
    return [printable(table.caption), *(line.rstrip() for line in lines)]


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ",") -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([as_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def share(part: float, whole: float) -> str:
    return f"{100 * part / whole:.0f}%" if whole else "n/a"


def fraction(part: int, whole: int) -> str:
    return f"{part} of {whole} ({share(part, whole)})" if whole else "none"


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"
