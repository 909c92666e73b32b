"""Bring the records of one state into another, whose ids were given independently."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model.code import BEHAVIOUR_KIND, NOTHING, FileVersion
from redfirst.core.model.findings import LastRun
from redfirst.core.model.state import ProjectState
from redfirst.core.model.suite import Record
from redfirst.core.model.view import Notes

FOUND_BY_USE = ("data", "folder", "path", "variable", BEHAVIOUR_KIND)


def merged(target: ProjectState, others: Sequence[ProjectState]) -> ProjectState:
    """Absorb the others into `target`, in an order that depends only on what they hold."""
    ordered = sorted(others, key=lambda state: (_last_stamp(state), sorted(map(_identity, state.records.values()))))
    runs = [target.last_run] if target.last_run else []
    for other in ordered:
        # Tests keep their numbers where they can: all shards of one store agree on them.
        taken = {record.number for record in target.records.values()}
        for name, record in other.records.items():
            if name not in target.records and record.number not in taken:
                target.records.put(Record(name, record.number, stamp=-1))
        target.counters["test"] = max(target.counters["test"], other.counters["test"])
        runs += filter(None, [absorb(target, other)])
    target.notes = target.notes._replace(splits={})
    target.last_run = _one_run(sorted(runs, key=lambda run: run.stamp)) if runs else None
    return target


def shard_trouble(shards: Mapping[str, str]) -> list[str]:
    """What is wrong with a set of shards, given as `K/N` and the digest of each one's plan."""
    trouble = []
    # A build has a plan for each module that it reaches, as `module=digest`.
    by_module: dict[str, dict[str, set[str]]] = {}
    for shard, parts in shards.items():
        for module, _, digest in (part.rpartition("=") for part in parts.split()):
            by_module.setdefault(module, {}).setdefault(shard, set()).add(digest)
    for shard in shards:
        if unreached := [module or "the top module" for module, found in by_module.items() if shard not in found]:
            trouble.append(f"shard {shard} did not reach {', '.join(unreached)}, so its tests there did not run")
    if any(len(set(map(frozenset, found.values()))) > 1 for found in by_module.values()):
        plans = ", ".join(f"{shard} has plan {digest}" for shard, digest in shards.items())
        trouble.append(f"the shards' plans differ, so tests may have been missed: {plans}; start all from one store")
    if missing := missing_shards(shards):
        trouble.append(f"no store was given for shard {', '.join(missing)}")
    return trouble


def missing_shards(shards: Collection[str]) -> list[str]:
    counts = sorted({int(shard.partition("/")[2]) for shard in shards})
    return [f"{k}/{count}" for count in counts for k in range(1, count + 1) if f"{k}/{count}" not in shards]


def _one_run(runs: Sequence[LastRun]) -> LastRun:
    """The latest run, together with the other shards of it."""
    parts = [runs[-1]]
    for run in reversed(runs[:-1]):
        if parts[0].shards and run.shards and not any(run.shards.keys() & part.shards for part in parts):
            parts.append(run)
    whole = replace(parts[0], planned=[], reasons={}, outcomes={}, left_out=[], waiting=[], shards={}, causes=[])
    for part in sorted(parts, key=lambda run: sorted(run.shards)):
        whole.planned += part.planned
        whole.reasons |= part.reasons
        whole.outcomes |= part.outcomes
        whole.left_out += part.left_out
        whole.waiting += part.waiting
        whole.shards |= part.shards
        whole.causes += part.causes
        whole.running = list(dict.fromkeys([*whole.running, *part.running]))
        whole.seconds = whole.seconds | part.seconds
        whole.ending = whole.ending or part.ending
        whole.edits = list({edit.key: edit for edit in [*whole.edits, *part.edits]}.values())
    return whole


