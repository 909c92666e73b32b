"""redfirst watch: run the affected tests on each save."""

import argparse
from pathlib import Path

from redfirst.cli.common import ORDERING, add_json, add_options, given_options, project
from redfirst.cli.triage import cause_as_json
from redfirst.errors import UserError
from redfirst.runners import recipes
from redfirst.watch.session import watch
from redfirst.watch.views import KEYS, JsonView, TextView, View


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [-- COMMAND ...]"
    parser.epilog = f"For example: {recipes.EXAMPLES}. Keys: {KEYS}."
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--fresh", action="store_true", help="import nothing ahead; on the JVM, let the build test")
    parser.add_argument("--poll", action="store_true", help="poll the files, where the disk gives no events")
    parser.add_argument("--no-sweep", action="store_true", help="never run the tests that were left out")
    add_options(parser, *ORDERING, "source", "fail-fast", "order-check", "prove-time", "asm")
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    if args.words:
        raise UserError(f"give the test command after --, as in {recipes.EXAMPLES}")
    root, _ = project(args)
    if root in (Path.home(), Path(root.anchor)) and not args.command:
        raise UserError(f"{root} is no project's folder; start watch in one, or name its test command after --")
    options = given_options(args)
    recipe = recipes.for_command(root, args.command, options, args.fresh)

    def view_for(has_keys: bool) -> View:
        return JsonView(cause_as_json) if args.json else TextView(has_keys)

    watch(recipe, options, view_for, args.poll, not args.no_sweep)
    return 0
