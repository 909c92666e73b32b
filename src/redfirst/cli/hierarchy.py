"""`redfirst hierarchy`: which tests cover which."""

import argparse

from redfirst.cli import common
from redfirst.cli.progress import progress_line
from redfirst.core.model.view import StateView
from redfirst.engine.workspace import IMPORTED
from redfirst.errors import UserError
from redfirst.options import CHOICES
from redfirst.report import survey as surveys
from redfirst.report.dot import as_dot
from redfirst.report.survey import Survey


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("test", nargs="?", metavar="TEST", help="show what this test covers and what covers it")
    add_level(parser, "compare the methods or blocks that tests run, or the methods that they call", surveys.DIRECT)
    parser.add_argument(
        "--granularity",
        type=lambda text: "method" if text.lower() == "test" else text.lower(),
        choices=CHOICES["granularity"],
        default="method",
        help="compare single tests, classes or modules (default: method, which is single tests)",
    )
    parser.add_argument("--all", action="store_true", help="do not shorten the lists")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON")
    formats.add_argument("--dot", action="store_true", help="print a graph for Graphviz")
    common.add_options(parser)


def add_level(parser: argparse.ArgumentParser, purpose: str, *more: str) -> None:
    """Unlike the setting of this name, it chooses what to read, and its default is the paper's."""
    parser.add_argument(
        "--level",
        type=str.lower,
        choices=(*CHOICES["level"], *more),
        default="method",
        help=f"{purpose} (default: method)",
    )


def main(args: argparse.Namespace) -> int:
    with progress_line() as progress:
        workspace = common.open_recorded(args)
        state = workspace.state
        if args.level == surveys.DIRECT and workspace.kind.name == IMPORTED:
            raise UserError("--level direct needs the tests' own code, which a matrix lacks; record a run first")
        survey = surveys.survey(state, workspace.language, args.level, args.granularity, progress)
    test = None if args.test is None else _find(survey, state, args.test)
    if not args.json and not args.dot:
        common.print_lines(
            surveys.overview(survey, args.all) if test is None else surveys.focus(survey, test, args.all)
        )
        return 0
    nodes, edges = _part(survey, test)
    if args.dot:
        chosen = None if test is None else survey.hierarchy.node_of.get(test)
        common.print_lines(as_dot(survey, nodes, edges, chosen))
    else:
        about = {} if test is None else {"test": surveys.neighbours(survey, test)}
        common.print_json(surveys.as_json(survey, nodes, edges) | about)
    return 0


def _find(survey: Survey, state: StateView, text: str) -> int:
    if text in survey.names:
        return survey.names.index(text)
    return survey.unit_of[common.find_test(state, text).name]


def _part(survey: Survey, test: int | None) -> tuple[list[int], list[tuple[int, int]]]:
    """The whole graph, or all that lies above and below one test."""
    built = survey.hierarchy
    if test is None:
        return list(range(len(built.nodes))), built.edges
    if (node := built.node_of.get(test)) is None:
        return [], []
    nodes = {node, *built.covering(node), *built.covered(node)}
    return sorted(nodes), [(upper, lower) for upper, lower in built.edges if upper in nodes and lower in nodes]
