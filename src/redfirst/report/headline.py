"""What a run prints before its tests, for every runner."""

from collections import Counter
from collections.abc import Collection, Sequence

from redfirst.core.model.edit import Edit
from redfirst.core.planning.plan import Plan
from redfirst.report import because
from redfirst.report.jvm_names import readable
from redfirst.report.text import MAX_NAMED, counted, printable, some
from redfirst.settings import Settings

NOUNS = {
    "function": "function",
    "definition": "definition",
    "shape": "list of members",
    "data": "data file",
    "folder": "folder",
    "path": "path",
    "config": "setting",
    "variable": "variable",
    "package": "package",
}


def headline(plan: Plan, settings: Settings, whole_classes: bool = False, unimported: int = 0) -> list[str]:
    """The lines to print, each after `redfirst: `, before the tests run. `unimported` tests were not even listed."""
    tests = counted(plan.listed + unimported, "test")
    if plan.cold and plan.edits and settings.order == "smart":
        line = f"no record yet; {changed(plan.edits)}, so {tests} are ordered by names and imports"
    elif plan.cold:
        line = f"no record yet for {tests}"
    elif plan.edits and not settings.affected:
        line = (
            f"{changed(plan.edits)}; {len(plan.reaching)} of {tests} reach {'it' if len(plan.edits) == 1 else 'them'}"
        )
        if settings.order == "smart" and plan.reaching:
            line += ", and their classes run first" if whole_classes else _how_they_run(plan)
    elif plan.edits:
        line = changed(plan.edits)
    else:
        line = f"no code changed for {tests}"
    if settings.affected and not plan.cold:
        count = plan.listed - len(plan.unaffected)
        line = f"{line.removesuffix(f' for {tests}')}; {count} of {tests} {'is' if count == 1 else 'are'} affected"
    lines = [line if settings.order == "smart" else f"{line}; order {settings.order}"]
    if settings.affected and not plan.cold:
        lines += because.lines(plan.because)
    if plan.unplaced:
        lines.append(f"linked to no test: {some([readable(edit.name) for edit in plan.unplaced], 'redfirst changes')}")
    if settings.shard:
        share = len(plan.tests) + len(plan.left_out)
        lines.append(f"shard {settings.shard} has {share} of {tests}; plan {plan.digest}")
    if plan.left_out:
        lines.append(f"the budget admits {len(plan.tests)} and leaves out {counted(len(plan.left_out), 'test')}")
    return lines


def _how_they_run(plan: Plan) -> str:
    reaching = set(plan.reaching).intersection(plan.tests)
    if len(reaching) < len(plan.tests) and reaching.issuperset(plan.tests[: len(reaching)]):
        return " and run first"
    if plan.is_bound and reaching.isdisjoint(plan.tests[: plan.urgent]):
        return ", but must wait for the order that the suite declares"
    return ", and the likeliest failures run first"


def changed(edits: Sequence[Edit]) -> str:
    kinds = Counter("module" if edit.unread and edit.kind == "definition" else NOUNS[edit.kind] for edit in edits)
    return " and ".join(counted(kinds[noun], noun) for noun in [*NOUNS.values(), "module"] if kinds[noun]) + " changed"


def newly_altered(names: Collection[str], tests: int) -> str:
    named = ", ".join(map(printable, sorted(names)[:MAX_NAMED])) + (" and more" if len(names) > MAX_NAMED else "")
    return f"the tests now leave {named} altered, so {counted(tests, 'more test')} must run"
