"""redfirst run: a test command, with redfirst inside."""

import argparse
from pathlib import Path

from redfirst import settings
from redfirst.cli.common import add_options, bulk_loading, given_options, notify
from redfirst.errors import UserError
from redfirst.options import OPTIONS
from redfirst.run import Run

EXAMPLES = "`redfirst run -- pytest`, `-- mvn test`, `-- gradle test`, `-- ant test` or `-- java ...`"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND ..."
    parser.epilog = f"For example: {EXAMPLES}. The exit status is the command's own."
    add_options(parser, *OPTIONS)
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(args: argparse.Namespace) -> int:
    from redfirst.pytest_plugin import launch

    command = [*args.words, "--", *args.command] if args.words and args.command else args.words or args.command
    if not command:
        raise UserError(f"name the command to run: {EXAMPLES}")
    if len(command) == 1 and " " in command[0] and not Path(command[0]).exists():
        raise UserError(f"give the command without quotes: redfirst run -- {command[0]}")
    given = given_options(args)
    if launch.recognises(command):
        settings.load(Path.cwd(), given)  # So that a wrong value is reported under the name that was typed.
        return launch.run_command(command, given)

    from redfirst.jvm import adapter

    if not adapter.recognises(command):
        raise UserError(f"{command[0]!r} is not a test command that redfirst knows; try {EXAMPLES}")
    root = adapter.find_root(command, Path.cwd())
    with bulk_loading():
        run = Run(root, settings.load(root, given), "jvm", notify)
    return adapter.run_build(run, command)
