"""Time and peak memory of a whole `mvn test`: plain, with redfirst recording blocks, and with JaCoCo. Linux only."""

import os
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from subjects import MAVEN, REDFIRST, outcomes, parser, prepared, table

BUILD = [*MAVEN, "--offline", "test"]
WAYS = {"plain": BUILD, "redfirst": [*REDFIRST, "run", "--", *BUILD], "JaCoCo": [*BUILD, "-Pjacoco"]}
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


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--repeats", type=int, default=2)
    args = options.parse_args()
    rows, ratios = [], []
    for project in prepared(args):
        measured(WAYS["redfirst"], project)  # The first run also reads every class; later ones only what changed.
        outcomes(project)
        samples: dict[str, list[tuple[float, int]]] = {way: [] for way in WAYS}
        reports = []
        for _ in range(args.repeats):
            for way, command in WAYS.items():
                samples[way].append(measured(command, project))
                reports.append(outcomes(project))
        seconds, memory = ({way: statistics.median(s[i] for s in samples[way]) for way in WAYS} for i in (0, 1))
        ratios.append([each[way] / each["plain"] for each in (seconds, memory) for way in ("redfirst", "JaCoCo")])
        equal = "yes" if reports[0] and all(report == reports[0] for report in reports) else "NO"
        plain = f"{seconds['plain']:.1f} s, {memory['plain'] / 2**20:.0f} MiB"
        rows.append([project.name, len(reports[0]), equal, plain, *(f"{ratio:.2f}" for ratio in ratios[-1])])
    means = (f"{statistics.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
    header = ["Project", "Test cases", "Equal outcomes", "Plain"]
    header += [f"{what}, {way}" for what in ("Time", "Memory") for way in ("redfirst", "JaCoCo")]
    table(header, [*rows, ["geometric mean", "", "", "", *means]])


if __name__ == "__main__":
    main()
