"""Seeded edits in three real builds: the first suspect, what --affected would miss, and the wait. Linux only.

WORK must hold clones of spring-projects/spring-petclinic at edf4db2, google/gson at 9835b6f and pwall567/kjson-core
at 7f7dbe6. Results are kept in WORK/results.json, and a measurement that is already there is not repeated.
"""

import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from subjects import REDFIRST, call, outcomes, parser, table

from redfirst.engine.workspace import read_state

EDITS = json.loads(Path(__file__).with_name("edits.json").read_text())
# Linters and the like are off. They would add the same time to both sides, and so flatter every ratio.
MAVEN = ["mvn", "-B", "-o", "test", "-Denforcer.skip", "-Dmaven.compiler.useIncrementalCompilation=false"]
OFF = {
    "spring-petclinic": [f"-D{name}.skip" for name in ("checkstyle", "spring-javaformat", "cyclonedx", "jacoco")],
    "gson": ["-pl", "gson", "-Pdisable-error-prone", "-Dproguard.skip", "-Dbnd.skip"],
    "kjson-core": [],
}
CHOSEN = {"spring-petclinic": ["-Dtest=!*IntegrationTests"], "gson": ["-Dtest=*Test,!EnumWithObfuscatedTest"]}
FAILURE = re.compile(r"redfirst: first failure after|<<< (FAILURE|ERROR)!")


def cpu_seconds(pid: int) -> float:
    """Of a process and all its descendants, living or not."""
    ticks, children = 0, []
    with suppress(OSError):
        ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        children = [int(n) for file in Path(f"/proc/{pid}/task").glob("*/children") for n in file.read_text().split()]
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def timed(command: Sequence[str], project: Path) -> dict[str, Any]:
    """The seconds of CPU and of the clock, until the first failure is printed and until the end."""
    began, found = time.monotonic(), {}
    process = subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    with (project.parent / f"{project.name}.log").open("w") as log:
        for line in process.stdout or ():
            log.write(line)
            if "first" not in found and FAILURE.search(line):
                found["first"] = [cpu_seconds(process.pid), time.monotonic() - began]
    usage = os.wait4(process.pid, 0)[2]
    return found | {"whole": [usage.ru_utime + usage.ru_stime, time.monotonic() - began]}


class Subject:
    def __init__(self, project: Path) -> None:
        self.project = project
        self.module = project / "gson" if project.name == "gson" else project
        self.build = [*MAVEN, *OFF[project.name]]
        self.whole = [*self.build, *CHOSEN.get(project.name, ())]
        self.with_redfirst = [*REDFIRST, "run", "--order-check=0", "--", *self.whole]
        self._green = project.with_name(f"{project.name}.green")
        if not self._green.exists():
            subprocess.run(["git", "checkout", "-q", "."], cwd=project, check=True)
            for folder in (self.module / "target", project / ".redfirst"):
                shutil.rmtree(folder, ignore_errors=True)
            if (done := call([word for word in self.with_redfirst if word != "-o"], project)).returncode:
                raise SystemExit(done.stdout[-3000:])
            outcomes(self.module)
            shutil.copytree(self.module / "target", self._green / "target")
            shutil.copytree(project / ".redfirst", self._green / ".redfirst")

    @contextmanager
    def edited(self, edit: dict[str, Any]) -> Iterator[None]:
        """Each build starts from the green one's classes and record."""
        for folder in (self.module / "target", self.project / ".redfirst"):
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(self._green / folder.name, folder)
        [file] = self.module.glob(f"src/main/**/{edit['file']}")
        text, before = file.read_text(), file.stat()
        file.write_text(text.replace(edit["old"], edit["new"], 1))
        try:
            yield
        finally:
            file.write_text(text)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def measured(self, way: str, edit: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
        with self.edited(edit):
            if way == "by hand":
                owner = earlier["redfirst"]["failed"][0].rpartition(":")[2].partition("#")[0]
                return timed([*self.build, f"-Dtest={owner}"], self.project)
            found = timed(self.whole if way == "plain" else self.with_redfirst, self.project)
            found["outcomes"] = hashlib.sha256(repr(outcomes(self.module)).encode()).hexdigest()
            if way == "redfirst":
                last = read_state(self.project / ".redfirst/store.db").last_run
                assert last
                found["failed"] = [name for name, letter in last.outcomes.items() if letter == "f"]
                found["suspect"] = next((s.name for cause in last.causes[:1] for s in cause.suspects), "")
                found["missed"] = last.missed
            return found


def row(label: str, results: list[dict[str, Any]]) -> list[object]:
    red = [result for result in results if result["redfirst"]["failed"]]

    def ratios(way: str, moment: str, clock: int) -> str:
        found = [r["redfirst"][moment][clock] / r[way][moment][clock] for r in red if moment in r.get(way, ())]
        return f"{statistics.median(found):.2f} (at most {max(found):.2f}, of {len(found)})" if found else ""

    compared = [r["plain"]["outcomes"] == r["redfirst"]["outcomes"] for r in results if "plain" in r]
    return [
        label,
        f"{len(red)} of {len(results)}",
        sum(r["edit"]["suspect"] in r["redfirst"]["suspect"] for r in red),
        f"{sum(len(r['redfirst']['missed']) for r in red)} of {sum(len(r['redfirst']['failed']) for r in red)}",
        f"{sum(compared)} of {len(compared)}",
        *(ratios(way, moment, clock) for way, moment in (("by hand", "first"), ("plain", "whole")) for clock in (0, 1)),
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--edits", type=int, default=99, help="how many of each project's edits to make")
    options.add_argument("--by-hand", type=int, default=99, help="for how many of those to run the failing class alone")
    options.add_argument("--plain", type=int, default=99, help="and for how many the plain build")
    args = options.parse_args()
    kept = args.work / "results.json"
    results = json.loads(kept.read_text()) if kept.exists() else {}
    for name, edits in EDITS.items():
        if args.only not in name or not args.edits:
            continue
        subject = Subject(args.work.resolve() / name)
        for number, edit in enumerate(edits[: args.edits]):
            result = results.setdefault(f"{name} {number}", {"edit": edit})
            for way, most in (("redfirst", args.edits), ("by hand", args.by_hand), ("plain", args.plain)):
                if way not in result and number < most and (way != "by hand" or result["redfirst"]["failed"]):
                    result[way] = subject.measured(way, edit, result)
                    kept.write_text(json.dumps(results))
    groups = {name: [result for key, result in results.items() if key.startswith(name)] for name in EDITS}
    groups["outside method bodies"] = [result for result in results.values() if not result["edit"]["in_body"]]
    groups["all"] = list(results.values())
    header = ["Edits", "Red", "First suspect", "Failures that --affected skips", "Outcomes as plain"]
    header += [
        f"{what}, {clock}" for what in ("First failure over by hand", "Build over plain") for clock in ("CPU", "clock")
    ]
    table(header, [row(label, group) for label, group in groups.items()])


if __name__ == "__main__":
    main()
