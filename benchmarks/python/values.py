"""The time that comparing the values takes, in generated projects whose imports leave ever more objects."""

import statistics
import sys
import tempfile
from pathlib import Path

import harness

ROUNDS = 5
# Each row leaves six objects that are not plain values: an instance, two lists, a tuple, a dict and a set.
TABLE = """
class Row:
    def __init__(self, n):
        self.name, self.parts, self.limits = f"row {{n}}", [n, (n, [])], {{"low": n, "tags": {{str(n)}}}}

ROWS = [Row(n) for n in range({rows})]
"""
OBJECTS_PER_ROW = 6
EDITED = "LIMIT = {outside}\ndef limit():\n    return LIMIT + {inside}\n"
TESTS = (
    "import edited, table\ndef test_limit():\n    assert edited.limit()\ndef test_rows():\n    assert all(table.ROWS)\n"
)


def seconds_after(tree, inside, outside):
    (tree / "edited.py").write_text(EDITED.format(inside=inside, outside=outside))
    run = harness.pytest(sys.executable, tree, [*harness.only("redfirst"), "--redfirst", "--redfirst-affected"])
    assert run.status == 0 and "test_all.py::test_limit" in run.tests
    return run.wall


def measure(folder, objects):
    tree = folder / str(objects)
    tree.mkdir()
    (tree / "table.py").write_text(TABLE.format(rows=objects // OBJECTS_PER_ROW))
    (tree / "test_all.py").write_text(TESTS)
    seconds_after(tree, 1, 1)
    # Each number is longer than the last, so that Python never takes an edited file for the one in its bytecode.
    pairs = [
        (seconds_after(tree, 10**n, 10 ** (n - 1)), seconds_after(tree, 10**n, 10**n)) for n in range(1, ROUNDS + 1)
    ]
    extra = statistics.median(outside - inside for inside, outside in pairs)
    return [objects, f"{statistics.median(inside for inside, _ in pairs):.2f} s", f"{extra:.2f} s"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(Path(folder), objects) for objects in (0, 50_000, 200_000)]
    harness.print_table(["Objects", "A run after an edit in a body", "More after an edit to a constant"], rows)


if __name__ == "__main__":
    main()
