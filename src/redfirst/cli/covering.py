"""redfirst covering: the tests that run a function."""

import argparse

from pyroaring import BitMap

from redfirst.cli.common import add_json, add_options, find_units, notify, open_recorded, print_json, print_lines
from redfirst.core.rank.impact import LinkFinder
from redfirst.errors import UserError
from redfirst.report.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It prints one test a line, the most specific first, which `redfirst replay FILE` reads."
    parser.add_argument(
        "function",
        metavar="FUNCTION",
        help="src/pkg/mod.py::Class.method, pkg.Class#method(descriptor), an ending of one, a constant or a file",
    )
    add_options(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    workspace = open_recorded(args)
    state = workspace.state
    found = find_units(state, args.function)
    units = [unit for unit in found if unit.kind not in ("definition", "path")] or found
    if len({unit.name.partition("(")[0] for unit in units}) > 1:
        choices = ", ".join(printable(unit.name) for unit in units[:8])
        raise UserError(f"{args.function!r} could be {choices}{', ...' if len(units) > 8 else ''}; give the whole name")
    ids, functions = BitMap(unit.id for unit in units), state.suite(()).functions
    if units[0].kind == "definition":  # No test runs a constant; they run the code that uses it.
        links = LinkFinder(state, workspace.language, workspace.present(), units[:1]).links()[units[0].key]
        ids.update(link.id for link in links)
    tests = [
        test for test in state.records.values() if ids.intersect(test.ran) or ids.intersect(test.failing or test.ran)
    ]
    names = [test.name for test in sorted(tests, key=lambda test: test.ran.intersection_cardinality(functions))]
    if args.json:
        print_json({"function": units[0].name, "tests": names})
    elif names:
        print_lines(map(printable, names))
    else:
        notify(f"no recorded test runs {printable(units[0].name)}")
    return 0
