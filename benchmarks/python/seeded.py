"""Seeds edits of every kind of statement in real projects, half outside bodies, and compares with plain pytest."""

import random
import shutil
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from typing import NamedTuple

import selecting
import statements
from harness import print_table
from selecting import AFFECTED, PLAIN, PROJECTS, RAN_TO_THE_END, Checkout, Outcomes, share

# Fewer where the suite is slow, since plain pytest runs once for each.
COUNTS = {"click": 210, "flask": 210, "rich": 60, "linkding": 12, "loguru": 8}
NOT_THE_PRODUCT = ("test", "migrations", "_unicode_data", "_win")


class Seeded(NamedTuple):
    kind: str
    is_in_body: bool
    path: str
    line: int
    text: str


class Row(NamedTuple):
    is_in_body: bool
    selected: float | None
    """None if the edit keeps the suite from loading."""
    failures: int
    missed: int
    rules: Counter


def choose(checkout, count=None):
    """The kinds take turns, inside bodies and outside them alike."""
    paths = checkout.git("ls-files", f"{checkout.subject.source}/*.py").split()
    texts = {path: (checkout.root / path).read_text() for path in paths if not any(w in path for w in NOT_THE_PRODUCT)}
    by_kind, rng, chosen = {False: {}, True: {}}, random.Random(checkout.name), []
    for site in (site for path, text in texts.items() for site in statements.sites(path, text)):
        by_kind[site.is_in_body].setdefault(site.kind, []).append(site)
    turns = {side: cycle(rng.sample(sorted(kinds), len(kinds))) for side, kinds in by_kind.items()}
    while len(chosen) < (count or COUNTS[checkout.name]):
        side = len(chosen) % 2 == 0
        site = rng.choice(by_kind[side][next(turns[side])])
        edit = Seeded(site.kind, side, site.path, site.node.lineno, statements.applied(site, texts[site.path]))
        if edit not in chosen and compiles(edit.text):
            chosen.append(edit)
    return chosen


def compiles(text):
    try:
        return bool(compile(text, "edited", "exec"))
    except SyntaxError:
        return False


@contextmanager
def edited(checkout, edit):
    def write(text):
        file.write_text(text)
        for stale in file.parent.glob(f"__pycache__/{file.stem}.*"):
            stale.unlink()

    file = checkout.root / edit.path
    original = file.read_text()
    write(edit.text)
    try:
        yield
    finally:
        write(original)


def plain_runs(checkout):
    checkout.start_at(checkout.subject.head)
    edits = [Seeded(*row) for row in checkout.kept("edits", lambda: choose(checkout))]
    clean = Outcomes(*checkout.kept("clean", lambda: checkout.pytest(PLAIN)))

    def plain(edit):
        with edited(checkout, edit):
            run = checkout.pytest([*PLAIN, "--tb=no"], limit=30 + 5 * sum(clean.seconds.values()))
        return run._replace(seconds={}, failed=sorted(set(run.failed).difference(clean.failed)))

    runs = [Outcomes(*checkout.kept(f"edit-{n}", lambda edit=edit: plain(edit))) for n, edit in enumerate(edits)]
    return clean, list(zip(edits, runs, strict=True))


def measure(clones, name, args):
    checkout = Checkout(clones, name, "seeded")
    clean, cases = plain_runs(checkout)
    if args.prepare:
        return []
    checkout.start_at(checkout.subject.head)
    checkout.pytest(AFFECTED)
    store = next(checkout.root.rglob("store.db"))
    saved, rows = shutil.copy(store, checkout.root.with_name("recorded.db")), []
    for number, (edit, truth) in list(enumerate(cases))[slice(*args.edits)]:
        if truth.status is None:
            continue  # Plain pytest hung, so there is nothing to compare with.
        with edited(checkout, edit):
            rows.append(row := judged(checkout, edit, truth, clean, lambda: shutil.copy(saved, store)))
        selected = "loads not" if row.selected is None else f"{row.selected:8.1f}%"
        print(
            f"{name} {number:3} {selected} missed {row.missed} of {row.failures:<4} {edit.kind} "
            f"{edit.path}:{edit.line}  {selecting.rules_text([row.rules])}",
            flush=True,
        )
    return rows


def judged(checkout, edit, truth, clean, restore):
    """The preview is enough where it holds every failure. A run may add tests to it, so otherwise a run decides."""
    restore()
    if truth.status not in RAN_TO_THE_END:
        return Row(edit.is_in_body, None, 1, int(checkout.pytest(AFFECTED).status in (0, 5)), Counter())
    preview = checkout.redfirst("order", "--affected", f"--store={next(checkout.root.rglob('store.db'))}")
    tests = set(preview["order"]) | (set(truth.failed) - clean.seconds.keys())  # A new test always runs.
    if not tests.issuperset(truth.failed):
        tests = checkout.pytest(AFFECTED).seconds.keys()
    selected, missed = share(tests, clean.seconds), len(set(truth.failed) - tests)
    return Row(edit.is_in_body, selected, len(truth.failed), missed, selecting.by_rule(preview["because"], selected))


def cells(rows):
    found = [len(rows), sum(bool(row.failures) for row in rows)]
    found.append(f"{sum(row.missed for row in rows)} of {sum(row.failures for row in rows)}")
    for side in (True, False):
        loading = [row for row in rows if row.is_in_body == side and row.selected is not None]
        shares = [row.selected for row in loading] or [0]
        found.append(f"{statistics.mean(shares):.1f}% ({statistics.median(shares):.1f}%)")
    return [*found, selecting.rules_text([row.rules for row in rows if row.selected is not None])]


def main():
    parser = selecting.parser(__doc__)
    parser.add_argument("--edits", type=int, nargs=2, default=(0, None), metavar="N", help="a slice of each list")
    args = parser.parse_args()
    args.only = [name for name in args.only if name in COUNTS]
    with ThreadPoolExecutor(args.jobs) as pool:
        found = dict(zip(args.only, pool.map(lambda name: measure(args.clones, name, args), args.only), strict=True))
    groups = {"Held out": [name for name in found if PROJECTS[name].is_held_out], "All": list(found)}
    found |= {group: [row for name in names for row in found[name]] for group, names in groups.items()}
    header = ["", "Edits", "Red", "Missed", "In bodies: mean (median)", "Outside", "Points by rule"]
    print_table(header, [[name, *cells(rows)] for name, rows in found.items() if rows])


if __name__ == "__main__":
    main()
