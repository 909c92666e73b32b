"""redfirst order: the order in which the recorded tests would run now."""

import argparse

from redfirst.cli.common import (
    ORDERING,
    add_changed,
    add_json,
    add_options,
    next_plan,
    open_current,
    print_json,
    print_lines,
)
from redfirst.report import because
from redfirst.report.reasons import worded
from redfirst.report.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It prints one test a line, which `redfirst replay FILE` reads. Tests with no record are not listed."
    )
    add_options(parser, *ORDERING, "budget", "shard", "affected")
    add_changed(parser)
    parser.add_argument("--reasons", action="store_true", help="give the reason for each test's place")
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    workspace = open_current(args)
    plan = next_plan(workspace)
    if args.json:
        extras = {"reasons": {name: worded(reason) for name, reason in plan.reasons.items()}} if args.reasons else {}
        print_json(
            {
                "order": plan.tests,
                "left_out": plan.left_out,
                "plan": plan.digest or None,
                "unaffected": len(plan.unaffected),
                **({"because": because.as_json(plan.because)} if workspace.settings.affected else {}),
                **extras,
            }
        )
    elif args.reasons:
        print_lines(
            f"{place:>5}  {printable(name)}  ({printable(worded(plan.reasons[name]))})"
            for place, name in enumerate(plan.tests, 1)
        )
    else:
        print_lines(map(printable, plan.tests))
    return 0
