"""What `--affected` costs after an edit to one function, in generated suites of several sizes, and by step."""

import json
import shutil
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import harness

FUNCTIONS, CASES = 10, 10
"""For each module, and for each function."""
FUNCTION = """
def part_{n}(value):
    if value < 0:
        raise ValueError(value)
    return common.scaled(value) + {n}
"""
TEST = """
@pytest.mark.parametrize("value", range({cases}))
def test_part_{n}(value):
    assert module.part_{n}(value) == 2 * value + {n}
"""
OURS = [*harness.only("redfirst"), "--redfirst", "--redfirst-affected"]
SETTLING_SECONDS = 2.1
"""redfirst reads a file in every run until it is this old."""


def generate(tree, tests):
    shutil.rmtree(tree, ignore_errors=True)
    files = {"pytest.ini": "[pytest]\n", "shop/__init__.py": "", "shop/common.py": "def scaled(n):\n    return 2 * n\n"}
    for number in range(tests // FUNCTIONS // CASES):
        files[f"shop/area_{number}.py"] = "from shop import common\n" + "".join(
            FUNCTION.format(n=n) for n in range(FUNCTIONS)
        )
        files[f"tests/test_area_{number}.py"] = f"import pytest\nfrom shop import area_{number} as module\n" + "".join(
            TEST.format(n=n, cases=CASES) for n in range(FUNCTIONS)
        )
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)


def after_edit(python, tree, *options):
    file = tree / "shop/area_1.py"
    file.write_text(file.read_text().replace("scaled(value) + 1\n", "scaled(+value) + 1\n").replace("(+", "(++"))
    run = harness.pytest(python, tree, [*OURS, *options])
    if run.status or len(run.tests) != CASES:
        raise harness.BrokenRunError(run.output)
    return run


def measure(python, tree, tests, rounds):
    generate(tree, tests)
    time.sleep(SETTLING_SECONDS)
    harness.pytest(python, tree, OURS)
    after_edit(python, tree)
    pairs, steps = [], Counter()
    for _ in range(rounds):
        ours = after_edit(python, tree)
        pairs.append((ours.wall, harness.pytest(python, tree, [*harness.only(), *ours.tests]).wall))
        after_edit(python, tree, "-psteps")
        steps.update(json.loads(Path(harness.variables(tree, ".")["TIMELINE"] + ".steps").read_text()))
    return {
        **{step: f"{1000 * seconds / rounds:.0f} ms" for step, seconds in steps.most_common()},
        "Plain pytest, given just those tests": f"{statistics.median(plain for _, plain in pairs):.2f} s",
        "Our own time": f"{statistics.median(ours - plain for ours, plain in pairs):.2f} s",
        "Ratio": f"{statistics.median(ours / plain for ours, plain in pairs):.2f}",
    }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to measure")
    parser.add_argument("--tests", type=int, nargs="+", default=[500, 5_000, 50_000])
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    folder = args.work.absolute() / "cost"
    python = harness.environment(folder / "env", ["pytest"], args.python)
    found = [measure(python, folder / str(tests), tests, args.rounds) for tests in args.tests]
    steps = dict.fromkeys(step for column in reversed(found) for step in column)
    rows = [[step, *(column.get(step, "0 ms") for column in found)] for step in steps]
    harness.print_table(["", *(f"{tests:,} tests" for tests in args.tests)], rows)


if __name__ == "__main__":
    main()
