"""redfirst import: coverage and outcomes from other tools. Nothing is saved until all has been read."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from redfirst.cli import common
from redfirst.cli.progress import progress_line
from redfirst.core.ledger import Ledger
from redfirst.core.suite import UNLISTED, Listing, Result
from redfirst.errors import UserError
from redfirst.report import terminal
from redfirst.report.text import counted, printable
from redfirst.run import IMPORTED, Run
from redfirst.store import coveragepy, exchange, junit
from redfirst.store.database import Store
from redfirst.store.matrix import read_matrix, read_names
from redfirst.store.naming import Matcher, listing_of, new_name


def configure(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_subparsers(title="formats", dest="format", required=True)
    matrix = formats.add_parser("matrix", help="a line of element numbers per test, or a CSV of test and element")
    matrix.add_argument("file", type=Path, metavar="FILE", help="plain or gzip")
    matrix.add_argument("--names", type=Path, metavar="FILE", help="the tests' names, one for each line")
    matrix.add_argument("--add", action="store_true", help="add to the imported matrix, instead of replacing it")
    measured = formats.add_parser("coveragepy", help="a coverage.py data file with test contexts")
    measured.add_argument(
        "file", type=Path, metavar="FILE", nargs="?", default=".coverage", help="(default: .coverage)"
    )
    reports = formats.add_parser("junit", help="the JUnit XML reports of one run, for durations and failures")
    reports.add_argument("files", type=Path, metavar="FILE", nargs="+", help="reports, or folders to search")
    for coverage in (matrix, measured):
        coverage.add_argument("--replace", action="store_true", help="replace coverage that redfirst itself recorded")
    for each in (matrix, measured, reports):
        common.add_options(each)


def main(args: argparse.Namespace) -> int:
    root, settings = common.project(args)
    store = Store(settings.store_under(root))
    old = store.load()
    if args.format == "junit":
        run = Run(root, settings, old.runner or IMPORTED, common.notify, old)
        lines = _reports(run, args)
    else:
        if not args.replace and any(test.listing.unit or test.listing.scopes for test in old.records.values()):
            raise UserError(
                f"{store.path} holds coverage that redfirst recorded; name another file with --store, or add --replace"
            )
        run = Run(root, settings, IMPORTED, common.notify, exchange.successor(old))
        (_matrix if args.format == "matrix" else _coveragepy)(run, old, args)
        lines = _succeed(run, old)
    store.save(run.ledger)
    common.print_lines(lines)
    return 0


def _matrix(run: Run, old: Ledger, args: argparse.Namespace) -> None:
    with progress_line() as progress:
        matrix = read_matrix(args.file, progress)
    if args.names:
        matrix = matrix._replace(tests=read_names(args.names, len(matrix.tests)))
    if args.add:
        earlier = exchange.to_matrix(old)
        if matrix.tests[0] == "0" and "0" in earlier.tests:
            matrix = matrix._replace(tests=[str(len(earlier.tests) + line) for line in range(len(matrix.tests))])
        matrix = exchange.joined([earlier, matrix])
    exchange.fill(run.ledger, matrix)


def _coveragepy(run: Run, _: Ledger, args: argparse.Namespace) -> None:
    from redfirst.cli.import_coveragepy import lay_over_source

    with progress_line() as progress:
        tests, lines = coveragepy.read_lines(Path(args.file), progress)
    lay_over_source(run, tests, lines, Path(args.file).stat().st_mtime)


def _succeed(run: Run, old: Ledger) -> list[str]:
    """Carry over what the old ledger knew besides coverage, and say what was imported."""
    ledger = run.ledger
    run.files = ledger.files(ledger.latest)
    functions = ledger.suite(()).functions
    tests, empty = len(ledger.records), sum(not functions.intersect(test.ran) for test in ledger.records.values())
    lines = [f"imported {counted(tests, 'test')} and {counted(len(functions), 'element')}"]
    if empty:
        blank = "; in a file of numbers, a blank line is such a test" if "0" in ledger.records else ""
        lines.append(f"{counted(empty, 'test')} with no coverage{blank}")
    renamed = exchange.inherit(ledger, old)
    if dropped := len(old.records) - len(renamed):
        lines.append(f"dropped the earlier records of {counted(dropped, 'test')} that this file does not have")
    if old.last_run and (ran := [renamed[name] for name in old.last_run.outcomes if name in renamed]):
        outcomes = {name: ledger.records[name].history[-1:] for name in ran}
        ledger.last_run = replace(run.last, stamp=old.last_run.stamp, outcomes=outcomes)
        run.triage(ledger.last_run)
    return lines


def _reports(run: Run, args: argparse.Namespace) -> list[str]:
    ledger = run.ledger
    with progress_line() as progress:
        cases = junit.read_reports(args.files, progress)
    matcher = Matcher(ledger.records)
    matches = [matcher.match(case.classname, case.name) for case in cases]
    strangers = [case for case, name in zip(cases, matches, strict=True) if name is None]
    has_coverage = any(test.ran for test in ledger.records.values())
    if has_coverage and len(strangers) == len(cases):
        raise UserError(
            f"no test of the report, such as {_spelled(cases)}, matches one of the store, such as "
            f"{next(iter(ledger.records))!r}; name the tests alike, as with `import matrix --names FILE`"
        )
    for case, match in zip(cases, matches, strict=True):
        name = match or new_name(case.classname, case.name, case.by_pytest, run.root)
        record = ledger.record(name)
        if record.listing is UNLISTED:
            record.listing = listing_of(name)
        if record.listing is UNLISTED and case.classname:
            record.listing = Listing(case.classname, case.classname)
        run.take(Result(name, case.outcome, case.duration, None, case.failure))
    run.unknown = True
    run.conclude()
    failed = sum(result.outcome == "failed" for result in run.results.values())
    lines = [f"imported the outcomes of {counted(len(run.results), 'test')}, of which {failed} failed"]
    if strangers and has_coverage:
        lines.append(f"no coverage matches {counted(len(strangers), 'case')}, such as {_spelled(strangers)}")
    return lines + terminal.summary(run.last)


def _spelled(cases: Sequence[junit.Case]) -> str:
    return printable(f"classname={cases[0].classname!r} name={cases[0].name!r}")
