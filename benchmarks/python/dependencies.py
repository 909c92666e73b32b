"""Seeded edits that no test runs: to a constant, to a data file, or an added override.

`cases/dependencies.json` lists those that break from one test to a fifth of the suite. Running this file
draws them anew, in a seeded order and without looking at how redfirst does on them.
"""

import ast
import json
import random

import harness
import subjects
from project import NAMES, TOOLS, Project

FILE = subjects.CASES / "dependencies.json"
WANTED = {"constant": 5, "data": 4, "override": 3}
MAX_TRIES = 12


def load(project):
    return json.loads(FILE.read_text("utf-8"))[project]


def apply(case, tree):
    path, _, name = case["unit"].partition("::")
    content = (tree / path).read_bytes()
    if case["kind"] == "data":
        subjects.write(tree / path, content[: len(content) // 2])
        return
    lines = content.splitlines(keepends=True)
    module = ast.parse(content)
    if case["kind"] == "constant":
        literal = next(literal for found, literal in constants(module) if found == name)
        before, after = (
            lines[literal.lineno - 1][: literal.col_offset],
            lines[literal.end_lineno - 1][literal.end_col_offset :],
        )
        lines[literal.lineno - 1 : literal.end_lineno] = [before + repr(altered(literal.value)).encode() + after]
    else:
        owner, method = name.split(".")
        node = next(node for node in module.body if isinstance(node, ast.ClassDef) and node.name == owner)
        lines.insert(node.end_lineno, f"\n    def {method}(self, *args, **kwargs):\n        return None\n".encode())
    subjects.write(tree / path, b"".join(lines))


def altered(value):
    return not value if isinstance(value, bool) else value + ("x" if isinstance(value, str) else 1)


def constants(scope, prefix=""):
    """Yield each module or class constant with the last string, number or truth value in it."""
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from constants(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            parts = list(ast.walk(node.value))
            literals = [part for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str | int)]
            if isinstance(target, ast.Name) and literals and not any(isinstance(p, ast.JoinedStr) for p in parts):
                yield prefix + target.id, literals[-1]


def overrides(module):
    """Yield each method that a class inherits from a class of the same file."""
    classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}
    methods = {name: {n.name for n in node.body if isinstance(n, ast.FunctionDef)} for name, node in classes.items()}
    for name, node in classes.items():
        inherited = {method for base in node.bases for method in methods.get(getattr(base, "id", None), ())}
        yield from (f"{name}.{method}" for method in sorted(inherited - methods[name]))


def candidates(project):
    tree = project.tree
    package = tree / project.spec["pythonpath"] / project.spec["project"]
    modules = {
        path.relative_to(tree).as_posix(): ast.parse(path.read_bytes()) for path in sorted(package.rglob("*.py"))
    }
    return {
        "constant": [f"{path}::{name}" for path, module in modules.items() for name, _ in constants(module)],
        "data": [path.relative_to(tree).as_posix() for path in sorted(tree.glob("tests/files/*"))],
        "override": [f"{path}::{name}" for path, module in modules.items() for name in overrides(module)],
    }


def draw(project):
    for kind, units in candidates(project).items():
        kept = 0
        for unit in random.Random(0).sample(units, min(len(units), MAX_TRIES)):
            case = {"kind": kind, "unit": unit}
            apply(case, project.tree)
            try:
                run = project.pytest([*TOOLS["untreated"], f"--maxfail={len(project.clean) // 5 + 1}"])
            except harness.BrokenRunError:
                continue  # The edit breaks conftest.py.
            finally:
                project.restore()
            if run.status == 1 and 1 <= len(run.failing()) <= len(project.clean) // 5:
                yield {**case, "failing": len(run.failing())}
                kept += 1
                if kept == WANTED[kind]:
                    break


if __name__ == "__main__":
    work = harness.parser(__doc__).parse_args().work
    FILE.write_text(json.dumps({name: list(draw(Project(name, work))) for name in NAMES}, indent=1) + "\n", "utf-8")
