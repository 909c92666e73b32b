"""At the end of a run: hand over the results, and say what went otherwise than asked."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise

from pyroaring import FrozenBitMap

from redfirst.core.model.findings import Finding
from redfirst.core.model.suite import Placement, Result
from redfirst.engine import events, verdict
from redfirst.engine.doubts import Doubts
from redfirst.report.text import counted
from redfirst.runners.junit.build import configuration, launch
from redfirst.runners.junit.contexts import take_contexts
from redfirst.runners.junit.inputs import UNSEEN
from redfirst.runners.junit.ordering.discovery import CONTEXT, SET_UP, qualified, split, top_level
from redfirst.runners.junit.ordering.inversions import first_inversion
from redfirst.runners.junit.peer import Jvm
from redfirst.runners.junit.protocol.failures import failure_of
from redfirst.runners.junit.protocol.frames import EXITED, Frame, verdicts
from redfirst.runners.junit.session import Session
from redfirst.runners.junit.tester import JunitTester
from redfirst.worker.trials import SandboxTrials

# JUnit reports a class that it cannot run as a test of one of these names.
STAND_INS = ("#initializationError", "#warning")


def conclude(session: Session, jvms: Sequence[Jvm], status: int) -> None:
    run, workspace = session.run, session.workspace
    placements = _take_results(session, jvms)
    _take_setup_seconds(session, jvms)
    if session.ranks:
        configuration.see_options(workspace, session.command)  # The tests may have shown a property to be theirs.
    own_order = [qualified(ranks.module, name) for ranks in session.ranks.values() for name in ranks.own_order()]
    classes = {name.partition("#")[0] for name in run.results}
    stand_ins = [name for name in workspace.state.records if name.endswith(STAND_INS) and name not in run.results]
    run.handle(events.TestsGone([name for name in stand_ins if name.partition("#")[0] in classes]))
    run.handle(events.TestsGone([name for ranks in session.ranks.values() for name in ranks.vanished()]))
    unreached = _unreached(session, own_order)
    if unreached and session.failed and workspace.settings.fail_fast:
        workspace.notify(f"--fail-fast left out {counted(len(unreached), 'test')}; see redfirst tests --pending")
    run.handle(events.SuiteSeen(own_order, placements, unreached))
    if session.interrupted or not (session.ranks or run.results):
        run.handle(events.Stopped("interrupt" if session.interrupted else "start-up"))
    elif any(test.thrown and test.thrown.message == EXITED for jvm in jvms for test in jvm.events.tests):
        run.handle(events.Stopped("crash"))
    elif status and not session.has_new_failure and (not session.failed or _skipped_modules(session)):
        run.handle(events.Stopped("build"))
    run.conclude()


def check_order(session: Session) -> Sequence[Finding]:
    run, workspace = session.run, session.workspace
    if session.interrupted or not (doubts := Doubts(run)).groups:
        return ()
    launches = [*session.launches.values()]
    tester_for = partial(JunitTester, workspace, launches=launches)
    with SandboxTrials(workspace.root, workspace.store_path, tester_for, workspace.settings.order_check) as trials:
        return verdict.check_order(run, doubts, trials)


def save(session: Session) -> None:
    for ranks in session.ranks.values():
        ranks.note_filtered_out()
    session.run.save()
    if not session.workspace.settings.readonly:
        for captured in session.launches.values():
            launch.save(captured, session.built_from)


def _skipped_modules(session: Session) -> bool:
    return any(split(name)[0] not in session.ranks for name in session.workspace.state.records)


def _unreached(session: Session, offered: Sequence[str]) -> list[str]:
    """The planned tests that the build meant to run and did not, as against those that its filters keep out."""
    run, found = session.run, set(offered)
    entered = {top_level(name) for name in found}
    waiting = {qualified(r.module, name) for r in session.ranks.values() for name in r.offered_classes} - entered
    return [n for n in run.planned if n not in run.results and (n in found or top_level(n) in waiting)]


def caveats(session: Session, jvms: Sequence[Jvm]) -> Iterator[str]:
    """Why the order or the record of this run is not what the user would assume."""
    testing = [jvm for jvm in jvms if jvm.events.tests]
    if any(jvm.events.overlapped for jvm in testing):
        yield (
            "tests overlapped in one JVM, so the record is inexact: each is credited with all that ran beside it; "
            "run them in one thread, or in several forks, for an exact one"
        )
    if testing and session.records and not any(jvm.crediting.recorded_any for jvm in testing):
        yield (
            f"nothing was recorded: the tests loaded no class from a folder under {session.workspace.root}; "
            "put the compiled classes on the class path as folders, and start from a folder above them"
        )
    for module, ranks in session.ranks.items():
        if ranks.keeps_class_order:
            yield "the build sets a class orderer for JUnit, as Surefire's runOrder can, so classes kept that order"
        for tests in _sequences(testing, module):
            found = None if ranks.keeps_class_order else first_inversion(tests, ranks.of_test, ranks.of_class)
            if found:
                yield f"the runner did not follow the order: {found[0]} ran before {found[1]}"
                break


def _sequences(jvms: Sequence[Jvm], module: str) -> Iterator[list[Frame]]:
    """The stretches of a module's tests that ran one after another."""
    tests = {jvm: [test for test in jvm.events.tests if test.module == module] for jvm in jvms}
    serial = [jvm for jvm in jvms if tests[jvm] and not jvm.events.overlapped]
    yield from (tests[jvm] for jvm in serial)
    one_class_each = all(len(list(groupby(t.name.partition("#")[0] for t in tests[jvm]))) == 1 for jvm in serial)
    if one_class_each and all(first.ended <= then.began for first, then in pairwise(serial)):
        yield [test for jvm in serial for test in tests[jvm]]


