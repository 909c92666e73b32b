"""The `redfirst` command. Each subcommand is a module with `configure` and `main`, loaded when named."""

import argparse
import importlib
import io
import keyword
import os
import sys
from collections.abc import Sequence

from redfirst.errors import UserError

COMMANDS = {
    "run": "run pytest, unittest, Django's tests, Maven, Gradle, Ant or java with redfirst inside",
    "watch": "run the affected tests on each save",
    "check": "run the affected tests, prove new failures and print the brief, for coding agents",
    "tests": "list the recorded tests with their numeric ids",
    "order": "print the order in which the tests would run now",
    "why": "explain a test's place in the order",
    "changes": "list the changed, added and deleted functions",
    "covering": "list the tests that run a function",
    "triage": "show the likely causes of the last run's failures",
    "prove": "find by experiment the edits that make a test fail",
    "hierarchy": "show which tests cover which",
    "replay": "run the last order, or a given one, exactly",
    "recheck": "find out whether a failure is real, flaky or order-dependent",
    "report": "write one HTML file about the last run",
    "import": "read a coverage matrix, coverage.py data or JUnit XML reports",
    "export": "write the store in a format that import reads",
    "merge": "join the stores of shards or branches",
    "lab": "replay your project's history, or run two papers' experiments on it",
}

USAGE_ERROR = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """What follows `--` reaches a subcommand as `args.command`."""
    _allow_any_text()
    words = list(sys.argv[1:] if argv is None else argv)
    cut = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(
        prog="redfirst",
        description="Run the tests likeliest to fail first, and say which failure to read.",
        epilog="Start with `pytest --redfirst` or `redfirst run -- mvn test`. Each command has its own --help.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = importlib.import_module(f"{__name__}.{name}{'_' * keyword.iskeyword(name)}")
            subparser.set_defaults(main=module.main)
            module.configure(subparser)
    args = parser.parse_args(words[:cut])
    args.command = words[cut + 1 :]
    if args.version is True:
        print("redfirst", importlib.import_module("importlib.metadata").version("redfirst"))
        return 0
    if "main" not in args:
        parser.print_help()
        return USAGE_ERROR
    try:
        status: int = args.main(args)
        sys.stdout.flush()
    except UserError as error:
        print(f"redfirst: {error}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # The reader, such as head, has had enough.
        return 0
    return status


def _allow_any_text() -> None:
    """Windows gives a pipe or a file its old code page, which lacks most characters, and CI reads them as UTF-8."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_chosen = sys.stdout.isatty() or os.environ.get("PYTHONIOENCODING")
        sys.stdout.reconfigure(encoding=None if is_chosen else "utf-8", errors="backslashreplace")
