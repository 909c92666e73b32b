"""`redfirst lab history`: what redfirst would have done on the repository's own commits."""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from redfirst.cli import common
from redfirst.cli.lab_score import at_least
from redfirst.errors import Unusable, UserError
from redfirst.lab.faults import study
from redfirst.lab.history.commits import CommitPair, Repository
from redfirst.lab.history.replay import CommitReplay
from redfirst.lab.history.scores import CaseResult, totals
from redfirst.lab.progress import say
from redfirst.lab.reports import history_report
from redfirst.report.text import counted
from redfirst.runners import registry
from redfirst.user_cache import cache_folder

DEFAULT_COMMITS = 5
DEFAULT_STEPS = (-1, 1, -5, 5)
NO_RESULT = 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [-- pytest ...]"
    parser.epilog = (
        "In a private copy, it records the tests at one commit, moves the source to another, and runs them. "
        "Run the same command again to resume."
    )
    add = parser.add_argument
    add(
        "--commits",
        type=at_least(1),
        metavar="N",
        help=f"keep the tests at each of the last N commits that change the source (default: {DEFAULT_COMMITS})",
    )
    add("--steps", type=_steps, metavar="LIST", help="how many commits to move the source either way (default: 1,5)")
    add("--cases", type=Path, metavar="FILE", help="run these instead: a tests commit and a source commit a line")
    add("--prove", action="store_true", help="also find by experiment whether the first suspect was right")
    add("--repository", type=Path, default=Path(), metavar="FOLDER", help="the project, in a git clone (default: .)")
    add("--source", action="append", metavar="PATH", help="what moves; repeatable (default: all but the tests)")
    add("--build", metavar="COMMAND", help="run this in the copy whenever its source has changed")
    add("--timeout", type=at_least(1), metavar="SECONDS", help="for one run (default: 10 times the usual, plus 120)")
    add("--work", type=Path, metavar="FOLDER", help="for finished work (default: redfirst/lab in your cache folder)")
    add("--restart", action="store_true", help="discard the finished work on this project and command")
    common.add_json(parser)
    parser.set_defaults(experiment=_history)


def _steps(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d{0,3}(, ?[1-9]\d{0,3})*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers from 1 to 9999, such as 1,5")
    return [sign * step for step in dict.fromkeys(map(int, text.split(","))) for sign in (-1, 1)]


def _history(args: argparse.Namespace) -> int:
    if os.name != "posix":
        raise UserError("the lab needs Linux or macOS; on Windows, use WSL")
    if args.cases and (args.commits or args.steps):
        raise UserError("--cases names the commits itself; leave out --commits and --steps")
    command = args.command or ([sys.executable, "-m", "pytest"] if find_spec("pytest") else ["pytest"])
    if not registry.named("pytest").recognises(command):
        raise UserError("lab history replays pytest suites only; give a command such as `-- pytest tests`")
    work = args.work or cache_folder() / "lab"
    try:
        repository = Repository(args.repository, args.source or ())
        if args.cases:
            cases = repository.read_cases(args.cases)
        else:
            cases = repository.latest_cases(args.commits or DEFAULT_COMMITS, args.steps or DEFAULT_STEPS)
        entry = {"versions": [str(repository.folder)], "command": command, "build": args.build}
        program = study.program(entry, Path.cwd())
        replay = CommitReplay(repository, program.command, program.build, work.resolve(), args.timeout)
        if args.restart:
            replay.restart()
        results = list(_with_progress(replay, cases, args.prove))
    except Unusable as problem:
        raise UserError(f"{problem}; check the repository") from problem
    except KeyboardInterrupt:
        say("interrupted; run the same command to go on from here")
        raise
    except OSError as error:
        raise UserError(f"{error}; check --work and the free space, then run the same command to go on") from error
    figures = totals(results)
    if args.json:
        common.print_json({"cases": [r._asdict() for r in results], "totals": figures, "logs": str(replay.folder)})
    else:
        common.print_lines(history_report.lines(results, figures, args.prove))
    if figures["skipped"] == len(results):
        say("no case ran. The copy holds only committed files, and uses today's packages; see --build and --cases")
        return NO_RESULT
    return 0


def _with_progress(replay: CommitReplay, cases: Sequence[CommitPair], prove: bool) -> Iterator[CaseResult]:
    by_commit: dict[str, list[str]] = {}
    for case in cases:
        by_commit.setdefault(case.tests, []).append(case.source)
    done = 0
    for commit, sources in by_commit.items():
        say(f"tests at {commit[:8]}: {counted(len(sources), 'case')}")
        for result in replay.results(commit, sources, prove):
            done += 1
            told = f"skipped: {result.problem}" if result.problem else result.state
            say(f"  {done} of {len(cases)}, source at {result.source[:8]}: {told}")
            yield result
