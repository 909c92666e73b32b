"""`redfirst lab history` on real commits of five projects, with pytest-testmon beside it if asked.

The folder of `--clones` holds a full git clone of each project, under its name in PROJECTS. Each clone has a Python
3.13 environment in `.venv`, with the project installed as editable, any release of redfirst (for its entry point; this
checkout's source leads the import path), pytest 8.4.1 and pytest-testmon. Beyond those:

    flask          asgiref python-dotenv click<8.2 werkzeug==3.1.3
    starlette      anyio==4.6.2.post1 trio==0.27.0 httpx==0.27.2 itsdangerous jinja2 python-multipart==0.0.12 pyyaml
                   typing_extensions
    httpx          anyio==4.6.2.post1 trio==0.27.0 trustme uvicorn==0.32.0 chardet==5.2.0 brotli zstandard h2 socksio
                   click<8.2 rich
    django-filter  django==4.2.* djangorestframework==3.15.1 pytest-django pytz markdown django-crispy-forms; install
                   the project itself with --no-deps

Whatever does not depend on redfirst is kept in `.history` in that folder: the tests' durations, the runs in the
suite's own order, and testmon's answers. Delete it after changing an environment.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import recorded
from harness import HERE, REPOSITORY, print_table

SOURCE = str(REPOSITORY / "src")
sys.path.insert(0, SOURCE)

from redfirst.lab.history.checkout import Checkout, SuiteRun  # noqa: E402
from redfirst.lab.history.commits import CommitPair, Repository  # noqa: E402
from redfirst.lab.history.replay import CommitReplay, name_of  # noqa: E402
from redfirst.lab.history.scores import CaseResult, share_to_first, time_share, totals  # noqa: E402

# The tests of httpx that need neither a server nor the network.
HTTPX_TESTS = [
    "tests/models",
    *(f"tests/client/test_{name}.py" for name in ("auth", "cookies", "headers", "properties", "redirects")),
    *(f"tests/test_{name}.py" for name in ("asgi", "auth", "content", "decoders", "multipart", "wsgi")),
]
# name: (the source that moves, pytest's arguments)
PROJECTS = {
    # One file collects 31,000 stress cases, and the pager's tests race with the pager.
    "click": ("src", ["tests", "--ignore=tests/test_stream_lifecycle.py", "-k", "not echo_via_pager"]),
    "flask": ("src", ["tests"]),
    "starlette": ("starlette", ["tests", "-k", "not trio"]),  # Most tests run twice, on asyncio and on trio.
    "httpx": ("httpx", HTTPX_TESTS),
    "django-filter": ("django_filters", ["tests", "--ds=tests.settings"]),
}


class Clone:
    def __init__(self, clones, name):
        self.name, self.folder, self.work = name, clones / name, clones / ".history"
        self.python = str(self.folder / ".venv/bin/python")
        if not os.path.exists(self.python):
            sys.exit(f"there is no {self.python}; see --help for what the folder of clones must hold")
        self.source, arguments = PROJECTS[name]
        self.command = [self.python, "-m", "pytest", *arguments]
        self.repository = Repository(self.folder, [self.source])
        self.replay = CommitReplay(self.repository, self.command, (), self.work, None)

    def groups(self, chosen):
        """A slice of the cases, in groups that share the commit of the tests and so one recording."""
        groups = {}
        for case in self.repository.read_cases(HERE / "cases/commits" / f"{self.name}.txt"):
            groups.setdefault(case.tests, []).append(case)
        return list(groups.values())[slice(*chosen)]

    def redfirst(self, cases, prove):
        with tempfile.NamedTemporaryFile("w") as file:
            file.write("".join(f"{tests} {source}\n" for tests, source in cases))
            file.flush()
            options = [f"--cases={file.name}", f"--source={self.source}", f"--work={self.work}", *["--prove"] * prove]
            done = subprocess.run(
                [self.python, "-m", "redfirst", "lab", "history", "--json", *options, "--", *self.command],
                cwd=self.folder,
                env=os.environ | {"PYTEST_ADDOPTS": " ".join(["-p no:pytest-testmon", *recorded.PLUGIN])},
                capture_output=True,
                text=True,
            )
        if not done.stdout:
            sys.exit(f"lab history failed on {self.name}:\n{done.stderr}")
        results = [CaseResult(**row) for row in json.loads(done.stdout)["cases"]]
        print("".join(f"{self.name} {described(result)}\n" for result in results), end="", file=sys.stderr, flush=True)
        for result in (result for result in results if result.failures):
            guilty = {proof["test"]: proof["edits"] for proof in result.proofs if proof["verdict"] == "proven"}
            recorded.keep("commits", result.failures, guilty, self.replay.baseline(result.tests).run.seconds)
        return results

    def testmon_runs(self, cases):
        commit = cases[0].tests
        with ExitStack() as stack:

            @cache
            def prepared():
                checkout = stack.enter_context(Checkout(self.repository, commit, self.replay.baseline(commit).setup))
                checkout.pytest(self.replay.folder / f"{commit[:12]}.testmon.log", "--testmon", write_bytecode=True)
                checkout.save()
                return checkout

            def run(case):
                checkout = prepared()
                checkout.restore()
                checkout.move_source(case.source)
                log = self.replay.folder / f"{name_of(case)}.testmon.log"
                return checkout.pytest(log, "--testmon-forceselect", "--tb=short")  # Or -k and -m would stop it.

            return [SuiteRun(*self.replay.kept(f"{name_of(case)}.testmon", partial(run, case))) for case in cases]

    def testmon(self, results):
        """Score testmon on the cases that ran, against the same failures and durations."""
        ran = [result for result in results if result.state != "skipped"]
        runs = self.testmon_runs([CommitPair(result.tests, result.source) for result in ran]) if ran else []
        for result, run in zip(ran, runs, strict=True):
            seconds = self.replay.baseline(result.tests).run.seconds
            found = set(result.failures).intersection(run.failed)
            yield CaseResult(
                result.tests,
                result.source,
                result.state,
                failures=result.failures,
                first_failure=share_to_first(run.seconds, found, seconds) if result.failures else None,
                selected=time_share(run.seconds, seconds),
                missed=[test for test in result.failures if test not in run.seconds],
            )


def described(result):
    facts = [f"{result.tests[:10]} {result.source[:10]}: {result.problem or result.state}"]
    facts += [f"first failure at {result.first_failure:.1f}%"] if result.failures else []
    facts += [f"selected {result.selected:.1f}%"] if result.selected is not None else []
    facts += [f"{len(tests)} {word}" for word in ("missed", "false_failures") if (tests := getattr(result, word))]
    return ", ".join(facts)


def shares(figures, key):
    return f"{figures[key]['mean']:.1f}% ({figures[key]['median']:.1f}%)" if figures[key] else "-"


def row(results, peer, args):
    ours = totals(results)
    cells = {
        "Red, green, skipped": "{red}, {green}, {skipped}".format(**ours),
        "First failure": shares(ours, "first_failure"),
        "Own order": shares(ours, "own_first_failure"),
        "Selected": shares(ours, "selected"),
        "Missed": "{missed} of {failures}".format(**ours),
        "Runs with false failures": ours["cases_with_false_failures"],
        "False: named, gone": "{false_failures}: {named}, {gone}".format(**ours),
    }
    if args.prove:
        cells["First suspect right"] = "{first_suspect_right} of {proven} proven, of {proofs}".format(**ours)
        cells["Nearest: method, direct, any"] = "{method:.1f}, {direct:.1f}, {any:.1f} of {causes}".format(
            **ours["nearest"]
        )
        cells |= {f"Order held, {level}": "{held} of {cases}".format(**its) for level, its in ours["respected"].items()}
    if args.testmon:
        theirs = totals(peer)
        cells["testmon: first failure"] = shares(theirs, "first_failure")
        cells["testmon: selected"] = shares(theirs, "selected")
        cells["testmon: missed"] = theirs["missed"]
    return cells


def add_groups_option(parser):
    told = "a slice of each project's commits of the tests; 4 7 are those kept out of tuning"
    parser.add_argument("--groups", type=int, nargs=2, default=(0, None), metavar="N", help=told)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clones", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=PROJECTS, default=list(PROJECTS))
    add_groups_option(parser)
    parser.add_argument("--jobs", type=int, default=1, metavar="N")
    parser.add_argument("--prove", action="store_true", help="also check the first suspect by experiment")
    parser.add_argument("--testmon", action="store_true")
    parser.add_argument("--retime", action="store_true", help="measure the tests' durations again")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write each case's results as JSON")
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join([SOURCE, str(HERE / "plugin")])
    clones = [Clone(args.clones.resolve(), name) for name in args.only]
    jobs = [(clone, cases) for clone in clones for cases in clone.groups(args.groups)]
    for clone, cases in jobs if args.retime else ():
        clone.replay.forget_baseline(cases[0].tests)

    def measure(job):
        clone, cases = job
        results = clone.redfirst(cases, args.prove)
        return clone.name, results, list(clone.testmon(results)) if args.testmon else []

    ours, theirs = ({name: [] for name in [*args.only, "All"]} for _ in range(2))
    with ThreadPoolExecutor(args.jobs) as pool:
        for name, results, peer in pool.map(measure, jobs):
            for group in (name, "All"):
                ours[group] += results
                theirs[group] += peer
    if args.out:
        tools = {"redfirst": ours, "testmon": theirs}
        rows = {tool: {name: [r._asdict() for r in found[name]] for name in args.only} for tool, found in tools.items()}
        args.out.write_text(json.dumps(rows, indent=1))
    table = {name: row(ours[name], theirs[name], args) for name in ours}
    print("Shares of the suite's time: mean (median)\n")
    print_table(["Project", *table["All"]], [[name, *cells.values()] for name, cells in table.items()])


if __name__ == "__main__":
    main()
