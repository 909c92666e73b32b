"""redfirst report: one HTML file about the last run."""

import argparse
from pathlib import Path

from redfirst.cli import common
from redfirst.cli.hierarchy import add_level
from redfirst.cli.output import open_output
from redfirst.cli.progress import progress_line
from redfirst.core.model.details import Details
from redfirst.core.model.findings import LastRun
from redfirst.engine import planning
from redfirst.engine.details import details_of
from redfirst.engine.diagnosis import triage_again
from redfirst.engine.workspace import IMPORTED
from redfirst.report.survey import survey

DEFAULT_FILE = "redfirst-report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    place = parser.add_mutually_exclusive_group()
    place.add_argument("file", nargs="?", type=Path, metavar="FILE", help=f"where to write (default: {DEFAULT_FILE})")
    place.add_argument("-o", "--output", type=Path, metavar="FILE", help="the same as FILE")
    add_level(parser, "compare the methods or the blocks that tests run")
    parser.add_argument("--no-source", action="store_true", help="leave out the diffs, which are the only source in it")
    common.add_changed(parser)
    common.add_options(parser)


def main(args: argparse.Namespace) -> int:
    # Jinja would slow --help down.
    from redfirst.report.content import content
    from redfirst.report.html import render

    workspace = common.open_recorded(args)
    if workspace.change_override:
        triage_again(workspace)
    state, last = workspace.state, workspace.state.last_run or LastRun()
    details = details_of(workspace, last) if last.stamp else Details()
    if args.no_source:
        proofs = {test: proof._replace(patch="") for test, proof in details.proofs.items()}
        details = details._replace(proofs=proofs, diffs={})
    with progress_line() as progress:
        surveyed = survey(state, workspace.language, args.level, progress=progress)
        progress("Drawing", 0, 0)
        plan = None if last.planned else planning.plan_for(workspace)
        data = content(state, last, details, surveyed, plan)
        is_runnable = workspace.kind.name != IMPORTED
        page = render(workspace.root.name, data | {"runnable": is_runnable, "sourceLeftOut": args.no_source})
    path = args.file or args.output or Path(DEFAULT_FILE)
    with open_output(path, workspace.store_path) as out:
        out.write(page)
    print(f"wrote {path}")
    return 0
