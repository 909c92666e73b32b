"""redfirst order: the order in which the recorded tests would run now."""

import argparse

from redfirst.cli.common import ORDERING, add_changed, add_json, add_options, print_json, print_lines
from redfirst.cli.runners import next_plan, open_current
from redfirst.report.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It prints one test a line, which `redfirst replay FILE` reads. Tests with no record are not listed."
    )
    add_options(parser, *ORDERING, "budget", "shard")
    add_changed(parser)
    parser.add_argument("--reasons", action="store_true", help="give the reason for each test's place")
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    run = open_current(args)
    plan = next_plan(run)
    if args.json:
        extras = {"reasons": dict(plan.reasons)} if args.reasons else {}
        print_json({"order": plan.tests, "left_out": plan.left_out, "plan": plan.digest or None, **extras})
    elif args.reasons:
        print_lines(
            f"{place:>5}  {printable(name)}  ({printable(plan.reasons[name])})"
            for place, name in enumerate(plan.tests, 1)
        )
    else:
        print_lines(map(printable, plan.tests))
    return 0
