"""redfirst report: one HTML file about the last run."""

import argparse
from pathlib import Path

from redfirst.cli import common
from redfirst.cli.hierarchy import add_level
from redfirst.cli.output import open_output
from redfirst.cli.progress import progress_line
from redfirst.report.survey import survey

DEFAULT_FILE = "redfirst-report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    place = parser.add_mutually_exclusive_group()
    place.add_argument("file", nargs="?", type=Path, metavar="FILE", help=f"where to write (default: {DEFAULT_FILE})")
    place.add_argument("-o", "--output", type=Path, metavar="FILE", help="the same as FILE")
    add_level(parser, "compare the methods or the blocks that tests run")
    common.add_changed(parser)
    common.add_options(parser)


def main(args: argparse.Namespace) -> int:
    from redfirst.report.html import render  # Jinja and Graphviz would slow --help down.

    run = common.open_run(args)
    ledger, last = run.ledger, run.ledger.last_run
    if last and run.given:
        run.triage(last)
        last.edits = run.given.edits()
    with progress_line() as progress:
        surveyed = survey(ledger, args.level, progress=progress)
        progress("Drawing", 0, 0)
        plan = None if last and last.planned else run.preview(list(ledger.records.values()))
        page = render(run.root.name, ledger, surveyed, plan)
    path = args.file or args.output or Path(DEFAULT_FILE)
    with open_output(path, run.store.path) as out:
        out.write(page)
    print(f"wrote {path}")
    return 0
