"""From a workspace to a plan: what changed for each test, and what should run in which order."""

from collections.abc import Sequence

from redfirst.core.change.impact import Change, measure
from redfirst.core.model.findings import LastRun
from redfirst.core.model.reasons import Reason, Why
from redfirst.core.model.suite import PASSED, Record
from redfirst.core.ordering import orders
from redfirst.core.ordering.cold import cold
from redfirst.core.planning.plan import Plan, arranged
from redfirst.core.progress import Progress, silent
from redfirst.engine.workspace import Workspace


def change_for(workspace: Workspace, tests: Sequence[Record], direct_only: bool = False) -> Change:
    """What changed for each of these tests since it last ran. `direct_only` leaves out the faint links."""
    if workspace.change_override:
        return workspace.change_override
    snapshots = {test.ran_at for test in tests}
    change = measure(workspace.state, workspace.language, workspace.present(), snapshots, lambda _: direct_only)
    change.is_open_ended = workspace.environment_changed
    return change


def plan_for(
    workspace: Workspace,
    records: Sequence[Record] | None = None,
    *,
    as_listed: bool = False,
    interleave: bool = False,
    direct_only: bool = False,
    progress: Progress = silent,
) -> Plan:
    """Plan these tests, or all. `as_listed` leaves their order to someone else; `interleave` ignores shared set-up."""
    settings, state = workspace.settings, workspace.state
    records = list(state.records.values()) if records is None else records
    is_cold = not workspace.change_override and all(record.ran_at is None and not record.history for record in records)
    change = change_for(workspace, records, direct_only)
    edits = workspace.edits(workspace.before) if is_cold else change.edits()
    if as_listed:
        names = [record.name for record in records]
        return Plan(names, dict.fromkeys(names, Reason(Why.GIVEN)), edits, listed=len(names))
    if is_cold and edits and settings.order == "smart":
        ranking = cold(records, edits, workspace.language.mentions(workspace.files))
        ranking = orders.gathered(ranking, records, settings.granularity)
    else:
        how = settings.seed, settings.ties, settings.granularity
        ranking = orders.rank(settings.order, state.suite(records), change, *how, progress)
    if interleave:
        records = [record._replace(placement=record.placement._replace(scopes=())) for record in records]
    if settings.budget:
        # A test that has passed on this very code must not use up one budget after another.
        head, present = ranking.order[: ranking.urgent], workspace.present()
        due = [i for i in head if records[i].ran_at != present or not records[i].history.endswith(PASSED)]
        ranking = ranking._replace(order=list(dict.fromkeys([*due, *ranking.order])), urgent=len(due))
    demanding = with_demands(workspace, records)
    plan = arranged(ranking, demanding, state.setup_seconds, settings.budget, settings.shard, _splits(workspace))
    reach = {snapshot: change.reach(snapshot) for snapshot in {record.ran_at for record in records}}
    reaching = sum(reach[record.ran_at].intersect(record.ran) for record in records) if edits else 0
    return plan._replace(edits=edits, reaching=reaching, cold=is_cold)


def pending(workspace: Workspace) -> list[str]:
    """The tests that have yet to run on the present code, or that the last run did not reach."""
    records, last = workspace.state.records, workspace.state.last_run or LastRun()
    snapshots = {record.ran_at for record in records.values()}
    stale = {snapshot for snapshot in snapshots if snapshot is None or workspace.edits(snapshot)}
    unreached = (name for name in [*last.planned, *last.waiting] if name not in last.outcomes)
    return list(dict.fromkeys([*(name for name in records if records[name].ran_at in stale), *unreached]))


def with_demands(workspace: Workspace, records: Sequence[Record]) -> Sequence[Record]:
    """The records with the user's pins and kept orders added to their placements. The stored ones stay without."""
    settings = workspace.settings
    if not settings.pins and not settings.keep_order:
        return records
    return [record._replace(placement=settings.demands_on(record.name, record.placement)) for record in records]


def _splits(workspace: Workspace) -> dict[str, Sequence[int]]:
    """The shards' earlier splits, which hold until the code changes."""
    if not workspace.settings.shard or workspace.edits(workspace.before):
        return {}
    return dict(workspace.state.notes.splits)
