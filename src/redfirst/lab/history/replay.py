"""Runs the cases, and keeps each finished piece of work so that nothing runs twice."""

import hashlib
import json
import os
import shutil
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from redfirst.errors import Unusable
from redfirst.lab.faults.bench import SLOWDOWN
from redfirst.lab.history.checkout import Checkout, SuiteRun, SuiteSetup, WrongCode
from redfirst.lab.history.commits import CommitPair, Repository
from redfirst.lab.history.scores import CaseResult, share_to_first, time_share
from redfirst.lab.history.specificity import LEVELS, Hierarchy, nearest
from redfirst.worker import copying

PACKAGE = Path(__file__).parents[2]
SPARE_SECONDS = 120
"""What a run may take beyond its usual time many times over. It leaves room for redfirst's check of the order."""
PLAIN = ("--no-redfirst", "--assert=plain", "--tb=line")
"""Only outcomes and times are wanted, and in a fresh copy the rewriting of asserts can cost as much as the tests."""


class PlainBaseline(NamedTuple):
    """A commit as it is, run without redfirst."""

    run: SuiteRun
    setup: SuiteSetup
    """How to run the cases of this commit."""


class Recorded(NamedTuple):
    checkout: Checkout
    known: Collection[str]
    """The tests that fail before the source moves."""
    hierarchies: Mapping[str, Hierarchy]


class CommitReplay:
    def __init__(
        self, repository: Repository, command: Sequence[str], build: Sequence[str], work: Path, limit: float | None
    ) -> None:
        self._repository, self._limit = repository, limit
        self._setup = SuiteSetup(command, build, _import_path(repository.folder))
        self._found_folders: Sequence[str] = ()
        self._product = copying.digest(PACKAGE)
        self.folder = work / f"history-{_key(str(repository.folder), repository.source, command, list(build))}"
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def restart(self) -> None:
        shutil.rmtree(self.folder)
        self.folder.mkdir(mode=0o700)

    def results(self, commit: str, sources: Sequence[str], prove: bool) -> Iterator[CaseResult]:
        """The results of the cases that keep the tests at one commit, which is recorded at most once."""
        waiting = deque(CommitPair(commit, source) for source in sources)
        with ExitStack() as stack:

            @cache
            def recorded() -> Recorded:
                checkout = stack.enter_context(Checkout(self._repository, commit, baseline.setup))
                return self._record(checkout, commit, baseline.run)

            try:
                baseline = self.baseline(commit)
                key = _key(self._product, baseline, prove)
                while waiting:
                    measure = partial(self._result, waiting[0], recorded, baseline.run, prove)
                    yield CaseResult(*self.kept(f"{name_of(waiting[0])}.result-{key}", measure))
                    waiting.popleft()
            except Unusable as problem:
                # These are not kept, because installing a package often mends them.
                yield from (CaseResult(*case, "skipped", f"at {commit[:8]} itself, {problem}") for case in waiting)

    def baseline(self, commit: str) -> PlainBaseline:
        facts = self.kept(f"{commit[:12]}.baseline", lambda: self._run_baseline(commit))
        limit = self._limit or SLOWDOWN * facts["wall"] + SPARE_SECONDS
        return PlainBaseline(SuiteRun(*facts["run"]), self._with_folders(facts["folders"])._replace(limit=limit))

    def forget_baseline(self, commit: str) -> None:
        (self.folder / f"{commit[:12]}.baseline.json").unlink(missing_ok=True)

    def own_order(self, case: CommitPair) -> SuiteRun:
        def run() -> SuiteRun:
            with Checkout(self._repository, case.tests, self.baseline(case.tests).setup) as checkout:
                checkout.move_source(case.source)
                return checkout.pytest(self.folder / f"{name_of(case)}.own.log", *PLAIN)

        return SuiteRun(*self.kept(f"{name_of(case)}.own", run))

    def kept(self, name: str, work: Callable[[], object]) -> Any:
        """What `work` returns, as JSON, from an earlier run if there was one."""
        file = self.folder / f"{name}.json"
        try:
            return json.loads(file.read_text())
        except (FileNotFoundError, ValueError):
            pass  # A file that a kill cut short is not JSON, and so is made again.
        file.write_text(text := json.dumps(work()))
        return json.loads(text)

    def _with_folders(self, folders: Sequence[str]) -> SuiteSetup:
        return self._setup._replace(import_path=[*folders, *self._setup.import_path])

    def _run_baseline(self, commit: str) -> dict[str, object]:
        setup = self._with_folders(self._found_folders)._replace(limit=self._limit or self._setup.limit)
        started = monotonic()
        try:
            with Checkout(self._repository, commit, setup) as checkout:
                run = checkout.pytest(self.folder / f"{commit[:12]}.baseline.log", *PLAIN)
        except WrongCode as wrong:
            if not (new := [folder for folder in wrong.folders if folder not in self._found_folders]):
                raise
            self._found_folders = [*self._found_folders, *new]
            return self._run_baseline(commit)
        if not run.seconds:
            raise Unusable("pytest finds no tests in it; check the command after --")
        if len(run.failed) == len(run.seconds):
            raise Unusable(f"none of its tests passes (see {self.folder / commit[:12]}.baseline.log)")
        return {"run": run, "wall": monotonic() - started, "folders": self._found_folders}

    def _record(self, checkout: Checkout, commit: str, plain: SuiteRun) -> Recorded:
        log = self.folder / f"{commit[:12]}.record.log"
        run = checkout.pytest(log, *_with_redfirst(checkout), "--redfirst-order=untreated", write_bytecode=True)
        if not any(test["functions"] for test in checkout.redfirst(run.python, "tests")["tests"]):
            raise Unusable(
                "its tests run none of its code. If they import an installed copy, name the folder that holds the "
                "package in PYTHONPATH"
            )
        checkout.save()
        hierarchies = {
            level: Hierarchy(checkout.redfirst(run.python, "hierarchy", "--level", level)) for level in LEVELS
        }
        return Recorded(checkout, {*plain.failed, *run.failed}, hierarchies)

    def _result(self, case: CommitPair, recorded: Callable[[], Recorded], plain: SuiteRun, prove: bool) -> CaseResult:
        if not self._repository.source_changes(*case):
            return CaseResult(*case, "skipped", "the two commits have the same source")
        before = recorded()
        try:
            return self._measure(case, before, plain, prove)
        except Unusable as problem:
            return CaseResult(*case, "skipped", str(problem))

    def _measure(self, case: CommitPair, before: Recorded, plain: SuiteRun, prove: bool) -> CaseResult:
        checkout, known, hierarchies = before
        log = self.folder / f"{name_of(case)}.redfirst.log"
        checkout.restore()
        checkout.move_source(case.source)
        checkout.build(log)
        selected = {test["name"] for test in checkout.redfirst(plain.python, "tests", "--pending")["tests"]}
        ours = checkout.pytest(log, *_with_redfirst(checkout))
        result = CaseResult(*case, "green", selected=time_share(selected, plain.seconds))
        failed = [test for test in ours.failed if test not in known]
        if not failed and ours.seconds.keys() >= plain.seconds.keys():
            return result
        own = self.own_order(case)
        failures = [test for test in own.failed if test not in known]
        real = set(failures)
        if failures:
            result = result._replace(
                state="red",
                failures=failures,
                first_failure=share_to_first(ours.seconds, real.intersection(failed), plain.seconds),
                own_first_failure=share_to_first(own.seconds, real, plain.seconds),
                # A test with no record is not in the preview, and always runs.
                missed=[test for test in failures if test in plain.seconds and test not in selected],
                respected={level: hierarchy.respected(failures, known) for level, hierarchy in hierarchies.items()},
            )
        if false := [test for test in failed if test not in real]:
            causes = checkout.redfirst(plain.python, "triage")["causes"]
            named = {test for cause in causes if cause["basis"] == "order" for test in cause["tests"]}
            gone = self._passing_next_time(case, checkout)
            result = result._replace(
                false_failures=false,
                named=[test for test in false if test in named],
                gone=[test for test in false if test in gone],
            )
        if prove and failures:
            result = result._replace(proofs=_proofs(before, plain.python, real, log.with_suffix(".depths.log")))
        return result

    def _passing_next_time(self, case: CommitPair, checkout: Checkout) -> set[str]:
        """Undo the edit and run, then make it again and run."""
        for source, step in ((case.tests, "undone"), (case.source, "again")):
            checkout.move_source(source)
            run = checkout.pytest(self.folder / f"{name_of(case)}.{step}.log", *_with_redfirst(checkout))
        return run.seconds.keys() - run.failed


