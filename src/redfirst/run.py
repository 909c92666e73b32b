"""A run's life, for every test runner: load, diff, order, take results, triage, save.

An adapter shows it files and tests, gets an order, and hands back results. It may do so many times in one run.
"""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from redfirst.core import orders, outcomes
from redfirst.core.code import Source, Unit
from redfirst.core.findings import LastRun
from redfirst.core.impact import Change, measure
from redfirst.core.ledger import IMPORTED_PATHS, Ledger
from redfirst.core.orders.cold import cold
from redfirst.core.plan import SHARD_NOTE, Plan, arranged
from redfirst.core.progress import Progress, silent
from redfirst.core.reach import Mentions
from redfirst.core.suite import FAILED, FLAKY, LETTERS, PASSED, Failure, Listing, Record, Result
from redfirst.settings import Settings
from redfirst.store.database import DamagedStoreError, Store, StoreError

IMPORTED = "imported"


class Run:
    def __init__(
        self,
        root: Path,
        settings: Settings,
        runner: str,
        notify: Callable[[str], None],
        ledger: Ledger | None = None,
    ) -> None:
        """Load the store, unless given its `ledger`. Trouble with it costs a notice, never an exception."""
        self.root = root
        self.settings = settings
        self.notify = notify
        self.store = Store(settings.store_under(root))
        self.writable = not settings.readonly
        self.ledger = self._load(runner) if ledger is None else ledger
        self.ledger.runner = runner
        self.files = self.ledger.files(self.ledger.latest)
        """The project as it is now."""
        self.before = self.ledger.latest
        """What tests with no record are compared with."""
        self.unknown = runner == IMPORTED
        """Something that we cannot compare may have changed."""
        self.given: Change | None = None
        """A change named by the user, in place of the measured one."""
        self.progress: Progress = silent
        self.results: dict[str, Result] = {}
        self.last = LastRun(time.time(), settings.order)
        self._listings: dict[str, Listing] = {}
        self._load_errors: list[Record] = []

    def see(self, digests: Mapping[str, str], within: str = "") -> list[str]:
        """Learn all the present files whose paths begin with `within`. Return those that need `describe`."""
        for path in [p for p in self.files if p.startswith(within) and not p.startswith(IMPORTED_PATHS)]:
            if path not in digests:
                del self.files[path]
        needed = []
        for path, digest in digests.items():
            source = self.files[path] = self.ledger.source(path, digest)
            if source.outline is None and any(other.outline for other in self.ledger.versions(path).values()):
                needed.append(path)
        return needed

    def describe(self, path: str, digest: str, units: Sequence[Unit], under_test: bool) -> Source:
        """Make this version of a file the present one, and give its blocks their ids."""
        source = self.files[path] = self.ledger.source(path, digest)
        if source.outline is None:
            self.ledger.describe(source, units)
        for version in self.ledger.versions(path).values():
            if version.under_test != under_test:
                version.under_test = under_test
                self.ledger.touched_sources.add(version.number)
        return source

    def retire(self, dead: Collection[str], born: Collection[str] = ()) -> None:
        """Forget tests that no longer exist. A `born` case of the same function inherits the record."""
        estates: dict[str, list[Record]] = {}
        for name in dead:
            estates.setdefault(name.partition("[")[0], []).append(self.ledger.records.pop(name))
        for name in born:
            if estate := estates.get(name.partition("[")[0]):
                self.ledger.records[name] = replace(estate.pop(0), name=name)
                self.ledger.touched_tests.add(name)

    def present(self) -> int:
        return self.ledger.snapshot(self.files.values())

    def change(self, tests: Sequence[Record], hasty: bool = False) -> Change:
        """What changed for each of these tests since it last ran. A `hasty` look leaves out the faint links."""
        change = self.given or measure(self.ledger, self.present(), {test.snapshot for test in tests}, lambda _: hasty)
        change.unknown = self.unknown and not self.given
        return change

    def order(self, tests: Mapping[str, Listing], as_listed: bool = False) -> Plan:
        """Plan these tests, which come in the suite's own order. `as_listed` leaves their order to someone else."""
        self._listings.update(tests)
        records = [self.ledger.records.get(name) or Record(name) for name in tests]
        for record in records:
            record.listing = tests[record.name]
        plan = self.preview(records, as_listed)
        last = self.last
        last.planned = list(dict.fromkeys([*last.planned, *plan.tests]))
        last.reasons = {**plan.reasons, **last.reasons}
        last.left_out += plan.left_out
        last.edits = list({edit.name: edit for edit in [*last.edits, *plan.edits]}.values())
        if plan.digest:
            shard = str(self.settings.shard)
            last.shards[shard] = " ".join(sorted({*last.shards.get(shard, "").split(), plan.digest}))
        return plan

    def preview(
        self, records: Sequence[Record], as_listed: bool = False, interleave: bool = False, hasty: bool = False
    ) -> Plan:
        """The plan for these records, without taking it as this run's. `interleave` ignores shared set-up."""
        settings = self.settings
        is_cold = not self.given and all(record.snapshot is None and not record.history for record in records)
        change = self.change(records, hasty)
        edits = self.ledger.edits(self.before, self.present()) if is_cold and self.before else change.edits()
        if as_listed:
            names = [record.name for record in records]
            return Plan(names, dict.fromkeys(names, "the order was given"), edits, listed=len(names))
        if is_cold and edits and settings.order == "smart":
            ranking = orders.gathered(cold(records, edits, Mentions(self.files)), records, settings.granularity)
        else:
            suite = self.ledger.suite(records)
            how = settings.seed, settings.ties, settings.granularity
            ranking = orders.rank(settings.order, suite, change, *how, self.progress)
        budget, shard = settings.budget, settings.shard
        if interleave:
            records = [replace(record, listing=record.listing._replace(scopes=())) for record in records]
        if budget:
            # A test that has passed on this very code must not use up one budget after another.
            head, present = ranking.order[: ranking.urgent], self.present()
            due = [i for i in head if records[i].snapshot != present or not records[i].history.endswith(PASSED)]
            ranking = ranking._replace(order=list(dict.fromkeys([*due, *ranking.order])), urgent=len(due))
        plan = arranged(ranking, self.pinned(records), self.ledger.prices, budget, shard, self._splits())
        reach = {snapshot: change.reach(snapshot) for snapshot in {record.snapshot for record in records}}
        reaching = sum(reach[record.snapshot].intersect(record.ran) for record in records) if edits else 0
        return plan._replace(edits=edits, reaching=reaching, cold=is_cold)

    def pending(self) -> list[str]:
        """The tests that have yet to run on the present code, or that the last run did not reach."""
        records, last, present = self.ledger.records, self.ledger.last_run or LastRun(), self.present()
        snapshots = {record.snapshot for record in records.values()}
        stale = {snapshot for snapshot in snapshots if snapshot is None or self.ledger.edits(snapshot, present)}
        unreached = (name for name in [*last.planned, *last.waiting] if name not in last.outcomes)
        return list(dict.fromkeys([*(name for name in records if records[name].snapshot in stale), *unreached]))

    def triage(self, last: LastRun) -> None:
        """Find the causes of a run's failures: this one's, or a saved one's anew."""
        records = self.ledger.records
        ran = [(records[name], letter) for name, letter in last.outcomes.items() if name in records]
        failing = [*self._load_errors, *(record for record, letter in ran if letter == FAILED)]
        passing = [record for record, letter in ran if letter in (PASSED, FLAKY)]
        last.causes = outcomes.causes(self.ledger, self.present(), failing, passing, self.given, self.unknown)

    def price(self, scope: str, seconds: float) -> None:
        """Learn what it costs to set a scope up and tear it down once."""
        self.ledger.prices[scope] = round(seconds, 6)

    def take(self, result: Result) -> None:
        earlier = self.results.get(result.name)
        self.results[result.name] = outcomes.combined(earlier, result) if earlier else result

    def take_load_error(self, name: str, failure: Failure) -> None:
        """A test file could not be loaded. It is triaged with the failures, but gets no record."""
        self._load_errors.append(Record(name, baseline=self.before, failure=failure))

    def finish(self) -> LastRun:
        """Remember the results, triage the failures and save."""
        self.conclude()
        self.save()
        return self.last

    def conclude(self) -> None:
        ledger, last, present = self.ledger, self.last, self.present()
        for name in self._listings:
            if name in self.results:  # New tests are numbered in the suite's order, not in the run's.
                ledger.record(name).listing = self._listings[name]
        records = [ledger.record(name) for name in self.results]
        recovered = [r for r in records if r.history.endswith(FAILED) and self.results[r.name].outcome == "passed"]
        flakes = set() if self.unknown or self.given else outcomes.flakes(ledger, recovered, present)
        for record, result in zip(records, self.results.values(), strict=True):
            outcomes.remember(record, result, present, self.before, record.name in flakes, last.stamp)
            last.outcomes[record.name] = LETTERS[result.outcome]
        ledger.arrange(list(self._listings))
        earlier = ledger.last_run
        still = set(earlier.waiting if earlier and earlier.waiting and present == ledger.latest else last.left_out)
        last.waiting = [name for name in last.left_out if name in still]
        self.triage(last)
        if not last.edits and self.before is not None and self._load_errors:
            last.edits = ledger.edits(self.before, present)
        if records:
            ledger.latest = present
        if records or self._load_errors:
            ledger.last_run = last

    def save(self) -> None:
        if self.writable and self.ledger.last_run is self.last:
            try:
                self.store.save(self.ledger)
            except StoreError as error:
                self.notify(f"this run was not saved: {error}")

    def _load(self, runner: str) -> Ledger:
        try:
            ledger = self.store.load()
            if ledger.runner in ("", IMPORTED, runner):
                return ledger
            self.notify(f"{self.store.path} holds {ledger.runner} tests; name another file with --store")
        except DamagedStoreError as error:
            try:
                if self.writable:
                    self.notify(f"{error.what}; it is kept as {self.store.set_aside().name}, and a new store begins")
                    return Ledger()
            except OSError:
                pass
            self.notify(str(error))
        except StoreError as error:
            self.notify(f"{error}; this run goes without the store")
        self.writable = False
        return Ledger()

    def pinned(self, records: Sequence[Record]) -> Sequence[Record]:
        """The records with the user's pins and kept orders among their demands. The stored ones stay without."""
        if not self.settings.pins and not self.settings.keep_order:
            return records
        return [replace(r, listing=self.settings.demands_on(r.name, r.listing)) for r in records]

    def _splits(self) -> dict[str, list[int]]:
        """The shards' splits made for the present code. They last until it changes or a run is not sharded."""
        if not self.settings.shard:
            self.ledger.notes.pop(SHARD_NOTE, None)
            return {}
        note = self.ledger.notes.get(SHARD_NOTE)
        if not note or (not self.last.shards and self.ledger.edits(self.before or self.present(), self.present())):
            note = self.ledger.notes[SHARD_NOTE] = {}
        splits: dict[str, list[int]] = note
        return splits
