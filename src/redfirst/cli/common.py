"""What the commands share: their options, finding the project, and opening its store."""

import argparse
import difflib
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from redfirst import settings as configuration
from redfirst.cli.progress import progress_line
from redfirst.collector import BulkLoading
from redfirst.core.model.code import FileVersion, Unit
from redfirst.core.model.edit import Edit
from redfirst.core.model.suite import Record
from redfirst.core.model.view import StateView
from redfirst.core.planning.plan import Plan
from redfirst.engine import planning
from redfirst.engine.recovery import open_for_query
from redfirst.engine.workspace import Workspace
from redfirst.errors import UserError
from redfirst.options import OPTIONS, argument
from redfirst.report.jvm_names import spellings
from redfirst.report.text import printable
from redfirst.runners import registry
from redfirst.settings import DEFAULT_STORE, Settings

ORDERING = ("order", "granularity", "seed", "ties")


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
    given = given_options(args)
    root = configuration.find_root(given["store"])
    return root, configuration.load(root, given)


def open_store(args: argparse.Namespace) -> Workspace:
    """The project's store, which may be empty. Nothing is written unless the command saves it."""
    with BulkLoading():
        return open_for_query(*project(args), registry.kind_named, notify)


def open_recorded(args: argparse.Namespace) -> Workspace:
    """A store that has records, with the files as the last run saw them."""
    workspace = open_store(args)
    if not workspace.state.records and not workspace.state.last_run and (member := _latest_member(workspace)):
        with BulkLoading():
            workspace = open_for_query(
                member, configuration.load(member, given_options(args)), registry.kind_named, notify
            )
    state = workspace.state
    if not state.records and not state.last_run:
        raise UserError(
            f"there is no record in {workspace.store_path}; run `pytest --redfirst` or `redfirst run -- mvn test` "
            "first, or name a store with --store"
        )
    if getattr(args, "changed", None):
        names = [part.strip() for text in args.changed for part in re.split(r",(?![^()]*\))", text) if part.strip()]
        workspace.override_change([edit for name in names for edit in find_units(state, name)])
    return workspace


def _latest_member(workspace: Workspace) -> Path | None:
    """Of the projects in the folders below, as in a monorepo, the one whose tests ran last."""
    patterns = () if workspace.settings.store else ("*/" * depth + DEFAULT_STORE.as_posix() for depth in (1, 2, 3))
    stores = next(filter(None, (list(Path.cwd().glob(pattern)) for pattern in patterns)), None)
    if not stores:
        return None
    member = max(stores, key=lambda store: store.stat().st_mtime).parent.parent
    notify(f"answering for {member.relative_to(Path.cwd())}, whose tests ran last")
    return member


def open_current(args: argparse.Namespace, to_run: bool = False) -> Workspace:
    """A store that has records, with the project's files as they are now."""
    workspace = open_recorded(args)
    runner = registry.of(workspace)
    if to_run:
        runner.prepare(workspace)
    runner.sync_files(workspace)
    return workspace


def next_plan(workspace: Workspace) -> Plan:
    """The order in which the recorded tests would run now."""
    with progress_line() as progress:
        plan = planning.plan_for(workspace, progress=progress)
    return plan._replace(tests=registry.of(workspace).as_run(workspace, plan))


def find_test(state: StateView, text: str) -> Record:
    """A test by its name, its numeric id, or an ending of its name that only it has."""
    if text in state.records:
        return state.records[text]
    if text.isdecimal():
        found = [record for record in state.records.values() if str(record.number) == text]
    else:
        found = [record for name, record in state.records.items() if _ends_in(name, text) or _dotted(name) == text]
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(f"{text!r} could be {_listed(record.name for record in found)}; give the whole id")
    if text.isdecimal():
        raise UserError(f"no recorded test has the id {text}; see `redfirst tests`")
    near = [name for name in state.records if text in name] or difflib.get_close_matches(text, state.records)
    raise UserError(
        f"no recorded test is {text!r}; " + (f"did you mean {_listed(near)}?" if near else "see `redfirst tests`")
    )


def find_units(state: StateView, text: str) -> list[Edit]:
    """The unit of this name, or else all whose names end in it, each as if it were edited."""
    if found := _units(state, text):
        return found
    near = _units(state, re.split("[.:#/]", text)[-1] or text)
    spelling = "spell it as src/pkg/mod.py::Class.method or pkg.Class#method(descriptor), or give an ending of that"
    advice = f"did you mean {_listed(edit.name for edit in near)}?" if near else spelling
    raise UserError(f"no recorded function is {text!r}; {advice}")


def _units(state: StateView, text: str) -> list[Edit]:
    for source in reversed(list(state.file_versions.values())):
        for unit, ids in source.numbered() if source.holds(text) else ():
            if unit.name == text and unit.kind != "path":
                return [_as_edit(source, unit, ids[0])]
    found: dict[str, Edit] = {}
    member = re.split(r"[.#]", text.partition("(")[0])[-1]
    for source in state.file_versions.values():
        if source.may_hold(member):
            for unit, ids in source.numbered():
                is_hidden = unit.kind == "path" and unit.name in found  # A file and its existence have one name.
                if not is_hidden and any(name == text or _ends_in(name, text) for name in spellings(unit.name)):
                    found[unit.name] = _as_edit(source, unit, ids[0])
    return [found[text]] if text in found else list(found.values())


def _as_edit(source: FileVersion, unit: Unit, number: int) -> Edit:
    return Edit(unit.name, number, "changed", unit.kind, source.path, unit.line, symbol=unit.symbol)


def notify(message: str) -> None:
    print(f"redfirst: {message}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.write("".join([f"{line}\n" for line in lines]))


def _dotted(test: str) -> str:
    """A test's name as unittest and Django spell it."""
    return re.sub(r"\.py::|::|/", ".", test)


def _ends_in(name: str, ending: str) -> bool:
    return name.endswith(ending) and name[: -len(ending)].endswith((":", ".", "/", "#"))


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(map(printable, every[:5])) + (f" or {len(every) - 5} more" if len(every) > 5 else "")
