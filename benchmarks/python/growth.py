"""The store's size and pytest's start-up after hundreds of real runs, each after an edit. Linux only."""

import ast
import random
import shutil
import statistics

import harness
import subjects
from project import TOOLS, Project

WHOLE_EVERY = 25


def edit(module, rng):
    """Put a harmless statement into one function."""
    tree = ast.parse(module.read_bytes())
    function = rng.choice([node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)])
    function.body.insert(1 if ast.get_docstring(function) else 0, ast.Pass())
    subjects.write(module, ast.unparse(tree).encode())


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=500)
    args = parser.parse_args()
    project, rng = Project("marshmallow", args.work), random.Random(0)
    tree, young, path = project.tree, project.folder / "young", project.spec["pythonpath"]
    modules = [module for module in sorted(tree.glob("src/**/*.py")) if b"\n    def " in module.read_bytes()]
    files = sorted(tree.glob("tests/test_*.py"))
    sizes = []
    for step in range(args.runs):
        # Most runs are of one file, and so leave the other tests behind at older snapshots.
        selection = [rng.choice(files)] if step % WHOLE_EVERY else project.spec["pytest_args"]
        harness.pytest(project.python, tree, [*selection, *TOOLS["redfirst"]], path)
        sizes.append((tree / ".redfirst/store.db").stat().st_size)
        edit(rng.choice(modules), rng)
        if step == 0:
            shutil.rmtree(young, ignore_errors=True)
            shutil.copytree(tree, young)
    start_up = [*project.spec["pytest_args"], "--collect-only", *TOOLS["redfirst"]]
    pairs = [
        harness.side_by_side(*((project.python, each, start_up, path) for each in (young, tree))) for _ in range(5)
    ]
    slowdown = statistics.median(old.cpu / new.cpu for new, old in pairs)
    row = [f"{sizes[0] / 1e6:.2f} MB", f"{max(sizes) / sizes[0]:.2f}", f"{slowdown:.2f}"]
    harness.print_table(
        [f"{args.runs} runs: first size", "Largest size over that", "Last start-up over the first"], [row]
    )


if __name__ == "__main__":
    main()
