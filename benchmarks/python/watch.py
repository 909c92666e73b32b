"""`redfirst watch`: the waits after a save, and memory and processes after many saves. Linux only."""

import ast
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import application
import harness
import project
import subjects

from redfirst.engine.workspace import read_state

SHOP = {
    "shop.py": "def price(cents):\n    return cents + 0 * {save} + {fault}\n",
    "test_other.py": "def test_for_the_sweep():\n    pass\n",
    "test_shop.py": "import pytest, shop\n\n@pytest.mark.parametrize('cents', range(20))\n"
    "def test_price(cents):\n    assert shop.price(cents) == cents\n",
}
FAILURE, OTHER_FAILURE, GREEN = "Of those, edits to bodies", "Other edits", "First green line"
RED_EVERY = 10
PAUSE_SECONDS = 0.5
"""Between `ready` and the next save, as nobody types faster."""


class Watch:
    def __init__(self, python, tree, arguments, pythonpath):
        self.mark = f"WATCHED_BY={os.getpid()}"
        environment = {**harness.variables(tree, pythonpath), "WATCHED_BY": str(os.getpid())}
        pytest = [python, "-m", "pytest", *arguments, *harness.only("redfirst")]
        self.log = tree.parent / "watch.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [python, "-m", "redfirst", "watch", "--json", "--", *pytest],
                cwd=tree,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.until("ready")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(b"q")

    def until(self, *names):
        for event in map(json.loads, self.process.stdout):
            if event["event"] in names:
                return event
        raise harness.BrokenRunError("watch ended; see watch.log")

    def state(self):
        """Of the run that a save has started, once watch is idle again."""
        while (event := self.until("finished"))["cancelled"]:
            pass
        self.until("ready")
        return event["state"]

    def first_green_line(self):
        """Wait for it in what watch prints from now on."""
        start, deadline = self.log.stat().st_size, time.monotonic() + 30
        while b"passed " not in self.log.read_bytes()[start:]:
            if time.monotonic() > deadline:
                raise harness.BrokenRunError("no stage passed; see watch.log")
            time.sleep(0.002)

    def processes(self):
        """The resident megabytes of each process that watch started, wherever it has gone since."""
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, TypeError):
                if self.mark.encode() in (folder / "environ").read_bytes().split(b"\0"):
                    found.append(int(re.search(r"VmRSS:\s+(\d+)", (folder / "status").read_text())[1]) / 1024)
        return found


@contextmanager
def restoring(path, edit):
    before = path.read_bytes()
    try:
        edit()
        yield
    finally:
        subjects.write(path, before)


def subject(name, work):
    """Its Python, tree, pytest's arguments and path, and each case that edits one file, as that file and the edit."""
    if name in application.NAMES:
        app = application.Application(name, work)
        cases = [case for case in app.spec["cases"] if "old" in case and "package" not in case]
        edits = [(app.tree / case["path"], partial(application.apply, case, app.tree)) for case in cases]
        return app.python, app.tree, [], app.spec["pythonpath"], edits
    library = project.Project(name, work)
    spec, tree, edits = library.spec, library.tree, []
    for change in (case["guilty"] for case in spec["cases"]):
        edits.append((tree / change["file"], partial(subjects.revert, name, change, library.cache, tree)))
    options = [word for word in spec["pytest_args"] if word.startswith("-")]
    return library.python, tree, options, spec["pythonpath"], edits


def by_hand(python, tree, arguments, pythonpath):
    runs = [harness.pytest(python, tree, [*arguments, *harness.only()], pythonpath) for _ in range(2)]
    return runs[-1].wall  # The first run has left the bytecode, which only favours the run by hand.


def function_to_edit(tree, test):
    """Of the functions that this test runs, one that the fewest tests do, and that does not run at import."""
    state = read_state(tree / ".redfirst/store.db")
    runners = Counter(function for functions in state.suite().coverage() for function in functions)
    own = (function for function in state.records[test].ran if function in runners and function not in state.imported)
    for function in sorted(own, key=runners.__getitem__):
        path, _, name = state.locate(function)[0].partition("::")
        if name in subjects.functions((tree / path).read_text("utf-8")):
            return tree / path, name
    return None


