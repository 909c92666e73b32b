"""On the whole of networkx: --early against running the failing test by hand, and shards against pytest-split."""

import json
import shutil
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor

import harness
import subjects

NEEDS_NUMPY = "networkx/algorithms/approximation/density.py"
SUITE = ["networkx", "--doctest-modules", f"--deselect={NEEDS_NUMPY}"]
BREAK = (
    "networkx/algorithms/tree/recognition.py",
    "len(G) - 1 == G.number_of_edges()",
    "len(G) == G.number_of_edges()",
)


def early(python, tree, recorded):
    def run(*arguments):
        harness.copy_state(recorded, tree)
        return harness.pytest(python, tree, arguments)

    quick = [*SUITE, "--redfirst", "--redfirst-early", "-x"]
    test = run(*quick).failing()[0]
    pairs = [(run(test, "--doctest-modules").first_failure, run(*quick).first_failure) for _ in range(7)]
    by_hand, first = map(statistics.median, zip(*pairs, strict=True))
    collection = min(run(*SUITE, "--collect-only").wall for _ in range(2))
    late = run(*SUITE, "--redfirst", "-x").first_failure
    twin = tree.with_name("twin")
    shutil.rmtree(twin, ignore_errors=True)
    harness.copy_state(recorded, tree)
    shutil.copytree(tree, twin)
    harness.pytest(python, twin, [*SUITE, "--redfirst", "-x"])  # Probed code is cached by its path.
    harness.copy_state(recorded, twin)
    jobs = [(python, twin, [*SUITE, "--redfirst"]), (python, tree, [*SUITE, "--redfirst", "--redfirst-early"])]
    with ThreadPoolExecutor() as pool:  # At once, on a core each, so that both meet the same machine.
        whole, whole_early = pool.map(lambda job: harness.pytest(*job), jobs)
    if whole.tests.keys() != whole_early.tests.keys() or set(whole.failing()) != set(whole_early.failing()):
        raise SystemExit("--early changed the outcomes")
    rows = [
        ["the failing test by hand", f"{by_hand:.2f} s", "1.00", ""],
        ["`--redfirst`", f"{late:.2f} s", f"{late / by_hand:.2f}", f"{whole.wall:.0f} s"],
        ["`--redfirst-early`", f"{first:.2f} s", f"{first / by_hand:.2f}", f"{whole_early.wall:.0f} s"],
    ]
    title = f"{len(whole.tests)} tests, collected in {collection:.1f} s"
    harness.print_table([title, "First failure", "Over by hand", "Whole run"], rows)


def shards(python, tree):
    """The longest shard over a bound that no split can beat, on the recorded durations."""
    seconds = {test["name"]: test["duration"] for test in harness.redfirst(python, tree, "tests", "--json")["tests"]}
    script = """
import json, sys, types
from pytest_split.algorithms import Algorithms
seconds, count = json.load(sys.stdin)
items = [type("Item", (), {"nodeid": name})() for name in seconds]
print(json.dumps([max(group.duration for group in way.value(count, items, seconds)) for way in Algorithms]))
"""
    rows = []
    for count in (2, 4, 8, 16):
        bound = max(sum(seconds.values()) / count, *seconds.values())
        parts = [harness.redfirst(python, tree, "order", "--json", f"--shard={k + 1}/{count}") for k in range(count)]
        if sorted(name for part in parts for name in part["order"]) != sorted(seconds):
            raise SystemExit("the shards are not disjoint and complete")
        ours = max(sum(seconds[name] for name in part["order"]) for part in parts)
        theirs = json.loads(
            subprocess.check_output([python, "-c", script], input=json.dumps([seconds, count]).encode())
        )
        rows.append([count, *(f"{longest / bound:.3f}" for longest in (ours, *theirs))])
    harness.print_table(["Shards", "redfirst", "pytest-split, by chunks", "pytest-split, least duration"], rows)


def main():
    work = harness.parser(__doc__).parse_args().work
    python = harness.environment(work / "large" / "env", ["pytest", "pytest-split"])
    tree, recorded = work / "large" / "tree", work / "large" / "recorded"
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(subjects.fetch("networkx", "3.6.1", work / "sdists"), tree)
    harness.pytest(python, tree, [*SUITE, "--redfirst"])
    harness.copy_state(tree, recorded)
    file, old, new = BREAK
    subjects.write(tree / file, (tree / file).read_bytes().replace(old.encode(), new.encode()))
    shards(python, tree)
    early(python, tree, recorded)


if __name__ == "__main__":
    main()
