"""Replays a project's own commits, whole and in turn, under `--affected`, pytest-testmon and plain pytest."""

import shutil
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import selecting
from harness import print_table
from selecting import AFFECTED, PLAIN, PROJECTS, RAN_TO_THE_END, TESTMON, Checkout, Outcomes, share


class Row(NamedTuple):
    ours: float
    testmon: float
    failures: int
    missed: int
    missed_by_testmon: int
    is_everything: bool
    rules: Counter


def history(checkout):
    subject = checkout.subject
    return checkout.git("rev-list", "--reverse", "--first-parent", f"-{subject.commits + 1}", subject.head).split()


def in_turn(checkout, commits, tool):
    """The store that each commit meets is kept beside the checkout, so that its selection can be looked into."""
    checkout.start_at(commits[0])
    for commit in commits:
        checkout.git("checkout", "-qf", commit)
        for store in checkout.root.glob(".redfirst/store.db"):
            shutil.copy(store, checkout.root.with_name(f"before-{commit[:8]}.db"))
        yield checkout.pytest(tool)


def plain_runs(checkout, commits, every):
    """By commit, for the first, the last and some between."""
    runs = {}
    checkout.start_at(commits[0])
    for commit in dict.fromkeys([*commits[::every], commits[-1]]):
        checkout.git("checkout", "-qf", commit)
        runs[commit] = Outcomes(*checkout.kept(f"plain-{commit[:12]}", lambda: checkout.pytest(PLAIN)))
    return runs


def measure(clones, name, args):
    peer = Checkout(clones, name, "peer")
    commits = history(peer)
    plain = plain_runs(peer, commits, args.every)
    testmon = [Outcomes(*run) for run in peer.kept("testmon", lambda: list(in_turn(peer, commits, TESTMON)))]
    if args.prepare:
        return []
    checkout, rows, failing = Checkout(clones, name, "commits"), [], set(plain[commits[0]].failed)
    reported = set(), set()
    for place, (commit, ours) in enumerate(zip(commits, in_turn(checkout, commits, AFFECTED), strict=True)):
        truth, theirs = next(plain[later] for later in commits[place:] if later in plain), testmon[place]
        for tests, run in zip(reported, (ours, theirs), strict=True):
            tests.update(run.seconds)
        # The one environment cannot serve a commit from before a change of dependencies, and a run may hang.
        if place and {truth.status, theirs.status, testmon[place - 1].status} <= set(RAN_TO_THE_END):
            new = set(truth.failed) - failing if commit in plain else set()
            selected, because = share(ours.seconds, truth.seconds), checkout.redfirst("triage")["affected"]["because"]
            missed, rules = [len(new - tests) for tests in reported], selecting.by_rule(because, selected)
            rows.append(Row(selected, share(theirs.seconds, truth.seconds), len(new), *missed, selected > 99, rules))
            widest = max(because, key=lambda reason: reason["seconds"], default={"rule": "", "edit": ""})
            print(
                f"{name} {commit[:8]} {selected:5.1f}% testmon {rows[-1].testmon:5.1f}% "
                f"missed {missed[0]} of {len(new)}  {widest['rule']} {widest['edit']}",
                flush=True,
            )
        if commit in plain:
            failing, reported = set(truth.failed), (set(), set())
    return rows


def cells(rows):
    return [
        len(rows),
        f"{statistics.mean(row.ours for row in rows):.1f}%",
        f"{statistics.mean(row.testmon for row in rows):.1f}%",
        sum(row.is_everything for row in rows),
        f"{sum(row.missed for row in rows)} of {sum(row.failures for row in rows)}",
        sum(row.missed_by_testmon for row in rows),
        selecting.rules_text([row.rules for row in rows]),
    ]


def main():
    parser = selecting.parser(__doc__)
    told = "run plain pytest on every Nth commit alone; a failure that comes and goes between two is then not seen"
    parser.add_argument("--every", type=int, default=1, metavar="N", help=told)
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        results = pool.map(lambda name: measure(args.clones, name, args), args.only)
        found = dict(zip(args.only, results, strict=True))
    groups = {
        "Libraries": [name for name in found if not PROJECTS[name].is_application],
        "Applications": [name for name in found if PROJECTS[name].is_application],
        "Held out": [name for name in found if PROJECTS[name].is_held_out],
    }
    found |= {group: [row for name in names for row in found[name]] for group, names in groups.items()}
    header = ["", "Commits", "Selected", "testmon", "Ran all", "Missed", "testmon missed", "Points by rule"]
    print_table(header, [[name, *cells(rows)] for name, rows in found.items() if rows])


if __name__ == "__main__":
    main()
