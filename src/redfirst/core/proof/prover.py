"""The experiments that lead from a failing test to a verdict."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from redfirst.core.model.details import Proof
from redfirst.core.model.suite import Failure
from redfirst.core.proof import search
from redfirst.core.proof.hunks import Hunk, is_binary, undone
from redfirst.core.proof.patch import patch_of
from redfirst.core.proof.trials import Attempt, Observation, Trials, TrialsEnded
from redfirst.core.proof.undo import Undoable, needs_of
from redfirst.core.triage.recheck import recheck

REPEATS = 3
SLOW_SECONDS = 3.0
"""A trial that takes longer is repeated less often."""
SLOWDOWN = 10
GRACE_SECONDS = 3.0
BRIEFER = 3
AMPLE_TRIALS = 15
"""With time for fewer, only those are made that a verdict needs."""
MAX_RERUNS = 4
RERUN_SECONDS = 0.1
MAX_LISTED = 3
LOOK_AT_THE_TEST = "look at the test and at the new code that it calls"

Hunks = frozenset[Hunk]
NOTHING_UNDONE: Hunks = frozenset()


class Question(NamedTuple):
    """Why does this test fail?"""

    test: str
    undoable: Undoable
    """With its undos in the order of suspicion."""
    targets: Sequence[str]
    """What must pass. That is the test itself, or for a file that does not load, the file and its tests."""
    others: Sequence[str] = ()
    """The other tests of its cause."""
    failure: Failure | None = None
    """How it failed in its last run, if it did."""
    ran_after: Sequence[str] = ()
    """The tests before it in that run."""
    neighbours: Sequence[str] = ()
    """Tests that precede it in the suite's own order, and that it may need."""
    seconds: Callable[[Sequence[str]], float] = lambda _: 0.0
    """How long some tests usually take."""
    has_passed: bool = True
    is_as_run: bool = True
    """Whether the working tree is still as it was in that run."""


class Answer(NamedTuple):
    proof: Proof
    hunks: Hunks = NOTHING_UNDONE
    still_failing: Sequence[str] = ()
    """The other tests of the cause that the proof does not mend."""
    was_interrupted: bool = False


def prove(question: Question, trials: Trials) -> Answer:
    prover = _Prover(question, trials)
    try:
        return prover.answer()
    except TrialsEnded as reason:
        return prover.so_far(str(reason))
    except KeyboardInterrupt:
        return prover.so_far("proving was interrupted")._replace(was_interrupted=True)


