"""One face for the pytest and JVM adapters, each loaded only when a command needs it."""

import argparse
import sys
from collections.abc import Sequence

from redfirst.cli.common import open_run
from redfirst.cli.progress import progress_line
from redfirst.core.plan import Plan
from redfirst.core.suite import Result
from redfirst.errors import UserError
from redfirst.run import IMPORTED, Run


def open_current(args: argparse.Namespace, to_run: bool = False) -> Run:
    """The store, with the project's files as they are now."""
    run = open_run(args)
    if to_run:
        prepare(run)
    if run.ledger.runner == "jvm":
        from redfirst.jvm import adapter

        adapter.refresh(run)
    elif run.ledger.runner != IMPORTED:
        from redfirst.pytest_plugin.workspace import Workspace, open_project

        Workspace(run, *open_project(run.root, run.settings._replace(readonly=True))).refresh()
    return run


def next_plan(run: Run) -> Plan:
    """The order in which the recorded tests would run now."""
    with progress_line() as run.progress:
        plan = run.preview(list(run.ledger.records.values()))
    if run.ledger.runner == "jvm":
        from redfirst.jvm.ranks import as_built

        return plan._replace(tests=as_built(run, plan))
    return plan


def prepare(run: Run) -> None:
    """Make sure that what will run is the present source."""
    if run.ledger.runner == "jvm":
        from redfirst.jvm import adapter

        adapter.recompile(run)


def replay(run: Run, names: Sequence[str], command: Sequence[str]) -> int:
    """Run exactly these tests in exactly this order, as a run like any other."""
    sys.stdout.flush()
    if _is_jvm(run, command):
        from redfirst.jvm import adapter

        return adapter.replay(run, list(names))
    from redfirst.pytest_plugin import launch

    return launch.replay(run, names, command)


def trial(run: Run, names: Sequence[str], command: Sequence[str]) -> list[Result]:
    """The same quietly, in a fresh process, and with nothing recorded."""
    if _is_jvm(run, command):
        from redfirst.jvm import adapter

        return adapter.trial(run, list(names))
    from redfirst.pytest_plugin import launch

    return launch.trial(run, names, command)


def _is_jvm(run: Run, command: Sequence[str]) -> bool:
    if run.ledger.runner == IMPORTED and not command:
        raise UserError(
            "these records were imported, so redfirst cannot run them; give `redfirst order` to your runner"
        )
    if run.ledger.runner == "jvm" and command:
        raise UserError("JUnit tests are run as the last build ran them; leave out what follows --")
    return run.ledger.runner == "jvm"
