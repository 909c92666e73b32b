"""The orders and the scheduling step, against naive versions."""

import random
from itertools import groupby, product

import pytest
from pyroaring import FrozenBitMap

from redfirst.core.model.code import FileVersion, Unit, pack
from redfirst.core.model.edit import Edit, EditedBlocks, EditedMentions
from redfirst.core.model.mention import Form, Mention
from redfirst.core.model.suite import Placement, Record, RecordedSuite
from redfirst.core.planning.budget import Budget
from redfirst.core.planning.plan import arranged
from redfirst.core.planning.schedule import MAX_ENTRIES, schedule
from redfirst.core.planning.shard import Shard
from redfirst.core.rank import orders
from redfirst.core.rank.head import SIMILARITY, Piece, by_home, head
from redfirst.core.rank.impact import Change
from redfirst.core.rank.ranking import Ranking, costs
from redfirst.core.rank.smart import smart
from redfirst.options import ORDERS

SEEDS = range(40)
METHODS, BLOCKS = set(range(8)), set(range(16))


def random_suite(rng):
    tests = [
        Record(
            f"m{n % 2}::C{n % 4}::t{n}",
            passing=FrozenBitMap(rng.sample(range(20), rng.randint(0, 7))),
            duration=rng.random(),
            history=rng.choice(["p", "pf", "fp", "kp"]),
            ran_at=1,
            placement=Placement(f"m{n % 2}", f"C{n % 4}"),
        )
        for n in range(rng.randint(1, 14))
    ]
    return RecordedSuite(tests, FrozenBitMap(METHODS), FrozenBitMap(BLOCKS))


def naive_additional(sets, units):
    order, covered, left = [], set(), [unit for unit in units if sets[unit]]
    while left:
        best = max(left, key=lambda unit: len(sets[unit] - covered))
        if sets[best] <= covered:
            covered = set()
        else:
            order.append(left.pop(left.index(best)))
            covered |= sets[best]
    return order + [unit for unit in units if not sets[unit]]


@pytest.mark.parametrize("granularity", ["method", "class", "module"])
@pytest.mark.parametrize("name", [name for name in ORDERS if name.startswith(("block", "method"))])
def test_the_papers_orders_follow_their_definitions(name, granularity):
    for rng in map(random.Random, SEEDS):
        suite, changed = random_suite(rng), set(rng.sample(range(8), 2))
        groups = {}
        for n in range(len(suite.tests)):
            groups.setdefault(n % {"method": 100, "class": 4, "module": 2}[granularity], []).append(n)
        mask = BLOCKS if name.startswith("block") else METHODS
        sets = {unit: {e for n in tests for e in suite.tests[n].ran} & mask for unit, tests in groups.items()}
        focus = {unit: found & changed if "diff" in name else found for unit, found in sets.items()}
        if name.endswith("total"):
            expected = sorted(groups, key=lambda unit: (-len(focus[unit]), not sets[unit]))
        else:
            expected = naive_additional(focus, [unit for unit in groups if focus[unit]])
            expected += naive_additional(sets, [unit for unit in groups if not focus[unit]])
        change = Change.of([Edit(str(method), method) for method in changed])
        found = orders.rank(name, suite, change, ties="original", granularity=granularity).order
        assert found == [n for unit in expected for n in groups[unit]]


@pytest.mark.parametrize("name", ORDERS)
def test_every_order_runs_every_test_once_and_repeats_itself(name):
    for rng, granularity in product(map(random.Random, SEEDS), ["method", "class"]):
        suite, change = random_suite(rng), Change.of([Edit("m::f", 1, blocks=EditedBlocks(old=[9]))])
        order = orders.rank(name, suite, change, granularity=granularity).order
        assert sorted(order) == list(range(len(suite.tests)))
        assert order == orders.rank(name, suite, change, granularity=granularity).order


def test_specific_runs_the_covered_before_the_covering():
    for suite in map(random_suite, map(random.Random, SEEDS)):
        sets = [suite.coverage()[index] for index in orders.rank("specific", suite).order]
        assert not any(later and later < one for place, one in enumerate(sets) for later in sets[place:])


def test_fastest_and_failed():
    facts = [("p", 1), ("fp", 3), ("pf", 9), ("fp", 2), ("kp", 2.5), ("p", 0.5)]
    suite = RecordedSuite([Record("t", history=h, duration=d) for h, d in facts], FrozenBitMap(), FrozenBitMap())
    assert orders.rank("fastest", suite).order == [5, 0, 3, 4, 1, 2]
    assert orders.rank("failed", suite).order == [2, 3, 1, 4, 0, 5]


def test_the_lazy_greedy_equals_the_eager_one():
    for rng in map(random.Random, SEEDS):
        cost = [rng.random() + 0.1 for _ in range(15)]
        pieces = [Piece(rng.random(), {t: rng.random() for t in rng.sample(range(15), 6)}, "") for _ in range(4)]
        near = [[rng.random() for _ in cost] for _ in cost]
        placed, left = [], {test for piece in pieces for test in piece.affinities}

        def gain(test, pieces=pieces, placed=placed, near=near, cost=cost):
            total = sum(
                p.weight
                * p.affinities.get(test, 0)
                / max(p.affinities.values())
                / (1 + len(p.affinities.keys() & placed))
                for p in pieces
            )
            return total * (1 - SIMILARITY * max((near[test][other] for other in placed), default=0)) / cost[test]

        while left:
            placed.append(max(left, key=gain))
            left.remove(placed[-1])
        assert head(pieces, cost, lambda one, other, near=near: near[one][other], 15).placed == placed


