"""Time whole redfirst commands on synthetic matrices, against the computation alone of plain baselines.

Usage: python benchmarks/scale/run.py --work FOLDER [--sizes 10000 100000] [--repeat 1]

Prints Markdown. Times are CPU seconds, the least of the repeats. It fails if redfirst and a baseline disagree.
"""

import argparse
import json
import os
import pickle
import random
import subprocess
import sys
import time
from pathlib import Path

import baselines

from redfirst.formats.matrix import read_matrix

CHANGED = 50
FAILING_SHARE = 0.05
TEXTBOOK_SIZES = (1000, 3000)
GREEDY, INDEX = "baseline: lazy greedy", "baseline: inverted index"
# Each command's baseline, and the share of its time that the command must stay under.
TARGETS = {
    "order --order method-addtl": (GREEDY, 1),
    "hierarchy --json": (INDEX, 1),
    "order": (GREEDY, 0.3),
    "order, 50 changed": (GREEDY, 0.3),
    "triage, 5% failing, 50 changed": (GREEDY, 0.3),
}


def matrix_file(work, tests):
    path = work / f"matrix-{tests}.txt"
    if not path.exists():
        with path.with_suffix(".part").open("w") as out:
            subprocess.run(
                [sys.executable, Path(__file__).with_name("generate.py"), str(tests)], stdout=out, check=True
            )
        path.with_suffix(".part").rename(path)
    return path


def scenario(sets):
    """Changed elements and a JUnit report: some changes are faults, added until enough tests run one."""
    rng = random.Random(1)
    wanted = int(len(sets) * FAILING_SHARE)
    faults, failing = [], set()
    while len(failing) < wanted and len(faults) < CHANGED:
        element = rng.choice(list(rng.choice(sets)))
        runners = [test for test, elements in enumerate(sets) if element in elements and test not in failing]
        if wanted / 20 < len(runners) <= wanted / 2:
            faults.append(element)
            failing.update(runners[: wanted - len(failing)])
    changed = set(faults)
    while len(changed) < CHANGED:
        changed.add(rng.choice(list(rng.choice(sets))))
    cases = (
        f'<testcase name="{test}" time="{rng.lognormvariate(-4, 1):.4f}">{"<failure/>" * (test in failing)}</testcase>'
        for test in range(len(sets))
    )
    return ",".join(map(str, sorted(changed))), f"<testsuite>{''.join(cases)}</testsuite>"


def prepare(work, tests):
    """Run in a child, since a process inherits its parent's peak memory."""
    sets = read_matrix(matrix_file(work, tests)).sets
    changed, report = scenario(sets)
    (work / f"changed-{tests}.txt").write_text(changed)
    (work / f"report-{tests}.xml").write_text(report)
    (work / f"sets-{tests}.pickle").write_bytes(pickle.dumps(sets))


def baseline(work, tests, name):
    """Run in a child. Prints the seconds of the computation alone, its result, and the number of pairs."""
    sets = pickle.loads((work / f"sets-{tests}.pickle").read_bytes())
    start = time.process_time()
    result = getattr(baselines, name)(sets)
    print(json.dumps([time.process_time() - start, result, sum(map(len, sets))]))


class Bench:
    def __init__(self, work, tests, repeat):
        self.work, self.tests, self.repeat = work, tests, repeat
        self.store = work / f"store-{tests}.db"
        self.seconds, self.megabytes = {}, {}
        if not (work / f"sets-{tests}.pickle").exists():
            self._child("prepare")

    def baseline(self, label, name):
        runs = [json.loads(self._child(name)) for _ in range(self.repeat)]
        self.seconds[label], result, self.pairs = min(runs)
        return result

    def command(self, label, *words, once=False):
        output = self.work / "output"
        environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")}
        for _ in range(1 if once else self.repeat):
            with output.open("w") as out:
                line = [sys.executable, "-m", "redfirst", *words, "--store", self.store]
                process = subprocess.Popen(line, stdout=out, cwd=self.work, env=environment)
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"redfirst {label} failed")
            self.seconds[label] = min(self.seconds.get(label, float("inf")), usage.ru_utime + usage.ru_stime)
            self.megabytes[label] = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return output

    def _child(self, task):
        line = [sys.executable, __file__, "--work", self.work, "--sizes", str(self.tests), "--child", task]
        return subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout


