"""Fault matrices as files and as a table."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redfirst.formats.faults import COLUMNS
from redfirst.lab.document import Table, share, write_csv
from redfirst.lab.faults.matrix import FaultMatrix, Row
from redfirst.lab.faults.versions import STORE, Version


def write_matrices(folder: Path, matrices: Sequence[FaultMatrix]) -> None:
    rows = [((m.program, m.version), row) for m in matrices for row in m.rows]
    write_csv(
        folder / "faults.csv",
        [
            "program",
            "version",
            "fault",
            "operator",
            "function",
            "line",
            "change",
            "status",
            "tests_run",
            "tests_broken",
            "checked_in_full",
        ],
        [
            (
                *where,
                f.name,
                f.operator,
                f.unit,
                f.line or "",
                f.description,
                _status(row),
                row.ran,
                len(row.trial.broken),
                int(row.checked),
            )
            for where, row in rows
            for f in [row.fault]
        ],
    )
    write_csv(
        folder / "outcomes.csv",
        ["program", "version", "fault", "test", "kind", "message"],
        (
            (*where, row.fault.name, test, how.kind, how.message)
            for where, row in rows
            for test, how in row.trial.broken.items()
        ),
    )
    write_csv(
        folder / "excluded.csv",
        ["program", "version", "test", "reason"],
        [(m.program, m.version, test, reason) for m in matrices for test, reason in m.excluded.items()],
    )


def write_for_scoring(folder: Path, matrix: FaultMatrix, version: Version) -> None:
    """Write the fault matrix and the store that `redfirst lab score` takes."""
    place = {test: place for place, test in enumerate(version.state.records)}
    rows = [
        (matrix.version, row.fault.name, " ".join(map(str, sorted(place[test] for test in row.trial.broken))))
        for row in matrix.rows
        if row.trial.status == "complete"
    ]
    write_csv(folder / "faults.tsv", COLUMNS, rows, "\t")
    shutil.copyfile(version.folder / STORE, folder / STORE)


def _status(row: Row) -> str:
    if row.trial.status != "complete":
        return row.trial.status
    return "detected" if row.trial.broken else "survived" if row.ran else "not reached"


def summary(matrix: FaultMatrix) -> dict[str, Any]:
    statuses = [_status(row) for row in matrix.rows]
    return {
        "program": matrix.program,
        "version": matrix.version,
        "tests": len(matrix.tests),
        "excluded": len(matrix.excluded),
        "faults": len(matrix.rows),
        **{
            s.replace(" ", "_"): statuses.count(s)
            for s in ("detected", "survived", "not reached", "invalid", "abandoned")
        },
        "tests_run": sum(row.ran for row in matrix.rows),
        "checked": sum(row.checked for row in matrix.rows),
        "disagreed": sum(bool(row.disagreed) for row in matrix.rows),
    }


def overview(matrices: Sequence[FaultMatrix]) -> Table:
    rows = [
        [
            *(
                figures[key]
                for key in ("program", "version", "tests", "excluded", "faults", "detected", "survived", "not_reached")
            ),
            figures["invalid"] + figures["abandoned"],
            share(figures["tests_run"], figures["tests"] * figures["faults"]),
            f"{figures['checked'] - figures['disagreed']} of {figures['checked']}",
        ]
        for figures in map(summary, matrices)
    ]
    columns = ["Program", "Version", "Tests", "Left out", "Faults", "Detected", "Survived", "Not reached", "Skipped"]
    return Table("Fault runs", [*columns, "Tests run", "Full runs agree"], rows, 2)
