"""`redfirst lab history --prove` on the regressions that fail several tests, each made into a commit."""

import json
import subprocess

import harness
import subjects
from project import NAMES, Project

IDENTITY = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]


def replay(project, cases):
    def git(*arguments):
        return subprocess.check_output(["git", *IDENTITY, *arguments], cwd=project.tree, text=True).strip()

    lines = []
    for case in cases:
        subjects.apply_case(project.spec, case, project.cache, project.tree)
        lines.append(f"main {git('stash', 'create')}\n")
        git("checkout", "--", ".")
    (project.folder / "cases.txt").write_text("".join(lines))
    options = ["--prove", f"--cases={project.folder / 'cases.txt'}", f"--work={project.folder}", "--json"]
    pytest = [project.python, "-m", "pytest", *project.spec["pytest_args"], *harness.only("redfirst"), "--tb=line"]
    command = [project.python, "-m", "redfirst", "lab", "history", *options, "--", *pytest]
    variables = harness.variables(project.tree, project.spec["pythonpath"])
    return json.loads(subprocess.check_output(command, cwd=project.tree, env=variables))["totals"]


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=list(NAMES))
    parser.add_argument("--limit", type=int, metavar="N", help="the first N such regressions of each project")
    args = parser.parse_args()
    rows = []
    for name in args.only:
        project = Project(name, args.work.absolute())
        totals = replay(project, [case for case in project.spec["cases"] if len(case["failing"]) > 1][: args.limit])
        held = ["{held} of {cases}".format(**counts) for counts in totals["respected"].values()]
        nearest = "{method:.1f}, {direct:.1f}, {any:.1f} of {causes}".format(**totals["nearest"])
        rows.append([name, totals["red"], *held, nearest])
    harness.print_table(["", "Red", "Order held, method", "Order held, direct", "Nearest: method, direct, any"], rows)


if __name__ == "__main__":
    main()
