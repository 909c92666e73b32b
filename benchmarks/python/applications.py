"""Order, reach and triage on real Django, Flask and FastAPI applications, after edits outside function bodies."""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import harness
import recorded
from application import NAMES, Application, load

REDFIRST = [*harness.only("redfirst"), "--redfirst", "--redfirst-order-check=0"]
TESTMON = [*harness.only("testmon"), "--testmon"]
SPLITS = ("tuning", "held-out")
SELECTORS = ("redfirst", "pytest-testmon")


class Reach(NamedTuple):
    """The tests that a tool says a change can reach."""

    tests: int
    share: float
    missed: int


class Row(NamedTuple):
    application: str
    split: str
    failing: int
    share: float
    untreated: float
    is_guilty_first: bool
    is_called_flaky: bool
    pending: Reach
    selected: dict


def split(case):
    return "held-out" if case.get("held_out") else "tuning"


def share(tests, clean):
    return 100 * sum(clean.get(name, 0) for name in tests) / sum(clean.values())


def reach(tests, failing, clean):
    return Reach(len(tests), share(tests, clean), len(set(failing) - set(tests)))


def untreated_share(failing, clean):
    names = list(clean)
    return share(names[: min(map(names.index, failing)) + 1], clean)


def selections(app):
    """What each tool would run, asked without running a test."""
    ours = app.redfirst("order", "--affected", "--json")["order"]
    harness.copy_state(app.folder / "testmon", app.tree)
    listed = app.pytest([*TESTMON, "--collect-only"]).output.splitlines()
    return dict(zip(SELECTORS, (ours, [line for line in listed if line in app.clean]), strict=True))


def measure(app, case, with_selection):
    with app.edited(case):
        harness.copy_state(app.folder / "redfirst", app.tree)
        selected = selections(app) if with_selection else {}
        harness.copy_state(app.folder / "redfirst", app.tree)
        pending = [test["name"] for test in app.redfirst("tests", "--pending", "--json")["tests"]]
        run = app.pytest(REDFIRST)
        failing = run.failing()
        if not failing or run.tests.keys() != app.clean.keys():
            raise harness.BrokenRunError(f"{case['id']} must run every test and fail one:\n{run.output[-3000:]}")
        recorded.keep("applications", failing, {test: [case["guilty"]] for test in failing}, app.clean)
        causes = app.redfirst("triage", "--json")["causes"]
    suspect = causes[0]["suspects"][0] if causes and causes[0]["suspects"] else "none"
    row = Row(
        application=app.name,
        split=split(case),
        failing=len(failing),
        share=harness.time_share(run, app.clean),
        untreated=untreated_share(failing, app.clean),
        is_guilty_first=suspect.partition("::")[0] == case["guilty"],
        is_called_flaky=any(cause["possibly_order_dependent"] or cause["basis"] == "order" for cause in causes),
        pending=reach(pending, failing, app.clean),
        selected={tool: reach(tests, failing, app.clean) for tool, tests in selected.items()},
    )
    sys.stdout.write(describe(case, row, suspect) + "\n")
    sys.stdout.flush()
    return row


def describe(case, row, suspect):
    verdict = ("right" if row.is_guilty_first else "WRONG") + (", FLAKY" if row.is_called_flaky else "")
    selected = "".join(f"{tool} {its.share:.0f}% missed {its.missed}  " for tool, its in row.selected.items())
    return (
        f"{case['id']:34} {case['kind']:15} {row.share:5.1f}%  failing {row.failing:3}  pending {row.pending.tests:3}"
        f"  not pending {row.pending.missed:3}  {selected}{verdict}: {suspect}"
    )


def measure_all(name, cases, args):
    app = Application(name, args.work)
    app.record("redfirst", REDFIRST)
    if args.selection:
        app.record("testmon", TESTMON)
    return [measure(app, case, args.selection) for case in cases]


def mean(shares):
    return f"{statistics.mean(shares):.1f}%"


def summary(rows):
    return [
        len(rows),
        mean(row.share for row in rows),
        mean(row.untreated for row in rows),
        sum(row.is_guilty_first for row in rows),
        sum(row.is_called_flaky for row in rows),
        f"{sum(row.pending.missed for row in rows)} of {sum(row.failing for row in rows)}",
        mean(row.pending.share for row in rows),
    ]


def selection_summary(rows):
    cells = [sum(row.failing for row in rows)]
    for tool in SELECTORS:
        cells += [mean(row.selected[tool].share for row in rows), sum(row.selected[tool].missed for row in rows)]
    return cells


def print_tables(rows, with_selection):
    groups = {name: [row for row in rows if name in (row.application, row.split)] for name in (*NAMES, *SPLITS)}
    groups = {name: group for name, group in {**groups, "all": rows}.items() if group}
    header = ["Cases", "Time share", "Untreated", "Guilty first", "Called flaky", "Failing, not pending", "Pending"]
    print()
    harness.print_table(["", *header], [[name, *summary(group)] for name, group in groups.items()])
    if with_selection:
        header = ["Failing", *(f"{tool} {column}" for tool in SELECTORS for column in ("runs", "misses"))]
        harness.print_table(["", *header], [[name, *selection_summary(group)] for name, group in groups.items()])


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=list(NAMES), metavar="APP", help=", ".join(NAMES))
    parser.add_argument("--case", nargs="+", default=[], metavar="ID", help="only these cases")
    parser.add_argument("--split", choices=(*SPLITS, "all"), default="all")
    parser.add_argument("--jobs", type=int, default=1, help="how many applications run at once")
    parser.add_argument("--selection", action="store_true", help="compare --affected with pytest-testmon")
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be 1 or more")
    offered = {name: [case for case in load(name)["cases"] if args.split in (split(case), "all")] for name in args.only}
    if unknown := set(args.case) - {case["id"] for cases in offered.values() for case in cases}:
        parser.error(f"no such case in these applications and this split: {', '.join(sorted(unknown))}")
    chosen = {name: [case for case in offered[name] if not args.case or case["id"] in args.case] for name in offered}
    with ThreadPoolExecutor(args.jobs) as pool:
        jobs = [pool.submit(measure_all, name, cases, args) for name, cases in chosen.items() if cases]
    print_tables([row for job in jobs for row in job.result()], args.selection)


if __name__ == "__main__":
    main()
