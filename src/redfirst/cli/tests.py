"""redfirst tests: the recorded tests and their numeric ids."""

import argparse

from redfirst.cli.common import add_json, add_options, open_current, print_json, print_lines
from redfirst.core.model.suite import LETTERS
from redfirst.engine import selection
from redfirst.report.text import printable

OUTCOMES = {letter: outcome for outcome, letter in LETTERS.items()}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A test keeps its id for as long as it exists. `why`, `replay` and `recheck` accept ids."
    parser.add_argument("--pending", action="store_true", help="only those that have yet to run on the present code")
    add_options(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    workspace = open_current(args)
    pending = set(selection.pending(workspace))
    suite = workspace.state.suite()
    rows = [
        {
            "id": test.number,
            "name": test.name,
            "outcome": OUTCOMES.get(test.history[-1:]),
            "duration": test.duration,
            "functions": test.ran.intersection_cardinality(suite.functions),
            "history": test.history,
            "pending": test.name in pending,
        }
        for test in suite.tests
        if test.name in pending or not args.pending
    ]
    unrecorded = sorted(pending - workspace.state.records.keys())
    if args.json:
        print_json({"tests": rows, "never_run": unrecorded})
        return 0
    print(f"{'id':>6}  {'outcome':<8} {'seconds':>8} {'functions':>9}  test")
    for row in rows:
        seconds = "-" if row["duration"] is None else f"{row['duration']:.3f}"
        name = printable(str(row["name"])) + ("  (pending)" if row["pending"] else "")
        print(f"{row['id']:>6}  {row['outcome'] or '-':<8} {seconds:>8} {row['functions']:>9}  {name}")
    print_lines(f"{'-':>6}  {'-':<8} {'-':>8} {'-':>9}  {printable(name)}  (pending)" for name in unrecorded)
    return 0
