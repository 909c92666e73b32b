"""Real suites, plain and with --redfirst after an edit: the outcomes must be equal."""

import ast
import shutil
from collections import Counter

import harness
import subjects

# name: version, what it stands for, requirements, path of the package, pytest's arguments, a module to edit
SUITES = {
    "django-filter": ("25.1", "Django", ["django<6", "djangorestframework", "pytz", "pytest-django"], ".",
                      ["tests", "--ds=tests.settings"], "django_filters/utils.py"),
    "async-lru": ("2.0.5", "asyncio", ["pytest-asyncio", "pytest-timeout"], ".",
                  ["tests", "-oaddopts=", "-oasyncio_default_fixture_loop_scope=function"], "async_lru/__init__.py"),
    "numpy-financial": ("1.0.0", "NumPy", ["numpy"], ".", ["numpy_financial"], "numpy_financial/_financial.py"),
    "boltons": ("25.0.0", "doctests", ["pytest<9"], ".",
                ["--doctest-modules", "boltons", "tests"], "boltons/iterutils.py"),
    "packaging": ("25.0", "over 5,000 tests", ["pretend", "tomli_w"], "src", ["tests"], "src/packaging/specifiers.py"),
    "pygments": ("2.19.2", "its own collectors", ["wcag-contrast-ratio"], ".", ["tests"], "pygments/lexer.py"),
    "jinja2": ("3.1.6", "templates", ["markupsafe", "trio"], "src", ["tests"], "src/jinja2/filters.py"),
    "toolz": ("1.0.0", "introspection", [], ".", ["--doctest-modules", "toolz"], "toolz/itertoolz.py"),
    "flask": ("3.1.1", "fixtures, files", ["flask[async,dotenv]==3.1.1", "pytest<9"], "src",
              ["tests"], "src/flask/helpers.py"),
}  # fmt: skip


def touch(path):
    """Edit every third function harmlessly, so that the order really changes."""
    module = ast.parse(path.read_bytes())
    for function in [node for node in ast.walk(module) if isinstance(node, ast.FunctionDef)][::3]:
        function.body.insert(1 if ast.get_docstring(function) else 0, ast.Pass())
    subjects.write(path, ast.unparse(module).encode())


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    rows = []
    for name in args.only:
        version, kind, requirements, pythonpath, arguments, module = SUITES[name]
        folder = args.work / "suites" / name
        python = harness.environment(folder / "env", ["pytest", *requirements])
        tree = folder / "tree"
        shutil.rmtree(tree, ignore_errors=True)
        shutil.copytree(subjects.fetch(name, version, args.work / "sdists"), tree)
        first = harness.pytest(python, tree, [*arguments, "--redfirst"], pythonpath)
        if not first.tests:
            raise SystemExit(first.output)
        harness.copy_state(tree, folder / "recorded")
        touch(tree / module)
        plain, ours = [], []
        for _ in range(args.rounds):
            plain.append(harness.pytest(python, tree, arguments, pythonpath))
            harness.copy_state(folder / "recorded", tree)
            ours.append(harness.pytest(python, tree, [*arguments, "--redfirst"], pythonpath))
        expected, found = ({test: ran["outcome"] for test, ran in runs[-1].tests.items()} for runs in (plain, ours))
        differing = [test for test in expected.keys() | found.keys() if expected.get(test) != found.get(test)]
        command = ["--json", *differing[:10], "--", python, "-m", "pytest", *arguments]
        rechecks = (
            harness.redfirst(python, tree, "recheck", *command, pythonpath=pythonpath)["rechecks"] if differing else []
        )
        verdicts = Counter(recheck["verdict"] for recheck in rechecks)
        moved = sum(one != other for one, other in zip(expected, found, strict=False))
        seconds = [min(run.wall for run in runs) for runs in (plain, ours)]
        outcomes = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()) or "equal"
        rows.append(
            [
                f"{name} {version}",
                kind,
                len(expected),
                moved,
                outcomes,
                f"{seconds[0]:.1f} s",
                f"{seconds[1] / seconds[0]:.2f}",
            ]
        )
        print(rows[-1], differing[:10], flush=True)
    harness.print_table(["Suite", "Kind", "Tests", "Moved", "Outcomes", "Plain", "Wall time over plain"], rows)


if __name__ == "__main__":
    main()
