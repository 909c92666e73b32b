"""What a run prints, for every test runner: the headline before it and the causes after it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from redfirst.core.model.code import IMPORTED_PATHS
from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LastRun, LikelyCause, Suspect
from redfirst.core.model.suite import FLAKY, PASSED
from redfirst.core.planning.plan import Plan
from redfirst.report.text import counted, first_line, printable, short_name
from redfirst.settings import Settings

MAX_CAUSES = 5
MAX_SUSPECTS = 3
NOUNS = {"function": "function", "definition": "definition", "data": "data file"}
INDENT = " " * 12


def headline(plan: Plan, settings: Settings, whole_classes: bool = False) -> list[str]:
    """The lines to print, each after `redfirst: `, before the tests run."""
    tests = counted(plan.listed, "test")
    if plan.cold and plan.edits and settings.order == "smart":
        line = f"no record yet; {changed(plan.edits)}, so {tests} are ordered by names and imports"
    elif plan.cold:
        line = f"no record yet for {tests}"
    elif plan.edits:
        line = f"{changed(plan.edits)}; {plan.reaching} of {tests} reach {'it' if len(plan.edits) == 1 else 'them'}"
        if settings.order == "smart" and plan.reaching:
            line += ", and their classes run first" if whole_classes else " and run first"
    else:
        line = f"no code changed for {tests}"
    lines = [line if settings.order == "smart" else f"{line}; order {settings.order}"]
    if settings.shard:
        share = plan.listed - len(plan.elsewhere)
        lines.append(f"shard {settings.shard} has {share} of {tests}; plan {plan.digest}")
    if plan.left_out:
        lines.append(f"the budget admits {len(plan.tests)} and leaves out {counted(len(plan.left_out), 'test')}")
    return lines


def changed(edits: Sequence[Edit]) -> str:
    kinds: Counter[str] = Counter(edit.kind for edit in edits)
    return " and ".join(counted(kinds[kind], noun) for kind, noun in NOUNS.items() if kinds[kind]) + " changed"


def title(run: LastRun) -> str:
    failures = sum(len(cause.tests) for cause in run.causes)
    return f"redfirst: {counted(failures, 'failure')}, {counted(len(run.causes), 'likely cause')}"


def summary(run: LastRun, width: int = 80) -> list[str]:
    """Everything to print at the end of a run."""
    return [*([f" {title(run)} ".center(width, "="), *causes(run)] if run.causes else []), *left_out(run)]


def left_out(run: LastRun) -> list[str]:
    if not run.left_out:
        return []
    count = counted(len(run.left_out), "test")
    if not run.waiting:
        return [f"redfirst: the budget left out {count}, which all ran in the last few runs"]
    some = "they stay" if run.waiting == run.left_out else f"{len(run.waiting)} of them stay"
    return [f"redfirst: the budget left out {count}; {some} pending for later runs: redfirst tests --pending"]


def causes(run: LastRun, whole: bool = False) -> Iterator[str]:
    """The causes in brief, or `whole` with all their tests."""
    shown = run.causes if whole else run.causes[:MAX_CAUSES]
    for place, cause in enumerate(shown):
        if place:
            yield ""
        yield f"read first  {printable(cause.read_first)}"
        if cause.message:
            yield INDENT + first_line(cause.message)
        suspects = cause.suspects if whole else cause.suspects[: MAX_SUSPECTS if cause.basis == "change" else 1]
        for rank, suspect in enumerate(suspects):
            where = printable(f"{suspect.path}:{suspect.line}" if suspect.line else suspect.path)
            name = short_name(suspect.name)
            if suspect.path.startswith(IMPORTED_PATHS):
                name = where = printable(suspect.name)
            label = "or          " if rank else "suspect     "
            yield f"{label}{name if name == where else f'{name}  {where}'}  ({evidence(suspect, run)})"
        if cause.site and not suspects:
            yield f"raised at   {printable(cause.site)}"
        if cause.unexplained:
            yield INDENT + "reaches no change, so it is possibly flaky or order-dependent: redfirst recheck"
        yield from _others(cause, whole, is_loading=cause.read_first not in run.outcomes)
    if len(shown) < len(run.causes):
        yield ""
        yield f"{counted(len(run.causes) - len(shown), 'more likely cause')}: redfirst triage"


def evidence(suspect: Suspect, run: LastRun) -> str:
    failing = sum(len(cause.tests) for cause in run.causes)
    letters = "".join(run.outcomes.values())
    passing = letters.count(PASSED) + letters.count(FLAKY)
    return (
        f"{suspect.status}; {'run' if suspect.direct and suspect.line else 'reached'} by {suspect.failing} of "
        f"{counted(failing, 'failing test')}, {suspect.passing} of {passing} passing"
    )


def _others(cause: LikelyCause, whole: bool, is_loading: bool) -> Iterator[str]:
    others = [test for test in cause.tests if test != cause.read_first]
    if whole:
        specific = set(() if is_loading else cause.most_specific)
        for place, test in enumerate(sorted(others, key=lambda test: test not in specific)):
            label = INDENT if place else "also fails  "
            yield label + printable(test) + ("  (also most specific)" if test in specific else "")
    elif others:
        way = "in the same set-up" if cause.basis == "fixture" else "through the same code"
        noun, way = ("more file", "to load") if is_loading else ("more test", way)
        verb = "fails" if len(others) == 1 else "fail"
        yield f"{INDENT}{counted(len(others), noun)} {verb} {way}: redfirst triage"
