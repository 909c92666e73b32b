"""A replayed sequence on one store: each fault comes, is fixed, and comes back, beside a flaky test."""

import os
import random
import statistics

import harness
import recorded
import subjects
from project import TOOLS, Project

FLAKY = "tests/test_flaky.py::test_flaky"
FLAKY_SOURCE = (
    "import os\nimport sqlparse\n\ndef test_flaky():\n    assert sqlparse.parse('a') and not os.environ['FLAKE']\n"
)
FLAKE_RATE = 0.3


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--cases", type=int, default=20)
    args = parser.parse_args()
    project = Project("sqlparse", args.work)
    (project.tree / FLAKY.partition("::")[0]).write_text(FLAKY_SOURCE)
    rng, flakes, places = random.Random(0), [], []

    def step(case):
        project.restore()
        if case:
            subjects.apply_case(project.spec, case, project.cache, project.tree, noisy=True)
        flakes.append(bool(flakes) and rng.random() < FLAKE_RATE)
        os.environ["FLAKE"] = "1" if flakes[-1] else ""
        run = project.pytest(TOOLS["redfirst"])
        places.append(list(run.tests).index(FLAKY) + 1)
        del run.tests[FLAKY]
        if case:
            recorded.keep("history", run.failing(), {}, project.clean)
        return harness.time_share(run, project.clean)

    step(None)
    first, again = [], []
    for case in project.spec["cases"][: args.cases]:
        first.append(step(case))
        step(None)
        again.append(step(case))
        step(None)
    shares = [f"{statistics.mean(found):.1f}%" for found in (first, again)]
    harness.print_table([f"{len(first)} faults", "First time", "Coming back"], [["Mean time share", *shares]])
    print(f"The flaky test failed in {sum(flakes)} of {len(flakes)} runs.")
    for outcome, failed in (("failure", True), ("pass", False)):
        after = [place for place, flaked in zip(places[1:], flakes, strict=False) if flaked == failed]
        print(
            f"After a {outcome}, its median place was {statistics.median(after)}; it was first {after.count(1)} times."
        )


if __name__ == "__main__":
    main()
