"""linkding under `manage.py test` and Python-Markdown under `python -m unittest`, beside the same under pytest.

The folder of `--clones` holds a full clone of each, and `.envs/NAME` its environment, with this checkout of redfirst.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import seeded
from harness import HERE, print_table
from selecting import Checkout, Subject, share

CHANGES = COMMITS = 20
QUICK = "quick_linkding"
SUBJECTS = {
    "linkding": Subject("65813a7", "bookmarks", [f"--ds={QUICK}"]),
    "markdown": Subject("bb50627d", "markdown", ["tests", "-opython_classes=None"]),
}
COMMANDS = {"linkding": ["manage.py", "test", f"--settings={QUICK}"], "markdown": ["-m", "unittest"]}


class Ran(NamedTuple):
    tests: dict
    cpu: float


class OwnCheckout(Checkout):
    def __init__(self, clones, name, purpose):
        super().__init__(clones, name, purpose, SUBJECTS[name])
        self.cache = self.kept_folder / ("cache of the jobs" if purpose.startswith(("main", "request")) else "cache")

    def _variables(self):
        found = super()._variables() | {"XDG_CACHE_HOME": str(self.cache), "TIMELINE": "../timeline.json"}
        return found | {
            "PYTHONPATH": os.pathsep.join(str(HERE / part) for part in ("plugin", "plugin/unittest_timeline"))
        }

    def own(self, *options):
        """With `options`, under `redfirst run`."""
        self._timeline.unlink(missing_ok=True)
        launcher = [self._python, "-m", "redfirst", "run", *options, "--"] if options else []
        command = [*launcher, self._python, *COMMANDS[self.name]]
        with self.log.open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(["timeout", "600", *command], cwd=self.root, env=self._variables(), **streams)
            usage = os.wait4(process.pid, 0)[2]
        if "redfirst: switched off" in (text := self.log.read_text(errors="replace")):
            raise RuntimeError(text[-3000:])
        tests = json.loads(self._timeline.read_text())["tests"] if self._timeline.exists() else {}
        return Ran(tests, usage.ru_utime + usage.ru_stime)


def outcomes(run):
    return {name: test["outcome"] for name, test in run["tests"].items()}


def failed(run):
    return {name for name, outcome in outcomes(run).items() if outcome == "failed"}


def cost(clones, name):
    """A plain run and a recording share one core, so that both meet the same machine."""
    plain, ours = (OwnCheckout(clones, name, purpose) for purpose in ("plain", "own"))
    for checkout, options in ((plain, ()), (ours, ("--order=smart",))):  # This fills the caches of both.
        checkout.start_at(SUBJECTS[name].head)
        checkout.own(*options)
    shutil.rmtree(ours.root / ".redfirst")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with ThreadPoolExecutor(2) as pool:
        base, recorded = pool.map(lambda job: job[0].own(*job[1:]), [(plain,), (ours, "--order=smart")])
    os.sched_setaffinity(0, cores)
    is_equal = outcomes(base._asdict()) == outcomes(recorded._asdict())
    return [name, len(base.tests), "yes" if is_equal else "NO", f"{base.cpu:.1f} s", f"{recorded.cpu / base.cpu:.2f}"]


def changes(clones, name):
    plain, own, under_pytest = (OwnCheckout(clones, name, purpose) for purpose in ("plain", "own", "pytest"))
    for checkout in (plain, own, under_pytest):
        checkout.start_at(SUBJECTS[name].head)
    clean = plain.kept("own-clean", lambda: plain.own()._asdict())
    seconds = {test: entry["seconds"] for test, entry in clean["tests"].items()}
    own.own("--order=smart")
    under_pytest.pytest(["--redfirst"])
    rows = {"its own runner": [], "pytest": []}
    for number, edit in enumerate(seeded.choose(plain, 3 * CHANGES)):
        with seeded.edited(plain, edit):
            truth = plain.kept(f"own-edit-{number}", lambda: plain.own()._asdict())
        if truth["tests"].keys() != seconds.keys():
            continue  # The suite did not load, or it hung.
        new = failed(truth) - failed(clean)
        for found, checkout in zip(rows.values(), (own, under_pytest), strict=True):
            with seeded.edited(checkout, edit):
                order = checkout.redfirst("order", "--affected")["order"]
            first = next((place for place, test in enumerate(order) if test in new), None)
            found.append(
                (
                    share(order, seconds),
                    None if first is None else share(order[: first + 1], seconds),
                    new - set(order),
                    new,
                )
            )
        print(
            name,
            edit.kind,
            edit.path,
            len(new),
            [(f"{each[-1][0]:.1f}", each[-1][1], len(each[-1][2])) for each in rows.values()],
            flush=True,
        )
        if len(rows["pytest"]) == CHANGES:
            break
    for runner, found in rows.items():
        firsts = [first for _, first, _, _ in found if first is not None]
        missed, failing = (sum(len(row[column]) for row in found) for column in (2, 3))
        selected = statistics.mean(row[0] for row in found)
        yield [
            f"{name}, {runner}",
            len(firsts),
            f"{missed} of {failing}",
            f"{selected:.1f}%",
            f"{statistics.mean(firsts):.1f}%",
        ]


def requests(clones):
    """Each commit is a pull request to its parent, in a fresh clone with only the folder that main's run has left."""
    main, plain = (OwnCheckout(clones, "linkding", purpose) for purpose in ("main", "plain"))
    commits = main.git("rev-list", "--reverse", "--first-parent", f"-{COMMITS + 1}", main.subject.head).split()
    main.start_at(commits[0])
    earlier, rows = main.own("--prove")._asdict(), []
    for commit in commits[1:]:
        request = OwnCheckout(clones, "linkding", f"request-{commit[:8]}")
        request.start_at(commit)
        shutil.copytree(main.root / ".redfirst", request.root / ".redfirst")
        shutil.rmtree(request.cache)
        ran = request.own("--affected", "--prove")
        main.git("checkout", "-qf", commit)
        whole = main.own("--prove")._asdict()
        new, earlier = failed(whole) - failed(earlier), whole
        rows.append(
            (
                share(ran.tests, {test: each["seconds"] for test, each in whole["tests"].items()}),
                ran.cpu,
                new,
                new - ran.tests.keys(),
            )
        )
        print(commit[:8], f"{rows[-1][0]:.1f}% {ran.cpu:.1f} s", request.log.read_text().splitlines()[1:4], flush=True)
        shutil.rmtree(request.root.parent)
    plain.start_at(commits[-1])
    whole_time = plain.own().cpu
    shares, costs, failing, missed = zip(*rows, strict=True)
    lost = f"{sum(map(len, missed))} of {sum(map(len, failing))}"
    return [len(rows), lost, f"{statistics.mean(shares):.1f}%", f"{statistics.mean(costs) / whole_time:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=lambda text: Path(text).resolve(), required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument("--parts", nargs="+", default=["cost", "changes", "requests"])
    args = parser.parse_args()
    if "cost" in args.parts:
        print_table(
            ["", "Tests", "Equal outcomes", "Plain", "Recording"], [cost(args.clones, name) for name in args.only]
        )
    if "changes" in args.parts:
        rows = [row for name in args.only for row in changes(args.clones, name)]
        print_table(["", "Red", "Failing tests skipped", "Selected", "First failure"], rows)
    if "requests" in args.parts:
        print_table(
            ["Pull requests", "Failures missed", "Time selected", "CPU time over plain"], [requests(args.clones)]
        )


if __name__ == "__main__":
    main()
