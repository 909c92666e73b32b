"""Analyse several prioritization studies as one, and print the tables of docs/studies.md.

python benchmarks/lab/pooled.py --plot docs/studies.svg FOLDER/observations.csv ...
"""

import argparse
import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from redfirst.lab.reports import plots
from redfirst.lab.studies.analysis import StudyAnalysis
from redfirst.lab.studies.prioritization import GRANULARITIES, Observation
from redfirst.lab.studies.scoring import TECHNIQUES, Score, label


def observation(row: Mapping[str, str]) -> Observation:
    return Observation(
        *(row[key] for key in ("program", "version", "granularity", "technique")),
        Score(*(float(row[key]) for key in ("apfd", "apfdc", "first_failure")), (), row["exact"] == "1"),
        int(row["tests"]),
        int(row["faults"]),
    )


def read(path: Path) -> list[Observation]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(map(observation, csv.DictReader(file)))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [columns, ["---"] * len(columns), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path, required=True)
    args = parser.parse_args()
    analysis = StudyAnalysis([found for path in args.files for found in read(path)])
    pairs = [o for o in analysis.observations if (o.granularity, o.technique) == ("method", "optimal")]
    programs = {name: [pair for pair in pairs if pair.program == name] for name in analysis.programs}
    print_table(
        ["Program", "Pairs", "Tests in the last", "Faults used", "Soonest failure"],
        [
            (name, len(own), own[-1].tests, sum(o.faults for o in own), analysis.best(program=name)[0])
            for name, own in programs.items()
        ],
    )
    methods, classes = map(analysis.means, GRANULARITIES)
    print_table(
        ["Order", "APFD", "APFDc", "Time to first failure", "APFD by class"],
        [
            (label(n), f"{s.apfd:.1f}", f"{s.apfdc:.1f}", f"{s.first_failure:.1f}%", f"{classes[n].apfd:.1f}")
            for n, s in methods.items()
        ],
    )
    print_table(["Question", "The paper", "Here"], analysis.findings())
    print(*analysis.recommendation(), sep="\n")
    print("T3 is proven optimal:", methods["optimal"].exact and classes["optimal"].exact)
    panels = {g: {name: [s.apfd for s in analysis.scores(g, name)] for name in TECHNIQUES} for g in GRANULARITIES}
    args.plot.write_bytes(plots.box_plots(panels))


if __name__ == "__main__":
    main()
