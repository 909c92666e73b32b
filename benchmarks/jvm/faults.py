"""Seed one fault among five harmless edits, and see how soon each order fails and what is blamed.

The failures and the triage come from a real replay, in the default order, of every test that runs an edited method.
The order inside the build is that of a real Maven run with --fail-fast. Time shares add up a clean run's durations.
"""

import json
import random
import re
import shutil
import statistics
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from pyroaring import FrozenBitMap
from recording import TEST, opened, recorded
from subjects import REDFIRST, SUBJECTS, call, parser, prepared, table

from redfirst.core.metrics import time_to_first_failure
from redfirst.engine import planning
from redfirst.engine.workspace import Workspace
from redfirst.languages.jvm import toolchain
from redfirst.languages.jvm.classes import Class
from redfirst.runners.junit.build import launch
from redfirst.store.database import Store

HARMLESS_EDITS = 5
NO_EFFECT = "Thread.currentThread(); "
STATEMENT = re.compile(r"\s*(return |if \(|final \S+ \w+ = )")
SWAPS = {" == ": " != ", " != ": " == ", " && ": " || ", " || ": " && ", " < ": " >= ", " > ": " <= "}
SWAPS |= {" + 1": " - 1", " - 1": " + 1", "return true": "return false", "return false": "return true"}
ENCODING = "latin-1"  # It keeps every byte, whatever the real one is.
TIMEOUT = "60"
ORDERS = ("untreated", "failedfirst", "build", "replay")


class Edit(NamedTuple):
    path: str
    line: int
    text: str


def candidates(run: Workspace, classes: Mapping[str, Class]) -> tuple[dict[str, list[Edit]], dict[str, list[Edit]]]:
    """The faults and the harmless edits that can be made in each method that some test runs."""
    faults: dict[str, list[Edit]] = {}
    harmless: dict[str, list[Edit]] = {}
    covered = set().union(*(record.ran for record in run.state.records.values()))
    for source in sorted({found.source for found in classes.values()}, key=lambda source: source.path):
        if not source.path.endswith(".java"):
            continue
        lines = ["", *(run.root / source.path).read_text(ENCODING).split("\n")]
        for unit, ids in source.numbered():
            for number in sorted(set(unit.step_lines) - {0}) if unit.kind == "function" and ids[0] in covered else ():
                text = lines[number]
                for old, new in SWAPS.items():
                    if old in text.partition("//")[0]:
                        faults.setdefault(unit.name, []).append(Edit(source.path, number, text.replace(old, new, 1)))
                if STATEMENT.match(text) and lines[number - 1].rstrip().endswith(("{", ";", "}")):
                    harmless.setdefault(unit.name, []).append(Edit(source.path, number, NO_EFFECT + text))
    return faults, harmless


def compiles(project: Path, edits: list[Edit]) -> bool:
    """Compile edited copies over the project's classes, which is quicker than Maven's rebuild of them all."""
    files = []
    for path in {edit.path for edit in edits}:
        lines = (project / path).read_text(ENCODING).split("\n")
        for edit in edits:
            if edit.path == path:
                lines[edit.line - 1] = edit.text
        files.append(project / "target/edited" / path)
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        files[-1].write_text("\n".join(lines), ENCODING)
    [encoding] = (subject.encoding for subject in SUBJECTS if project.name.startswith(subject.name))
    options = ["-g", "--release", "8", "-encoding", encoding, "-cp", "target/classes", "-d", "target/classes"]
    return not call(["javac", f"-J{toolchain.QUICK_START[0]}", *options, *map(str, files)], project).returncode


def cases(original: Path) -> Iterator[dict[str, float] | None]:
    """One for each fault that is tried: None if no test detects it, or if it hangs or stops the JVM."""
    project = original.with_name(f"{original.name}-faults")
    if not project.exists():
        shutil.copytree(original, project, ignore=shutil.ignore_patterns("*.db", ".redfirst"))
    shutil.copytree(original / "target/classes", project / "target/classes", dirs_exist_ok=True)
    clean = recorded(original, "clean")
    # Surefire's order rests on the statistics of an earlier run with the same setting.
    later = [recorded(original, name, "-Dsurefire.runOrder=failedfirst") for name in ("earlier", "failedfirst")]
    untreated, failedfirst = Store(clean).load(), Store(later[-1]).load()
    assert untreated.last_run and failedfirst.last_run
    durations = {name: record.duration or 0 for name, record in failedfirst.records.items()}
    launch.save(launch.load(original).moved(project), built_from="")
    faults, harmless = candidates(*opened(project, clean))
    chance = random.Random(1)
    for guilty in chance.sample(sorted(faults), len(faults)):
        others = chance.sample(sorted(harmless.keys() - {guilty}), HARMLESS_EDITS)
        edits = [*(chance.choice(harmless[name]) for name in others), chance.choice(faults[guilty])]
        shutil.copytree(original / "target/classes", project / "target/classes", dirs_exist_ok=True)
        if not compiles(project, edits):
            continue
        run, _ = opened(project, clean)
        records = run.state.records
        interleaved = planning.plan_for(run, list(records.values()), interleave=True)
        edited = FrozenBitMap(edit.id for edit in interleaved.edits)
        reaching = [name for name in interleaved.tests if edited.intersect(records[name].ran)]
        (project / "case.txt").write_text("\n".join(reaching))
        store = Path(shutil.copy(clean, project / "case.db"))
        call(["timeout", TIMEOUT, *REDFIRST, "replay", "--store", str(store), "case.txt"], project)
        last = Store(store).load().last_run
        if not last or not last.causes or len(last.outcomes) < len(reaching):
            yield None
            continue
        failing = [name for name, letter in last.outcomes.items() if letter == "f"]
        shutil.copy(clean, store)
        call(["timeout", TIMEOUT, *REDFIRST, "run", "--fail-fast", "--store", str(store), "--", *TEST], project)
        built = Store(store).load().last_run
        assert built and built.causes, f"the build did not notice {edits[-1]}"
        in_build = list(dict.fromkeys([*built.outcomes, *records]))
        failing += built.causes[0].tests
        orders = (untreated.last_run.planned, failedfirst.last_run.planned, in_build, interleaved.tests)
        shares = (time_to_first_failure(order, failing, durations) or 0 for order in orders)
        blamed = [suspect.name for suspect in last.causes[0].suspects[:1]]
        yield {**dict(zip(ORDERS, shares, strict=True)), "guilty first": blamed == [guilty]}


def summary(name: str, results: list[dict[str, float] | None]) -> list[object]:
    found = [result for result in results if result]
    shares = (f"{statistics.mean(result[order] for result in found):.1f}%" for order in ORDERS)
    return [name, len(found), len(results) - len(found), *shares, sum(result["guilty first"] for result in found)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--faults", type=int, default=10, help="how many detected faults to measure in each project")
    args = options.parse_args()
    everything: dict[str, list[dict[str, float] | None]] = {}
    for project in prepared(args):
        results = everything[project.name] = []
        for result in cases(project):
            results.append(result)
            (args.work / f"{project.name}.json").write_text(json.dumps(results))
            if sum(map(bool, results)) == args.faults:
                break
    rows = [summary(name, results) for name, results in everything.items()]
    rows.append(summary("all", [result for results in everything.values() for result in results]))
    header = ["Untreated", "Surefire failedfirst", "redfirst in the build", "redfirst replay", "Guilty method first"]
    table(["Project", "Faults", "Left out", *header], rows)


if __name__ == "__main__":
    main()
