"""Time to the first failure, and triage, on real regressions and on edits beyond function calls."""

import statistics
import sys

import dependencies
import harness
import recorded
import subjects
from project import NAMES, TOOLS, Project


def cases(project, kind):
    """Yield each case's name and guilty unit, while the tree holds that case."""
    if kind == "functions":
        for case in project.spec["cases"]:
            project.restore()
            subjects.apply_case(project.spec, case, project.cache, project.tree, noisy=True)
            yield case["id"], "{file}::{function}".format(**case["guilty"])
    else:
        for case in dependencies.load(project.spec["project"]):
            project.restore()
            dependencies.apply(case, project.tree)
            yield f"{case['kind']} {case['unit']}", case["unit"]


def measure(project, kind, tool):
    project.record(tool)
    for name, guilty in cases(project, kind):
        is_triaged = tool == "redfirst"
        run = project.run(tool, *([] if is_triaged else ["-x"]))
        row = {"project": project.spec["project"], "share": harness.time_share(run, project.clean)}
        if is_triaged:
            recorded.keep(kind, run.failing(), {test: [guilty] for test in run.failing()}, project.clean)
            causes = project.causes()
            row["guilty first"] = bool(causes) and causes[0]["suspects"][:1] == [guilty]
            row["one cause"] = len(causes) == 1 if len(run.failing()) > 1 else None
        print(tool, name, row, file=sys.stderr, flush=True)
        yield row


def count(rows, key):
    known = [row[key] for row in rows if row.get(key) is not None]
    return f"{sum(known)} of {len(known)}" if known else ""


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument(
        "--kinds", nargs="+", choices=("functions", "dependencies"), default=["functions", "dependencies"]
    )
    args = parser.parse_args()
    projects = [Project(name, args.work) for name in NAMES]
    for kind in args.kinds:
        table = []
        for tool in args.tools:
            rows = [row for project in projects for row in measure(project, kind, tool)]
            groups = [rows, *([row for row in rows if row["project"] == name] for name in NAMES)]
            means = [f"{statistics.mean(row['share'] for row in group):.1f}%" for group in groups]
            table.append([tool, *means, count(rows, "guilty first"), count(rows, "one cause")])
        harness.print_table([f"{len(rows)} cases: {kind}", "Mean", *NAMES, "Guilty first", "One cause"], table)


if __name__ == "__main__":
    main()
