"""`redfirst export`: write what `redfirst import` reads."""

import argparse
from pathlib import Path

from redfirst.cli import common
from redfirst.cli.hierarchy import add_level
from redfirst.cli.output import open_output
from redfirst.cli.progress import progress_line
from redfirst.errors import UserError
from redfirst.formats import junit
from redfirst.formats.export import to_matrix
from redfirst.formats.matrix import Matrix, is_numbered, write_csv, write_numbered
from redfirst.report.text import printable

FORMATS = ("matrix", "junit")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "format",
        nargs="?",
        metavar="{matrix,junit}",
        help="coverage, or durations and outcomes (default: junit for a .xml file, else matrix)",
    )
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="where to write; .gz compresses (default: standard output)"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="the same as FILE")
    add_level(parser, "a matrix's elements")
    parser.add_argument(
        "--names",
        type=Path,
        metavar="FILE",
        help="write the matrix as lines of numbers, and the tests' names to this file",
    )
    common.add_options(parser)


def main(args: argparse.Namespace) -> int:
    kind, file = _destination(args)
    suffixes = [suffix.lower() for suffix in file.suffixes] if file else []
    workspace = common.open_recorded(args)
    if kind == "junit" or (kind is None and ".xml" in suffixes):
        if not any(record.history for record in workspace.state.records.values()):
            raise UserError("the store has no outcomes to export; run the tests or `redfirst import junit` first")
        with open_output(file, workspace.store_path) as out:
            junit.write_report(workspace.state.records.values(), out)
        return 0
    matrix = to_matrix(workspace.state, args.level)
    if not any(matrix.sets):
        raise UserError("the store has no coverage to export; record the tests or `redfirst import matrix` first")
    with progress_line() as progress, open_output(file, workspace.store_path) as out:
        if args.names:
            with open_output(args.names, workspace.store_path) as names:
                names.writelines(f"{printable(test)}\n" for test in matrix.tests)
            write_numbered(matrix if is_numbered(matrix.elements.values()) else _by_id(matrix), out, progress)
        elif ".csv" not in suffixes and _came_as_numbers(matrix):
            write_numbered(matrix, out, progress)
        else:
            write_csv(matrix, out, progress)
    return 0


def _destination(args: argparse.Namespace) -> tuple[str | None, Path | None]:
    words = [word for word in (args.format, args.file, args.output) if word is not None]
    kind = words.pop(0).lower() if args.format and args.format.lower() in FORMATS else None
    if len(words) > 1 or args.format == "coveragepy":
        raise UserError(f"cannot export as {' '.join(words)!r}; give matrix or junit, and then one file")
    return kind, Path(words[0]) if words and words != ["-"] else None


def _came_as_numbers(matrix: Matrix) -> bool:
    lines = all(test == str(line) for line, test in enumerate(matrix.tests))
    return lines and is_numbered(matrix.elements.values())


def _by_id(matrix: Matrix) -> Matrix:
    return matrix._replace(elements={number: str(number) for number in matrix.elements})
