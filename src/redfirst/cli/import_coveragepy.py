"""Lay coverage.py's lines over the project's source, so that imported records are as good as recorded ones."""

import ast
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from pyroaring import BitMap, FrozenBitMap

from redfirst.engine import importing
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.formats import coveragepy
from redfirst.languages.python.analysis.lines import blocks_by_line
from redfirst.languages.python.analysis.outline import UNREADABLE, source_digest
from redfirst.languages.python.analysis.parsing import outline_of
from redfirst.languages.python.analysis.quiet import QuietCompiler
from redfirst.report.text import counted, printable
from redfirst.runners.python.files import PYTEST, PythonFiles, open_project


def lay_over_source(workspace: Workspace, measurement: coveragepy.Measurement, measured: float) -> None:
    """Fill an empty workspace. `measured` is when the data file was written."""
    tests, lines, _ = measurement
    project, cache = open_project(workspace.root, workspace.settings._replace(readonly=True))
    files = PythonFiles(workspace, project, cache)
    files.refresh()
    known = set(project.paths)
    ran: dict[str, BitMap] = defaultdict(BitMap)
    missing, newer, midway = [], [], None
    for file, by_test in lines.items():
        path = project.path_of(file) or _moved(file, known)
        try:
            on_disk = Path(project.filename(path or ""))
            text = on_disk.read_bytes()
            outline = outline_of(text)
        except (OSError, *UNREADABLE):
            missing.append(file)
            continue
        if on_disk.stat().st_mtime > measured:
            newer.append(file)
        elif not midway:
            with QuietCompiler():
                midway = coveragepy.entered_midway(ast.parse(text), by_test)
        source = files.describe(path or "", source_digest(text), outline.packed_rows)
        blocks = blocks_by_line(text, outline, source)
        for test, numbers in by_test.items():
            ran[test].update(block for line in numbers for block in blocks.get(line, ()))
    _check_contexts(workspace, measurement.shares_nothing, midway)
    if not any(ran.get(test) for test in tests):
        workspace.notify("the functions that ran are not in this project's source, so each line is an element")
        importing.fill(workspace, coveragepy.as_matrix(tests, lines))
        return
    if missing:
        workspace.notify(f"left out {_some(missing)}: not Python source of this project")
    if newer:
        workspace.notify(f"{_some(newer)} changed on disk after the measurement; if lines moved, measure again")
    modules = _modules(known)
    covered = [(_node_id(test, modules), FrozenBitMap(ran[test])) for test in tests]
    importing.cover(workspace, PYTEST, covered)
    workspace.add_imported(FrozenBitMap(ran[""]))


def _check_contexts(workspace: Workspace, shares_nothing: bool, midway: str | None) -> None:
    """Either sign of the sysmon core can have another cause: unrelated tests, or a thread that outlives its test."""
    signs = ["no two tests ran the same code"] if shares_nothing else []
    if midway:
        signs.append(f"{printable(midway)} ran the middle of a function without its start")
    advice = f"{' and '.join(signs)}. {coveragepy.SYSMON}; {coveragepy.HOW}"
    if shares_nothing and midway:
        raise UserError(f"the test contexts are incomplete: {advice}")
    if signs:
        workspace.notify(f"the test contexts may be incomplete: {advice}")


def _moved(file: str, known: Collection[str]) -> str | None:
    """A file measured on another machine is the project's file with the longest ending of its path."""
    parts = file.replace("\\", "/").split("/")
    if any(part.endswith("-packages") for part in parts):
        return None
    return next((path for start in range(len(parts)) if (path := "/".join(parts[start:])) in known), None)


def _modules(paths: Collection[str]) -> dict[str, list[str]]:
    """The files that each dotted name could be."""
    modules = defaultdict(list)
    for path in paths:
        parts = path.removesuffix(".py").split("/")
        for start in range(len(parts)) if path.endswith(".py") else ():
            modules[".".join(parts[start:])].append(path)
    return modules


def _node_id(context: str, modules: dict[str, list[str]]) -> str:
    """`dynamic_context = test_function` names a test by its module as imported, not by its file."""
    if "::" in context:
        return context
    parts = context.split(".")
    for cut in range(len(parts) - 1, 0, -1):
        if len(files := modules.get(".".join(parts[:cut]), [])) == 1:
            return "::".join([files[0], *parts[cut:]])
    return context


def _some(files: list[str]) -> str:
    return printable(files[0]) + (f" and {counted(len(files) - 1, 'more file')}" if files[1:] else "")