def test_the_schedule_meets_every_demand():
    for rng in map(random.Random, SEEDS):
        tests = []
        for n in range(30):
            after = [f"t{rng.randrange(n)}"] if n and rng.random() < 0.15 else []
            placement = Placement(together="story" if 3 <= n < 7 else "", tier=n // 12, after=after)
            tests.append(Record(f"t{n}", placement=placement))
        order = schedule(rng.sample(range(30), 30), tests, {})
        assert sorted(order) == list(range(30))
        assert [n // 12 for n in order] == sorted(n // 12 for n in order)
        assert order[order.index(3) :][:4] == [3, 4, 5, 6]
        assert all(order.index(int(name[1:])) < order.index(n) for n in order for name in tests[n].placement.after)


def test_repeated_set_up_stays_within_its_allowance():
    prices = {"m0": 0.0, "m1": 0.2, "m2": 5.0, "c0": 0.1}
    for rng in map(random.Random, SEEDS):
        scopes = [rng.choice([[], ["m0"], ["m0", "c0"], ["m1"], ["m2"], ["unpriced"]]) for _ in range(40)]
        tests = [Record(f"t{n}", duration=0.2, placement=Placement(scopes=own)) for n, own in enumerate(scopes)]
        wanted = rng.sample(range(40), 40)
        order = schedule(wanted, tests, prices)
        entries = {
            s: sum(inside for inside, _ in groupby(s in scopes[n] for n in order)) for s in [*prices, "unpriced"]
        }
        assert (order[0], sorted(order)) == (wanted[0], list(range(40)))
        assert entries["unpriced"] <= 1
        assert max(entries.values()) <= MAX_ENTRIES
        assert sum(price * max(entries[s] - 1, 0) for s, price in prices.items()) <= 0.05 * (8 + 5.3)


def test_shards_are_complete_and_within_5_percent_of_the_best_split():
    for rng in map(random.Random, SEEDS):
        tests = [Record(f"t{n}", duration=rng.lognormvariate(0, 1)) for n in range(8)]
        ranking, cost = Ranking(rng.sample(range(8), 8), str, 3), costs(tests)
        plans = [arranged(ranking, tests, {}, shard=Shard(k, 2)) for k in (1, 2)]
        assert sorted(plans[0].tests + plans[1].tests) == [test.name for test in tests]
        assert plans[0].digest == plans[1].digest
        sides = (sum(c for c, on in zip(cost, choice, strict=True) if on) for choice in product((0, 1), repeat=8))
        best = min(max(side, sum(cost) - side) for side in sides)
        assert max(sum(cost[int(name[1:])] for name in plan.tests) for plan in plans) <= 1.05 * best


def test_every_shard_begins_with_one_of_the_likeliest():
    rng = random.Random(0)
    tests = [Record(f"t{n}", duration=rng.random()) for n in range(400)]
    ranking = Ranking(rng.sample(range(400), 400), str, 30)
    firsts = {arranged(ranking, tests, {}, shard=Shard(k, 4)).tests[0] for k in range(1, 5)}
    assert firsts == {f"t{n}" for n in ranking.order[:4]}


def test_shards_keep_their_likeliest_tests_rather_than_gain_a_little_balance():
    tests = [Record(f"t{n}", duration=seconds) for n, seconds in enumerate([0.01, 0.01, 0.01, 0.01, 1.04, 1])]
    ranking = Ranking(list(range(6)), str, 4)
    assert [arranged(ranking, tests, {}, shard=Shard(k, 2)).tests[:2] for k in (1, 2)] == [["t0", "t2"], ["t1", "t3"]]


def test_a_budget_steps_through_the_suite_even_if_failures_fill_it():
    tests = [Record(f"t{n}", duration=1) for n in range(6)]
    for stamp in range(1, 6):
        for name in arranged(Ranking(list(range(6)), str, 2), tests, {}, Budget(seconds=2.5)).tests:
            tests[int(name[1:])] = tests[int(name[1:])]._replace(stamp=stamp)
    assert all(test.stamp for test in tests)


def test_homes_take_turns_as_if_the_best_beginning_of_any_were_always_next():
    for rng in map(random.Random, SEEDS):
        tests = [Record(f"t{n}", placement=Placement(f"m{rng.randrange(3)}")) for n in range(20)]
        cost = [rng.random() + 0.1 for _ in tests]
        gains, placed = {n: rng.random() for n in rng.sample(range(20), 8)}, set(rng.sample(range(20), 3))
        left, expected = [n for n in range(20) if n not in placed], []
        while gains.keys() & left:
            beginnings = [[n for n in left if n <= end and tests[n].home == tests[end].home] for end in left]
            expected += max(beginnings, key=lambda run: sum(gains.get(n, 0) for n in run) / sum(cost[n] for n in run))
            left = [n for n in left if n not in expected]
        assert by_home(gains, tests, cost, placed) == expected


@pytest.mark.parametrize(
    ("name", "uses"), [("test_subdomains", ()), ("test_other", [Mention(Form.ATTRIBUTE, "subdomain_matching")])]
)
def test_a_test_that_names_what_the_changed_lines_name_comes_first(name, uses):
    units = [Unit(f"t.py::test_{word}") for word in ("one", "two", "three")] + [Unit(f"t.py::{name}", uses=uses)]
    facts = {"passing": FrozenBitMap([1]), "history": "p", "ran_at": 1}
    tests = [Record(unit.name, placement=Placement("t.py", "", unit.name), **facts) for unit in units]
    edit = Edit(
        "app.py::route",
        1,
        blocks=EditedBlocks(old=[1]),
        mentions=EditedMentions(turnover=[Mention(Form.LOCAL, "subdomain_matching")]),
    )
    change = Change({1: [edit]}, files={"t.py": FileVersion(1, "t.py", "", outline=pack(units))})
    assert smart(RecordedSuite(tests, FrozenBitMap([1]), FrozenBitMap([1])), change).order[0] == 3
