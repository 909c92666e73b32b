"""Replays a project's own commits in turn, and measures what --affected runs.

For commons-codec the commits are those of EngineeringSoftware/FineRTS, which must be among the clones as FineRTS.
"""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from checkouts import PROJECTS, Checkout, options
from subjects import table

from redfirst.engine.workspace import read_state

COMMITS = 20


def commits_of(checkout: Checkout, clones: Path) -> list[str]:
    if checkout.name != "commons-codec":
        return checkout.git(
            "rev-list", "--first-parent", "--reverse", f"-{COMMITS + 1}", checkout.project.commit
        ).split()
    listed = "HEAD:shas_with_java_files_change/apache_commons-codec.json"
    return json.loads(subprocess.check_output(["git", "show", listed], cwd=clones / "FineRTS"))


def replayed(checkout: Checkout, commits: list[str], keeps_pom: bool) -> list[object]:
    shutil.rmtree(checkout.root / ".redfirst", ignore_errors=True)
    cases: Counter[str] = Counter()
    shares, rules, unbuilt, is_first = [], Counter[str](), 0, True
    ran = listed = 0
    for commit in commits:
        checkout.git("checkout", "-qf", commit)
        if keeps_pom:
            checkout.git("checkout", "-q", commits[-1], "--", "pom.xml")
        for folder in ("classes", "test-classes", "surefire-reports"):  # Maven leaves the products of deleted files.
            shutil.rmtree(checkout.module / "target" / folder, ignore_errors=True)
        checkout.run("--affected")
        state = read_state(checkout.root / ".redfirst/store.db")
        last = state.last_run
        if not last or last.ending:
            unbuilt += 1
            print(f"{commit[:8]} does not build", flush=True)
            continue
        now = Counter(name for name, _ in checkout.reported() if name in last.outcomes)
        cases = Counter({name: now[name] or cases[name] or 1 for name in state.records})
        seconds = {name: test.duration or 0.0 for name, test in state.records.items()}
        # A class's set-up and a Spring context are paid once if any of their tests runs.
        scopes = {s: state.setup_seconds.get(s, 0.0) for test in state.records.values() for s in test.placement.scopes}
        entered = {scope for name in last.outcomes for scope in state.records[name].placement.scopes}
        share = (sum(map(seconds.get, last.outcomes)) + sum(map(scopes.get, entered))) / sum(
            [*seconds.values(), *scopes.values()]
        )
        largest = [f"{each.tests} {each.rule} {each.edit}" for each in last.because[:3]]
        print(f"{commit[:8]} {sum(map(cases.get, last.outcomes))} cases, {share:.0%}: {largest}", flush=True)
        if not is_first:
            shares.append(share)
            ran, listed = ran + sum(map(cases.get, last.outcomes)), listed + cases.total()
            for each in last.because:
                rules[each.rule] += each.tests
        is_first = False
    by_rule = ", ".join(f"{rule} {count / rules.total():.0%}" for rule, count in rules.most_common(4))
    whole = sum(share > 0.99 for share in shares)
    return [len(shares), unbuilt, f"{ran / listed:.1%}", f"{sum(shares) / len(shares):.1%}", whole, by_rule]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--one-pom", action="store_true", help="build every commit with the last one's pom")
    args = parser.parse_args()
    rows = []
    for name in (name for name in PROJECTS if args.only in name):
        checkout = Checkout(name, args.clones, args.work / f"{name}{'-one-pom' * args.one_pom}")
        rows.append([name, *replayed(checkout, commits_of(checkout, args.clones), args.one_pom)])
    table(["", "Commits", "Did not build", "Test cases run", "Time selected", "Ran all", "Tests by rule"], rows)


if __name__ == "__main__":
    main()
