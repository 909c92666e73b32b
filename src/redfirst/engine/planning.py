"""From a workspace to a plan: what changed for each test, and what should run in which order."""

from collections.abc import Sequence

from redfirst.core.model.edit import Edit
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.records import module_of
from redfirst.core.model.rules import Rule
from redfirst.core.model.suite import PASSED, Record
from redfirst.core.planning.plan import CLOSE, Plan, arranged, closest
from redfirst.core.planning.schedule import bundles
from redfirst.core.progress import Progress, silent
from redfirst.core.rank import orders
from redfirst.core.rank.cold import cold
from redfirst.core.rank.ranking import Ranking
from redfirst.engine import selection
from redfirst.engine.workspace import Workspace
from redfirst.patterns import names_test


def plan_for(
    workspace: Workspace,
    records: Sequence[Record] | None = None,
    *,
    as_listed: bool = False,
    interleave: bool = False,
    progress: Progress = silent,
) -> Plan:
    """Plan these tests, or all. `as_listed` leaves their order to someone else; `interleave` ignores shared set-up."""
    settings, state = workspace.settings, workspace.state
    records = list(state.records.values()) if records is None else records
    is_cold = (
        bool(records)
        and not workspace.change_override
        and all(record.ran_at is None and not record.history for record in records)
    )
    ranked = _as_last_passed(workspace, records) if settings.order == "smart" else records
    change = selection.change_for(workspace, [*records, *ranked])
    edits = workspace.edits(workspace.before) if is_cold else change.edits()
    if as_listed:
        names = [record.name for record in records]
        return Plan(names, dict.fromkeys(names, Reason(Why.GIVEN)), edits, listed=len(names))
    if is_cold and edits and settings.order == "smart":
        ranking = cold(records, edits, workspace.language.mentions(workspace.files))
        ranking = orders.gathered(ranking, records, settings.granularity)
    else:
        how = settings.seed, settings.ties, settings.granularity
        ranking = orders.rank(settings.order, state.suite(ranked), change, *how, progress)
    if interleave:
        records = [record._replace(placement=record.placement._replace(scopes=())) for record in records]
    if settings.budget:
        # A test that has passed on this very code must not use up one budget after another.
        head, present = ranking.order[: ranking.urgent], workspace.present()
        due = [i for i in head if records[i].ran_at != present or not records[i].history.endswith(PASSED)]
        ranking = ranking._replace(order=list(dict.fromkeys([*due, *ranking.order])), urgent=len(due))
    demanding = with_demands(workspace, records)
    grounds = grounds_of(workspace, demanding)
    spared = {record.name for record in records}.difference(grounds)
    if settings.affected:
        kept = [index for index in ranking.order if records[index].name not in spared]
        urgent = sum(records[index].name not in spared for index in ranking.order[: ranking.urgent])
        ranking = ranking._replace(order=kept, urgent=urgent)
    if settings.order != "smart":  # An order that was asked for by name stays exact.
        demanding = with_demands(workspace, records, with_pairs=False)
    plan = arranged(ranking, demanding, state.setup_seconds, settings.budget, settings.shard, _splits(workspace))
    newcomers = [record.placement for record in records if record.ran_at is None]
    new_units, homes = {place.unit for place in newcomers}, {module_of(place.unit) for place in newcomers}

    def is_of_new_tests(edit: Edit) -> bool:
        """No record can link a test to its own code before it has run."""
        return edit.name in new_units or (edit.status == "added" and edit.path in homes)

    return plan._replace(
        edits=edits,
        reaching=[record.name for record in records if record.name in grounds and grounds[record.name].edit],
        linked=[record.name for record in records if record.name in grounds and change.is_linked(record)],
        because=selection.tallied(grounds, records),
        unplaced=[edit for edit in change.edits() if change.is_unplaced(edit) and not is_of_new_tests(edit)],
        unaffected=[record.name for record in records if record.name in spared],
        unrecorded=selection.needing_no_record(workspace, records),
        cold=is_cold,
        closest=closest(plan, state.records) if edits else 0,
    )


