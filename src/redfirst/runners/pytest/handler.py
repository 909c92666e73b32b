"""Decodes the messages of the processes that run tests into a run's events."""

from collections.abc import Collection, Mapping

from pyroaring import BitMap, FrozenBitMap

from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import Failure, Placement, Result
from redfirst.core.planning.plan import Plan
from redfirst.engine import events
from redfirst.engine.run import Run
from redfirst.runners.pytest.files import PythonFiles
from redfirst.runners.pytest.messages import Collected, Finished, Message


class MessageHandler:
    def __init__(self, files: PythonFiles) -> None:
        self.files = files
        self.run = Run(files.workspace)
        self.plan: Plan | None = None
        self.earlier_texts: Mapping[str, bytes | None] = {}
        """From git, for a run with no record."""
        self._ids: dict[object, list[int]] = {}
        self._finished: list[tuple[Finished, FrozenBitMap | None]] = []
        self._fixtures: dict[str, BitMap] = {}
        self._seconds: dict[str, dict[str, list[float]]] = {}
        self._imported = BitMap()
        self._written: set[str] = set()
        self._readers: set[tuple[str, str]] = set()

    def receive(self, sender: object, message: Message) -> None:
        ids = self._ids.setdefault(sender, [])
        for path, digest, base, rows in message.get("files", ()):
            source = self.files.describe(path, digest, rows)
            ids[base:] = source.ids
            if self.files.workspace.settings.level == "method":
                ids[base:] = [blocks[0] for _, blocks in source.numbered() for _ in blocks]
        self._readers.update(message.get("readers", ()))
        self._written.update(message.get("written", ()))
        if "imported" in message:
            self._imported |= _translated(message["imported"], ids)
        for fixture, scope, hits, seconds in message.get("shared", ()):
            self._fixtures.setdefault(fixture, BitMap()).update(_translated(hits, ids))
            self._seconds.setdefault(scope, {}).setdefault(fixture, []).append(seconds)
        if "collected" in message and self.plan is None:
            self.plan = self._order(message["collected"])
        if "finished" in message:
            finished = message["finished"]
            hits_or_none, finished["hits"] = finished["hits"], None
            self._finished.append((finished, None if hits_or_none is None else _translated(hits_or_none, ids)))

    def finish(self) -> LastRun:
        """Hand over the results, now that the shared fixtures have been torn down too, and triage them."""
        run = self.run
        for path, reader in self._readers:
            run.handle(events.InputRead(path, [reader]))
        for path in self._written:
            self.files.drop_if_output(path)
        run.handle(events.ImportRan(FrozenBitMap(self._imported)))
        for scope, fixtures in self._seconds.items():
            # Each time that a fixture is built, it reports its set-up and then its tear-down.
            run.handle(
                events.SetupMeasured(scope, sum(sum(times) / ((len(times) + 1) // 2) for times in fixtures.values()))
            )
        for finished, ran in self._finished:
            if ran is not None and finished["fixtures"]:
                ran = FrozenBitMap(
                    BitMap.union(BitMap(ran), *(self._fixtures.get(key, ran) for key in finished["fixtures"]))
                )
            failure = Failure(*finished["failure"]) if finished["failure"] else None
            run.handle(Result(finished["name"], finished["outcome"], finished["seconds"], ran, failure))
        return run.conclude()

    def is_whole(self) -> bool:
        """Whether every selected test now has an up-to-date record."""
        plan, state = self.plan, self.files.workspace.state
        if plan is None or plan.left_out or set(plan.tests) - self.run.results.keys():
            return False
        records = [state.records[name] for name in self.run.results]
        return all(
            record.ran_at == state.latest and (record.passed_at == state.latest or record.history[-1] in "fs")
            for record in records
        )

    def recorded_nothing(self) -> bool:
        """Whether tests were recorded and passed, yet none of them ran any code under test."""
        passed = [result.ran for result in self.run.results.values() if result.outcome == "passed" and result.ran]
        return bool(passed) and not any(map(self.files.workspace.state.suite(()).functions.intersect, passed))

    def _order(self, collected: Collected) -> Plan:
        run, records = self.run, self.files.workspace.state.records
        existing, whole = set(collected["existing"]), set(collected["whole_modules"])
        missing = [record for name, record in records.items() if name not in existing]
        whole.update(
            file for file in {record.placement.module for record in missing} if not (run.workspace.root / file).exists()
        )
        born = [name for name in collected["existing"] if name not in records]
        run.handle(events.TestsGone([record.name for record in missing if record.placement.module in whole], born))
        if self.earlier_texts:
            self.files.compare_with(self.earlier_texts)
        placements = {name: Placement(*fields) for name, fields in collected["placements"].items()}
        return run.order(placements, as_listed=collected["own_order"])


def _translated(hits: Collection[int], ids: list[int]) -> FrozenBitMap:
    return FrozenBitMap([ids[hit] for hit in hits], optimize=False)
