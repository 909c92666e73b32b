"""CPU time and peak memory over plain pytest, beside pytest-cov and pytest-testmon."""

import re
import shutil
import statistics
import subprocess
import sys

import harness
import subjects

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
AFTER_EDIT = "redfirst, recording every test after an edit"
# name: arguments, and whether each run starts with no stored state
MODES = {
    "plain": (harness.only(), True),
    "redfirst, recording every test into an empty store": (OURS, True),
    AFTER_EDIT: (OURS, False),
    "redfirst, nothing changed": (OURS, False),
}
PEERS = {
    "pytest-cov with test contexts": ([*harness.only("cov"), "--cov=.", "--cov-context=test", "--cov-report="], True),
    "pytest-testmon": ([*harness.only("testmon"), "--testmon-noselect"], True),
}


def measure(python, tree, name, rounds, modes):
    """Each mode's least CPU time over the rounds, since noise only adds, and its memory, over plain pytest's."""
    _, pythonpath, arguments = SUITES[name]
    harness.pytest(python, tree, [*arguments, "--collect-only", *harness.only()], pythonpath)
    harness.copy_state(None, tree)
    first = harness.pytest(python, tree, [*arguments, *OURS], pythonpath)
    if not first.tests:
        raise SystemExit(first.output)
    runs = {mode: [] for mode in modes}
    for turn in range(rounds):
        for mode, (flags, is_fresh) in modes.items():
            if turn == 0 or mode not in PEERS:
                if is_fresh:
                    harness.copy_state(None, tree)
                if mode == AFTER_EDIT:
                    with (tree / pythonpath / name.replace("-", "_") / "__init__.py").open("a") as module:
                        module.write(f"_edit = {turn}\n")
                runs[mode].append(harness.pytest(python, tree, [*arguments, *flags], pythonpath))
    runs["redfirst, first run, analysing the source"] = [first]
    plain = min(runs.pop("plain"))
    print(name, len(plain.tests), "tests", [round(min(r).cpu, 2) for r in [[plain], *runs.values()]], file=sys.stderr)
    return {mode: (min(found).cpu / plain.cpu, min(found).peak_mb / plain.peak_mb) for mode, found in runs.items()}


def idle_milliseconds(python):
    """What pytest loads of redfirst when it is installed but off."""
    code = "import pytest, time; t = time.perf_counter(); import redfirst.pytest_plugin as p; "
    code += "p.pytest_addoption(pytest.Parser(_ispytest=True)); print(time.perf_counter() - t)"
    return min(1000 * float(subprocess.check_output([python, "-c", code])) for _ in range(5))


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to measure")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    version = re.search(r"\d+\.\d+", subprocess.check_output([args.python, "-V"], text=True))[0]
    folder = args.work / f"overhead-{version}"
    # click's tests ask for its metadata; the code that they run is the unpacked one.
    requirements = ["pytest", "pytest-cov", "pytest-testmon", f"click=={SUITES['click'][0]}"]
    python = harness.environment(folder / "env", requirements, args.python)
    results = []
    for name, (release, *_) in SUITES.items():
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(subjects.fetch(name, release, args.work / "sdists"), folder / name)
        if args.rounds:
            results.append(measure(python, folder / name, name, args.rounds, MODES if args.no_peers else MODES | PEERS))
    rows = [
        [
            mode,
            *(f"{result[mode][0]:.2f}" for result in results),
            f"{statistics.geometric_mean(result[mode][0] for result in results):.2f}",
            f"{max(result[mode][1] for result in results):.2f}",
        ]
        for mode in (results[0] if results else ())
    ]
    harness.print_table([f"Python {version}", *SUITES, "Geometric mean", "Peak memory, worst"], rows)
    print(f"Installed but off: {idle_milliseconds(python):.1f} ms")


if __name__ == "__main__":
    main()
