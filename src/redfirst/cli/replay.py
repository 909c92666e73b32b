"""redfirst replay: run tests in exactly a given order."""

import argparse
import csv
import os
import re
import sys
from pathlib import Path

from redfirst.cli.common import ORDERING, add_options, find_test, open_current
from redfirst.core.model.view import StateView
from redfirst.engine import planning
from redfirst.errors import UserError
from redfirst.report.text import printable
from redfirst.runners import registry

LARGEST_FILE = 1 << 27
HEADERS = {"id", "ids", "test", "tests", "name", "order", "test id", "test name"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [FILE | TEST ...] [-- pytest ...]"
    parser.epilog = "With no argument, it runs the last run's order. A pytest command after -- replaces the default."
    parser.add_argument(
        "tests",
        nargs="*",
        metavar="FILE | TEST",
        help="names or numeric ids, or a file of them, one a line (- for stdin)",
    )
    add_options(parser, *ORDERING, "readonly", "fold", "fail-fast", "asm")


def main(args: argparse.Namespace) -> int:
    if args.tests and args.option_order:
        raise UserError("give either tests or --order, not both")
    workspace = open_current(args, to_run=True)
    state, runner = workspace.state, registry.of(workspace, args.command)
    if args.option_order:
        names = planning.plan_for(workspace, interleave=runner.REPLAY_INTERLEAVES).tests
    elif args.tests:
        names = [name for word in args.tests for name in _named(state, word)]
    else:
        names = list(dict.fromkeys([*state.last_run.outcomes, *state.last_run.planned])) if state.last_run else []
    if not names:
        raise UserError("there are no tests to replay; name some, or give --order NAME")
    sys.stdout.flush()
    return runner.replay(workspace, list(dict.fromkeys(names)), args.command)


def _named(state: StateView, word: str) -> list[str]:
    if word in state.records or (word != "-" and not os.path.isfile(word)):
        if word not in state.records and word.lower().endswith((".txt", ".csv", ".tsv")):
            raise UserError(f"there is no file {printable(word)}; give a file of tests, or their names or ids")
        return _tests_in(state, word)
    try:
        if word != "-" and os.path.getsize(word) > LARGEST_FILE:
            raise UserError(f"{word} is over {LARGEST_FILE >> 20} MiB; give a file of tests, one a line")
        text = (sys.stdin.buffer.read() if word == "-" else Path(word).read_bytes()).decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {word} ({error}); save it as UTF-8 text, one test a line") from None
    names: list[str] = []
    for number, line in enumerate(map(str.strip, re.split("\r\n|\r|\n", text)), 1):
        if line.strip(",;\t") and not line.startswith("#") and (names or line.lower() not in HEADERS):
            try:
                names += _tests_in(state, line)
            except UserError as error:
                raise UserError(f"{printable(word)}, line {number}: {error} (a comment begins with #)") from None
    return names


def _tests_in(state: StateView, text: str) -> list[str]:
    """One name, which a spreadsheet may have quoted, or any number of ids."""
    if text not in state.records:
        if re.fullmatch(r"[\d\s,;]+", text):
            return [find_test(state, number).name for number in re.findall(r"\d+", text)]
        text = text.rstrip(",;\t")
        text = next(csv.reader([text]))[0] if text.startswith('"') else text
    return [find_test(state, text).name]
