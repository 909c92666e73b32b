"""How many causes `redfirst prove` proves, whether each patch mends its tests, and what a proof costs."""

import json
import resource
import statistics
import subprocess
import sys
import time

import harness
import regressions
import subjects
from project import NAMES, TOOLS, Project

KINDS = ("functions", "pairs", "dependencies")


def cases(project, kind):
    """Yield each case's name and guilty units, while the tree holds that case."""
    if kind != "pairs":
        yield from ((name, {guilty}) for name, guilty in regressions.cases(project, kind))
        return
    every = project.spec["cases"]
    for first, second in zip(every, every[len(every) // 2 :][: len(every) // 2], strict=False):
        guilty = {"{file}::{function}".format(**case["guilty"]) for case in (first, second)}
        if len(guilty) == 2:
            project.restore()
            subjects.apply_case(project.spec, first, project.cache, project.tree, noisy=True)
            subjects.apply_case(project.spec, second, project.cache, project.tree)
            yield f"{first['id']} and {second['id']}", guilty


def timed(project, *arguments):
    """The output of a Python command, its seconds, and its processor seconds with those of its children."""
    variables = harness.variables(project.tree, project.spec["pythonpath"])
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done = subprocess.run([project.python, "-m", *arguments], cwd=project.tree, env=variables, stdout=subprocess.PIPE)
    wall, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def mends(project, proof):
    """Whether plain pytest passes every test that the proof claims, once `patch` has applied its diff."""

    def patch(*options):
        diff = proof["patch"].encode(errors="surrogateescape")
        subprocess.run(["patch", "-sp1", *options], cwd=project.tree, input=diff, check=True)
        for unit in proof["edits"]:
            if (file := project.tree / unit.partition("::")[0]).is_file():
                subjects.write(file, file.read_bytes())

    patch()
    run = harness.pytest(project.python, project.tree, [*harness.only(), *proof["mended"]], project.spec["pythonpath"])
    patch("--reverse")
    return run.status == 0 and bool(run.tests)


def measure(project, kind):
    project.record("redfirst")
    plain = ["pytest", *TOOLS["untreated"]]
    for name, guilty in cases(project, kind):
        project.run("redfirst")
        output, wall, cpu = timed(project, "redfirst", "prove", "--json", "--", project.python, "-m", *plain)
        proofs = json.loads(output)["proofs"]
        proven = [proof for proof in proofs if proof["verdict"] == "proven"]
        by_hand = [timed(project, *plain, proof["test"]) for proof in proofs]
        row = {
            "causes": len(proofs),
            "proven": len(proven),
            "false": sum(not mends(project, proof) for proof in proven),
            "exact": {edit for proof in proven for edit in proof["edits"]} == guilty,
            "trials": statistics.mean(proof["trials"] for proof in proofs),
            "wall": wall / sum(each[1] for each in by_hand),
            "cpu": cpu / sum(each[2] for each in by_hand),
        }
        told = [proof["edits"] or proof["note"] for proof in proofs]
        print(name, row, "" if row["exact"] else told, file=sys.stderr, flush=True)
        yield row


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--projects", nargs="+", choices=NAMES, default=list(NAMES))
    args = parser.parse_args()
    projects = [Project(name, args.work) for name in args.projects]
    table = []
    for kind in args.kinds:
        rows = [row for project in projects for row in measure(project, kind)]
        sums = (sum(row[key] for row in rows) for key in ("causes", "proven", "false", "exact"))
        medians = (f"{statistics.median(row[key] for row in rows):.1f}" for key in ("trials", "wall", "cpu"))
        table.append([kind, len(rows), *sums, *medians])
    counts = ["Cases", "Causes", "Proven", "False proofs", "Cases with just the guilty edits"]
    harness.print_table(["", *counts, "Median trials", "Times the test by hand", "In processor time"], table)


if __name__ == "__main__":
    main()