def absorb(target: ProjectState, other: ProjectState, names: Iterable[str] | None = None) -> LastRun | None:
    """Take these tests, or all, wherever `other` ran them later. The later state says what is present.

    Returns the last run of `other`, with the numbers that `target` uses.
    """
    is_later = _last_stamp(other) >= _last_stamp(target) or target.latest is None
    twins = {number: _adopt(target, source) for number, source in other.file_versions.items()}
    snapshots = {number: target.snapshot(twins[n] for n in members) for number, members in other.snapshots.items()}
    tables: dict[int | None, dict[int, int]] = {}

    def translated(ran: FrozenBitMap | None, snapshot: int | None) -> FrozenBitMap | None:
        if ran is None:
            return None
        if snapshot not in tables:
            # One block may align differently in the two states, so the record's own version decides.
            table = tables[snapshot] = {}
            for number in [*other.file_versions, *other.snapshots.get(snapshot or 0, BitMap())]:
                table.update(zip(other.file_versions[number].ids, twins[number].ids, strict=False))
        return FrozenBitMap(filter(None, map(tables[snapshot].get, ran)))

    for name in other.records if names is None else names:
        theirs, ours = other.records.get(name), target.records.get(name)
        if theirs and (ours is None or _age(theirs) > _age(ours)):
            target.put(
                theirs._replace(
                    number=target.record(name).number,
                    passing=translated(theirs.passing, theirs.passed_at),
                    failing=translated(theirs.failing, theirs.ran_at),
                    ran_at=snapshots.get(theirs.ran_at or 0),
                    passed_at=snapshots.get(theirs.passed_at or 0),
                    failing_since=snapshots.get(theirs.failing_since or 0),
                )
            )
    target.imported |= translated(other.imported, other.latest) or FrozenBitMap()
    for step in other.steps.values():
        ran, users, fillers = (translated(ids, other.latest) or NOTHING for ids in (step.ran, step.users, step.fillers))
        step = step._replace(ran=ran, users=users, fillers=fillers)
        target.steps[step.key] = step.joined(target.steps.get(step.key, step))
    target.values |= {snapshots[number]: values for number, values in other.values.items()}
    target.runner = target.runner or other.runner
    target.setup_seconds = (
        target.setup_seconds | other.setup_seconds if is_later else other.setup_seconds | target.setup_seconds
    )
    ends = [target.latest, snapshots.get(other.latest or 0)]
    target.latest = _joined(target, *(ends if is_later else ends[::-1]))
    if not target.environment.interpreter:
        target.environment = other.environment
    if run := other.last_run:
        left = (target.records.get(name) for name, test in other.records.items() if test.number in run.unaffected)
        unaffected = FrozenBitMap(test.number for test in left if test)
        run = replace(
            run, unaffected=unaffected, before=snapshots.get(run.before or 0), snapshot=snapshots.get(run.snapshot or 0)
        )
    if is_later:
        partial = [snapshots[number] for number in other.notes.partial_snapshots if number in snapshots]
        since = snapshots.get(other.notes.untested_since or 0)
        target.notes = _joined_notes(
            target.notes, other.notes._replace(partial_snapshots=partial, untested_since=since)
        )
        target.last_run = run or target.last_run
        target.records.arrange(list(other.records))
    return run


def _joined(state: ProjectState, earlier: int | None, later: int | None) -> int | None:
    """The later snapshot, with the inputs that only the earlier one's tests happened to use."""
    if later is None:
        return earlier
    files = state.files(later)
    missing = (source for path, source in state.files(earlier).items() if path not in files)
    return state.snapshot([*files.values(), *(s for s in missing if s.units and s.units[0].kind in FOUND_BY_USE)])


def _joined_notes(earlier: Notes, later: Notes) -> Notes:
    return later._replace(
        environment={**earlier.environment, **later.environment},
        splits=later.splits or earlier.splits,
        partial_snapshots=[*earlier.partial_snapshots, *later.partial_snapshots],
        pairs=list(dict.fromkeys(map(tuple, [*earlier.pairs, *later.pairs]))),
        filtered_out={**earlier.filtered_out, **later.filtered_out},
        lazy_imports={**earlier.lazy_imports, **later.lazy_imports},
        libraries=sorted({*earlier.libraries, *later.libraries}),
        altered=sorted({*earlier.altered, *later.altered}),
        unsteady=sorted({*earlier.unsteady, *later.unsteady}),
        steady={**earlier.steady, **later.steady},
    )


def _adopt(target: ProjectState, source: FileVersion) -> FileVersion:
    twin = target.version(source.path, source.digest)
    if twin.outline is None and source.outline is not None:
        target.set_units(twin, source.units)
        twin.under_test = source.under_test
    target.add_readers(twin, source.readers)
    return twin


def _age(record: Record) -> tuple[float, str, float]:
    return record.stamp, record.history, record.duration or 0.0


def _identity(record: Record) -> tuple[str, float, str, float]:
    return record.name, *_age(record)


def _last_stamp(state: ProjectState) -> float:
    return max((record.stamp for record in state.records.values()), default=0.0)
