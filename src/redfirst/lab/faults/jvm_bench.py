"""Try faults in bytecode, each in a new JVM that starts as the project's build started its own."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from redfirst.core.model.suite import Placement
from redfirst.core.model.view import StateView
from redfirst.errors import Unusable
from redfirst.git import apply_patch
from redfirst.lab.faults.bench import SLOWDOWN, Bench, Job, Subject, TestEnding, ending_of
from redfirst.lab.faults.fault import PATCH, Break, Fault
from redfirst.languages.jvm import commands, toolchain
from redfirst.runners.junit import replaying
from redfirst.runners.junit.build import launch
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.ordering.discovery import split, top_level
from redfirst.worker.launcher import last_words, run_logged

MUTATOR = "redfirst.code.Mutator"
REJECTED = ("VerifyError", "ClassFormatError")


def redfirst(*arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", "redfirst", *arguments]


def describe(root: Path, state: StateView, command: Sequence[str]) -> dict[str, Any]:
    """What a bench must know of a build that has just been recorded in `root`."""
    top = commands.find_root(command, root)
    launches = launch.launches(top)
    outside = {entry for each in launches for entry in each.class_path if not Path(entry).is_relative_to(root)}
    return {
        "top": os.path.relpath(top, root),
        "launches": launches,
        "libraries": sorted(filter(os.path.exists, outside)),
        "placements": {name: record.placement for name, record in state.records.items()},
    }


class JvmBench(Bench):
    most_stops = 3

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        details = subject.details
        root = self.sandbox.root / details["top"]
        self._agent = toolchain.agent([Path(jar) for jar in details["asm"]], subject.command)
        self._placements = {name: Placement(*fields) for name, fields in details["placements"].items()}
        self._launches = [Launch(*fields).moved(root) for fields in details["launches"]]
        if not all(map(os.path.exists, details["libraries"])):
            # On another machine, only the build knows where its libraries are.
            problem = self._build(redfirst("run", f"--store={self.sandbox.home / 'store.db'}", "--", *subject.command))
            self._launches = launch.launches(root)
            if not self._launches:
                raise Unusable(f"it does not build on a worker: {problem}")
            self.sandbox.mark()

    def _build(self, command: Sequence[str]) -> str:
        """Run a command in the copy. If it fails, return why."""
        log = self.sandbox.home / "build.log"
        log.unlink(missing_ok=True)
        failed = run_logged(
            command, self.sandbox.root, os.environ, log, self.subject.details["build_timeout"], "--build-timeout"
        )
        return last_words(log) if failed else ""

    @contextmanager
    def seeded(self, fault: Fault) -> Iterator[None]:
        if fault.operator == PATCH:
            compiling = commands.compiling(self.subject.command) or self.subject.details["build"]
            if not compiling:
                raise Unusable("a patch must be compiled; give the command that does so with --build")
            apply_patch(self.sandbox.root, fault.edit[2])
            if problem := self._build(compiling):
                raise Unusable(f"the patched program does not compile ({problem})")
            yield
            return
        number, _, name = fault.edit
        with self.sandbox.borrowed(name) as file:
            command = [*self._agent.command(MUTATOR), str(file), str(number), str(file)]
            done = subprocess.run(command, capture_output=True, errors="replace")
            if done.returncode:
                raise Unusable(f"the mutant cannot be written ({done.stderr.strip()[:200]})")
            yield

    def attempt(self, job: Job) -> Iterator[TestEnding]:
        by_launch: dict[int, dict[str, float]] = {}
        homes = {owner: self._launch_of(owner) for owner in set(map(top_level, job.tests))}
        for test, seconds in job.tests.items():
            by_launch.setdefault(homes[top_level(test)], {})[test] = seconds
        for index, tests in by_launch.items():
            for test, verdict in self._run(self._launches[index], tests, job.slack):
                rejected = isinstance(verdict, Break) and verdict.message.partition(":")[0].endswith(REJECTED)
                if rejected and job.fault and job.fault.operator != PATCH:
                    raise Unusable("the JVM rejects the mutant's bytecode")
                yield test, verdict

    def _launch_of(self, owner: str) -> int:
        module, name = split(owner)
        file = name.replace(".", "/") + ".class"
        own = [index for index, each in enumerate(self._launches) if each.module == module]
        if not own:
            raise Unusable(f"the build did not show how it starts {owner}")
        return next((i for i in own if any(Path(p, file).exists() for p in self._launches[i].paths())), own[-1])

    def _run(self, start: Launch, tests: Mapping[str, float], slack: float) -> Iterator[TestEnding]:
        limits = self.subject.limits
        options = list(toolchain.QUICK_START[:1] if sum(tests.values()) < toolchain.BRIEF_SECONDS else ())
        if not any(word.startswith("-Xmx") for word in start.arguments):
            options.append(f"-Xmx{limits.memory}m")
        timeout = limits.timeout + slack + SLOWDOWN * max(tests.values())
        trial = replaying.run_tests(self.sandbox, self._agent, start, list(tests), self._placements, timeout, options)
        stop = Break("timeout", "ran past its time limit") if trial.timed_out else Break("crash", "the JVM ended")
        for result in trial.results:
            yield (result.name, stop) if result.name == trial.stopped_in else ending_of(result)
        if trial.stopped_in in tests:
            return
        unheard = Break("error", f"did not run: {trial.output.strip().partition(os.linesep)[0][:200]}")
        for test in tests.keys() - {result.name for result in trial.results}:
            if not trial.stopped_in:
                yield test, stop if trial.timed_out else unheard
            elif test.startswith((f"{trial.stopped_in}#", f"{trial.stopped_in}$")):
                yield test, stop
