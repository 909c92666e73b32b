"""redfirst import: coverage and outcomes from other tools. Nothing is saved until all has been read."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from redfirst.cli import common
from redfirst.cli.progress import progress_line
from redfirst.core.model.suite import NO_PLACEMENT, Placement, Result
from redfirst.core.model.view import StateView
from redfirst.engine import importing
from redfirst.engine.run import Run
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.formats import coveragepy, export, junit
from redfirst.formats.matrix import read_matrix, read_names
from redfirst.formats.naming import Matcher, new_name, placement_of
from redfirst.formats.tables import shown
from redfirst.report import terminal
from redfirst.report.text import counted, printable
from redfirst.runners import imported

MAX_NAMED = 3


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
    workspace = common.open_store(args)
    if args.format == "junit":
        lines = _reports(workspace, args)
    else:
        placements = (test.placement for test in workspace.state.records.values())
        if not args.replace and any(placement.unit or placement.scopes for placement in placements):
            raise UserError(
                f"{workspace.store_path} holds coverage that redfirst recorded; name another file with --store, "
                "or add --replace"
            )
        old = importing.start_afresh(workspace, imported.KIND)
        (_matrix if args.format == "matrix" else _coveragepy)(workspace, old, args)
        lines = _succeed(workspace, old)
    workspace.save()
    common.print_lines(lines)
    return 0


def _matrix(workspace: Workspace, old: StateView, args: argparse.Namespace) -> None:
    notices: list[str] = []
    with progress_line() as progress:
        matrix = read_matrix(args.file, progress, notices.append)
    for notice in notices:
        workspace.notify(notice)
    if args.names:
        matrix = matrix._replace(tests=read_names(args.names, len(matrix.tests)))
    if args.add:
        earlier = export.to_matrix(old)
        if matrix.tests[0] == "0" and "0" in earlier.tests:
            matrix = matrix._replace(tests=[str(len(earlier.tests) + line) for line in range(len(matrix.tests))])
        matrix = export.joined([earlier, matrix])
    importing.fill(workspace, matrix)


def _coveragepy(workspace: Workspace, _: StateView, args: argparse.Namespace) -> None:
    from redfirst.cli.import_coveragepy import lay_over_source

    with progress_line() as progress:
        measurement = coveragepy.read_lines(Path(args.file), progress)
    lay_over_source(workspace, measurement, Path(args.file).stat().st_mtime)


def _succeed(workspace: Workspace, old: StateView) -> list[str]:
    """Carry over what the old state knew besides coverage, and say what was imported."""
    state = workspace.state
    functions = state.suite(()).functions
    empty = [name for name, test in state.records.items() if not functions.intersect(test.ran)]
    lines = [f"imported {counted(len(state.records), 'test')} and {counted(len(functions), 'element')}"]
    if empty:
        # A footer under a table looks just like such a test, so the last ones are named.
        which = f"{', such as' if empty[MAX_NAMED:] else ':'} {', '.join(map(shown, empty[-MAX_NAMED:]))}"
        blank = "; in a file of numbers, a blank line is such a test"
        lines.append(f"{counted(len(empty), 'test')} with no coverage{blank if '0' in state.records else which}")
    if dropped := len(old.records) - importing.inherit(workspace, old):
        lines.append(f"dropped the earlier records of {counted(dropped, 'test')} that this file does not have")
    return lines


def _reports(workspace: Workspace, args: argparse.Namespace) -> list[str]:
    state = workspace.state
    with progress_line() as progress:
        cases = junit.read_reports(args.files, progress)
    matcher = Matcher(state.records)
    matches = [matcher.match(case.classname, case.name) for case in cases]
    strangers = [case for case, name in zip(cases, matches, strict=True) if name is None]
    has_coverage = any(test.ran for test in state.records.values())
    if has_coverage and len(strangers) == len(cases):
        raise UserError(
            f"no test of the report, such as {_spelled(cases)}, matches one of the store, such as "
            f"{next(iter(state.records))!r}; name the tests alike, as with `import matrix --names FILE`"
        )
    run = Run(workspace)
    for case, match in zip(cases, matches, strict=True):
        name = match or new_name(case.classname, case.name, case.by_pytest, workspace.root)
        record = workspace.record(name)
        if record.placement is NO_PLACEMENT:
            placement = placement_of(name)
            if placement is NO_PLACEMENT and case.classname:
                placement = Placement(case.classname, case.classname)
            workspace.set_record(record._replace(placement=placement))
        run.handle(Result(name, case.outcome, case.duration, None, case.failure, case.xfailed))
    workspace.assume_anything_changed()
    last = run.conclude()
    failed = sum(result.outcome == "failed" for result in run.results.values())
    lines = [f"imported the outcomes of {counted(len(run.results), 'test')}, of which {failed} failed"]
    if strangers and has_coverage:
        lines.append(f"no coverage matches {counted(len(strangers), 'case')}, such as {_spelled(strangers)}")
    return lines + terminal.summary(last)


def _spelled(cases: Sequence[junit.ReportedCase]) -> str:
    return printable(f"classname={cases[0].classname!r} name={cases[0].name!r}")
