"""Mutants per second on one core: the lab, a fresh full pytest run for each mutant, and mutmut.

    python benchmarks/lab/speed.py --work FOLDER [--project click] [--mutants 150]

Each tool takes a random sample of its own mutants of the whole package. The lab runs every test that a mutant can
affect, to fill a fault matrix; mutmut stops at the first failure. The fresh run is timed with no fault, which
favours it: it has no traceback to print and no endless loop to wait for.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from programs import interpreter, sdist

# version, package, pytest's arguments
PROJECTS = {
    "more-itertools": ("10.5.0", "more_itertools", ["tests"]),
    "click": ("8.2.1", "src/click", ["tests", "-k", "not pager"]),
}
MUTMUT = "mutmut==3.10.0"
VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def timed(command: list[object], folder: Path, check: bool = True, **variables: str) -> tuple[float, str]:
    started = perf_counter()
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=VARIABLES | variables, capture_output=True, text=True
    )
    if check and done.returncode:
        sys.exit(f"{command[:4]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return perf_counter() - started, done.stdout


def fresh_pytest(release: Path, pytest: list[object]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        tree = shutil.copytree(release, Path(scratch, "tree"))
        _, *warm = [timed(pytest, tree, PYTHONPATH="src")[0] for _ in range(4)]
    return median(warm)


def lab(release: Path, pytest: list[object], count: int) -> tuple[float, float, int]:
    """The seconds of set-up, the seconds for the mutants, and how many of them some test runs."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "redfirst", "lab", "faults", release, "--json", "--workers=1", "--check=0"]
        command += ["--work=work", f"--max-faults={count}"]
        set_up, _ = timed([*command, "--operators=none", "--", *pytest], Path(scratch))
        seconds, output = timed([*command, "--", *pytest], Path(scratch))
    figures = json.loads(output)
    return set_up, seconds, figures["detected"] + figures["survived"]


def mutmut(release: Path, python: Path, package: str, arguments: list[str], count: int) -> tuple[float, float, int]:
    tree = release.parent.parent / f"mutmut-{release.name}"
    run = [python.with_name("mutmut"), "run", "--max-children=1"]
    if not list(tree.glob("mutants/**/*.meta")):
        subprocess.run([python, "-m", "pip", "install", "--quiet", MUTMUT], check=True)
        shutil.copytree(release, tree, dirs_exist_ok=True)
        settings = f"source_paths = {[package]}\npytest_add_cli_args_test_selection = {arguments}\n"
        with (tree / "pyproject.toml").open("a") as file:
            file.write(f"\n[tool.mutmut]\n{settings}")
        # A name that matches nothing makes it write its mutants and its coverage, and stop.
        (tree / "seconds").write_text(str(timed([*run, "nothing"], tree, check=False)[0]))
    results = {
        file: json.loads(file.read_text())["exit_code_by_key"] for file in sorted(tree.glob("mutants/**/*.meta"))
    }
    chosen = random.Random(0).sample([name for names in results.values() for name in names], count)
    whole, output = timed([*run, *chosen], tree)
    seconds = count / float(re.findall(r"([\d.]+) mutations/second", output)[-1])
    codes = {name: code for file in results for name, code in json.loads(file.read_text())["exit_code_by_key"].items()}
    no_tests = 33
    return (
        float((tree / "seconds").read_text()) + whole - seconds,
        seconds,
        sum(codes[name] != no_tests for name in chosen),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--project", choices=PROJECTS, default="more-itertools")
    parser.add_argument("--mutants", type=int, default=150)
    args = parser.parse_args()
    version, package, arguments = PROJECTS[args.project]
    (releases := args.work.resolve() / "releases").mkdir(parents=True, exist_ok=True)
    release, python = sdist(args.project, version, releases), interpreter(releases.parent)
    pytest = [python, "-m", "pytest", "-q", *arguments]
    fresh = fresh_pytest(release, pytest)
    print(
        f"| {args.project} {version} | Mutants that tests run | Set-up (s) | Mutants per second | Times a fresh run |"
    )
    print("|---|---:|---:|---:|---:|")
    print(f"| A fresh full pytest run | | | {1 / fresh:.2f} | 1.0 |")
    for name, (set_up, seconds, count) in {
        "`redfirst lab faults`, whole matrix": lab(release, pytest, args.mutants),
        f"{MUTMUT.replace('==', ' ')}, first failure": mutmut(release, python, package, arguments, args.mutants),
    }.items():
        print(f"| {name} | {count} | {set_up:.1f} | {count / seconds:.2f} | {count / seconds * fresh:.1f} |")


if __name__ == "__main__":
    main()
