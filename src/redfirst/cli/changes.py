"""redfirst changes: what was edited since the last run, or else what that run saw."""

import argparse

from redfirst.cli.common import add_json, add_options, open_current, print_json
from redfirst.engine import planning
from redfirst.report.terminal import changed
from redfirst.report.text import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Comments, formatting and line numbers are no change. With no edit since, it shows the last run's."
    add_options(parser)
    add_json(parser)


def main(args: argparse.Namespace) -> int:
    workspace = open_current(args)
    state, step = workspace.state, workspace.language.step
    edits = workspace.edits(state.latest)
    moment = "since the last run"
    if not edits and state.last_run and state.last_run.edits:
        edits, moment = state.last_run.edits, "before the last run"
    pending = planning.pending(workspace)
    rows = [
        {
            "name": edit.name,
            "status": edit.status,
            "kind": edit.kind,
            "path": edit.path,
            "line": edit.line,
            "lines": edit.lines,
            "steps": edit.steps,
            "blocks": max(len(edit.old_blocks), len(edit.new_blocks)),
            "block_lines": edit.block_lines,
            "moved": edit.moved,
            "under_test": edit.under_test,
            "tests": sum(edit.id in test.ran for test in state.records.values()),
        }
        for edit in edits
    ]
    if args.json:
        print_json({"changes": rows, "when": moment, "pending": pending})
        return 0
    print(f"{changed(edits)} {moment}" if edits else f"nothing changed {moment}")
    for edit, row in zip(edits, rows, strict=True):
        details = [counted(edit.lines, "line")] if edit.lines else []
        details += [counted(edit.steps, step)] if step != "line" and edit.steps else []
        if edit.block_lines and edit.kind == "function":
            places = ", ".join(map(str, sorted(set(edit.block_lines))[:6]))
            details.append(f"{counted(len(edit.block_lines), 'block')} at line {places}")
        details += ["moved"] if edit.moved else []
        details += [f"run by {counted(int(str(row['tests'])), 'test')}"] if row["tests"] else []
        print(f"  {edit.status:<8} {printable(edit.name)}" + (f"  ({'; '.join(details)})" if details else ""))
    if pending and moment == "before the last run":
        print(f"{counted(len(pending), 'test')} still pending: redfirst tests --pending")
    return 0
