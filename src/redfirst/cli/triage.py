"""redfirst triage: the likely causes of the last run's failures."""

import argparse

from redfirst.cli.common import add_changed, add_json, add_options, open_recorded, print_json, print_lines
from redfirst.core.model.findings import LastRun, LikelyCause
from redfirst.engine.run import triage_again
from redfirst.report import ci, terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'In GitHub Actions: redfirst triage --format markdown >> "$GITHUB_STEP_SUMMARY"'
    parser.add_argument(
        "--format",
        choices=("text", "markdown", "github"),
        default="text",
        type=str.lower,
        help="markdown for a job summary, github for annotations (default: text)",
    )
    add_options(parser)
    add_changed(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    workspace = open_recorded(args)
    if workspace.change_override:
        triage_again(workspace)
    last = workspace.state.last_run or LastRun()
    if args.json:
        print_json({"causes": [_as_json(cause) for cause in last.causes]})
    elif args.format == "markdown":
        print_lines(ci.markdown(last))
    elif args.format == "github":
        print_lines(ci.annotations(last, workspace.root))
    elif last.causes:
        print_lines([terminal.title(last), "", *terminal.causes(last, whole=True)])
    else:
        print("no test failed in the last run")
    return 0


def _as_json(cause: LikelyCause) -> dict[str, object]:
    return {
        "read_first": cause.read_first,
        "most_specific": cause.most_specific,
        "tests": cause.tests,
        "suspects": [suspect.name for suspect in cause.suspects],
        "evidence": [suspect._asdict() for suspect in cause.suspects],
        "message": cause.message,
        "basis": cause.basis,
        "possibly_order_dependent": cause.unexplained,
    }