def _take_results(session: Session, jvms: Sequence[Jvm]) -> dict[str, Placement]:
    homes = {test: jvm for jvm in jvms for test in jvm.events.tests}
    contexts = take_contexts(session, jvms)
    placements = {}
    for ended in verdicts(list(homes)):
        first = ended.frames[0]
        ranks = session.ranks.get(first.module)
        if "#" not in first.name:  # JUnit 4 ignores a class without naming its tests.
            for name in ranks.of_test if ranks else ():
                if ranks and name.startswith(f"{first.name}#"):
                    session.run.handle(
                        Result(qualified(first.module, name), "skipped", ran=_header(name, homes[first]))
                    )
                    placements[qualified(first.module, name)] = ranks.placement(name)
            continue
        name = qualified(first.module, first.name)
        key = first.module, first.name
        ran = [jvm.ran[key] for jvm in set(map(homes.__getitem__, ended.frames)) if key in jvm.ran]
        failure = failure_of(ended.failed, homes[ended.failed or first].classes)
        every = FrozenBitMap().union(*ran) if ran else _header(first.name, homes[first]) if first.skipped else None
        is_incomplete = every is not None and UNSEEN in every
        every = every and every - FrozenBitMap([UNSEEN])
        session.run.handle(Result(name, ended.outcome, ended.seconds, every, failure, incomplete=is_incomplete))
        if ranks:
            placements[name] = ranks.placement(first.name)
            # Of the suites that hold a test, a replay uses one: where it failed, or else the first.
            shown = ended.failed or first
            if scopes := _classes_around(shown, homes[shown]):
                earlier = [scope for scope in placements[name].scopes if scope.endswith(CONTEXT) and not ran]
                context = [contexts[name]] if name in contexts else earlier
                placements[name] = placements[name]._replace(scopes=[*scopes, *context])
    return placements


def _header(test: str, jvm: Jvm) -> FrozenBitMap | None:
    """A disabled test runs nothing, but depends on the annotations of the classes around it."""
    names = accumulate(test.partition("#")[0].split("$"), "{}${}".format)
    classes = [jvm.classes[name] for name in names if name in jvm.classes]
    return FrozenBitMap(found.source.ids[found.header] for found in classes if found.header >= 0) or None


def _classes_around(test: Frame, jvm: Jvm) -> list[str]:
    names = dict.fromkeys(scope.name for scope in test.scopes())
    classes = [qualified(test.module, name) for name in names if top_level(name) in jvm.classes]
    return [*classes, *(name + SET_UP for name in classes)]


def _take_setup_seconds(session: Session, jvms: Sequence[Jvm]) -> None:
    for jvm in jvms:
        for scope in jvm.events.scopes:
            if scope.name and scope.seconds is not None and scope.last_test:
                session.run.handle(events.SetupMeasured(qualified(scope.module, scope.name) + SET_UP, scope.seconds))
