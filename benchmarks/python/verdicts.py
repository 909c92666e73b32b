"""Whether a run under redfirst has plain pytest's verdict on real commits, and what the order check costs.

It takes the folder of clones that commits.py describes, and checks commits out in the clones themselves. Three more
projects have tests that depend on each other. Their environments need:

    rich           pygments==2.19.2 markdown-it-py attrs typing_extensions
    knack          argcomplete jmespath packaging pygments pyyaml tabulate vcrpy colorama setuptools mock six
    freezegun      python-dateutil

Each run is a JSON line in the file of `--out`, and a run that is there already is not made again. Plain runs do not
depend on redfirst, so they are kept in `.verdicts` in the folder of clones.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median
from xml.etree import ElementTree

from commits import PROJECTS, add_groups_option
from harness import HERE, REPOSITORY, print_table

DEPENDENT = {name: (name, ["tests"]) for name in ("rich", "knack", "freezegun")}
MODES = {"whole": [], "affected": ["--redfirst-affected"]}
MOST_SECONDS = 150


class Clone:
    def __init__(self, clones, name, product):
        self.name, self.folder, self.work = name, clones / name, clones / ".verdicts" / name
        self.source, self.arguments = (PROJECTS | DEPENDENT)[name]
        self.state = self.folder / ("tests" if name == "rich" else "") / ".redfirst"  # Beside pytest.ini.
        self.work.mkdir(parents=True, exist_ok=True)
        self.variables = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | {
            "PYTHONPATH": os.pathsep.join([str(product), str(HERE / "plugin")]),
            "PYTHONHASHSEED": "0",
            "TIMELINE": str(self.work / "timeline.json"),
        }

    def groups(self):
        lines = (HERE / "cases/commits" / f"{self.name}.txt").read_text().splitlines()
        groups = {}
        for tests, source in (line.split() for line in lines if not line.startswith("#")):
            groups.setdefault(tests, []).append(source)
        return list(groups.items())

    def move(self, tests, source):
        for words in (["checkout", "-qf", tests], ["checkout", "-q", "--no-overlay", source, "--", self.source]):
            subprocess.run(["git", *words], cwd=self.folder, check=True)

    def pytest(self, label, *options):
        timeline, report = Path(self.variables["TIMELINE"]), self.work / "report.xml"
        timeline.unlink(missing_ok=True)
        report.unlink(missing_ok=True)
        command = [self.folder / ".venv/bin/python", "-m", "pytest", "-q", "-ptimeline", "-pno:pytest-testmon"]
        with (self.work / f"{label}.log").open("w") as log:
            process = subprocess.Popen(
                [*command, *self.arguments, f"--junitxml={report}", *options],
                cwd=self.folder,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            timer = threading.Timer(MOST_SECONDS, os.killpg, [process.pid, signal.SIGKILL])
            timer.start()
            _, status, usage = os.wait4(process.pid, 0)
            timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        has_report = report.exists() and report.stat().st_size
        cases = list(ElementTree.parse(report).iter("testcase")) if has_report else []
        failed = [case for case in cases if case.find("failure") is not None or case.find("error") is not None]
        return {
            "status": process.returncode,
            "cpu": usage.ru_utime + usage.ru_stime,
            "reported": sorted({f"{case.get('classname')}::{case.get('name')}" for case in failed}),
            "tests": json.loads(timeline.read_text())["tests"] if timeline.exists() else {},
        }

    def plain(self, tests, source):
        file = self.work / f"{tests}-{source}.json"
        if not file.exists():
            self.move(tests, source)
            file.write_text(json.dumps(self.pytest(file.stem)))
        return json.loads(file.read_text())

    def record(self, tests):
        self.move(tests, tests)
        for folder in (self.state, self.work / "recorded"):
            shutil.rmtree(folder, ignore_errors=True)
        self.pytest(f"{tests}-record", "--redfirst", "--redfirst-order=untreated")
        shutil.copytree(self.state, self.work / "recorded")

    def redfirst(self, tests, source, label, *options):
        """A run after the edit, from the record, with the caches that an earlier run on the same files has left."""
        shutil.rmtree(self.state)
        shutil.copytree(self.work / "recorded", self.state)
        return self.pytest(f"{tests}-{source}-{label}", "--redfirst", *options)

    def measure(self, tests, source):
        before, plain = self.plain(tests, tests), self.plain(tests, source)
        row = {"project": self.name, "tests": tests, "source": source, "status": plain["status"]}
        if plain["status"] not in (0, 1):
            return row
        self.move(tests, source)
        real = failing(plain)
        for mode, options in MODES.items():
            run = self.redfirst(tests, source, mode, *options)
            row[mode] = {
                "status": run["status"],
                "report_agrees": run["reported"] == plain["reported"],
                "false_failures": len(failing(run) - real),
                "first_failure": share_to_first(run, real - failing(before), before),
            }
            if run["status"] == 1:
                # The first run has paid for analysing the edit, so both sides of the ratio are run after it.
                checked, unchecked = (
                    self.redfirst(tests, source, f"{mode}-{limit}", *options, f"--redfirst-order-check={limit}")
                    for limit in (30, 0)
                )
                row[mode] |= {"cost": checked["cpu"] / unchecked["cpu"], "seconds": unchecked["cpu"]}
        return row


def failing(run):
    return {name for name, test in run["tests"].items() if test["outcome"] == "failed"}


def share_to_first(run, new, before):
    if not new:
        return None
    names, seconds = list(run["tests"]), {name: test["seconds"] for name, test in before["tests"].items()}
    place = next((place for place, name in enumerate(names) if name in new), None)
    reached = seconds if place is None else names[: place + 1]
    return 100 * sum(seconds.get(name, 0) for name in reached) / sum(seconds.values())


def cells(rows, mode):
    runs = [(row["status"], row[mode]) for row in rows if mode in row]
    costs = [run["cost"] for _, run in runs if "cost" in run]
    firsts = [run["first_failure"] for _, run in runs if run["first_failure"] is not None]
    return {
        "Red, green": f"{sum(status for status, _ in runs)}, {sum(not status for status, _ in runs)}",
        "Runs with a failure from the order": sum(bool(run["false_failures"]) for _, run in runs),
        "Other exit status": sum(status != run["status"] for status, run in runs),
        "Other XML report": sum(not run["report_agrees"] for _, run in runs),
        "Cost of the check: median, worst": f"{median(costs):.2f}, {max(costs):.2f}" if costs else "-",
        "First new failure": f"{mean(firsts):.1f}% ({median(firsts):.1f}%)" if firsts else "-",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clones", type=Path, required=True, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    parser.add_argument("--only", nargs="+", choices=PROJECTS | DEPENDENT, default=[*DEPENDENT, *PROJECTS])
    parser.add_argument("--product", type=Path, default=REPOSITORY / "src", help="the source of redfirst to measure")
    parser.add_argument("--jobs", type=int, default=1, metavar="N")
    add_groups_option(parser)
    args = parser.parse_args()
    args.out.touch()
    rows = [json.loads(line) for line in args.out.read_text().splitlines()]
    done = {(row["tests"], row["source"]) for row in rows}

    def measure(name):
        clone = Clone(args.clones.resolve(), name, args.product.resolve())
        for tests, sources in clone.groups()[slice(*args.groups)]:
            if waiting := [source for source in sources if (tests, source) not in done]:
                clone.record(tests)
            for source in waiting:
                rows.append(row := clone.measure(tests, source))
                with args.out.open("a") as file:
                    file.write(json.dumps(row) + "\n")

    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(measure, args.only))
    groups = {name: [row for row in rows if row["project"] == name] for name in args.only}
    groups["all"] = [row for group in groups.values() for row in group]
    table = [[name, mode, *cells(group, mode).values()] for mode in MODES for name, group in groups.items()]
    print_table(["Project", "Run", *cells([], "whole")], table)


if __name__ == "__main__":
    main()
