"""What a run prints, for every test runner: the causes and remarks after it."""

from collections.abc import Iterator

from redfirst.core.model import keys
from redfirst.core.model.details import Details
from redfirst.core.model.findings import LastRun, LikelyCause, Suspect
from redfirst.core.model.suite import FAILED, FLAKY, PASSED
from redfirst.report import proofs
from redfirst.report.endings import unfinished
from redfirst.report.jvm_names import short_path
from redfirst.report.text import counted, message_lines, printable, short_name, some

MAX_CAUSES = 5
MAX_SUSPECTS = 3
INDENT = " " * 12
NO_DETAILS = Details()


def title(run: LastRun) -> str:
    new = [cause for cause in run.failures if cause.new]
    failures = sum(len(cause.tests) for cause in new or run.failures)
    if not run.failures:
        return (
            "redfirst: the run did not finish"
            if run.ending
            else f"redfirst: no failure in {counted(len(run.outcomes), 'test')}"
        )
    if not new:
        return f"redfirst: {counted(failures, 'known failure')}" + ("" if run.ending else ", and no new one")
    noun = "failure" if len(new) == len(run.failures) else "new failure"
    return f"redfirst: {counted(failures, noun)}, {counted(len(new), 'likely cause')}"


def summary(run: LastRun, width: int = 80, details: Details = NO_DETAILS) -> list[str]:
    """Everything to print at the end of a run."""
    heading = [f" {title(run)} ".center(width, "=")] if has_news(run) else []
    return [*heading, *causes(run, details=details), *remarks(run, details)]


def has_news(run: LastRun) -> bool:
    """Whether the summary needs a heading."""
    return bool(run.ending) or FAILED in run.outcomes.values() or any(cause.new for cause in run.causes)


def remarks(run: LastRun, details: Details = NO_DETAILS) -> list[str]:
    """What a run left undone or untested."""
    lines = [unfinished(run)] if run.ending else []
    if run.running and run.edits:
        names = [short_name(edit.name) for edit in run.edits]
        lines.append(f"what had changed: {some(names, 'redfirst report')}")
    if run.missed:
        missed = counted(len(run.missed), "new failure")
        lines.append(f"--affected would have missed {missed}: {some(run.missed, 'redfirst triage --json')}")
    if run.skipped:
        lines.append(f"--affected left out {counted(run.skipped, 'test')} that no edit affects")
    if run.left_out:
        count = counted(len(run.left_out), "test")
        part = "they stay" if run.waiting == run.left_out else f"{len(run.waiting)} of them stay"
        lines.append(
            f"the budget left out {count}; {part} pending for later runs: redfirst tests --pending"
            if run.waiting
            else f"the budget left out {count}, which all ran in the last few runs"
        )
    return [f"redfirst: {line}" for line in [*lines, *proofs.untested_lines(details.untested)]]


def causes(run: LastRun, whole: bool = False, details: Details = NO_DETAILS) -> Iterator[str]:
    """The new causes in brief and the known ones in a line, or all of them `whole`, with all their tests."""
    new = [cause for cause in run.causes if cause.new]
    shown = run.causes if whole else new[:MAX_CAUSES]
    for place, cause in enumerate(shown):
        if place:
            yield ""
        yield f"{label_of(cause):<12}{printable(cause.read_first)}"
        if cause.message:
            yield from (INDENT + line for line in message_lines(cause.message))
        yield from _explanation(cause, run, whole, details)
        yield from _others(cause, whole, is_loading=cause.new and cause.read_first not in run.outcomes)
    if len(shown) < len(new):
        yield ""
        yield f"{counted(len(new) - len(shown), 'more likely cause')}: redfirst triage"
    if not whole and (known := sum(len(cause.tests) for cause in run.causes if not cause.new)):
        lead = "" if has_news(run) else "redfirst: "
        yield f"{lead}{counted(known, 'known failure')} from earlier runs: redfirst triage"


def label_of(cause: LikelyCause) -> str:
    return "cleared" if cause.basis == "order" else "read first" if cause.new else "known"


def _explanation(cause: LikelyCause, run: LastRun, whole: bool, details: Details) -> Iterator[str]:
    proof = details.proofs.get(cause.read_first)
    if proof:
        yield from proofs.lines(proof, whole)
        if proof.verdict != "undecided":
            return
    if cause.basis == "order":
        yield f"the order   {order_sentence(cause)}"
        return
    suspects = cause.suspects if whole else cause.suspects[: MAX_SUSPECTS if cause.basis == "change" else 1]
    for rank, suspect in enumerate(map(details.placed, suspects)):
        path = short_path(suspect.name, suspect.path)
        where = printable(f"{path}:{suspect.line}" if suspect.line else path)
        name = short_name(suspect.name)
        if keys.IMPORTED.has(suspect.path):
            name = where = printable(suspect.name)
        label = "or" if rank else "look at" if suspect.status == "unchanged" else "suspect"
        yield f"{label:<12}{where if name in (path, where) else f'{name}  {where}'}  ({evidence(suspect, cause, run)})"
        if not rank:
            yield from proofs.diff_lines(details.diffs.get(suspect.name, ()), whole)
    if cause.site and not suspects:
        yield f"raised at   {printable(cause.site)}"
    if cause.unexplained:
        yield f"unexplained {unexplained_sentence(cause)}: redfirst recheck"


def order_sentence(cause: LikelyCause) -> str:
    others = ", ".join(map(printable, cause.other_tests))
    what = (
        f"it needs {others}, which had not run before it"
        if cause.needs_others
        else f"it fails after {others}, which redfirst ran earlier"
    )
    return f"{what}; it passes in the suite's own order, so it counts as passed, and later runs keep that order"


def unexplained_sentence(cause: LikelyCause) -> str:
    if cause.same_inputs:
        return "it has passed on the same inputs, so it is possibly flaky or order-dependent"
    return "no change is linked to it"


def evidence(suspect: Suspect, cause: LikelyCause, run: LastRun) -> str:
    status = suspect.status
    if suspect.versions:
        old, new = map(printable, suspect.versions)
        status = f"{old} to {new}" if old and new else f"{old or new}, {status}"
    if not suspect.placed:
        return f"{status}; a guess: no link leads from it to this test, but nothing else explains the failure"
    letters = "".join(run.outcomes.values())
    passing = letters.count(PASSED) + letters.count(FLAKY)
    how = "run" if suspect.direct and suspect.line else "reached"
    failing = f"{status}; {how} by {suspect.failing} of {counted(len(cause.tests), 'failing test')}"
    return f"{failing}, {suspect.passing} of {passing} passing" if passing and run.has_seen(cause) else failing


def _others(cause: LikelyCause, whole: bool, is_loading: bool) -> Iterator[str]:
    others = [test for test in cause.tests if test != cause.read_first]
    if whole:
        specific = set(() if is_loading else cause.most_specific)
        for place, test in enumerate(sorted(others, key=lambda test: test not in specific)):
            label = INDENT if place else "also fails  "
            yield label + printable(test) + ("  (as good to read first)" if test in specific else "")
    elif others:
        way = {"fixture": "in the same set-up", "order": "for the same reason"}.get(
            cause.basis, "through the same code"
        )
        noun, way = ("more file", "to load") if is_loading else ("more test", way)
        verb = "failed" if cause.basis == "order" else "fails" if len(others) == 1 else "fail"
        yield f"{INDENT}{counted(len(others), noun)} {verb} {way}: redfirst triage"
