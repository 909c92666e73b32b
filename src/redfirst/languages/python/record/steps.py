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
    Tentative = tuple["Draft", "Draft", list[ref[object]]]
    """A fill, what it ran in one test, and the objects in which it kept that."""

# A function that may keep its result only for one test is watched until this many calls in a row show nothing new.
QUIET_CALLS = 4
MAX_UNDECIDED = 2000


class Draft:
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


class Steps:
    def __init__(self, take: Callable[[], set[int]]) -> None:
        """`take` gives the blocks that were hit since it was last called."""
        self.is_testing = False
        """Until it is, what an import runs belongs to that import alone."""
        self.is_paused = False
        """The running test needs no record, so we look only at what later tests may find: its imports and its files."""
        self.filling: list[tuple[Draft, object, int]] = []
        """The fills under way, each with its frame and the size that its record had."""
        self.on_result: Callable[[str, object], object] = lambda name, result: None
        """Gets each container that a cache keeps during the tests, with the cached function's name."""
        self._loading: list[tuple[Draft, object]] = []
        self._take = take
        self._drafts: dict[tuple[str, str], Draft] = {}
        self._changed: set[Draft] = set()
        self._recent_fills: set[Draft] = set()
        self._quiet: dict[Draft, int] = {}
        self._taken: set[int] = set()
        self._tentative: dict[Draft, tuple[Draft, list[ref[object]]]] = {}
        """What a fill ran for objects that may end with the test, and those objects."""
        self._undecided: list[Tentative] = []

    def draft(self, kind: StepKind, name: str = "") -> Draft:
        """The step's record, for adding to it."""
        draft = self._drafts.get((kind, name)) or self._drafts.setdefault((kind, name), Draft(kind, name))
        self._changed.add(draft)
        return draft

    def news(self) -> list[Fields]:
        changed, self._changed = self._changed, set()
        return [draft.news() for draft in changed if (draft.name or draft.kind != "fill") and not draft.is_needless]

    def settle(self, may_be_shared: bool) -> None:
        """Call it between tests. What was kept in an object that has not outlived the test concerns no other.

        An object in a cycle lingers until garbage is collected. So unless a shared fixture may hold it, and drop it
        later, it counts only if it lasts to the end.
        """
        found = [(draft, *tentative) for draft, tentative in self._tentative.items()]
        self._tentative = {}
        if may_be_shared:
            self._keep(found)
        else:
            self._undecided += filter(_is_news, found)
        if len(self._undecided) > MAX_UNDECIDED:
            self._undecided = list(filter(_is_news, self._undecided))
            self._keep(self._undecided[MAX_UNDECIDED // 2 :])
            del self._undecided[MAX_UNDECIDED // 2 :]

    def settle_for_good(self, collect_garbage: Callable[[], object]) -> None:
        """Call it after the last test, with which the shared fixtures have ended too."""
        for draft, (tentative, _) in self._tentative.items():
            draft.ran |= tentative.ran
            self._changed.add(draft)
        if any(map(_is_news, self._undecided)):
            collect_garbage()
        self._keep(self._undecided)
        self._tentative, self._undecided = {}, []

    def _keep(self, fills: Iterable[Tentative]) -> None:
        for draft, tentative, _ in filter(_is_news, fills):
            draft.ran |= tentative.ran
            self._changed.add(draft)

    def every(self) -> list[Fields]:
        return [draft.fields(draft.ran) for draft in self._drafts.values()]

    @property
    def loading(self) -> StepKind | None:
        """The kind of the innermost import or collection that is under way."""
        return self._loading[-1][0].kind if self._loading else None

    def begin_loading(self, kind: StepKind, name: str) -> Callable[[], None]:
        """Returns what ends it."""
        self._gather()
        entry = self.draft(kind, name), object()
        self._loading.append(entry)

        def end() -> None:
            if entry in self._loading:
                self._gather()
                self._loading.remove(entry)
                self._changed.add(entry[0])

        return end

    def wants_fill(self, draft: Draft) -> bool:
        if self.is_paused or draft.is_needless:
            return False
        counted = self._tentative[draft][0] if draft in self._tentative else draft
        return not draft.is_sampled or self._quiet.get(counted, 0) < QUIET_CALLS

    def begin_fill(self, draft: Draft, frame: FrameType) -> bool:
        """Returns whether the function still needs watching in this test."""
        if draft.check and not self.is_paused:
            check, draft.check = draft.check, None
            draft.is_needless = check(frame)
        if not self.wants_fill(draft):
            return False
        if self.is_testing and "" not in draft.receivers:
            draft = self._tentative_for(draft, frame)
        if not self.filling or self.filling[-1][1] is not frame:
            self._gather()
            self.filling.append((draft, frame, len(draft.ran)))
        return True

    def note_result(self, frame: object, result: object) -> None:
        if self.is_testing and self.filling and issubclass(type(result), dict | list | set):
            draft, filler, _ = self.filling[-1]
            if filler is frame and draft.is_for_all:
                self.on_result(draft.name.rpartition(":")[2].rpartition(".")[2], result)

    def end_fill(self, frame: object) -> None:
        for entry in reversed(self.filling):
            if entry[1] is frame:
                self._gather()
                self._close(entry)
                return

    def explains(self, names: Collection[str]) -> bool:
        """Whether a fill of this test keeps its result under one of a place's names. It then has them all."""
        drafts = [draft for draft in self._recent_fills if not draft.names.isdisjoint(names)]
        for draft in drafts:
            draft.names.update(names)
            self._changed.add(draft)
        return bool(drafts)

    def credit_recent_fills(self, blocks: Sequence[int]) -> None:
        """For what is learnt only as a test ends, and so may have been used by any of its fills."""
        for draft in {*self._recent_fills, *(draft for draft, _, _ in self.filling)}:
            if not draft.ran.issuperset(blocks):
                draft.ran.update(blocks)
                self._changed.add(draft)

    def harvest(self) -> tuple[int, ...]:
        self._gather()
        for entry in self.filling[:]:
            self._close(entry)
        while (
            self._loading and self._loading[-1][0].kind == "import"
        ):  # A traceback holds the frame of one that failed.
            self._changed.add(self._loading.pop()[0])
        self._quiet.clear()
        self._recent_fills.clear()
        taken, self._taken = self._taken, set()
        return tuple(taken)

    def _tentative_for(self, draft: Draft, frame: FrameType) -> Draft:
        try:
            objects = [ref(frame.f_locals[name]) for name in draft.receivers]
        except (KeyError, TypeError):
            return draft
        tentative, known = self._tentative.get(draft) or self._tentative.setdefault(draft, (Draft("fill", ""), []))
        tentative.names = draft.names
        known += objects
        return tentative

    def _close(self, entry: tuple[Draft, object, int]) -> None:
        draft, _, size = entry
        if entry in self.filling:
            self.filling.remove(entry)
        self._recent_fills.add(draft)
        self._quiet[draft] = self._quiet.get(draft, 0) + 1 if len(draft.ran) == size else 0
        if len(draft.ran) != size:
            self._changed.add(draft)

    def _gather(self) -> None:
        if not (hits := self._take()):
            return
        for draft, _, _ in self.filling:
            draft.ran.update(hits)
        if self._loading:
            self._loading[-1][0].ran.update(hits)
        if self.is_testing or not self._loading:
            self._taken.update(hits)


def _is_news(fill: Tentative) -> bool:
    draft, tentative, objects = fill
    return any(held() is not None for held in objects) and not draft.ran >= tentative.ran