class _Prover:
    def __init__(self, question: Question, trials: Trials) -> None:
        self._question = question
        self._undoable = question.undoable
        self._trials = trials
        self._count = 0
        self._is_parallel = True
        self._has_overlapped = False
        self._needed: Sequence[str] = ()
        self._seen: dict[Hunks, Observation] = {}
        self._best = NOTHING_UNDONE
        self._is_confirmed = False
        self._slowest: float | None = None

    def answer(self) -> Answer:
        present = self._observe([NOTHING_UNDONE])[0]
        if self._passes(present):
            return self._explain_pass()
        if present.trouble in ("hung", "crashed") or not (present.trouble or self._fails(present)):
            return self.so_far(f"in a copy of the project it {self._what_happened(present)}")
        self._seen = {NOTHING_UNDONE: present}
        self._slowest = present.seconds
        if self._search():
            self._is_confirmed = self._holds_up(present)
            if self._is_confirmed:
                return self._proven()
        self._best, had_found = NOTHING_UNDONE, bool(self._best)
        if self._has_overlapped:
            # Two trials at once may have fought over a port or a database, so they are no evidence against the test.
            self._is_parallel = self._has_overlapped = False
            return self.answer()
        return self._flaky() if had_found else self._explain_failure(present)

    def so_far(self, reason: str) -> Answer:
        if self._is_confirmed:
            return self._with_edits("proven", f"the other tests of its cause were not tried: {reason}")
        if self._best:
            return self._with_edits("undecided", f"{reason}; the edits below mended it once, and fewer may do")
        return self._verdict("undecided", reason)

    def _search(self) -> bool:
        undos = self._undoable.undos
        needs = needs_of(undos)
        among_undos = self._first_mending([undo.hunks for undo in undos])
        found = search.grow(needs, among_undos)
        if found is None:
            return False
        chosen = [undos[index] for index in sorted(search.shrink(found, needs, among_undos))]
        parts = [part for undo in chosen for part in ([[h] for h in undo.hunks] if undo.is_divisible else [undo.hunks])]
        if self._has_time_for(self._seen[self._best]):
            search.narrow(len(parts), self._first_mending(parts))
        return True

    def _first_mending(self, parts: Sequence[Sequence[Hunk]]) -> search.FirstMending:
        def first(candidates: Iterable[search.Chosen]) -> search.Chosen | None:
            pending = ((chosen, frozenset(hunk for index in chosen for hunk in parts[index])) for chosen in candidates)
            hopeful = (pair for pair in pending if pair[1] not in self._seen or self._passes(self._seen[pair[1]]))
            while batch := list(islice(hopeful, self._width)):
                new = list(dict.fromkeys(hunks for _, hunks in batch if hunks not in self._seen))
                self._seen.update(zip(new, self._observe(new, brief=bool(self._best)), strict=True))
                for chosen, hunks in batch:
                    if self._passes(self._seen[hunks]):
                        self._best = hunks
                        return chosen
            return None

        return first

    def _holds_up(self, present: Observation, variants: Sequence[Hunks] = ()) -> bool:
        """Whether the variants, by default the best and the working tree, give their outcomes again and again."""
        variants = variants or [self._best, NOTHING_UNDONE]
        if present.seconds >= SLOW_SECONDS:
            return self._agree([*variants] * (2 if self._has_time_for(present) else 1))[0]
        in_tests = sum(result.duration or 0 for seen in variants for result in self._seen[seen].results.values())
        holds, agreements = self._agree([*variants] * 2, reruns=min(MAX_RERUNS, int(RERUN_SECONDS / (in_tests or 1))))
        # A rerun that differs may only have met what the run before it left on disk, so real repeats must decide.
        more = 1 if not agreements else 0 if all(agreements) else 2 * REPEATS
        return holds and self._agree([*variants] * more)[0]

    def _agree(self, variants: Sequence[Hunks], fresh: bool = False, reruns: int = 0) -> tuple[bool, list[bool]]:
        """Whether each variant has the outcome that it had before, and whether each rerun has that of its trial."""
        pending, agreements = iter(variants), list[bool]()
        while batch := list(islice(pending, self._width)):
            for hunks, seen in zip(batch, self._observe(batch, fresh=fresh, reruns=reruns), strict=True):
                if self._passes(seen) != self._passes(self._seen[hunks]):
                    return False, agreements
                agreements += [rerun.outcome == seen.results[rerun.name].outcome for rerun in seen.rerun_results]
        return True, agreements

    def _proven(self) -> Answer:
        others, notes = self._question.others, []
        results = self._observe([self._best], tests=others)[0].results if others else {}
        failed = [name for name in others if name in results and results[name].outcome == "failed"]
        passed = [name for name in others if name in results and results[name].outcome == "passed"]
        if untried := len(others) - len(failed) - len(passed):
            notes.append(f"{untried} of its cause's other tests did not run with this undone")
        if self._needed:
            notes.append(f"it passes only after {_listed(self._needed)}")
        answer = self._with_edits("proven", "; ".join(notes))
        return answer._replace(proof=answer.proof._replace(mended=[self._question.test, *passed]), still_failing=failed)

    def _explain_pass(self) -> Answer:
        question = self._question
        if self._needed:
            return self._verdict("order", f"it fails alone and passes after {_listed(self._needed)}; {self._pin}")
        if question.failure is None:
            return self._verdict("undecided", "it passes, so there is nothing to prove")
        verdict = recheck(self._passes_after(NOTHING_UNDONE), (), question.ran_after, REPEATS)
        if verdict.polluted_by:
            return self._verdict(
                "order", f"it passes alone and fails after {_listed(verdict.polluted_by)}; {self._pin}"
            )
        if not all(verdict.alone):
            return self._flaky()
        if not question.is_as_run:
            return self._verdict("undecided", "it passes now, and files changed since it failed; run the tests again")
        return self._verdict("flaky", "it failed in the run, but passes on the same files, alone and in that order")

    def _explain_failure(self, present: Observation) -> Answer:
        """No set of edits mends the test. Find out whether that clears them."""
        question, undoable = self._question, self._undoable
        everything = frozenset(hunk for undo in undoable.undos for hunk in undo.hunks)
        old = self._seen[everything]
        if not self._holds_up(present, [NOTHING_UNDONE]) or not self._agree([NOTHING_UNDONE] * 2, fresh=True)[0]:
            return self._flaky()
        if escape := next((seen.escape for seen in self._seen.values() if seen.escape), ""):
            return self.so_far(f"no undoing mended it, but a copy cannot stand in for the working tree: {escape}")
        if not self._fails(old) and (old.trouble, old.message) != (present.trouble, present.message):
            if not question.has_passed or not (old.trouble or old.results):
                return self.so_far(f"it is new in this form, and no undoing mends it; {LOOK_AT_THE_TEST}")
            return self.so_far(f"with every edit undone it {self._what_happened(old)}")
        if not self._needed and self._fails(old) and self._find_needed(everything):
            return self.answer()
        if question.failure and _kind(question.failure.message) != _kind(message := self._message(present)):
            return self.so_far(
                f"in a copy of the project it fails in another way ({message}); give its command after --"
            )
        if undoable.lost:
            advice = "fetch more of git's history, or allow more with --keep-source"
            return self.so_far(f"the earlier text of {_listed(undoable.lost)} is neither kept nor in git; {advice}")
        if undoable.outside:
            return self.so_far(f"{_listed(undoable.outside)} changed outside the project, where nothing is undone")
        if not question.has_passed and not undoable.undos:
            return self.so_far("it was never seen to pass, so there is no earlier version to go back to")
        return self._verdict("not-the-edits", self._what_else())

    def _what_else(self) -> str:
        undoable = self._undoable
        seen = (
            "it still fails with every edit undone" if undoable.undos else "it fails every time, with no edit to undo"
        )
        if not self._question.has_passed:
            return f"{seen}, and it was never seen to pass; {LOOK_AT_THE_TEST}"
        if changed := [*undoable.others, *undoable.private]:
            return f"{seen}; look at what else changed: {_listed(changed)}"
        return f"{seen}; look at the installed packages and the environment"

    def _find_needed(self, everything: Hunks) -> bool:
        """Whether the test passed before only because other tests ran first."""
        neighbours = self._question.neighbours
        if neighbours and self._question.seconds(neighbours) < self._trials.seconds_left / 4:
            passes = self._passes_after(everything)
            if passes(neighbours):
                self._needed = recheck(passes, neighbours, None, 2).needs
        return bool(self._needed)

    def _passes_after(self, hunks: Hunks) -> Callable[[Sequence[str]], bool]:
        return lambda before: self._passes(self._observe([hunks], [*before, *self._question.targets])[0])

    def _observe(
        self,
        variants: Sequence[Hunks],
        tests: Sequence[str] = (),
        fresh: bool = False,
        reruns: int = 0,
        brief: bool = False,
    ) -> list[Observation]:
        tests = tests or [*self._needed, *self._question.targets]
        limit = None
        if brief:  # Half an edit may well loop for ever, and to give up on it too soon only makes a proof longer.
            limit = (GRACE_SECONDS + SLOWDOWN * self._seen[self._best].seconds) / BRIEFER
        elif self._slowest is not None:
            limit = GRACE_SECONDS + SLOWDOWN * (self._slowest + self._question.seconds(tests))
        changes, edited = self._undoable.changes, self._undoable.edited
        programs = [path for path, change in changes.items() if change.was_program]
        attempts = [
            Attempt(tests, undone(changes, hunks), edited, limit, fresh, reruns, programs) for hunks in variants
        ]
        self._has_overlapped |= len(attempts) > 1
        observations = self._trials.run(attempts)
        self._count += len(attempts)
        return observations

    def _has_time_for(self, trial: Observation) -> bool:
        return self._trials.seconds_left > AMPLE_TRIALS * trial.seconds

    @property
    def _width(self) -> int:
        return self._trials.width if self._is_parallel else 1

    @property
    def _pin(self) -> str:
        return "keep a safe order with `redfirst recheck --pin`"

    def _outcomes(self, observation: Observation) -> list[str]:
        results = observation.results
        return [results[name].outcome if name in results else "" for name in self._question.targets]

    def _passes(self, observation: Observation) -> bool:
        return set(self._outcomes(observation)) == {"passed"}

    def _fails(self, observation: Observation) -> bool:
        return "failed" in self._outcomes(observation)

    def _message(self, observation: Observation) -> str:
        failures = (observation.results[name].failure for name in self._question.targets if name in observation.results)
        return next((failure.message for failure in failures if failure), observation.message)

    def _what_happened(self, observation: Observation) -> str:
        if observation.trouble:
            return observation.trouble + (f" ({observation.message})" if observation.message else "")
        if "skipped" in self._outcomes(observation):
            return "was skipped"
        return "was not found; if it needs a command of its own, give that after --"

    def _flaky(self) -> Answer:
        return self._verdict("flaky", "it both passed and failed on the same files")

    def _verdict(self, verdict: Literal["order", "flaky", "not-the-edits", "undecided"], note: str) -> Answer:
        return Answer(Proof(self._question.test, verdict, trials=self._count, note=note))

    def _with_edits(self, verdict: Literal["proven", "undecided"], note: str) -> Answer:
        changes, undos, best = self._undoable.changes, self._undoable.undos, self._best
        chosen = [undo for undo in undos if not best.isdisjoint(undo.hunks)]
        first = min(best.intersection(chosen[0].hunks))
        variant = undone(changes, best)
        if binary := [path for path, text in variant.items() if is_binary(text) or is_binary(changes[path].new)]:
            note = "; ".join(filter(None, [note, f"a patch cannot hold the binary {_listed(binary)}"]))
        proof = Proof(
            self._question.test,
            verdict,
            edits=list(dict.fromkeys(name for undo in chosen for name in undo.names)),
            patch=patch_of(changes, variant),
            trials=self._count,
            mended=[self._question.test] if verdict == "proven" else [],
            note=note,
            place=f"{first.path}:{first.start + 1}",
            candidates=len({name for undo in undos for name in undo.names}),
        )
        return Answer(proof, best)


def _kind(message: str) -> str:
    """The name of the exception with which a message begins, without its package."""
    name = message.strip().partition("\n")[0].partition(":")[0]
    return name.rpartition(".")[2] if " " not in name else "AssertionError"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more