def measure(bench, textbook):
    work, tests = bench.work, bench.tests
    order, edges = bench.baseline(GREEDY, "lazy_greedy"), bench.baseline(INDEX, "inverted_index")
    if textbook:
        assert bench.baseline("textbook greedy", "textbook_greedy") == order
        assert bench.baseline("pairwise hierarchy", "pairwise") == edges
    bench.store.unlink(missing_ok=True)
    bench.command("import matrix", "import", "matrix", matrix_file(work, tests), once=True)
    ours = bench.command("order --order method-addtl", "order", "--order", "method-addtl", "--ties", "original")
    assert list(map(int, ours.read_text().split())) == order
    ours = bench.command("hierarchy --json", "hierarchy", "--json")
    with ours.open() as head:
        assert f'"edges": {edges},' in head.read(500)
    if textbook:
        return
    changed = (work / f"changed-{tests}.txt").read_text()
    bench.command(
        "import junit, with triage and no change known", "import", "junit", work / f"report-{tests}.xml", once=True
    )
    bench.command("order", "order")
    bench.command("order, 50 changed", "order", "--changed", changed)
    bench.command("triage, 5% failing, 50 changed", "triage", "--changed", changed)
    bench.command("triage, as saved", "triage")
    bench.command("report", "report", work / f"report-{tests}.html", once=True)


def row(*cells):
    print(f"| {' | '.join(cells)} |")


def table(benches):
    first, last = benches[0], benches[-1]
    row("", *(f"{bench.tests:,} tests" for bench in benches), "Growth", "Peak MB", "Share of baseline", "Target")
    row(*["---"] * (len(benches) + 5))
    row("test-element pairs", *(f"{bench.pairs:,}" for bench in benches), f"{last.pairs / first.pairs:.1f}", "", "", "")
    for label, seconds in last.seconds.items():
        verdict = ["", ""]
        if label in TARGETS:
            against, limit = TARGETS[label]
            share = seconds / last.seconds[against]
            verdict = [f"{share:.2f}", f"under {limit}: {'met' if share < limit else 'missed'}"]
        times = (f"{bench.seconds[label]:.2f} s" for bench in benches)
        memory = f"{last.megabytes[label]:.0f}" if label in last.megabytes else ""
        row(label, *times, f"{seconds / first.seconds[label]:.1f}", memory, *verdict)
    sizes = [bench.store.stat().st_size / 1e6 for bench in benches]
    row("store", *(f"{size:.1f} MB" for size in sizes), f"{sizes[-1] / sizes[0]:.1f}", "", "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=lambda text: Path(text).absolute(), required=True, help="keeps the inputs")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if args.child == "prepare":
        prepare(args.work, *args.sizes)
    elif args.child:
        baseline(args.work, *args.sizes, args.child)
    else:
        for sizes, textbook in ((args.sizes, False), (TEXTBOOK_SIZES, True)):
            benches = [Bench(args.work, tests, args.repeat) for tests in sizes]
            for bench in benches:
                measure(bench, textbook)
            if textbook:
                textbook_table(benches)
            else:
                table(benches)


def textbook_table(benches):
    print()
    row("", *(f"{bench.tests:,} tests" for bench in benches))
    row(*["---"] * (len(benches) + 1))
    for label in ("textbook greedy", "order --order method-addtl", "pairwise hierarchy", "hierarchy --json"):
        row(label, *(f"{bench.seconds[label]:.2f} s" for bench in benches))


if __name__ == "__main__":
    main()
