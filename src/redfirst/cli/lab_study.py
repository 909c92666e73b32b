"""`redfirst lab prioritization`, `inclusion` and `faults`: the commands that seed faults and run tests."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from redfirst.cli import common
from redfirst.cli.lab_score import add_seeds, at_least
from redfirst.errors import Unusable, UserError
from redfirst.lab.document import as_text
from redfirst.lab.faults import pool, study
from redfirst.lab.faults.bench import Limits
from redfirst.lab.faults.fault import OPERATORS
from redfirst.lab.faults.matrix import FaultRun, sample
from redfirst.lab.faults.study import Options, Program
from redfirst.lab.faults.versions import record
from redfirst.lab.reports import matrix_report
from redfirst.lab.studies.scoring import Chance
from redfirst.options import CHOICES, OPTIONS
from redfirst.user_cache import cache_folder

LAB_EXTRA = ("numpy", "scipy", "statsmodels", "matplotlib")
NO_RESULT = 1


def prioritization(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] VERSION VERSION ... -- COMMAND\n       %(prog)s [options] --study FILE"
    parser.add_argument("versions", nargs="*", metavar="VERSION", help="git refs or folders, oldest first")
    _add_options(parser, 50, "N mutants of each version", patches=True, several=True)
    add_seeds(parser)
    parser.add_argument(
        "--ties", type=str.lower, choices=CHOICES["ties"], default="random", help="how orders break ties"
    )
    parser.add_argument(
        "--tests",
        type=str.lower,
        choices=("all", "common"),
        default="all",
        help="common: only the tests that the previous version has too (default: all)",
    )
    parser.add_argument(
        "--coverage",
        type=str.lower,
        choices=("previous", "own"),
        default="previous",
        help="whose coverage orders a version's tests (default: the previous version's)",
    )
    parser.set_defaults(experiment=_prioritization)


def inclusion(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [VERSION] -- COMMAND\n       %(prog)s [options] --study FILE"
    parser.add_argument("versions", nargs="?", metavar="VERSION", help="a git ref or folder (default: .)")
    _add_options(parser, 500, "N deletions and N finer mutants", patches=False, several=True)
    parser.set_defaults(experiment=_inclusion)


def faults(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [VERSION] -- COMMAND"
    parser.add_argument("versions", nargs="?", metavar="VERSION", help="a git ref or folder (default: .)")
    _add_options(parser, 0, "N mutants", patches=True, several=False)
    parser.add_argument(
        "--only", action="append", metavar="TEXT", help="mutate only functions with this in their name; repeatable"
    )
    parser.set_defaults(experiment=_faults)


def _add_options(parser: argparse.ArgumentParser, most: int, sampled: str, patches: bool, several: bool) -> None:
    add = parser.add_argument
    parser.set_defaults(study=None, patch=None)
    if several:
        add("--study", type=Path, action="append", metavar="FILE", help="a TOML file of programs; repeatable")
    add("--repository", metavar="FOLDER", help="where the git refs are (default: .)")
    add("--build", metavar="COMMAND", help="run this in each copy before its tests")
    add("--source", action="append", metavar="PATH", help="the code under test, from the project's top; repeatable")
    add("--asm", action="append", metavar="JAR", help=OPTIONS["asm"][1])
    if patches:
        add(
            "--patch",
            action="append",
            metavar="[VERSION=]FILE",
            help="a fault of your own, or a folder of them, for the last version unless named; repeatable",
        )
    add(
        "--operators",
        type=_operators,
        default=OPERATORS,
        metavar="LIST",
        help=f"of {', '.join(OPERATORS)} (default: all), or none",
    )
    add(
        "--max-faults",
        type=at_least(0),
        default=most,
        metavar="N",
        help=f"sample {sampled}; 0 takes all (default: {most})",
    )
    add(
        "--check",
        type=at_least(0),
        default=3,
        metavar="N",
        help="run N faults of each version again in full (default: 3)",
    )
    add(
        "--repeats",
        type=at_least(1),
        default=2,
        metavar="N",
        help="runs with no fault, to find flaky tests (default: 2)",
    )
    add("--seed", type=int, default=0, metavar="N", help="for sampling and chance (default: 0)")
    add(
        "--timeout",
        type=_seconds,
        default=Limits().timeout,
        metavar="SECONDS",
        help="what a test may take beyond 10 times its usual time (default: 10)",
    )
    add(
        "--memory",
        type=at_least(16),
        default=Limits().memory,
        metavar="MB",
        help="what the tests may allocate (default: 1024)",
    )
    add(
        "--build-timeout",
        type=_seconds,
        default=3600,
        metavar="SECONDS",
        help="for building and recording one version (default: 3600)",
    )
    add("--workers", type=at_least(1), metavar="N", help="faults to run at once (default: one for each core)")
    add("--cluster", metavar="ADDRESS", help="send the faults to this Dask scheduler")
    add(
        "--out",
        type=Path,
        default=Path("redfirst-lab"),
        metavar="FOLDER",
        help="for the results (default: redfirst-lab)",
    )
    add("--work", type=Path, metavar="FOLDER", help="for finished work (default: redfirst/lab in your cache folder)")
    add("--restart", action="store_true", help="discard the finished work on these versions")
    common.add_json(parser)


def _operators(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split()
    if names != ["none"] and not (names and set(names) <= set(OPERATORS)):
        raise argparse.ArgumentTypeError(f"{text!r} is not valid; choose from {', '.join(OPERATORS)}, or none")
    return [name for name in names if name != "none"]


def _seconds(text: str) -> float:
    number = text.removesuffix("s")
    if not number.replace(".", "", 1).isdecimal() or not 0 < float(number) < 1e7:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above zero")
    return float(number)


def _programs(args: argparse.Namespace) -> list[Program]:
    versions = [args.versions] if isinstance(args.versions, str) else args.versions
    if args.study:
        if versions or args.command or args.patch or args.repository or args.build or args.source or args.asm:
            raise UserError("with --study, the versions, commands, sources and patches belong in the study's file")
        programs = [program for path in args.study for program in study.read_study(path)]
        names = [program.name for program in programs]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise UserError(f"two programs are called {twice!r}; give each its own `name`")
        return programs
    if not args.command:
        raise UserError("give the test command after `--`, as in `-- pytest tests` or `-- mvn test`")
    patches: dict[str, list[str]] = {}
    for given in args.patch or ():
        version, file = given.split("=", 1) if "=" in given and not os.path.exists(given) else ("", given)
        patches.setdefault(version, []).append(file)
    entry = {key: getattr(args, key) for key in ("command", "repository", "build", "source", "asm")}
    return [study.program(entry | {"versions": versions, "patches": patches}, Path.cwd())]


@contextmanager
def _laboratory(args: argparse.Namespace) -> Iterator[tuple[Options, pool.Pool]]:
    if os.name != "posix":
        raise UserError("fault runs need Linux or macOS; on Windows, use WSL")
    work = args.work or cache_folder() / "lab"
    options = Options(
        work.resolve(),
        args.out.resolve(),
        args.operators,
        args.max_faults,
        args.check,
        args.repeats,
        args.seed,
        Limits(args.timeout, args.memory),
        args.build_timeout,
        args.restart,
    )
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    try:
        with pool.cluster(args.cluster) if args.cluster else pool.local(args.workers or cores) as workers:
            for folder in (options.work, options.out):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            yield options, workers
    except KeyboardInterrupt:
        common.notify("interrupted; run the same command to go on from here")
        raise
    except OSError as error:
        raise UserError(f"{error}; check --out and --work, then run the same command to go on") from error


def _need_lab_extra() -> None:
    if missing := [name for name in LAB_EXTRA if not find_spec(name)]:
        raise UserError(
            f"this experiment needs the lab extra ({', '.join(missing)}); "
            'in your clone of redfirst, run: pip install ".[lab]"'
        )


def _show(args: argparse.Namespace, lines: list[str], data: dict[str, Any]) -> None:
    if args.json:
        common.print_json(data)
    else:
        common.print_lines(lines)


def _prioritization(args: argparse.Namespace) -> int:
    _need_lab_extra()
    from redfirst.lab.reports import prioritization_report
    from redfirst.lab.studies.prioritization import Design, run_study

    programs = _programs(args)
    for program in programs:
        if len(program.origins) < 2:
            raise UserError(f"{program.name} needs at least two versions, oldest first, as in `v1.0 v1.1 HEAD`")
        if program.origins[0].patches:
            raise UserError(f"{program.origins[0].label} only supplies coverage; give patches for a later version")
    with _laboratory(args) as (options, workers):
        chance, design = Chance(args.seed, args.seeds, args.ties), Design(args.tests, args.coverage)
        results = run_study(programs, options, chance, design, workers)
        written = prioritization_report.write(results, options.out)
    _show(args, *written)
    return 0 if results.observations else NO_RESULT


def _inclusion(args: argparse.Namespace) -> int:
    _need_lab_extra()
    from redfirst.lab.reports import inclusion_report
    from redfirst.lab.studies.inclusion import run_study

    programs = _programs(args)
    with _laboratory(args) as (options, workers):
        results = run_study(programs, options, workers)
        written = inclusion_report.write(results, options.out)
    _show(args, *written)
    return 0 if results.programs else NO_RESULT


def _faults(args: argparse.Namespace) -> int:
    (program,) = _programs(args)
    with _laboratory(args) as (options, workers):
        try:
            version = record(program, program.origins[0], options)
            units = [name for name in version.functions if any(text in name for text in args.only or [""])]
            if not units:
                example = next(iter(version.functions))
                raise UserError(f"no function has {' or '.join(args.only)} in its name; names look like {example}")
            run = FaultRun(version, options, workers)
            matrix = run.matrix([*sample(run.mutants(units), options.max_faults, options.seed), *version.patches])
        except Unusable as problem:
            common.notify(f"{program.name} cannot be studied: {problem}")
            return NO_RESULT
        matrix_report.write_matrices(options.out, [matrix])
        matrix_report.write_for_scoring(options.out, matrix, version)
    lines = [*as_text(matrix_report.overview([matrix])), "", f"fault matrix: {options.out / 'outcomes.csv'}"]
    _show(args, lines, matrix_report.summary(matrix) | {"skipped": matrix.problems(), "out": str(options.out)})
    return 0
