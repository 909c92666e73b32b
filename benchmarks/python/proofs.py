"""How many causes `redfirst prove` proves, whether each patch mends its tests, and what a proof costs.

`functions` are the real regressions among harmless edits, `pairs` are two of them at once, and `dependencies` are edits
to constants, data files and overrides. `commits` needs the `--clones` that commits.py describes.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import commits
import harness
import regressions
import subjects
from project import NAMES, Project

from redfirst.errors import Unusable
from redfirst.lab.faults.pytest_bench import environment
from redfirst.lab.history.checkout import Checkout, SuiteSetup

KINDS = ("functions", "pairs", "dependencies", "commits")


class Case(NamedTuple):
    """A tree in which `pytest --redfirst` has just run."""

    name: str
    tree: Path
    python: str
    variables: dict
    options: list
    """What pytest needs beside the names of tests."""
    guilty: set | None = None

    def timed(self, *arguments):
        """A Python command's result, its seconds, and its processor seconds with those of its children."""
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        done = subprocess.run([self.python, "-m", *arguments], cwd=self.tree, env=self.variables, capture_output=True)
        wall, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        return done, wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def by_hand(self, *tests):
        return self.timed("pytest", *self.options, *tests)


def pairs(project):
    every = project.spec["cases"]
    half = len(every) // 2
    for first, second in zip(every[:half], every[half:], strict=False):
        guilty = {"{file}::{function}".format(**case["guilty"]) for case in (first, second)}
        if len(guilty) == 2:
            project.restore()
            subjects.apply_case(project.spec, first, project.cache, project.tree, noisy=True)
            subjects.apply_case(project.spec, second, project.cache, project.tree)
            yield f"{first['id']} and {second['id']}", guilty


def seeded(project, kind):
    project.record("redfirst")
    variables = harness.variables(project.tree, project.spec["pythonpath"])
    singles = ((name, {guilty}) for name, guilty in regressions.cases(project, kind))
    for name, guilty in pairs(project) if kind == "pairs" else singles:
        project.run("redfirst")
        yield Case(name, project.tree, project.python, variables, harness.only(), guilty)


def committed(clone, chosen):
    options = ["-pno:pytest-testmon", *(word for word in clone.command if word.startswith("--ds"))]
    setup = SuiteSetup([*clone.command, *options, "--tb=line", "--redfirst"], import_path=[commits.SOURCE])
    for cases in clone.groups(chosen):
        with Checkout(clone.repository, cases[0].tests, setup) as checkout:
            log = checkout.root.with_name("pytest.log")
            checkout.pytest(log, write_bytecode=True)
            checkout.save()
            variables = environment(checkout.root, setup.import_path)
            for case in cases:
                checkout.restore()
                checkout.move_source(case.source)
                with suppress(Unusable):  # Tests that do not load are a failure to prove like any other.
                    checkout.pytest(log, write_bytecode=True)
                name = f"{clone.name} {case.tests[:10]} {case.source[:10]}"
                yield Case(name, checkout.root, clone.python, variables, options)


def mends(case, proof):
    """Whether plain pytest passes every test that the proof claims, once `patch` has applied its diff."""

    def patch(*options):
        diff = proof["patch"].encode(errors="surrogateescape")
        subprocess.run(["patch", "-sp1", *options], cwd=case.tree, input=diff, check=True)
        for unit in proof["edits"]:
            if (file := case.tree / unit.partition("::")[0]).is_file():
                subjects.write(file, file.read_bytes())

    patch()
    # A file that did not load may hold tests that fail for other reasons, so it is only loaded.
    tests = [name for name in proof["mended"] if "::" in name]
    done = case.by_hand(*tests or ["--collect-only", *proof["mended"]])[0]
    patch("--reverse")
    return done.returncode == 0


def measure(case, seconds):
    causes = json.loads(case.timed("redfirst", "triage", "--json")[0].stdout)["causes"]
    if not any(cause["new"] and cause["basis"] != "order" for cause in causes):
        return None
    done, wall, cpu = case.timed("redfirst", "prove", "--json", f"--prove-time={seconds}")
    ours = {cause["read_first"] for cause in causes if cause["basis"] == "order"}
    proofs = [proof for proof in json.loads(done.stdout)["proofs"] if proof["test"] not in ours]
    proven = [proof for proof in proofs if proof["verdict"] == "proven"]
    by_hand = [case.by_hand(proof["test"]) for proof in proofs]
    row = {
        "causes": len(proofs),
        "proven": len(proven),
        "false": sum(not mends(case, proof) for proof in {proof["patch"]: proof for proof in proven}.values()),
        "exact": {edit for proof in proven for edit in proof["edits"]} == case.guilty,
        "trials": statistics.mean(proof["trials"] for proof in proofs),
        "wall": wall / sum(each[1] for each in by_hand),
        "cpu": cpu / sum(each[2] for each in by_hand),
    }
    told = [proof["edits"] if proof in proven else f"{proof['test']}: {proof['note']}" for proof in proofs]
    figures = {key: round(value, 1) for key, value in row.items()}
    print(case.name, figures, "" if row["exact"] else told, file=sys.stderr, flush=True)
    return row


def cases(kind, args):
    for name in args.only:
        if kind == "commits" and name in commits.PROJECTS:
            yield from committed(commits.Clone(args.clones.resolve(), name), args.groups)
        elif kind != "commits" and name in NAMES:
            yield from seeded(Project(name, args.work), kind)


def main():
    parser = harness.parser(__doc__)
    names = list(dict.fromkeys([*NAMES, *commits.PROJECTS]))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS[:-1]))
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--clones", type=Path, metavar="DIR")
    commits.add_groups_option(parser)
    parser.add_argument("--prove-time", default="60", help="allow more on a busy machine (default: 60)")
    args = parser.parse_args()
    if "commits" in args.kinds and not args.clones:
        parser.error("commits need --clones")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    table = []
    for kind in args.kinds:
        if rows := list(filter(None, (measure(case, args.prove_time) for case in cases(kind, args)))):
            *sums, exact = (sum(row[key] for row in rows) for key in ("causes", "proven", "false", "exact"))
            medians = (f"{statistics.median(row[key] for row in rows):.1f}" for key in ("trials", "wall", "cpu"))
            table.append([kind, len(rows), *sums, "" if kind == "commits" else exact, *medians])
    counts = ["Cases", "Causes", "Proven", "False proofs", "Cases with just the guilty edits"]
    harness.print_table(["", *counts, "Median trials", "Times the test by hand", "In processor time"], table)


if __name__ == "__main__":
    main()