def first_tests(workspace: Workspace, records: Sequence[Record]) -> Plan:
    """A plan of only the likeliest tests. It compares no values, so some of them may turn out to be unaffected."""
    if not selection.has_yet_to_compare(workspace):
        plan = plan_for(workspace, records)
        return plan._replace(tests=plan.tests[: plan.urgent])
    with workspace.without_comparing():
        plan = plan_for(workspace, records)
    return plan._replace(tests=[name for name in plan.tests[: plan.urgent] if plan.reasons[name].why in CLOSE])


def _as_last_passed(workspace: Workspace, records: Sequence[Record]) -> Sequence[Record]:
    """After an edit is undone, its tests keep the records of that edit. They are known to pass, so it is no risk."""
    before = workspace.before
    passed = workspace.state.passes.get(before or 0, ())
    return [t._replace(ran_at=before) if t.ran_at != before and t.number in passed else t for t in records]


def plan_of_sweep(workspace: Workspace, records: Sequence[Record], due: Sequence[str]) -> Plan:
    """Plan those of the tests that are `due`, in that order, and the tests that they must run with."""
    demanding = with_demands(workspace, records)
    places, wanted = {record.name: index for index, record in enumerate(records)}, set(due)
    order = list(dict.fromkeys([*(places[name] for name in due if name in places), *range(len(records))]))
    needed = (bundle for bundle in bundles(order, demanding) if any(records[index].name in wanted for index in bundle))
    ranking = Ranking([index for bundle in needed for index in bundle], lambda _: Reason(Why.OUT_OF_REACH))
    plan = arranged(ranking, demanding, workspace.state.setup_seconds)
    affected = selection.affected(workspace, records)
    return plan._replace(unaffected=[name for name in plan.tests if name not in affected])


def with_demands(workspace: Workspace, records: Sequence[Record], with_pairs: bool = True) -> Sequence[Record]:
    """Copies of the records, with pins, remembered pairs and kept orders added to their placements."""
    settings, pairs = workspace.settings, workspace.state.notes.pairs if with_pairs else ()
    if not settings.pins and not settings.keep_order and not pairs:
        return records
    earlier: dict[str, list[str]] = {}
    for first, then in [*settings.pins, *pairs]:
        earlier.setdefault(then, []).append(first)

    def demanding(record: Record) -> Record:
        is_kept = any(names_test(pattern, record.name) for pattern in settings.keep_order)
        if not is_kept and record.name not in earlier:
            return record
        place = record.placement
        after = [*place.after, *earlier.get(record.name, ())]
        return record._replace(
            placement=place._replace(after=after, together=record.home if is_kept else place.together)
        )

    return list(map(demanding, records))


def spared_by_affected(workspace: Workspace, tests: Sequence[Record]) -> set[str]:
    """The unaffected tests, without those that an affected one must run with. `tests` come from `with_demands`."""
    return {test.name for test in tests}.difference(grounds_of(workspace, tests))


def grounds_of(workspace: Workspace, tests: Sequence[Record]) -> dict[str, selection.Ground]:
    grounds = selection.affected(workspace, tests)
    if len(grounds) < len(tests) and any(test.placement.together or test.placement.after for test in tests):
        for names in ([tests[index].name for index in bundle] for bundle in bundles(range(len(tests)), tests)):
            if not grounds.keys().isdisjoint(names):
                grounds.update({name: selection.Ground(Rule.TOGETHER) for name in names if name not in grounds})
    return grounds


def _splits(workspace: Workspace) -> dict[str, Sequence[int]]:
    """The shards' earlier splits, which hold until the code changes."""
    if not workspace.settings.shard or workspace.edits(workspace.before):
        return {}
    return dict(workspace.state.notes.splits)
