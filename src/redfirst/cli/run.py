"""redfirst run: a test command, with redfirst inside."""

import argparse
import time
from pathlib import Path

from redfirst import settings
from redfirst.cli.common import add_options, given_options, notify
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.options import OPTIONS
from redfirst.runners import registry
from redfirst.settings import Settings

EXAMPLES = (
    "`redfirst run -- pytest`, `-- python -m unittest`, `-- python manage.py test`, `-- mvn test`, `-- gradle test`, "
    "`-- ant test` or `-- java ...`"
)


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
    options, started = given_options(args), time.time()
    status = runner.start(command, options, notify)
    if root := runner.root_to_prove(command):
        _prove(root, settings.load(root, options), started)
    return status


def _prove(root: Path, chosen: Settings, started: float) -> None:
    """Prove the new causes of the run that has just ended. Trouble costs a notice, never the run's status."""
    if not chosen.prove:
        return
    from redfirst.cli import prove  # It is slow to load, and most runs do not need it.

    try:
        prove.after_run(lambda: Workspace.for_query(root, chosen, registry.kind_named, notify), started)
    except UserError as error:
        notify(f"nothing was proven: {error}")
