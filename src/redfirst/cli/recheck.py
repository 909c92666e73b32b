"""redfirst recheck: whether a failure is real, flaky or order-dependent, and which test is to blame."""

import argparse
import sys
from collections.abc import Iterator, Sequence

from redfirst import settings
from redfirst.cli.common import add_json, add_options, find_test, open_recorded, print_json, print_lines
from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import FAILED
from redfirst.core.triage.recheck import Verdict, recheck
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.report.text import counted, printable
from redfirst.runners import registry


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [TEST ...] [-- pytest ...]"
    parser.epilog = "Each trial is a fresh process and records nothing. A pytest command after -- replaces the default."
    parser.add_argument("tests", nargs="*", metavar="TEST", help="default: the test to read of each of the last causes")
    parser.add_argument("--pin", action="store_true", help=f"save a safe order in {settings.PINS_FILE}")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="how often to run it alone (default: 3)")
    add_options(parser, "asm")
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    if args.repeats < 2:
        raise UserError("--repeats must be 2 or more, or a flaky test could not show itself")
    workspace = open_recorded(args)
    last = workspace.state.last_run or LastRun()
    names = [find_test(workspace.state, text).name for text in args.tests]
    names = names or [cause.read_first for cause in last.causes if cause.read_first in workspace.state.records]
    if not names:
        raise UserError("no test failed in the last run; name the test to recheck")
    registry.of(workspace).prepare(workspace)
    rows = []
    for name in names:
        verdict = _examine(workspace, last, name, args)
        pins = [*((name, polluter) for polluter in verdict.polluted_by), *((other, name) for other in verdict.needs)]
        for first, then in pins if args.pin else ():
            settings.add_pin(workspace.root, first, then)
        facts = verdict._asdict()
        rows.append({"test": name, "verdict": facts.pop("kind"), **facts, "pinned": bool(pins and args.pin)})
        if not args.json:
            print_lines(_told(name, verdict, args.pin))
    if args.json:
        print_json({"rechecks": rows})
    return 0


def _examine(workspace: Workspace, last: LastRun, name: str, args: argparse.Namespace) -> Verdict:
    trials = 0

    def passes(before: Sequence[str]) -> bool:
        nonlocal trials
        trials += 1
        if sys.stderr.isatty():
            print(f"\x1b[Ktrial {trials}: after {counted(len(before), 'test')}", end="\r", file=sys.stderr, flush=True)
        results = [
            result
            for result in registry.of(workspace, args.command).trial(workspace, [*before, name], args.command)
            if result.name == name
        ]
        if not results and not before:
            raise UserError(f"{printable(name)} did not run; give the command that runs it after --")
        return bool(results) and all(result.outcome != "failed" for result in results)

    own, ran = list(workspace.state.records), list(last.outcomes)
    failing = ran[: ran.index(name)] if last.outcomes.get(name) == FAILED else None
    verdict = recheck(passes, own[: own.index(name)], failing, args.repeats)
    if sys.stderr.isatty():
        print("\x1b[K", end="", file=sys.stderr, flush=True)
    return verdict


def _told(name: str, verdict: Verdict, pinned: bool) -> Iterator[str]:
    yield f"{printable(name)}: {verdict.kind}"
    yield f"  alone                     passes {sum(verdict.alone)} of {len(verdict.alone)} times"
    yield f"  in the suite's own order  {'passes' if verdict.in_own_order else 'fails'}"
    yield from (f"  polluted by               {printable(test)}" for test in verdict.polluted_by)
    yield from (f"  needs                     {printable(test)}" for test in verdict.needs)
    if verdict.kind == "order-dependent":
        yield f"  pinned in {settings.PINS_FILE}; commit it" if pinned else "  to keep a safe order, add --pin"