def answers(name, work, count):
    """Yields a kind of wait, its seconds under watch and those of plain pytest, given only that test or its file.

    Each case is followed by a harmless edit to the body of a function that its failing test runs.
    """
    python, tree, arguments, pythonpath, edits = subject(name, work)
    texts, found, greens = [], [], []
    for path, edit in edits[:: max(1, len(edits) // count)][:count]:
        before = path.read_bytes()
        with restoring(path, edit):
            is_body = path.suffix == ".py" and without_bodies(before) == without_bodies(path.read_bytes())
            texts.append((path, path.read_bytes(), FAILURE if is_body else OTHER_FAILURE))
    with Watch(python, tree, arguments, pythonpath) as watch:
        for path, text, _ in texts:
            time.sleep(PAUSE_SECONDS)
            with restoring(path, partial(path.write_bytes, text)):
                saved = time.perf_counter()
                event = watch.until("failure", "finished")
                if event["event"] != "failure":
                    raise harness.BrokenRunError(f"watch missed the edit to {path}: {event}")
                found.append((time.perf_counter() - saved, event["test"]))
                watch.state()
            if watch.state() != "passed":
                raise harness.BrokenRunError(f"{name} stays red after the edit to {path} is undone")
        # An edit that is made again runs no test.
        for place, test in {function_to_edit(tree, test): test for _, test in found if "::" in test}.items():
            if place:
                time.sleep(PAUSE_SECONDS)
                with restoring(place[0], partial(application.add_decoy, *place)):
                    saved = time.perf_counter()
                    watch.first_green_line()
                    greens.append((time.perf_counter() - saved, test.partition("::")[0]))
                    watch.state()
                watch.state()
    for (path, text, kind), (seconds, test) in zip(texts, found, strict=True):
        with restoring(path, partial(subjects.write, path, text)):
            yield kind, seconds, by_hand(python, tree, [*arguments, test], pythonpath)
    files = {file: by_hand(python, tree, [*arguments, file], pythonpath) for file in {file for _, file in greens}}
    yield from ((GREEN, seconds, files[file]) for seconds, file in greens)


def without_bodies(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [ast.Constant(ast.get_docstring(node))]
    return ast.dump(tree)


def cell(waits, *kinds):
    ratios = [ours / plain for kind, ours, plain in waits if kind in kinds]
    return f"{statistics.median(ratios):.2f} ({len(ratios)})" if ratios else ""


def many_saves(work, saves):
    """Each save is a new version, and every tenth is red, so that proofs start and are cancelled too."""
    python = harness.environment(work / "watch/env", ["pytest"])
    tree = work.absolute() / "watch/tree"
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    for name, text in SHOP.items():
        (tree / name).write_text(text.format(save=0, fault=0))
    rows = []
    with Watch(python, tree, [], ".") as watch:
        for save in range(1, saves + 1):
            is_red = save % RED_EVERY == RED_EVERY // 2
            (tree / "shop.py").write_text(SHOP["shop.py"].format(save=save, fault=int(is_red)))
            if (state := watch.state()) != ("failed" if is_red else "passed"):
                raise harness.BrokenRunError(f"save {save} ended as {state}")
            if save in (1, saves) or (save % 2 and not is_red):  # The other sweeps are cancelled.
                watch.until("swept")
            if save in (1, saves):
                time.sleep(2)
                sizes = watch.processes()
                stored = sum(file.stat().st_size for file in (tree / ".redfirst").rglob("*") if file.is_file())
                rows.append([f"After save {save}", len(sizes), f"{sum(sizes):.1f} MB", f"{stored / 1e6:.2f} MB"])
    time.sleep(1)
    rows.append(["After quitting", len(watch.processes()), "", ""])
    harness.print_table(["", "Processes", "Their memory", "The store's folder"], rows)


def main():
    names = (*application.NAMES, *project.NAMES)
    parser = harness.parser(__doc__)
    parser.add_argument("--only", nargs="*", choices=names, default=names)
    parser.add_argument("--cases", type=int, default=6, help="for each subject, spread evenly over its cases")
    parser.add_argument("--saves", type=int, default=500)
    args = parser.parse_args()
    timed = {name: list(answers(name, args.work, args.cases)) for name in args.only}
    for name, waits in timed.items():
        for kind, ours, plain in waits:
            print(f"{name}: {ours:.2f} s over {plain:.2f} s: {kind}", file=sys.stderr)
    for group, members in (("libraries", project.NAMES), ("applications", application.NAMES)):
        timed[group] = [wait for name in members for wait in timed.get(name, ())]
    kinds = [(FAILURE, OTHER_FAILURE), (FAILURE,), (OTHER_FAILURE,), (GREEN,)]
    rows = [[name, *(cell(waits, *kind) for kind in kinds)] for name, waits in timed.items() if waits]
    harness.print_table(["", "Save to failure", FAILURE, OTHER_FAILURE, GREEN], rows)
    if args.saves:
        many_saves(args.work, args.saves)


if __name__ == "__main__":
    main()
