"""Set prioritization studies of different designs side by side, and print the tables of docs/studies.md.

python benchmarks/lab/designs.py FOLDER ...

Each folder is one design. It holds the output of one or more studies, each in a folder of its own.
"""

import argparse
import csv
from pathlib import Path

from pooled import observation, print_table, read

from redfirst.lab.reports.prioritization_report import strata_table
from redfirst.lab.studies.analysis import StudyAnalysis
from redfirst.lab.studies.prioritization import STRATA
from redfirst.lab.studies.scoring import PAPER, label


def strata(folder: Path) -> dict:
    found = {name: [] for name in STRATA}
    for path in sorted(folder.glob("*/strata.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                found[row["detected_by"]].append(observation(row))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    folders = parser.parse_args().folders
    analyses = [
        StudyAnalysis([found for path in sorted(folder.glob("*/observations.csv")) for found in read(path)])
        for folder in folders
    ]
    columns = ["", *(folder.name for folder in folders)]
    pairs = [[o for o in a.observations if (o.granularity, o.technique) == ("method", "optimal")] for a in analyses]
    rows = [["Pairs; faults", *(f"{len(own)}; {sum(o.faults for o in own)}" for own in pairs)]]
    means = [analysis.means("method") for analysis in analyses]
    print_table(columns, rows + [[label(name), *(f"{own[name].apfd:.1f}" for own in means)] for name in PAPER])
    answers = zip(*(analysis.findings() for analysis in analyses), strict=True)
    print_table(columns, [[findings[0][0], *(here for _, _, here in findings)] for findings in answers])
    for folder in folders:
        table = strata_table(strata(folder))
        print_table([folder.name, *table.columns[1:]], table.rows)


if __name__ == "__main__":
    main()
