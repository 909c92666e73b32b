"""redfirst recheck: whether a failure is real, flaky or order-dependent, and which test is to blame."""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count

from redfirst import settings
from redfirst.cli.common import add_json, add_options, find_test, open_recorded, print_json, print_lines
from redfirst.cli.progress import progress_line
from redfirst.core.model.findings import LastRun
from redfirst.core.proof.trials import Attempt, TrialsEnded
from redfirst.core.triage.recheck import Verdict, recheck
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.report.text import counted, printable
from redfirst.runners import registry
from redfirst.worker.trials import SandboxTrials


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [TEST ...] [-- pytest ...]"
    parser.epilog = "Trials run in a copy of the project and record nothing. A command after -- replaces pytest."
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
    runner = registry.of(workspace, args.command)
    runner.prepare(workspace)
    with SandboxTrials(
        workspace.root, workspace.store_path, partial(runner.tester, workspace, args.command)
    ) as sandbox:
        try:
            verdicts = {name: _examine(workspace, sandbox, last, name, args.repeats) for name in names}
        except TrialsEnded as reason:
            raise UserError(str(reason)) from None
    rows = []
    for name, verdict in verdicts.items():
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


def _examine(workspace: Workspace, sandbox: SandboxTrials, last: LastRun, name: str, repeats: int) -> Verdict:
    trials = count(1)

    def passes(before: Sequence[str]) -> bool:
        progress(f"trial {next(trials)}: after {counted(len(before), 'test')}", 0, 0)
        # Forks share a hash seed, so only new processes show whether the test is flaky.
        (seen,) = sandbox.run([Attempt([*before, name], fresh=not before)])
        if name not in seen.results and not before and seen.trouble != "crashed":
            why = f" ({printable(seen.message)})" if seen.message else ""
            raise UserError(f"{printable(name)} did not run{why}; give the command that runs it after --")
        return name in seen.results and seen.results[name].outcome != "failed"

    own, ran = list(workspace.state.records), list(last.outcomes)
    failed = {test for cause in last.causes for test in cause.tests}
    failing = ran[: ran.index(name)] if name in last.outcomes and name in failed else None
    with progress_line() as progress:
        return recheck(passes, own[: own.index(name)], failing, repeats)


def _told(name: str, verdict: Verdict, pinned: bool) -> Iterator[str]:
    yield f"{printable(name)}: {verdict.kind}"
    yield f"  alone                     passes {sum(verdict.alone)} of {len(verdict.alone)} times"
    yield f"  in the suite's own order  {'passes' if verdict.in_own_order else 'fails'}"
    yield from (f"  polluted by               {printable(test)}" for test in verdict.polluted_by)
    yield from (f"  needs                     {printable(test)}" for test in verdict.needs)
    if verdict.kind == "order-dependent":
        yield f"  pinned in {settings.PINS_FILE}; commit it" if pinned else "  to keep a safe order, add --pin"
