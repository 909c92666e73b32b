"""The reference values for ten public subjects, where a checkout has them beside it."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

import pytest

from redfirst.core import hierarchy, metrics
from redfirst.core.rank import greedy
from redfirst.formats.faults import read_faults
from redfirst.formats.matrix import read_matrix

MATRICES = Path(__file__).parents[3] / "shared" / "matrices"
EXPECTED = json.loads((MATRICES / "expected.json").read_text()) if MATRICES.is_dir() else {}
CASES = [(name, level) for name in EXPECTED for level in ("function", "line") if level in EXPECTED[name]]


@pytest.mark.parametrize(("subject", "level"), CASES)
def test_reference_values_are_reproduced(subject, level):
    expected = EXPECTED[subject][level]
    matrix = read_matrix(MATRICES / subject / f"coverage-{level}.txt.gz")
    versions = defaultdict(list)
    for fault in read_faults(MATRICES / subject / "faults.tsv", matrix.tests):
        versions[fault.version].append(fault.tests)
    orders = {
        "untreated": range(len(matrix.tests)),
        "total_ties_original": greedy.total(matrix.sets),
        "addtl_ties_original": greedy.additional(matrix.sets),
    }
    for name, order in orders.items():
        score = mean(metrics.apfd(order, faults) for faults in versions.values())
        assert score == pytest.approx(expected["apfd"][name], abs=5e-5), name
    stats = hierarchy.build(matrix.sets).stats()
    assert {key: stats[key] for key in expected["hierarchy"]} == expected["hierarchy"]
    assert stats["tests"] == EXPECTED[subject]["tests"]
