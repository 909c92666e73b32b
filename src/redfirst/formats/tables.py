"""Text files and tables as people save them: plain or gzip, with any usual separator, under a title or not."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NoReturn, cast

from redfirst.core.progress import REPORT_EVERY, Progress, silent
from redfirst.errors import UserError

MAX_LINE = 64 * 2**20
MAX_TITLE_LINES = 30
SEPARATORS = ",\t;|"
GZIP_MAGIC = b"\x1f\x8b"
_UNDECODED = re.compile("[\\udc80-\\udcff]")
# In Markdown, the fence round a table and the rule under its header.
_MARKUP = re.compile(r"(```+|~~~+) ?\w*|:?-+:?")


def refuse(path: Path, line: int, cause: str) -> NoReturn:
    raise UserError(f"{path}, line {line}: {cause}")


def shown(text: str) -> str:
    """A user's text, quoted and cut short for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[BinaryIO, Callable[[Progress], None]]]:
    """A file's content, and a function that reports how much of it has been read."""
    try:
        with path.open("rb") as raw:
            size = path.stat().st_size if raw.seekable() else 0
            data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
            yield cast(BinaryIO, data), lambda progress: progress("Reading", size and raw.tell(), size)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path}: the gzip data is damaged ({error}); compress or copy it again") from error
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror or error}); check the path") from error


@contextmanager
def open_lines(path: Path, progress: Progress = silent) -> Iterator[Iterator[str]]:
    """A file's lines with their ends."""

    def lines() -> Iterator[str]:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                refuse(path, number, f"the line is longer than the limit of {MAX_LINE >> 20} MB")
            if not line.isascii() and _UNDECODED.search(line):
                refuse(path, number, "this is not UTF-8 text; save the file as UTF-8")
            if not number % REPORT_EVERY:
                report(progress)
            yield line

    with open_bytes(path) as (data, report):
        text = io.TextIOWrapper(data, "utf-8-sig", "surrogateescape", newline="")
        yield lines()


def words(cell: str) -> str:
    """A column's name without its spelling: `Test_Name` and `testName` both give `testname`."""
    return re.sub(r"[\W_]+", "", cell).lower()


def find_header(
    head: Sequence[str], fits: Callable[[list[str]], bool], separators: str = SEPARATORS
) -> tuple[int, str, list[str]] | None:
    """The first line whose column names fit: its number, its separator and its cells."""
    for number, line in enumerate(head, 1):
        for separator in separators:
            if separator in line:
                try:
                    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                except csv.Error:
                    continue
                if len(cells) > 1 and fits([words(cell) for cell in cells]):
                    return number, separator, [cell.strip() for cell in cells]
    return None


def rows(path: Path, lines: Iterator[str], separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank or markup, with their line numbers. `above` lines have been read already."""
    csv.field_size_limit(MAX_LINE)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = above + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _is_markup(cells):
                yield number, cells
            number = above + reader.line_num + 1
    except csv.Error as error:
        refuse(path, number, f'bad quoting ({error}); close each quote, and write a quote in a name as ""')


def _is_markup(cells: list[str]) -> bool:
    return (cells[0] or cells[1])[:1] in "`~-:" and all(_MARKUP.fullmatch(cell) for cell in cells if cell)


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula, and whose outer spaces survive `rows`."""
    return f"'{text}'" if text.startswith(("=", "+", "-", "@", "'")) or text != text.strip() else text


def from_cell(cell: str) -> str:
    """The inverse of `as_cell`."""
    return cell[1:-1] if cell[:1] == "'" and as_cell(cell[1:-1]) == cell else cell


def quoted(text: str) -> str:
    """`as_cell` as it stands in a CSV file. Unlike `csv.writer`, this lets a name be quoted once for many rows."""
    cell = as_cell(text)
    return '"{}"'.format(cell.replace('"', '""')) if re.search(r'[",\r\n]', cell) else cell
