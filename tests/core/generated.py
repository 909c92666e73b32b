"""Generated projects, each with one fault among harmless edits, whose failures follow from how the code is run."""

import random
from typing import NamedTuple

from pyroaring import FrozenBitMap

from redfirst.core.model.code import FileVersion
from redfirst.core.model.edit import Edit, EditedBlocks
from redfirst.core.model.suite import Failure, Placement, Record, RecordedSuite
from redfirst.core.rank.impact import Change
from redfirst.core.rank.reach import Link, Reach

FUNCTIONS = 60
BRANCHES = 3
HARMLESS_EDITS = 6
NOT_CODE = 9000
"""The id of an edited unit that no test runs."""
KINDS = ("branch", "branch", "branch", "constant", "setting", "relapse", "test")


class Case(NamedTuple):
    suite: RecordedSuite
    change: Change
    failing: dict
    """The record of each failing test, by its index."""
    guilty: str


def word(function):
    return "".join("bdfgklmnpr"[int(digit)] + "a" for digit in f"{function:03}")


def name(function):
    return f"m{function % 10}.py::{word(function)}"


def block(function, branch):
    return 1000 + function * 10 + branch


class Generator:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.calls = {
            block(function, branch): rng.sample(range(function), min(function, rng.choice([0, 1, 1, 2])))
            for function in range(FUNCTIONS)
            for branch in range(BRANCHES)
        }
        self.tests, self.depths, self.luck = [], [], []
        well_named = rng.choice([0.9, 0.9, 0])  # In some projects a test's name does not say what it calls.
        for number in range(120):
            subject, depths = rng.randrange(FUNCTIONS), {}
            self.call(subject, 0, depths)
            for other in rng.sample(range(FUNCTIONS), rng.choice([0, 0, 8])):  # Some tests need much set-up.
                self.call(other, 2, depths)
            home = f"test_{subject % 20}.py"
            unit = f"{home}::test_{word(subject) if rng.random() < well_named else 'it'}_{number}"
            luck, seconds = rng.random(), rng.uniform(0.5, 2)
            for case in range(rng.choice([1, 1, 1, 8])):  # The cases of one function tend to share their fate.
                ran, placement = FrozenBitMap(depths), Placement(home, "", unit)
                facts = {"history": "ppp", "ran_at": 1, "passed_at": 1, "placement": placement}
                self.tests.append(Record(f"{unit}[{case}]", len(self.tests), passing=ran, duration=seconds, **facts))
                self.depths.append(depths)
                self.luck.append(luck)
        self.covered = {unit for depths in self.depths for unit in depths}

    def call(self, function, depth, depths):
        branch = block(function, self.rng.randrange(BRANCHES))
        for unit in (function, branch):
            depths[unit] = min(depth, depths.get(unit, depth))
        for callee in self.calls[branch]:
            self.call(callee, depth + 1, depths)

    def noticing(self, unit):
        """A wrong value is likelier to be noticed the fewer calls lie between it and the test."""
        return [
            i for i, depths in enumerate(self.depths) if unit in depths and self.luck[i] < 0.7 * 0.4 ** depths[unit]
        ]

    def edit(self, function):
        branches = [block(function, branch) for branch in range(BRANCHES)]
        edited = branches.pop(self.rng.randrange(BRANCHES))
        return Edit(name(function), function, blocks=EditedBlocks([edited], [edited], branches), version=1)

    def fault(self, kind, function):
        """The edit, its reach, and the tests that it breaks."""
        edit, rng = self.edit(function), self.rng
        if kind == "branch":
            return edit, Reach(), self.noticing(edit.blocks.old[0])
        if kind == "constant":
            links = [Link(function, name(function), 1.0)]
            return Edit("m.py::LIMIT", NOT_CODE, kind="definition"), Reach(links), self.noticing(function)
        if kind == "setting":
            setting = Edit(f"settings.py::{word(function)}", NOT_CODE, kind="definition")
            return setting, Reach(indirect=FrozenBitMap(range(len(self.tests)))), self.noticing(function)
        victim = rng.randrange(len(self.tests))
        if kind == "test":
            return Edit(self.tests[victim].placement.unit, NOT_CODE, version=1), Reach(), [victim]
        self.tests[victim] = self.tests[victim]._replace(history="ppfp")
        return None, Reach(), [victim]

    def case(self, kind):
        rng = self.rng
        function, *harmless = rng.sample(sorted(self.covered & set(range(FUNCTIONS))), HARMLESS_EDITS + 1)
        guilty, reach, broken = self.fault(kind, function)
        edits = [*map(self.edit, harmless), *([guilty] if guilty else [])]
        rng.shuffle(edits)
        change = Change({1: edits}, {guilty.key: reach} if guilty else {}, covered=FrozenBitMap(self.covered))
        change.files = {"m.py": FileVersion(1, "m.py", "")}
        failure = Failure("wrong", frames=[guilty.name] if kind == "branch" and rng.random() < 1 / 3 else [])
        failing = {i: self.tests[i]._replace(failure=failure, failing=self.tests[i].ran) for i in broken}
        suite = RecordedSuite(self.tests, FrozenBitMap(range(FUNCTIONS)), FrozenBitMap(self.covered))
        return Case(suite, change, failing, guilty.name if guilty else "")


def cases(count):
    made = (Generator(seed).case(KINDS[seed % len(KINDS)]) for seed in range(count))
    return [case for case in made if case.failing]
