"""`redfirst lab score`: every order of a store, against known faults."""

import argparse
from collections.abc import Callable
from pathlib import Path

from redfirst.cli import common
from redfirst.core.rank.ranking import costs
from redfirst.errors import UserError
from redfirst.formats.faults import read_faults
from redfirst.lab.document import as_text
from redfirst.lab.studies import scoring
from redfirst.report.text import counted


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= 1_000_000:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to 1000000")
        return int(text)

    return whole_number


def add_seeds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seeds",
        type=at_least(1),
        default=20,
        metavar="N",
        help="average ties over N seeds, and random over 5N (default: 20)",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("faults", type=Path, metavar="FAULTS", help="a table of version, fault and detecting tests")
    add_seeds(parser)
    common.add_options(parser, "granularity", "seed", "ties")
    common.add_changed(parser)
    common.add_json(parser)
    parser.set_defaults(experiment=main)


def main(args: argparse.Namespace) -> int:
    workspace = common.open_recorded(args)
    settings, suite = workspace.settings, workspace.state.suite()
    faults = read_faults(args.faults, [test.name for test in suite.tests])
    versions: dict[str, list[frozenset[int]]] = {}
    for fault in faults:
        if fault.tests:
            versions.setdefault(fault.version, []).append(fault.tests)
    if not versions:
        raise UserError(f"no test detects any fault of {args.faults}, so there is nothing to score")
    chance = scoring.Chance(settings.seed, args.seeds, settings.ties)
    by_version = dict(
        scoring.score(suite, workspace.change_override, versions, costs(suite.tests), settings.granularity, chance)
    )
    scores = {name: scoring.mean(each.values()) for name, each in by_version.items()}
    timed = any(test.duration is not None for test in suite.tests)
    detected = sum(map(len, versions.values()))
    if args.json:
        measures = ("apfd", "apfdc", "first_failure") if timed else ("apfd",)
        common.print_json(
            {measure: {name: getattr(score, measure) for name, score in scores.items()} for measure in measures}
            | {"versions": len(versions), "faults": detected, "undetected": len(faults) - detected}
            | {"optimal_is_exact": scores[scoring.OPTIMAL].exact}
        )
        return 0
    caption = f"{counted(detected, 'fault')} in {counted(len(versions), 'version')}; means over versions"
    common.print_lines(as_text(scoring.score_table(caption, scores, timed)))
    if detected < len(faults):
        print(f"left out: {counted(len(faults) - detected, 'fault')} that no test detects")
    if not workspace.change_override:
        print("T8, T9 and smart know of no change; name one with --changed")
    return 0
