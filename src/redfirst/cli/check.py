"""redfirst check: the affected tests, proofs of new failures and the brief, in one command."""

import argparse
import shlex
import subprocess
import sys
import time

from redfirst.cli.common import add_options, given_options, open_store, print_lines, project
from redfirst.engine.details import details_of
from redfirst.errors import UserError
from redfirst.options import as_words
from redfirst.report import brief
from redfirst.report.text import printable
from redfirst.watch.asking import Answer, ask
from redfirst.watch.views import MAX_OUTPUT_LINES
from redfirst.watch.watched_run import NO_TESTS

STATUSES = {"passed": 0, "failed": 1, "incomplete": 2}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [-- COMMAND ...]"
    parser.epilog = (
        "With no command it asks a running watch, if there is one. "
        "The status is 0 if no test fails, 1 if one does, and 2 if the run did not finish."
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    add_options(parser, "source", "order-check", "prove-time", "asm")


def main(args: argparse.Namespace) -> int:
    if args.words:
        raise UserError("give the test command after --, as in `redfirst check -- pytest tests`")
    root, settings = project(args)
    answer = None if args.command else ask(settings.store_under(root))
    began, trouble, output = answer or _run(args)
    workspace = open_store(args)
    last = workspace.state.last_run
    if last is None or last.stamp < began or (trouble and last.state == "passed"):
        print_lines([trouble or "the run saved no result", *_end_of(output)])
        return STATUSES["incomplete"]
    print_lines(brief.lines(last, details_of(workspace, last)))
    if last.ending and not last.failures:
        print_lines(_end_of(output))
    return STATUSES[last.state]


def _run(args: argparse.Namespace) -> Answer:
    from redfirst.runners import recipes  # It is slow to load, and a running watch makes it needless.

    began, options = time.time(), as_words(given_options(args))
    run = [sys.executable, "-m", "redfirst", "run", "--affected", "--prove", *options]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    if not (command := args.command):
        command = recipes.usual()
        print(f"redfirst: running {shlex.join(command)}; give another command after --", file=sys.stderr)
    done = subprocess.run([*run, "--", *command], **streams)  # type: ignore[call-overload]
    trouble = "" if done.returncode in (0, NO_TESTS) else f"the test command ended with status {done.returncode}"
    return Answer(began, trouble, done.stdout.decode(errors="replace"))


def _end_of(output: str) -> list[str]:
    return [brief.INDENT + printable(line) for line in output.strip().splitlines()[-MAX_OUTPUT_LINES:]]
