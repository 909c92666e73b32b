"""Bring the records of one ledger into another, whose ids were given independently."""

from collections.abc import Iterable
from dataclasses import replace

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.code import Source
from redfirst.core.ledger import Ledger
from redfirst.core.suite import Record


def absorb(target: Ledger, other: Ledger, names: Iterable[str] | None = None) -> None:
    """Take these tests, or all, wherever `other` ran them later. The later ledger says what is present."""
    is_later = _last_stamp(other) >= _last_stamp(target)
    twins = {number: _adopt(target, source) for number, source in other.sources.items()}
    snapshots = {number: target.snapshot(twins[n] for n in members) for number, members in other.snapshots.items()}
    tables: dict[int | None, dict[int, int]] = {}

    def translated(ran: FrozenBitMap | None, snapshot: int | None) -> FrozenBitMap | None:
        if ran is None:
            return None
        if snapshot not in tables:
            # One block may align differently in the two ledgers, so the record's own version decides.
            table = tables[snapshot] = {}
            for number in [*other.sources, *other.snapshots.get(snapshot or 0, BitMap())]:
                table.update(zip(other.sources[number].ids, twins[number].ids, strict=False))
        return FrozenBitMap(filter(None, map(tables[snapshot].get, ran)))

    for name in other.records if names is None else names:
        theirs, ours = other.records.get(name), target.records.get(name)
        if theirs and (ours is None or _age(theirs) > _age(ours)):
            target.records[name] = replace(
                theirs,
                number=target.record(name).number,
                passing=translated(theirs.passing, theirs.baseline),
                failing=translated(theirs.failing, theirs.snapshot),
                snapshot=snapshots.get(theirs.snapshot or 0),
                baseline=snapshots.get(theirs.baseline or 0),
                broken=snapshots.get(theirs.broken or 0),
            )
    target.imported |= translated(other.imported, other.latest) or FrozenBitMap()
    target.runner = target.runner or other.runner
    target.prices = target.prices | other.prices if is_later else other.prices | target.prices
    if is_later:
        target.notes = target.notes | other.notes
        target.latest = snapshots.get(other.latest or 0, target.latest)
        target.last_run = other.last_run or target.last_run
        target.arrange(list(other.records))


def _adopt(target: Ledger, source: Source) -> Source:
    twin = target.source(source.path, source.digest)
    if twin.outline is None and source.outline is not None:
        target.describe(twin, source.units)
        twin.under_test = source.under_test
    if not set(source.readers) <= set(twin.readers):
        twin.readers = sorted({*twin.readers, *source.readers})
        target.touched_sources.add(twin.number)
    return twin


def _age(record: Record) -> tuple[float, str, float]:
    return record.stamp, record.history, record.duration or 0.0


def _last_stamp(ledger: Ledger) -> float:
    return max((record.stamp for record in ledger.records.values()), default=0.0)
