"""What the commands share: their options, finding the project, and opening its store."""

import argparse
import difflib
import gc
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from redfirst import settings as configuration
from redfirst.core.change import Edit
from redfirst.core.code import Source, Unit
from redfirst.core.impact import Change
from redfirst.core.ledger import Ledger
from redfirst.core.suite import Record
from redfirst.errors import UserError
from redfirst.options import OPTIONS, argument
from redfirst.report.text import printable
from redfirst.run import Run
from redfirst.settings import DEFAULT_STORE, Settings
from redfirst.store.database import FOLDER, Store

ORDERING = ("order", "granularity", "seed", "ties")
PROJECT_FILES = ("redfirst.toml", "pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", ".git")


def add_options(parser: argparse.ArgumentParser, *names: str) -> None:
    """Declare `--store` and these options from `redfirst.options`."""
    for name in dict.fromkeys((*names, "store")):
        keywords: dict[str, Any] = argument(name)
        parser.add_argument(f"--{name}", dest=f"option_{name}", **keywords)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_changed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--changed",
        action="append",
        metavar="FUNCTION",
        help="take these functions or matrix elements as the change; repeatable, or separated by commas",
    )


def given_options(args: argparse.Namespace) -> dict[str, object]:
    return {name: getattr(args, f"option_{name}", None) for name in OPTIONS}


def project(args: argparse.Namespace) -> tuple[Path, Settings]:
    """The nearest folder upward that has a store, or else looks like a project, and its settings."""
    given = given_options(args)
    folders = [Path.cwd(), *Path.cwd().parents]
    store = Path(str(given["store"] or "")).absolute()
    candidates = [
        *([store.parent.parent] if given["store"] and store.parent.name == FOLDER else []),
        *(folder for folder in folders if not given["store"] and (folder / DEFAULT_STORE).exists()),
        *(folder for folder in folders if any((folder / name).exists() for name in PROJECT_FILES)),
    ]
    root = candidates[0] if candidates else folders[0]
    return root, configuration.load(root, given)


@contextmanager
def bulk_loading() -> Iterator[None]:
    """Records are many objects and no cycles, and the collector would scan them again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(200_000)
        gc.enable()


def open_run(args: argparse.Namespace) -> Run:
    """The store as a run that has seen no files yet. It must exist; nothing is written unless asked."""
    root, settings = project(args)
    store = Store(settings.store_under(root))
    with bulk_loading():
        ledger = store.load()
    if not ledger.records and not ledger.last_run:
        raise UserError(
            f"there is no record in {store.path}; run `pytest --redfirst` or `redfirst run -- mvn test` first, "
            "or name a store with --store"
        )
    run = Run(root, settings, ledger.runner, notify, ledger)
    run.store = store
    if getattr(args, "changed", None):
        names = [part.strip() for text in args.changed for part in text.split(",") if part.strip()]
        run.given = Change.of([edit for name in names for edit in find_units(ledger, name)])
    return run


def find_test(ledger: Ledger, text: str) -> Record:
    """A test by its name, its numeric id, or an ending of its name that only it has."""
    if text in ledger.records:
        return ledger.records[text]
    if text.isdecimal():
        found = [record for record in ledger.records.values() if str(record.number) == text]
    else:
        found = [record for name, record in ledger.records.items() if _ends_in(name, text)]
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(f"{text!r} could be {_listed(record.name for record in found)}; give the whole id")
    if text.isdecimal():
        raise UserError(f"no recorded test has the id {text}; see `redfirst tests`")
    near = [name for name in ledger.records if text in name] or difflib.get_close_matches(text, ledger.records)
    raise UserError(
        f"no recorded test is {text!r}; " + (f"did you mean {_listed(near)}?" if near else "see `redfirst tests`")
    )


def find_units(ledger: Ledger, text: str) -> list[Edit]:
    """The unit of this name, or else all whose names end in it, each as if it were edited."""
    if found := _units(ledger, text):
        return found
    near = _units(ledger, re.split("[.:#/]", text)[-1] or text)
    spelling = "spell it as src/pkg/mod.py::Class.method or pkg.Class#method(descriptor), or give an ending of that"
    advice = f"did you mean {_listed(edit.name for edit in near)}?" if near else spelling
    raise UserError(f"no recorded function is {text!r}; {advice}")


def _units(ledger: Ledger, text: str) -> list[Edit]:
    for source in reversed(ledger.sources.values()):
        for unit, ids in source.numbered() if source.holds(text) else ():
            if unit.name == text:
                return [_as_edit(source, unit, ids[0])]
    found: dict[str, Edit] = {}
    for source in ledger.sources.values():
        if source.may_hold(text) or ("#" in text and source.outline) or (ledger.runner == "jvm" and source.outline):
            for unit, ids in source.numbered():
                if unit.name == text or _ends_in(unit.name.partition("(")[0], text) or _ends_in(unit.name, text):
                    found[unit.name] = _as_edit(source, unit, ids[0])
    return [found[text]] if text in found else list(found.values())


def _as_edit(source: Source, unit: Unit, number: int) -> Edit:
    return Edit(unit.name, number, "changed", unit.kind, source.path, unit.line, symbol=unit.symbol)


def notify(message: str) -> None:
    print(f"redfirst: {message}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.write("".join([f"{line}\n" for line in lines]))


def _ends_in(name: str, ending: str) -> bool:
    return name.endswith(ending) and name[: -len(ending)].endswith((":", ".", "/", "#"))


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(map(printable, every[:5])) + (f" or {len(every) - 5} more" if len(every) > 5 else "")
