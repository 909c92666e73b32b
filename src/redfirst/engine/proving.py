"""Proves a run's causes one after another, splits off the tests that a proof does not mend, and joins twins."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from redfirst.core.model.details import Proof
from redfirst.core.model.findings import LastRun, LikelyCause
from redfirst.core.model.suite import FAILED, PASSED, Failure, Record
from redfirst.core.proof.hunks import FileChange, Hunk, lines_of, undone
from redfirst.core.proof.patch import patch_of
from redfirst.core.proof.prover import Answer, Question, prove
from redfirst.core.proof.trials import Trials
from redfirst.core.proof.undo import Undo, Undoable
from redfirst.core.triage import outcomes
from redfirst.engine import source_history
from redfirst.engine.undoing import undoable_since, within_moved
from redfirst.engine.workspace import Workspace
from redfirst.report.terminal import order_sentence

MAX_STAND_INS = 20
MAX_FILES_TO_BLAME = 5


class Proving:
    def __init__(self, workspace: Workspace) -> None:
        """By the time of the first proof, the workspace must have seen the files as they are now."""
        self._workspace = workspace
        self._records = workspace.state.records
        self.run = workspace.state.last_run or LastRun()
        self.was_regrouped = False
        self.proofs: dict[str, Proof] = {}
        self._since = cache(lambda snapshot: undoable_since(workspace, snapshot))
        self._changes: dict[str, FileChange] = {}
        self._mending: dict[frozenset[Hunk], str] = {}

    def prove(self, tests: Sequence[str], trials: Trials, follow_splits: bool) -> None:
        """Adds to `proofs` as it goes, so that they outlast an interruption."""
        pending = list(tests)
        for test in pending:
            if (cause := self._cause_of(test)) and cause.basis == "order":  # The run's own trials have shown it.
                self.proofs[test] = Proof(test, "order", note=order_sentence(cause))
                continue
            question, answer = self._answer(self._question(test), trials)
            self.proofs[test] = answer.proof
            if answer.still_failing:
                split_off = self._split(answer)
                pending += [name for name in split_off if follow_splits and name not in pending]
            if answer.proof.verdict == "proven":
                self._changes |= {hunk.path: question.undoable.changes[hunk.path] for hunk in answer.hunks}
                commit = self._commit_of(question.undoable, sorted(answer.hunks))
                self.proofs[test] = answer.proof._replace(commit=commit)
                self._join(self._mending.setdefault(answer.hunks, test), test)
            if answer.was_interrupted:
                raise KeyboardInterrupt

    def patch(self) -> str:
        """One diff that undoes all the proven edits."""
        return patch_of(self._changes, undone(self._changes, chain(*self._mending)))

    def _answer(self, question: Question, trials: Trials) -> tuple[Question, Answer]:
        """To move a file back undoes all the edits in it, so a proof that does so is tried again without that."""
        answer = prove(question, trials)
        finer = within_moved(self._workspace, question.undoable, {hunk.path for hunk in answer.hunks})
        if finer is question.undoable or answer.proof.verdict != "proven" or answer.was_interrupted:
            return question, answer
        second = prove(again := question._replace(undoable=finer), trials)
        count, was_interrupted = answer.proof.trials + second.proof.trials, second.was_interrupted
        question, answer = (again, second) if second.proof.verdict == "proven" else (question, answer)
        return question, answer._replace(proof=answer.proof._replace(trials=count), was_interrupted=was_interrupted)

    def _cause_of(self, test: str) -> LikelyCause | None:
        return next((cause for cause in self.run.causes if test in cause.tests), None)

    def _question(self, test: str) -> Question:
        records, cause = self._records, self._cause_of(test)
        stand_ins = [] if test in records else self._stand_ins(test)
        record = records.get(test) or Record(test, failure=Failure(cause.message if cause else ""))
        passed_at = (stand_ins[0] if stand_ins else record).passed_at
        snapshot = passed_at or self._workspace.state.latest
        undoable = self._since(snapshot) if snapshot else Undoable()
        ran, own = list(self.run.outcomes), list(records)
        is_leading = cause is not None and cause.read_first == test
        is_test_file = test in records or not stand_ins or stand_ins[0].name.startswith(f"{test}::")
        return Question(
            test,
            undoable._replace(undos=self._in_order_of_suspicion(undoable, record, cause)),
            targets=[*[test] * is_test_file, *(stand_in.name for stand_in in stand_ins)],
            others=[name for name in cause.tests if name != test] if cause and is_leading else (),
            failure=record.failure,
            ran_after=ran[: ran.index(test)] if self.run.outcomes.get(test) == FAILED else (),
            neighbours=own[: own.index(test)] if test in records else (),
            seconds=lambda names: sum(records[name].duration or 0 for name in names if name in records),
            has_passed=bool(stand_ins) or _has_passed(record),
            is_as_run=record.ran_at is not None and not self._since(record.ran_at).changes if record.failure else True,
        )

    def _stand_ins(self, unloaded: str) -> list[Record]:
        """For a file or a folder that does not load, some of its tests that passed when it did."""
        home = re.sub(r"(^|/)conftest\.py$|^\.$", "", unloaded)
        prefixes = (f"{home}::", f"{home}/") if home else ("",)
        passed = [r for r in self._records.values() if r.name.startswith(prefixes) and r.passed_at and not r.failure]
        return passed[:MAX_STAND_INS]

    def _in_order_of_suspicion(self, undoable: Undoable, record: Record, cause: LikelyCause | None) -> list[Undo]:
        suspects = {suspect.name: rank for rank, suspect in enumerate(cause.suspects if cause else ())}
        ran = record.ran | (record.failing or record.ran)
        versions = [version for path in undoable.changes for version in self._workspace.state.versions(path).values()]
        reached = {(v.path, unit.name) for v in versions for unit, ids in v.numbered() if ids[0] in ran}
        paths = {path for path, _ in reached} | {suspect.path for suspect in (cause.suspects if cause else ())}
        said = set(re.findall(r"\w+", record.failure.message if record.failure else ""))

        def rank(undo: Undo) -> tuple[int, bool, bool, bool, bool]:
            return (
                min(suspects.get(name, len(suspects)) for name in undo.names),
                said.isdisjoint(undo.restores),
                not any((undo.path, name) in reached for name in undo.names),
                undo.path.endswith((".py", ".java")) and undo.names == [undo.path],
                undo.path not in paths,
            )

        def removes_the_test(undo: Undo) -> bool:
            if "[" in record.name and not _has_passed(record) and record.placement.unit in undo.names:
                return True  # It is a new case of its test.
            is_new_file = undoable.changes[undo.path].old is None
            if is_new_file and undo.path in (record.name.partition("::")[0], record.placement.unit.partition("::")[0]):
                return True
            is_new = is_new_file or (bool(undo.removes) and not any(hunk.old_lines for hunk in undo.hunks))
            return is_new and (
                record.placement.unit in undo.names or (is_new_file and (undo.path, record.placement.unit) in reached)
            )

        return sorted((undo for undo in undoable.undos if not removes_the_test(undo)), key=rank)

    def _split(self, answer: Answer) -> list[str]:
        """Make the tests that still fail into causes of their own, and return the tests to read of those."""
        run, failing, cause = self.run, set(answer.still_failing), self._cause_of(answer.proof.test)
        assert cause
        kept = cause._replace(
            tests=[name for name in cause.tests if name not in failing],
            most_specific=[name for name in cause.most_specific if name not in failing],
        )
        workspace, records = self._workspace, self._records
        failed = [records[name] for name in answer.still_failing if name in records]
        passed = [records[name] for name, letter in run.outcomes.items() if letter == PASSED and name in records]
        change = workspace.change_since({record.passed_at for record in failed}, until=workspace.state.latest)
        found = outcomes.causes(workspace.state, workspace.language, change, failed, passed) if failed else []
        if rest := sorted(failing.difference(*(other.tests for other in found))):
            found.append(cause._replace(read_first=rest[0], most_specific=rest[:1], tests=rest, message="", site=""))
        for place, other in enumerate(found):
            suspects = sorted(other.suspects, key=lambda suspect: suspect.name in answer.proof.edits)
            found[place] = other._replace(suspects=suspects, new=cause.new)
        place = run.causes.index(cause)
        self.run = replace(run, causes=[*run.causes[:place], kept, *found, *run.causes[place + 1 :]])
        self.was_regrouped = True
        return [other.read_first for other in found]

    def _join(self, first: str, second: str) -> None:
        """Two tests that the very same edits mend have one cause."""
        mended = list(dict.fromkeys([*self.proofs[first].mended, *self.proofs[second].mended]))
        for test in self.proofs.keys() & mended:
            if self.proofs[test].patch == self.proofs[first].patch:
                self.proofs[test] = self.proofs[test]._replace(mended=mended)
        kept, other = self._cause_of(first), self._cause_of(second)
        if kept and other and kept is not other and (kept.read_first, other.read_first) == (first, second):
            joined = kept._replace(tests=[*kept.tests, *other.tests], new=kept.new or other.new)
            causes = [joined if cause is kept else cause for cause in self.run.causes if cause is not other]
            self.run, self.was_regrouped = replace(self.run, causes=causes), True

    def _commit_of(self, undoable: Undoable, hunks: Sequence[Hunk]) -> str:
        """The newest of the commits that made these edits, if all are committed."""
        commits = []
        for path in list(dict.fromkeys(hunk.path for hunk in hunks))[:MAX_FILES_TO_BLAME]:
            own = [hunk for hunk in hunks if hunk.path == path]
            count = len(lines_of(undoable.changes[path].new))
            lines = [line + 1 for hunk in own for line in range(hunk.start, min(hunk.stop, count))]
            removed = max((line.strip() for hunk in own for line in hunk.old_lines), key=len, default=b"")
            commits.append(source_history.commit_of(self._workspace.root, path, lines, removed))
        found = list(filter(None, commits))
        return max(found)[1] if found and len(found) == len(commits) else ""


def _has_passed(record: Record) -> bool:
    return record.passing is not None or bool(record.history.strip(FAILED))
