"""Lay coverage.py's lines over the project's source, so that imported records are as good as recorded ones."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from pyroaring import BitMap, FrozenBitMap

from redfirst.pytest_plugin.workspace import RUNNER, Workspace, open_project
from redfirst.python.cache import source_digest
from redfirst.python.lines import blocks_by_line
from redfirst.python.outline import UNREADABLE, outline_of
from redfirst.report.text import counted, printable
from redfirst.run import Run
from redfirst.store import coveragepy, exchange


def lay_over_source(run: Run, tests: list[str], lines: coveragepy.Lines, measured: float) -> None:
    """Fill the run's empty ledger. `measured` is when the data file was written."""
    project, cache = open_project(run.root, run.settings._replace(readonly=True))
    workspace = Workspace(run, project, cache)
    workspace.refresh()
    known = set(project.paths)
    ran: dict[str, BitMap] = defaultdict(BitMap)
    missing, newer = [], []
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
        source = workspace.describe(path or "", source_digest(text), outline.packed_rows)
        blocks = blocks_by_line(text, outline, source)
        for test, numbers in by_test.items():
            ran[test].update(block for line in numbers for block in blocks.get(line, ()))
    if not any(ran.get(test) for test in tests):
        run.notify("the functions that ran are not in this project's source, so each line is an element")
        exchange.fill(run.ledger, coveragepy.as_matrix(tests, lines))
        return
    if missing:
        run.notify(f"left out {_some(missing)}: not Python source of this project")
    if newer:
        run.notify(f"{_some(newer)} changed on disk after the measurement; if lines moved, measure again")
    modules = _modules(known)
    covered = [(_node_id(test, modules), FrozenBitMap(ran[test])) for test in tests]
    exchange.cover(run.ledger, run.files.values(), covered)
    run.ledger.imported = FrozenBitMap(ran[""])
    run.ledger.runner = RUNNER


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
