"""Seed one fault among five harmless edits in the source, and see whether `redfirst prove` finds it.

Each patch is applied with `patch`, compiled, and checked by a plain Maven run of the test, which is also the measure
of its cost.
"""

import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from faults import ENCODING, HARMLESS_EDITS, TIMEOUT, Edit, candidates
from recording import TEST, opened, recorded
from subjects import REDFIRST, SUBJECTS, call, parser, prepared, table

from redfirst.languages.jvm import toolchain


def compiles(project: Path, edits: Sequence[Edit]) -> bool:
    [encoding] = (subject.encoding for subject in SUBJECTS if project.name.startswith(subject.name))
    options = ["-g", "--release", "8", "-encoding", encoding, "-cp", "target/classes", "-d", "target/classes"]
    files = {edit.path for edit in edits}
    return not call(["javac", f"-J{toolchain.QUICK_START[0]}", *options, *files], project).returncode


def seed(project: Path, original: Path, edits: Sequence[Edit]) -> None:
    for folder in ("src/main/java", "target/classes"):
        shutil.copytree(original / folder, project / folder, dirs_exist_ok=True)
    for edit in edits:
        lines = (project / edit.path).read_text(ENCODING).split("\n")
        lines[edit.line - 1] = edit.text
        (project / edit.path).write_text("\n".join(lines), ENCODING)


def timed(command: Sequence[str], project: Path) -> tuple[subprocess.CompletedProcess[str], float]:
    started = time.monotonic()
    return call(command, project), time.monotonic() - started


def cases(original: Path, prove_time: str) -> Iterator[dict[str, float]]:
    """One for each fault that a test detects without hanging."""
    project = original.with_name(f"{original.name}-proofs")
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(original, project, ignore=shutil.ignore_patterns("*.db*", ".redfirst"))
    clean = recorded(project, "clean")
    run, classes = opened(project, clean)
    faults, harmless = candidates(run, classes)
    entries = {unit.name: ids[0] for version in run.files.values() for unit, ids in version.numbered()}
    chance, store = random.Random(1), ["--store", "case.db"]
    for guilty in chance.sample(sorted(faults), len(faults)):
        others = chance.sample(sorted(harmless.keys() - {guilty}), HARMLESS_EDITS)
        edits = [*(chance.choice(harmless[name]) for name in others), chance.choice(faults[guilty])]
        seed(project, original, edits)
        if not compiles(project, edits):
            continue
        shutil.copy(clean, project / "case.db")
        for ending in ("source", "run"):
            shutil.copytree(f"{clean}.{ending}", project / f"case.db.{ending}", dirs_exist_ok=True)
        reaching = [name for name, record in run.state.records.items() if entries[guilty] in record.ran]
        (project / "case.txt").write_text("\n".join(reaching))
        if call(["timeout", TIMEOUT, *REDFIRST, "replay", *store, "case.txt"], project).returncode != 1:
            continue
        done, seconds = timed([*REDFIRST, "prove", "--json", f"--prove-time={prove_time}", *store], project)
        proofs = json.loads(done.stdout)["proofs"]
        proven = [proof for proof in proofs if proof["verdict"] == "proven"]
        row = {"causes": len(proofs), "proven": len(proven), "false": 0.0}
        row["exact"] = {name for proof in proven for name in proof["edits"]} == {guilty}
        for proof in {proof["patch"]: proof for proof in proven}.values():
            seed(project, original, edits)
            diff = proof["patch"].encode(errors="surrogateescape")
            subprocess.run(["patch", "-sp1"], cwd=project, input=diff, check=True)
            test = re.split(r"[(\[]", proof["test"])[0]
            is_built = compiles(project, edits)
            checked, by_hand = timed([*TEST, f"-Dtest={test}*"], project)
            row["false"] += not is_built or checked.returncode != 0
            row["cost"] = seconds / len(proofs) / by_hand
        print(guilty, row, "" if row["exact"] else [(p["edits"], p["note"]) for p in proofs], file=sys.stderr)
        yield row


def summary(name: str, rows: list[dict[str, float]]) -> list[object]:
    sums = (int(sum(row[key] for row in rows)) for key in ("causes", "proven", "false", "exact"))
    costs = [row["cost"] for row in rows if "cost" in row]
    return [name, len(rows), *sums, f"{statistics.median(costs):.1f}" if costs else ""]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--faults", type=int, default=10, help="how many detected faults to prove in each project")
    options.add_argument("--prove-time", default="60", help="allow more on a busy machine (default: 60)")
    args = options.parse_args()
    found = {
        project.name: [row for _, row in zip(range(args.faults), cases(project, args.prove_time), strict=False)]
        for project in prepared(args)
    }
    found["all"] = [row for rows in found.values() for row in rows]
    header = ["Project", "Faults", "Causes", "Proven", "False proofs", "Just the guilty method", "Times Maven's run"]
    table(header, [summary(name, rows) for name, rows in found.items()])


if __name__ == "__main__":
    main()
