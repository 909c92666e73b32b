"""Alignment, triage and rechecking, against naive versions and known answers."""

import random

from pyroaring import FrozenBitMap

from redfirst.core.align import align
from redfirst.core.change import mentions
from redfirst.core.change.diff import edits_between
from redfirst.core.model.code import Unit
from redfirst.core.model.edit import Edit, EditedBlocks
from redfirst.core.model.mention import Form, Mention
from redfirst.core.model.state import ProjectState
from redfirst.core.model.suite import Failure, Record
from redfirst.core.rank.impact import Change
from redfirst.core.triage.causes import triage
from redfirst.core.triage.recheck import recheck
from redfirst.languages.python.rules import PYTHON

SEEDS = range(60)


def causes(failing, passing=(), edits=()):
    records = [Record(str(n), passing=FrozenBitMap(ran), failure=failure) for n, (ran, failure) in enumerate(failing)]
    passed = [Record("passes", passing=FrozenBitMap(ran)) for ran in passing]
    return triage(records, passed, FrozenBitMap(range(100)), Change.of(edits), lambda n: (f"f{n}", "", 0))


def test_an_alignment_rebuilds_both_sides():
    for rng in map(random.Random, SEEDS):
        longest, values = rng.choice([(9, 4), (300, 3), (300, 200)])
        old, new = ([rng.randrange(values) for _ in range(rng.randrange(longest))] for _ in range(2))
        stretches = list(align(old, new))
        assert [old[i] for _, before, _ in stretches for i in before] == old
        assert [new[i] for _, _, after in stretches for i in after] == new
        assert all([old[i] for i in a] == [new[i] for i in b] for equal, a, b in stretches if equal)


def test_a_long_alignment_finds_just_the_scattered_edits():
    for rng in map(random.Random, SEEDS):
        old, edited = rng.sample(range(10_000), 500), set(rng.sample(range(500), 20))
        new = [-1 if index in edited else value for index, value in enumerate(old)]
        assert {index for equal, before, _ in align(old, new) if not equal for index in before} == edited


def test_blocks_keep_their_ids_where_they_align():
    state = ProjectState()
    old, new = state.version("m", "old"), state.version("m", "new")
    state.set_units(old, [Unit("f", version=1, blocks=[10, 11, 12, 13])])
    state.set_units(new, [Unit("f", version=2, blocks=[10, 11, 99, 12, 13])])
    assert (list(old.ids), list(new.ids)) == ([1, 2, 3, 4], [1, 2, 5, 3, 4])
    (edit,) = edits_between(state, state.snapshot([old]), state.snapshot([new]), PYTHON)
    assert (edit.blocks.old, edit.blocks.new) == ([2, 3], [5])


def test_the_most_specific_are_those_that_include_no_other():
    for rng in map(random.Random, SEEDS):
        sets = [{0, *rng.sample(range(1, 6), rng.randint(0, 4))} for _ in range(8)]
        (cause,) = causes([(ran, None) for ran in sets], edits=[Edit("f0", 0)])
        expected = {str(n) for n, ran in enumerate(sets) if not any(other < ran for other in sets)}
        assert set(cause.most_specific) == expected
        assert cause.read_first in expected


def test_an_empty_test_is_read_only_where_there_is_no_other():
    site = Failure(site="m.py:1")
    assert [cause.read_first for cause in causes([([], site), ([1, 2], site)])] == ["1"]
    assert [cause.read_first for cause in causes([([], site)])] == ["0"]


def test_changed_blocks_tell_apart_two_functions_that_every_test_runs():
    edits = [
        Edit("harmless", 1, blocks=EditedBlocks(new=[101]), version=1),
        Edit("guilty", 2, blocks=EditedBlocks(new=[102]), version=1),
    ]
    (cause,) = causes([([1, 2, 101, 102], None)], [[1, 2, 101]] * 3, edits)
    assert [suspect.name for suspect in cause.suspects] == ["guilty", "harmless"]


def test_with_no_change_failures_group_by_inclusion_and_site():
    failing = [([1], None), ([1, 2], None), ([3], Failure(site="a:1")), ([4], Failure(site="a:1")), ([5], None)]
    found = causes(failing, [[1, 2, 3, 4, 5]])
    assert [cause.tests for cause in found] == [["0", "1"], ["2", "3"], ["4"]]
    assert found[0].suspects[0].name == "f1"


def test_bisection_finds_exactly_the_polluters():
    tests = [f"t{n}" for n in range(200)]
    for rng in map(random.Random, SEEDS):
        guilty, trials = set(rng.sample(tests, rng.randint(1, 2))), []
        verdict = recheck(lambda ran, g=guilty, t=trials: t.append(1) or not g <= set(ran), [], tests, 2)
        assert (verdict.kind, set(verdict.polluted_by)) == ("order-dependent", guilty)
        assert len(trials) <= 40


def test_mentions_are_the_same_whether_searched_for_or_all_unpacked():
    state, rng = ProjectState(), random.Random(0)
    names = [f"f{n}" for n in range(3 * mentions.MAX_SEARCHES)]
    units = {
        f"m{file}": [
            Unit(f"m{file}::C.{name}", symbol=f"C.{name}", uses=[Mention(Form.ATTRIBUTE, rng.choice(names))])
            for name in own
        ]
        for file in range(40)
        for own in [rng.sample(names, 2)]
    }
    files = {path: state.version(path, "") for path in units}
    for path, source in files.items():
        state.set_units(source, units[path])
    index, every = mentions.Mentions(files), [unit for own in units.values() for unit in own]
    for name in names:
        assert {n.unit.name for n in index.users("", name)} == {
            u.name for u in every if Mention(Form.ATTRIBUTE, name) in u.uses
        }
        assert {n.unit.name for n in index.ending_in(name)} == {u.name for u in every if u.symbol == f"C.{name}"}
