"""Runs of a made-up project against one store, for the tests of faults and growth."""

import itertools
import sys
from pathlib import Path

from pyroaring import FrozenBitMap

from redfirst.core.code import Unit
from redfirst.core.suite import Listing, Result
from redfirst.run import Run
from redfirst.settings import Settings

FILES = 20


def one_run(root, step, names):
    """Edit one file, run these tests and save. Any notice is an error."""
    run = Run(Path(root), Settings(), "pytest", sys.exit)
    sources = []
    for file in range(FILES):
        version = (step + file) // FILES
        units = [Unit(f"m{file}::f{n}", version=version, blocks=[n, version, n + 1]) for n in range(10)]
        sources.append(run.describe(f"m{file}", str(version), units, True))
    run.order(dict.fromkeys(names, Listing("tests")))
    for place, name in enumerate(names):
        run.take(Result(name, "passed", 0.01, FrozenBitMap(sources[place % FILES].ids)))
    run.finish()
    return run


if __name__ == "__main__":
    root, label, runs = sys.argv[1:]
    for step in itertools.islice(itertools.count(), int(runs)):
        one_run(root, step, [f"{label}-{step}-{n}" for n in range(20)])
        print(f"{label}-{step}", flush=True)
