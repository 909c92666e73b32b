"""redfirst changes: what was edited since the last run, or else what that run saw."""

import argparse
from collections.abc import Mapping, Sequence

from redfirst.cli.common import add_json, add_options, open_current, print_json, print_lines
from redfirst.engine import selection
from redfirst.engine.details import details_of
from redfirst.report import proofs
from redfirst.report.headline import changed
from redfirst.report.jvm_names import readable
from redfirst.report.text import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Comments, formatting and line numbers are no change. With no edit since, it shows the last run's."
    add_options(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    workspace = open_current(args)
    state, step = workspace.state, workspace.language.step
    change = workspace.change_since([state.latest])
    edits = change.edits()
    unplaced = {edit.name for edit in edits if change.is_unplaced(edit)}
    untested: Mapping[str, Sequence[int]] = {}
    moment = "since the last run"
    if not edits and state.last_run and state.last_run.edits:
        edits, moment = state.last_run.edits, "before the last run"
        unplaced, untested = set(state.last_run.unplaced), details_of(workspace, state.last_run).untested
    pending = selection.pending(workspace)
    rows = [
        {
            "name": edit.name,
            "status": edit.status,
            "kind": edit.kind,
            "path": edit.path,
            "line": edit.line,
            "lines": edit.text.lines,
            "steps": edit.text.steps,
            "blocks": max(len(edit.blocks.old), len(edit.blocks.new)),
            "block_lines": edit.text.block_lines,
            "moved": edit.moved,
            "under_test": edit.under_test,
            "tests": sum(edit.id in test.ran for test in state.records.values()),
            "unplaced": edit.name in unplaced,
            "versions": edit.versions,
        }
        for edit in edits
    ]
    if args.json:
        lines = [{"path": path, "lines": numbers} for path, numbers in untested.items()]
        print_json({"changes": rows, "when": moment, "pending": pending, "untested": lines})
        return 0
    print(f"{changed(edits)} {moment}" if edits else f"nothing changed {moment}")
    for edit, row in zip(edits, rows, strict=True):
        details = [counted(edit.text.lines, "line")] if edit.text.lines else []
        details += [counted(edit.text.steps, step)] if step != "line" and edit.text.steps else []
        if edit.text.block_lines and edit.kind == "function":
            places = ", ".join(map(str, sorted(set(edit.text.block_lines))[:6]))
            details.append(f"{counted(len(edit.text.block_lines), 'block')} at line {places}")
        details += [" to ".join(map(printable, filter(None, edit.versions)))] if edit.versions else []
        details += ["linked to no test"] if edit.name in unplaced else []
        details += ["moved"] if edit.moved else []
        details += [f"run by {counted(int(str(row['tests'])), 'test')}"] if row["tests"] else []
        print(f"  {edit.status:<8} {printable(readable(edit.name))}" + (f"  ({'; '.join(details)})" if details else ""))
    print_lines(proofs.untested_lines(untested, whole=True))
    if pending and moment == "before the last run":
        print(f"{counted(len(pending), 'test')} still pending: redfirst tests --pending")
    return 0