def name_of(case: CommitPair) -> str:
    return f"{case.tests[:12]}-{case.source[:12]}"


def _with_redfirst(checkout: Checkout) -> list[str]:
    return ["--redfirst", f"--redfirst-store={checkout.store}"]


def _proofs(before: Recorded, python: str, failures: Collection[str], log: Path) -> list[dict[str, object]]:
    checkout = before.checkout
    # Triage is asked first, because a proof may change what it says.
    causes = checkout.redfirst(python, "triage")["causes"]
    first = {test: next(iter(cause["suspects"]), None) for cause in causes for test in cause["tests"]}
    answer = checkout.redfirst(python, "prove", f"--prove-time={checkout.limit:.0f}", with_command=True)
    proofs = [proof for proof in answer["proofs"] if proof["test"] in failures]
    sought = {test: proof["edits"] for proof in proofs if len(proof["mended"]) > 1 for test in proof["mended"]}
    depths = checkout.pytest(log, *PLAIN, sought=sought).depths if sought else {}
    return [
        {
            "test": proof["test"],
            "verdict": proof["verdict"],
            "edits": proof["edits"],
            "first_suspect": first.get(proof["test"]),
            "first_suspect_right": first.get(proof["test"]) in proof["edits"] if proof["verdict"] == "proven" else None,
            "nearest": nearest(proof["mended"], depths, before.hierarchies),
        }
        for proof in proofs
    ]


def _import_path(original: Path) -> list[str]:
    """PYTHONPATH, with whatever lies in the user's tree made relative, so that it means the copy."""
    entries = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return [str(entry.relative_to(original) if entry.is_relative_to(original) else entry) for entry in entries]


def _key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
