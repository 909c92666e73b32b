"""Why do the orders beat a random one by test class? Score a study's fault runs again, changing one thing at a time.

    python benchmarks/lab/classes.py STUDY.toml:MAX_FAULTS ... -- OPTIONS

The options are those that `redfirst lab prioritization` was given, so that its finished fault runs serve.
"""

import io
import random
import sys
import tempfile
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

from pooled import print_table

from redfirst import cli
from redfirst.core import metrics
from redfirst.core.rank.orders import rank
from redfirst.lab.studies import scoring
from redfirst.lab.studies.statistics import Sample, anova, dunnett

SEEDS, SHUFFLES, DRAWS = 5, 100, 100
FAULTS_IN_THE_PAPER = 2
"""It has 41 faults in 19 pairs."""
LARGEST = "largest first"


class Pair(NamedTuple):
    program: str
    suite: object
    change: object
    faults: list


def pairs_of(argument, options):
    study, _, most = argument.rpartition(":")
    found = []

    def score(suite, change, groups, seconds, granularity, chance):
        if granularity == "class":
            found.append(Pair(Path(study).stem, suite, change, groups[""]))
        return scoring_score(suite, change, groups, seconds, granularity, chance)

    scoring_score = scoring.score
    with tempfile.TemporaryDirectory() as out, patch.object(scoring, "score", score), redirect_stdout(io.StringIO()):
        cli.main(["lab", "prioritization", f"--study={study}", f"--max-faults={most}", f"--out={out}", *options])
    return found


def with_equal_classes(pair):
    """Cut the suite, in its own order, into as many classes of equal size as it has classes."""
    tests, count = pair.suite.tests, len(set(scoring.units_of(pair.suite, "class")))
    cut = [t._replace(placement=t.placement._replace(cls=f"{i * count // len(tests)}")) for i, t in enumerate(tests)]
    return pair._replace(suite=replace(pair.suite, tests=cut))


def scored(pair):
    """For each fault, the number of classes that detect it, and its APFD in each order of the classes."""
    class_of = scoring.units_of(pair.suite, "class")
    orders = {LARGEST: [[number for number, _ in Counter(class_of).most_common()]]}
    for name in ("random", *scoring.HEURISTICS):
        seeds = range(SHUFFLES if name == "random" else SEEDS)
        rankings = (rank(name, pair.suite, pair.change, seed, "random", "class") for seed in seeds)
        orders[name] = [list(dict.fromkeys(class_of[test] for test in ranking.order)) for ranking in rankings]
    faults = [{class_of[test] for test in fault} for fault in pair.faults]
    return [
        (len(fault), {name: mean(metrics.apfd(order, [fault]) for order in own) for name, own in orders.items()})
        for fault in faults
    ]


def winners(chosen):
    """The orders that are significantly better than a random one. `chosen` has a program and faults for each pair."""
    samples = [
        Sample(name, program, mean(apfd[name] for _, apfd in faults))
        for program, faults in chosen
        for name in ("random", *scoring.HEURISTICS)
    ]
    return [c.first for c in dunnett(anova(samples), "random").contrasts if c.significant and c.estimate > 0]


def row(title, chosen):
    chosen = [(program, faults) for program, faults in chosen if faults]

    def apfd(*names):
        return mean(mean(scores[name] for _, scores in faults for name in names) for _, faults in chosen)

    kinds = [[name for name in scoring.HEURISTICS if name.endswith(kind)] for kind in ("total", "addtl")]
    leads = (f"{apfd(*names) - apfd('random'):+.1f}" for names in [[LARGEST], *kinds])
    rng = random.Random(0)
    draws = ([(p, rng.sample(f, min(len(f), FAULTS_IN_THE_PAPER))) for p, f in chosen] for _ in range(DRAWS))
    none = sum(not winners(draw) for draw in draws)
    counts = f"{len(chosen)}; {sum(len(faults) for _, faults in chosen)}"
    return [title, counts, f"{apfd('random'):.1f}", *leads, len(winners(chosen)), f"{none} of {DRAWS}"]


def main():
    cut = sys.argv.index("--") if "--" in sys.argv else sys.exit(__doc__)
    pairs = [pair for study in sys.argv[1:cut] for pair in pairs_of(study, sys.argv[cut + 1 :])]
    rows = []
    for title, own in (("Real classes", pairs), ("Classes of equal size", list(map(with_equal_classes, pairs)))):
        every = [(pair.program, scored(pair)) for pair in own]
        rows.append(row(title, every))
        rows.append(row("  faults that one class detects", [(p, [f for f in fs if f[0] == 1]) for p, fs in every]))
        rows.append(row("  faults that several detect", [(p, [f for f in fs if f[0] > 1]) for p, fs in every]))
    columns = ["Pairs; faults", "Random", "Largest first", "Total", "Additional", "Significant, of six"]
    print_table(["", *columns, f"None significant, with {FAULTS_IN_THE_PAPER} faults a pair"], rows)
    shares = [
        sum(sorted(sizes.values(), reverse=True)[: max(len(sizes) // 5, 1)]) / sizes.total()
        for sizes in (Counter(scoring.units_of(pair.suite, "class")) for pair in pairs)
    ]
    print(f"The largest fifth of the classes holds {min(shares):.0%} to {max(shares):.0%} of the tests.")


if __name__ == "__main__":
    main()
