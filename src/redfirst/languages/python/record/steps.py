"""Records of the work that later tests live on: imports, the start-up, and the filling of caches."""

from __future__ import annotations

from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Sequence
    from types import FrameType

    from redfirst.core.model.steps import StepKind

    Fields = tuple[StepKind, str, list[int], list[int], list[int], list[str], bool]
    """Those of a `Step`, with the recorder's numbers for blocks."""

# A function that may keep its result only for one test is watched until this many calls in a row show nothing new.
QUIET_CALLS = 4
MAX_UNDECIDED = 2000


class StepRecord:
    def __init__(self, kind: StepKind, name: str) -> None:
        self.kind = kind
        self.name = name
        self.ran: set[int] = set()
        self.users: set[int] = set()
        self.fillers: set[int] = set()
        self.names: set[str] = set()
        self.is_for_all = False
        self.is_sampled = True
        self.check: Callable[[FrameType], bool] | None = None
        """Tells from the first call whether a fill is needless."""
        self.is_needless = False
        self.receivers: set[str] = set()
        """The variables that hold the objects which a fill sets, with an empty name for any other place."""
        self._told: set[int] = set()

    def fields(self, ran: Iterable[int]) -> Fields:
        return (
            self.kind,
            self.name,
            list(ran),
            list(self.users),
            list(self.fillers),
            sorted(self.names),
            self.is_for_all,
        )

    def news(self) -> Fields:
        """With only the blocks that it has not told of, since a step is joined with what is known of it."""
        new = self.ran - self._told
        self._told |= new
        return self.fields(new)


class ObjectFill:
    """What a fill ran in one test for some objects. It joins the fill's record only if one outlives the test."""

    def __init__(self, fill: StepRecord) -> None:
        self.fill = fill
        self.in_test = StepRecord("fill", "")
        self.objects: list[ref[object]] = []

    def would_add_blocks(self) -> bool:
        return any(held() is not None for held in self.objects) and not self.fill.ran >= self.in_test.ran


