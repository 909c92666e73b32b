"""redfirst triage: the likely causes of the last run's failures."""

import argparse

from redfirst.cli.common import add_changed, add_json, add_options, open_recorded, print_json, print_lines
from redfirst.core.model.details import Details
from redfirst.core.model.findings import LastRun, LikelyCause
from redfirst.engine import saved_proofs
from redfirst.engine.details import details_of
from redfirst.engine.diagnosis import triage_again
from redfirst.report import because, brief, ci, terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'In GitHub Actions: redfirst triage --format markdown >> "$GITHUB_STEP_SUMMARY"'
    parser.add_argument(
        "--format",
        choices=("text", "markdown", "github", "brief"),
        default="text",
        type=str.lower,
        help="markdown for a job summary, github for annotations, brief for editors and coding agents (default: text)",
    )
    add_options(parser)
    add_changed(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    workspace = open_recorded(args)
    if workspace.change_override:
        triage_again(workspace)
    last = workspace.state.last_run or LastRun()
    details = details_of(workspace, last)
    if args.json:
        notes = workspace.state.notes
        selection = {"missed": last.missed, "failures_checked": notes.checked, "failures_missed": notes.missed}
        proofs = saved_proofs.for_programs(workspace.root, saved_proofs.load(workspace, last).values())
        details = details._replace(proofs={proof.test: proof for proof in proofs})
        causes = [cause_as_json(cause, details) for cause in last.causes]
        ending = {"state": last.state, "ending": last.ending or None, "running": last.running}
        print_json({**ending, "causes": causes, "affected": {**selection, "because": because.as_json(last.because)}})
    elif args.format == "markdown":
        print_lines(ci.markdown(last, details, workspace.state.notes))
    elif args.format == "github":
        print_lines(ci.annotations(last, workspace.root, details))
    elif args.format == "brief":
        print_lines(brief.lines(last, details))
    elif last.causes:
        print_lines([terminal.title(last), "", *terminal.causes(last, True, details), *terminal.remarks(last, details)])
    else:
        print_lines([*([] if last.ending else ["no test failed in the last run"]), *terminal.remarks(last, details)])
    return 0


def cause_as_json(cause: LikelyCause, details: Details) -> dict[str, object]:
    proof = details.proofs.get(cause.read_first)
    return {
        "read_first": cause.read_first,
        "most_specific": cause.most_specific,
        "tests": cause.tests,
        "suspects": [suspect.name for suspect in cause.suspects],
        "evidence": [suspect._asdict() for suspect in cause.suspects],
        "message": cause.message,
        "basis": cause.basis,
        "possibly_order_dependent": cause.unexplained,
        "new": cause.new,
        "other_tests": cause.other_tests,
        "diff": details.diffs.get(cause.suspects[0].name, []) if cause.suspects else [],
        "proof": proof and proof._asdict(),
    }
