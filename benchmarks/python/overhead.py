"""CPU time and peak memory over plain pytest, beside pytest-cov and pytest-testmon. Linux only."""

import random
import re
import shutil
import statistics
import subprocess
import sys

import harness
import subjects
from application import add_decoy

from redfirst.engine import folders
from redfirst.engine.workspace import read_state

# name: version, path of the package, pytest's arguments
SUITES = {
    "networkx": (
        "3.6.1",
        ".",
        [
            *(f"networkx/algorithms/{part}" for part in ("shortest_paths", "flow", "components")),
            *("networkx/classes/tests/test_graph.py", "-k", "not gomory_hu and not large"),
        ],
    ),
    "click": ("8.5.1", "src", ["tests", "--ignore=tests/test_stream_lifecycle.py"]),
    "more-itertools": (
        "11.2.1",
        ".",
        [
            "tests",
            "-k",
            "not PrimeFunction and not all_orderings and not concurrent and not test_roundtrip and not test_large",
        ],
    ),
}
OURS = [*harness.only("redfirst"), "--redfirst"]
EMPTY = "redfirst, recording every test into an empty store"
AFTER_EDIT = "redfirst, a full run after a small edit"
UNCHANGED = "redfirst, nothing changed"
AFFECTED = "redfirst `--affected`, nothing changed, over pytest's start-up"
COLD = "redfirst, first run, analysing the source"
MODES = {EMPTY: OURS, AFTER_EDIT: OURS, UNCHANGED: OURS, AFFECTED: [*OURS, "--redfirst-affected"]}
ONCE = {
    COLD: OURS,
    "pytest-cov with test contexts": [*harness.only("cov"), "--cov=.", "--cov-context=test", "--cov-report="],
    "pytest-testmon": [*harness.only("testmon"), "--testmon-noselect"],
}


def forget(tree, keep_cache):
    """Remove what tools have recorded. The analysis of the source, like bytecode, stays except for a first run."""
    harness.copy_state(None, tree)
    if not keep_cache:
        shutil.rmtree(folders.compiled(tree))


def small_edit(tree, rng):
    """Give a first statement that changes nothing to a function, drawn from those that some test runs."""
    state = read_state(tree / ".redfirst/store.db")
    suite = state.suite()
    names = sorted({state.locate(function)[0] for functions in suite.coverage() for function in functions})
    for name in rng.sample(names, len(names)):
        path, _, function = name.partition("::")
        if function in subjects.functions((tree / path).read_text("utf-8")):
            print("edited", name, file=sys.stderr)
            return add_decoy(tree / path, function)
    raise SystemExit("no test runs a function")


def measure(python, release, folder, name, rounds, modes):
    """Each mode's median CPU time and memory over those of a plain run beside it."""
    _, pythonpath, arguments = SUITES[name]
    plain_tree, tree = folder / f"{name}-plain", folder / name
    for copy in (plain_tree, tree):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(release, copy)
        harness.pytest(python, copy, [*arguments, *harness.only()], pythonpath)  # Leaves the bytecode.
    plain = python, plain_tree, [*arguments, *harness.only()], pythonpath
    (plain_tree / "no_tests").mkdir()
    start_up = python, plain_tree, ["no_tests", *harness.only()], pythonpath
    rng = random.Random(0)
    ratios = {mode: [] for mode in modes}
    for turn in range(rounds):
        for mode in [COLD, *(mode for mode in modes if mode != COLD)] if turn == 0 else MODES:
            if mode not in (AFTER_EDIT, UNCHANGED, AFFECTED):
                forget(tree, keep_cache=mode != COLD)
            if mode == AFTER_EDIT:
                small_edit(tree, rng)
            ours = python, tree, [*arguments, *modes[mode]], pythonpath
            base, run = harness.side_by_side(start_up if mode == AFFECTED else plain, ours)
            if mode == AFFECTED:  # Tests that fail on this Python run again.
                print(name, len(run.tests), "tests affected", file=sys.stderr)
            elif not run.tests or run.tests.keys() != base.tests.keys():
                raise SystemExit(run.output)
            ratios[mode].append((run.cpu / base.cpu, run.peak_mb / base.peak_mb))
            print(f"{name}: {run.cpu:.2f} s over {base.cpu:.2f} s: {mode}", file=sys.stderr)
    return {mode: [statistics.median(each) for each in zip(*found, strict=True)] for mode, found in ratios.items()}


def idle_milliseconds(python):
    """What pytest loads of redfirst when it is installed but off."""
    code = "import pytest, time; t = time.perf_counter(); import redfirst.runners.pytest.entry as p; "
    code += "p.pytest_addoption(pytest.Parser(_ispytest=True)); print(time.perf_counter() - t)"
    return min(1000 * float(subprocess.check_output([python, "-c", code])) for _ in range(5))


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to measure")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    version = re.search(r"\d+\.\d+", subprocess.check_output([args.python, "-V"], text=True))[0]
    folder = args.work / f"overhead-{version}"
    # click's tests ask for its metadata; the code that they run is the unpacked one.
    requirements = ["pytest", "pytest-cov", "pytest-testmon", f"click=={SUITES['click'][0]}"]
    python = harness.environment(folder / "env", requirements, args.python)
    modes = MODES | ({COLD: OURS} if args.no_peers else ONCE)
    results = [
        measure(python, subjects.fetch(name, SUITES[name][0], args.work / "sdists"), folder, name, args.rounds, modes)
        for name in args.only
    ]
    rows = [
        [
            mode,
            *(f"{result[mode][0]:.2f}" for result in results),
            f"{statistics.geometric_mean(result[mode][0] for result in results):.2f}",
            f"{max(result[mode][1] for result in results):.2f}",
        ]
        for mode in modes
    ]
    harness.print_table([f"Python {version}", *args.only, "Geometric mean", "Peak memory, worst"], rows)
    print(f"Installed but off: {idle_milliseconds(python):.1f} ms")


if __name__ == "__main__":
    main()
