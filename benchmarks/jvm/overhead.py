"""Time and peak memory of a whole `mvn test` after a small edit: plain, with redfirst, and with JaCoCo. Linux only."""

import os
import shutil
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from checkouts import PROJECTS, Checkout, options
from subjects import JACOCO, REDFIRST, fetched, table

# For each project: a source file, and a text in it that is made longer to no effect.
EDITS = {
    "commons-codec": ("language/Soundex.java", "return soundex(str);"),
    "gson": ("JsonArray.java", "return elements.size();"),
    "spring-petclinic": ("owner/Owner.java", "return this.city;"),
}
AFTER_AN_EDIT, RECORDING = "after an edit", "recording everything"
SAMPLE_SECONDS = 0.2


def resident(pid: int) -> int:
    """The bytes that a process and its descendants hold."""
    children: dict[int, list[int]] = {}
    pages = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            fields = Path("/proc", entry, "stat").read_text().rpartition(")")[2].split()
            children.setdefault(int(fields[1]), []).append(int(entry))
            pages[int(entry)] = int(fields[21])
    family = [pid]
    for member in family:
        family += children.get(member, [])
    return sum(pages.get(member, 0) for member in family) * os.sysconf("SC_PAGE_SIZE")


def measured(command: list[str], project: Path) -> tuple[float, int]:
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, cwd=project, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, resident(process.pid))
        with suppress(subprocess.TimeoutExpired):
            process.wait(SAMPLE_SECONDS)
    return time.perf_counter() - began, peak


def row(checkout: Checkout, jacoco: Path, repeats: int) -> list[object]:
    checkout.git("checkout", "-qf", checkout.project.commit)
    pom = checkout.module / "pom.xml"
    pom.write_text(pom.read_text().replace("<argLine>", "<argLine>${argLine} "))  # So that JaCoCo gets in.
    plain = [*checkout.build, "-DargLine=-ea"]
    ours = [*REDFIRST, "run", "--", *plain, "-o"]
    with_jacoco = [*checkout.build, "-o", f"-DargLine=-javaagent:{jacoco}=destfile=target/jacoco.exec,append=false"]
    ways = {"plain": [*plain, "-o"], RECORDING: ours, AFTER_AN_EDIT: ours, "JaCoCo": with_jacoco}
    measured(plain, checkout.root)
    checkout.reported()
    name, old = EDITS[checkout.name]
    [file] = checkout.module.glob(f"src/main/java/**/{name}")
    samples: dict[str, list[tuple[float, int]]] = {way: [] for way in ways}
    reports = []
    for way in [*ways] * repeats:
        file.write_text(file.read_text().replace(old, f"Math.abs(0);\n{old}", 1))
        if way == RECORDING:
            shutil.rmtree(checkout.root / ".redfirst", ignore_errors=True)
        samples[way].append(measured(ways[way], checkout.root))
        reports.append(checkout.reported())
        if differing := set(reports[-1]) ^ set(reports[0]):
            print(f"{checkout.name}, {way}: differs from the first plain run in {sorted(differing)}", flush=True)
    seconds, memory = ({way: statistics.median(s[i] for s in samples[way]) for way in ways} for i in (0, 1))
    equal = "yes" if reports[0] and all(report == reports[0] for report in reports) else "NO"
    ratios = [f"{seconds[way] / seconds['plain']:.2f}" for way in (AFTER_AN_EDIT, RECORDING, "JaCoCo")]
    ratios += (f"{memory[way] / memory['plain']:.2f}" for way in (RECORDING, "JaCoCo"))
    return [checkout.name, len(reports[0]), equal, f"{seconds['plain']:.1f} s", *ratios]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    jacoco = fetched(f"org.jacoco:org.jacoco.agent:{JACOCO}:jar:runtime", args.work.resolve())
    checkouts = [Checkout(name, args.clones, args.work / name) for name in PROJECTS if args.only in name]
    header = ["", "Test cases", "Equal outcomes", "Plain", "After an edit", "Recording everything", "JaCoCo"]
    table([*header, "Memory", "Memory, JaCoCo"], [row(checkout, jacoco, args.repeats) for checkout in checkouts])


if __name__ == "__main__":
    main()
