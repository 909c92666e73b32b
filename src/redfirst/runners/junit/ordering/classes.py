"""The order of whole classes: in a build, to choose a test is to wait for its class, and for that class's context."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from redfirst.core.model.reasons import Why
from redfirst.core.model.suite import Record
from redfirst.core.planning.plan import Plan
from redfirst.core.rank import orders
from redfirst.engine import selection
from redfirst.engine.workspace import Workspace
from redfirst.runners.junit.ordering.discovery import ACROSS_CLASSES, CONTEXT, SET_UP, top_level

# Spring keeps this many contexts, and drops the one least recently used.
CACHED_CONTEXTS = 32
# What any class costs to load and to report. Differences far below this are noise.
CLASS_SECONDS = 0.02


def as_built(workspace: Workspace, plan: Plan, dirties_context: Callable[[str], bool] = lambda _: False) -> list[str]:
    """The plan's tests, class by class. `dirties_context` tells the classes after which Spring starts theirs anew."""
    known = workspace.state.records
    records = [known.get(name) or Record(name) for name in plan.tests]
    owners = {record.name: _owner(record) for record in records}
    order = list(dict.fromkeys(owners.values()))
    contexts = {owners[r.name]: scope for r in records for scope in r.placement.scopes if scope.endswith(CONTEXT)}
    if workspace.settings.order == "smart" and not plan.cold and plan.edits:
        order = _weighed(workspace, records, owners, contexts, {owners[n] for n in plan.linked if n in owners})
    own_order = list(dict.fromkeys(owners[name] for name in known if name in owners))
    order = _without_more_starts(order, own_order, contexts, dirties_context)
    pairs = [*workspace.settings.pins, *workspace.state.notes.pairs]
    order = _pinned(order, [(owners[first], owners[then]) for first, then in pairs if {first, then} <= owners.keys()])
    if order == list(dict.fromkeys(owners.values())) and not plan.edits:
        return plan.tests
    places = {owner: place for place, owner in enumerate(order)}
    return sorted(plan.tests, key=lambda name: places[owners[name]])


def _owner(record: Record) -> str:
    place = record.placement
    return (
        place.together if place.together.endswith(ACROSS_CLASSES) else next(iter(place.scopes), top_level(record.name))
    )


def _weighed(
    workspace: Workspace,
    records: Sequence[Record],
    owners: Mapping[str, str],
    contexts: Mapping[str, str],
    reaching: set[str],
) -> list[str]:
    """Each class pays for its context. Once that has started, its other classes that reach the change are cheap."""
    prices = workspace.state.setup_seconds
    seconds = {owner: CLASS_SECONDS + prices.get(owner + SET_UP, 0) for owner in owners.values()}
    for record in records:
        seconds[owners[record.name]] += record.duration or 0
    starts = {owner: prices.get(contexts.get(owner, ""), 0) for owner in seconds}
    weighed = [r._replace(duration=seconds[owners[r.name]] + starts[owners[r.name]]) for r in records]
    ranking = orders.rank("smart", workspace.state.suite(weighed), selection.change_for(workspace, weighed))
    # Beside a context's start any plain class looks cheap, even one that the change is not known to reach.
    likely = [index for index in ranking.order[: ranking.urgent] if ranking.reason(index).why is not Why.MIGHT_TOUCH]
    order = list(dict.fromkeys(owners[records[index].name] for index in [*likely, *ranking.order]))
    return _gathered(order, {o: contexts[o] for o in reaching if seconds[o] < starts[o]})


def _without_more_starts(
    order: list[str], own_order: Sequence[str], contexts: Mapping[str, str], dirties_context: Callable[[str], bool]
) -> list[str]:
    """The classes of a context that Spring may drop run in one stretch, in their own order if one of them drops it."""
    dirtied = {context for owner, context in contexts.items() if dirties_context(owner)}
    if len(set(contexts.values())) > CACHED_CONTEXTS:
        order = _gathered(order, contexts)
    bound = {owner: context for owner, context in contexts.items() if context in dirtied}
    return _gathered(order, bound, own_order)


def _gathered(order: Sequence[str], groups: Mapping[str, str], inner_order: Sequence[str] = ()) -> list[str]:
    """Each group at the place of its best member."""
    members: dict[str, list[str]] = {}
    for owner in dict.fromkeys([*inner_order, *order]):
        members.setdefault(groups.get(owner, owner), []).append(owner)
    return [member for group in dict.fromkeys(groups.get(owner, owner) for owner in order) for member in members[group]]


def _pinned(order: Sequence[str], pins: Iterable[tuple[str, str]]) -> list[str]:
    """Pull what a class must follow to just before it. In a cycle, the pin met last gives way."""
    earlier: dict[str, list[str]] = {}
    for first, then in pins:
        earlier.setdefault(then, []).append(first)
    placed: dict[str, None] = {}
    entered: set[str] = set()
    stack = list(reversed(order))
    while stack:
        if stack[-1] in entered:
            placed.setdefault(stack.pop())
        else:
            entered.add(stack[-1])
            stack += [first for first in earlier.get(stack[-1], ()) if first not in entered]
    return list(placed)
