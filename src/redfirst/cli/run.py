"""redfirst run: a test command, with redfirst inside."""

import argparse
from pathlib import Path

from redfirst.cli.common import add_options, given_options, notify
from redfirst.errors import UserError
from redfirst.options import OPTIONS
from redfirst.runners import registry

EXAMPLES = "`redfirst run -- pytest`, `-- mvn test`, `-- gradle test`, `-- ant test` or `-- java ...`"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND ..."
    parser.epilog = f"For example: {EXAMPLES}. The exit status is the command's own."
    add_options(parser, *OPTIONS)
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(args: argparse.Namespace) -> int:
    command = [*args.words, "--", *args.command] if args.words and args.command else args.words or args.command
    if not command:
        raise UserError(f"name the command to run: {EXAMPLES}")
    if len(command) == 1 and " " in command[0] and not Path(command[0]).exists():
        raise UserError(f"give the command without quotes: redfirst run -- {command[0]}")
    runner = registry.recognising(command)
    if runner is None:
        raise UserError(f"{command[0]!r} is not a test command that redfirst knows; try {EXAMPLES}")
    return runner.start(command, given_options(args), notify)
