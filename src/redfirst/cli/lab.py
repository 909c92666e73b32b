"""`redfirst lab`: a replay of the project's own commits, and the two papers' experiments."""

import argparse

from redfirst.cli import lab_history, lab_score, lab_study


def configure(parser: argparse.ArgumentParser) -> None:
    experiments = parser.add_subparsers(title="experiments", metavar="EXPERIMENT", required=True)
    for name, summary, set_up in (
        ("history", "show what redfirst would have done on the repository's own commits", lab_history.configure),
        ("prioritization", "find the order that shows faults soonest, across versions", lab_study.prioritization),
        ("inclusion", "test whether faults respect the test hierarchy", lab_study.inclusion),
        ("faults", "run the tests against mutants or patches, and write the fault matrix", lab_study.faults),
        ("score", "score the orders of a store against a fault matrix", lab_score.configure),
    ):
        set_up(experiments.add_parser(name, help=summary, description=f"{summary.capitalize()}."))


def main(args: argparse.Namespace) -> int:
    status: int = args.experiment(args)
    return status
