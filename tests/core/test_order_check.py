"""The order check, on simulated suites with one pair of tests that depend on each other."""

import random

import pytest

from redfirst.core.model.suite import Record
from redfirst.core.triage.order_check import check_order


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("kind", ["polluted", "needs"])
def test_the_other_test_is_named_and_a_real_failure_is_left_alone(kind, workers):
    rng, failures = random.Random(workers), 0
    names = [f"test_{number // 4}.py::test_{number}" for number in range(16)]
    for _ in range(100):
        *pair, broken = rng.sample(names, 3)
        victim, other = sorted(pair, key=names.index, reverse=kind == "needs")

        def trial(order, victim=victim, other=other, broken=broken):
            return {
                name: name != broken and (name != victim or (other in order[:turn]) == (kind == "needs"))
                for turn, name in enumerate(order)
            }

        ours = rng.sample(names, len(names))
        processes = [ours[worker::workers] for worker in range(workers)]
        failed = {name for ran in processes for name, passed in trial(ran).items() if not passed}
        findings = check_order(trial, [Record(name) for name in names], processes, failed, seconds=1)
        last_word = {finding.test: (finding.kind, list(finding.others)) for finding in findings}
        assert last_word == ({victim: (kind, [other])} if victim in failed else {})
        failures += victim in failed
    assert failures > 5
