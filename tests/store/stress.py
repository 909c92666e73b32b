"""Runs of a made-up project against one store, for the tests of faults and growth."""

import itertools
import sys
from pathlib import Path

from pyroaring import FrozenBitMap

from redfirst.core.model.code import Unit
from redfirst.core.model.environment import Environment
from redfirst.core.model.suite import Placement, Result
from redfirst.engine.run import Run
from redfirst.engine.workspace import Workspace
from redfirst.runners.python.files import PYTEST
from redfirst.settings import Settings

FILES = 20


def one_run(root, step, names):
    """Edit one file, run these tests and save. Any notice is an error."""
    workspace = Workspace.for_run(Path(root), Settings(), PYTEST, sys.exit, Environment("pytest", "any"))
    run = Run(workspace)
    sources = []
    for file in range(FILES):
        version = (step + file) // FILES
        units = [Unit(f"m{file}::f{n}", version=version, blocks=[n, version, n + 1]) for n in range(10)]
        workspace.set_file(f"m{file}", str(version))
        sources.append(workspace.set_units(f"m{file}", str(version), units.copy, True))
    run.order(dict.fromkeys(names, Placement("tests")))
    for place, name in enumerate(names):
        run.add_result(Result(name, "passed", 0.01, FrozenBitMap(sources[place % FILES].ids)))
    run.conclude()
    run.save()
    return run


if __name__ == "__main__":
    root, label, runs = sys.argv[1:]
    for step in itertools.islice(itertools.count(), int(runs)):
        one_run(root, step, [f"{label}-{step}-{n}" for n in range(20)])
        print(f"{label}-{step}", flush=True)