class Steps:
    def __init__(self, take: Callable[[], set[int]]) -> None:
        """`take` gives the blocks that were hit since it was last called."""
        self.is_testing = False
        """Until it is, what an import runs belongs to that import alone."""
        self.is_paused = False
        """The running test needs no record, so we look only at what later tests may find: its imports and its files."""
        self.filling: list[tuple[StepRecord, object, int]] = []
        """The fills under way, each with its frame and the size that its record had."""
        self.on_result: Callable[[str, object], object] = lambda name, result: None
        """Gets each container that a cache keeps during the tests, with the cached function's name."""
        self._loading: list[tuple[StepRecord, object]] = []
        self._take = take
        self._records: dict[tuple[str, str], StepRecord] = {}
        self._changed: set[StepRecord] = set()
        self._recent_fills: set[StepRecord] = set()
        self._quiet: dict[StepRecord, int] = {}
        self._taken: set[int] = set()
        self._object_fills: dict[StepRecord, ObjectFill] = {}
        """Those of the running test."""
        self._undecided: list[ObjectFill] = []
        """Those of earlier tests, whose objects may only be waiting for the garbage collector."""

    def record(self, kind: StepKind, name: str = "") -> StepRecord:
        """The step's record, for adding to it."""
        record = self._records.get((kind, name)) or self._records.setdefault((kind, name), StepRecord(kind, name))
        self._changed.add(record)
        return record

    def news(self) -> list[Fields]:
        changed, self._changed = self._changed, set()
        return [
            record.news() for record in changed if (record.name or record.kind != "fill") and not record.is_needless
        ]

    def decide_between_tests(self, may_be_shared: bool) -> None:
        """What was kept in an object that has not outlived the test concerns no other.

        An object in a cycle lingers until garbage is collected. So unless a shared fixture may hold it, and drop it
        later, it counts only if it lasts to the end.
        """
        found, self._object_fills = self._object_fills.values(), {}
        if may_be_shared:
            self._join(filter(ObjectFill.would_add_blocks, found))
        else:
            self._undecided += filter(ObjectFill.would_add_blocks, found)
        if len(self._undecided) > MAX_UNDECIDED:
            self._undecided = list(filter(ObjectFill.would_add_blocks, self._undecided))
            self._join(self._undecided[MAX_UNDECIDED // 2 :])
            del self._undecided[MAX_UNDECIDED // 2 :]

    def decide_after_last_test(self, collect_garbage: Callable[[], object]) -> None:
        """The shared fixtures have ended by then too."""
        self._join(self._object_fills.values())
        if any(map(ObjectFill.would_add_blocks, self._undecided)):
            collect_garbage()
        self._join(filter(ObjectFill.would_add_blocks, self._undecided))
        self._object_fills, self._undecided = {}, []

    def _join(self, fills: Iterable[ObjectFill]) -> None:
        for each in fills:
            each.fill.ran |= each.in_test.ran
            self._changed.add(each.fill)

    def every(self) -> list[Fields]:
        return [record.fields(record.ran) for record in self._records.values()]

    @property
    def loading(self) -> StepKind | None:
        """The kind of the innermost import or collection that is under way."""
        return self._loading[-1][0].kind if self._loading else None

    def begin_loading(self, kind: StepKind, name: str) -> Callable[[], None]:
        """Returns what ends it."""
        self._gather()
        entry = self.record(kind, name), object()
        self._loading.append(entry)

        def end() -> None:
            if entry in self._loading:
                self._gather()
                self._loading.remove(entry)
                self._changed.add(entry[0])

        return end

    def wants_fill(self, record: StepRecord) -> bool:
        if self.is_paused or record.is_needless:
            return False
        counted = self._object_fills[record].in_test if record in self._object_fills else record
        return not record.is_sampled or self._quiet.get(counted, 0) < QUIET_CALLS

    def begin_fill(self, record: StepRecord, frame: FrameType) -> bool:
        """Returns whether the function still needs watching in this test."""
        if record.check and not self.is_paused:
            check, record.check = record.check, None
            record.is_needless = check(frame)
        if not self.wants_fill(record):
            return False
        if self.is_testing and "" not in record.receivers:
            record = self._record_in_test(record, frame)
        if not self.filling or self.filling[-1][1] is not frame:
            self._gather()
            self.filling.append((record, frame, len(record.ran)))
        return True

    def note_result(self, frame: object, result: object) -> None:
        if self.is_testing and self.filling and issubclass(type(result), dict | list | set):
            record, filler, _ = self.filling[-1]
            if filler is frame and record.is_for_all:
                self.on_result(record.name.rpartition(":")[2].rpartition(".")[2], result)

    def end_fill(self, frame: object) -> None:
        for entry in reversed(self.filling):
            if entry[1] is frame:
                self._gather()
                self._close(entry)
                return

    def explains(self, names: Collection[str]) -> bool:
        """Whether a fill of this test keeps its result under one of a place's names. It then has them all."""
        records = [record for record in self._recent_fills if not record.names.isdisjoint(names)]
        for record in records:
            record.names.update(names)
            self._changed.add(record)
        return bool(records)

    def credit_recent_fills(self, blocks: Sequence[int]) -> None:
        """For what is learnt only as a test ends, and so may have been used by any of its fills."""
        for record in {*self._recent_fills, *(record for record, _, _ in self.filling)}:
            if not record.ran.issuperset(blocks):
                record.ran.update(blocks)
                self._changed.add(record)

    def harvest(self) -> tuple[int, ...]:
        self._gather()
        for entry in self.filling[:]:
            self._close(entry)
        while self.loading == "import":  # An import that failed has not ended, since a traceback holds its frame.
            self._changed.add(self._loading.pop()[0])
        self._quiet.clear()
        self._recent_fills.clear()
        taken, self._taken = self._taken, set()
        return tuple(taken)

    def _record_in_test(self, record: StepRecord, frame: FrameType) -> StepRecord:
        try:
            objects = [ref(frame.f_locals[name]) for name in record.receivers]
        except (KeyError, TypeError):
            return record
        found = self._object_fills.get(record) or self._object_fills.setdefault(record, ObjectFill(record))
        found.in_test.names = record.names
        found.objects += objects
        return found.in_test

    def _close(self, entry: tuple[StepRecord, object, int]) -> None:
        record, _, size = entry
        if entry in self.filling:
            self.filling.remove(entry)
        self._recent_fills.add(record)
        self._quiet[record] = self._quiet.get(record, 0) + 1 if len(record.ran) == size else 0
        if len(record.ran) != size:
            self._changed.add(record)

    def _gather(self) -> None:
        if not (hits := self._take()):
            return
        for record, _, _ in self.filling:
            record.ran.update(hits)
        if self._loading:
            self._loading[-1][0].ran.update(hits)
        if self.is_testing or not self._loading:
            self._taken.update(hits)
