"""Replay recorded red runs with each heuristic of the default order and of triage switched off in turn.

To record them, set REDFIRST_CASES to an empty folder, and run regressions.py --tools redfirst, applications.py,
history.py and commits.py --prove. The files hold redfirst's own objects, so record again after changing those.
"""

import argparse
import gc
import pickle
from collections import Counter
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from harness import print_table

from redfirst.core.rank import affinity, head, smart
from redfirst.core.triage import evidence
from redfirst.core.triage.causes import triage
from redfirst.lab.history.scores import share_to_first

# Each weight, with the value that switches it off.
ORDER = [
    (smart, "LINKED", 0),
    (smart, "UNLINKED", 0),
    (smart, "RECENT_FAILURE", 0),
    (smart, "MAX_FRESH", 0),
    (affinity, "WORDS", 0),
    (affinity, "TURNOVER", 0),
    (affinity, "FOCUS", 0),
    (head, "SIMILARITY", 0),
]
TRIAGE = [
    (evidence, "FUNCTION_ONLY", 1),
    (evidence, "LINKED", 0),
    (evidence, "UNLINKED", 0),
    (evidence, "INCIDENTAL", 1),
    (evidence, "IN_TRACEBACK", 1),
    (evidence, "PER_SHARED_WORD", 0),
]


def load(path):
    case = pickle.loads(path.read_bytes())
    return case | {part: pickle.loads(case[part]) for part in ("order", "triage")}


def first_failure(case):
    """The share of the suite's clean time up to and including the first failing test."""
    suite, change = case["order"]
    names = [suite.tests[index].name for index in smart.smart(suite, change).order]
    return share_to_first(names, case["failing"], case["seconds"])


def wrong_first_suspects(case):
    """The share of the tests with a known guilty edit whose cause has another first suspect."""
    failing, passing, functions, change, edits = case["triage"]
    causes = triage(failing, passing, functions, change, lambda _: None, lambda test: edits[test.name])
    first = {test: cause.suspects[0].name for cause in causes if cause.suspects for test in cause.tests}
    named = {test: {first.get(test, ""), first.get(test, "").partition("::")[0]} for test in case["guilty"]}
    return 100 * mean(named[test].isdisjoint(guilty) for test, guilty in case["guilty"].items())


def compare(title, cases, measure, weights):
    groups = Counter(case["group"] for case in cases)
    with_all = list(map(measure, cases))

    def row(name, scores):
        means = (mean(s for s, case in zip(scores, cases, strict=True) if case["group"] == each) for each in groups)
        changes = [score - before for score, before in zip(scores, with_all, strict=True)]
        counts = sum(change > 0.1 for change in changes), sum(change < -0.1 for change in changes)
        return [name, *(f"{share:.1f}" for share in (mean(scores), *means)), *counts]

    rows = [row("With all", with_all)]
    for module, name, off in weights:
        with patch.object(module, name, off):
            rows.append(row(f"Without {name}", list(map(measure, cases))))
    header = [title, f"All ({len(cases)})", *(f"{name} ({count})" for name, count in groups.items())]
    print_table([*header, "Cases worse", "Cases better"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    gc.disable()  # It would walk all the cases again and again.
    cases = sorted(map(load, parser.parse_args().folder.glob("*.case")), key=lambda case: case["group"])
    compare("First failure, %", cases, first_failure, ORDER)
    compare("Wrong first suspect, %", [case for case in cases if case["guilty"]], wrong_first_suspects, TRIAGE)


if __name__ == "__main__":
    main()
