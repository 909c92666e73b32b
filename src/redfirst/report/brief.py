"""A run in a few lines, for editors and coding agents. A line about a place begins with `path:line:`."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from redfirst.core.model import keys
from redfirst.core.model.details import Details, Proof
from redfirst.core.model.findings import LastRun, LikelyCause, Suspect
from redfirst.report.diffs import excerpt
from redfirst.report.endings import unfinished
from redfirst.report.proofs import DIFF_WIDTH, changed_lines
from redfirst.report.text import counted, first_line, printable, short_name

MAX_LINES = 30
MAX_CAUSES = 4
MAX_MESSAGE_LINES = 4
MAX_EDITS = 3
INDENT = "    "


class _Passage(NamedTuple):
    """Lines of which the first `least` are always shown, and the others if there is room."""

    lines: Sequence[str]
    least: int
    is_diff: bool = False
    """All lines but the first are changed lines."""


def lines(run: LastRun, details: Details) -> list[str]:
    """At most `MAX_LINES`, whatever the size of the run. New causes come first."""
    head = [_headline(run)]
    causes = sorted(run.causes, key=lambda cause: not cause.new)
    passages = [passage for cause in causes[:MAX_CAUSES] for passage in _cause(cause, run, details)]
    more = len(causes) - MAX_CAUSES
    tail = [f"{counted(more, 'more cause')}: redfirst triage"] if more > 0 else []
    return [*head, *_fitted(passages, MAX_LINES - len(head) - len(tail)), *tail]


def _headline(run: LastRun) -> str:
    parts = [unfinished(run)] if run.ending else []
    seen = [cause for cause in run.failures if run.has_seen(cause)]
    if seen:
        failures = sum(len(cause.tests) for cause in seen)
        parts.append(f"{counted(failures, 'failure')}, {counted(len(seen), 'likely cause')}")
    elif not run.ending:
        ran = counted(len(run.outcomes), "test")
        parts.append(f"no test failed in the last run, of {ran}" if run.outcomes else "no test failed: none had to run")
    if earlier := sum(len(cause.tests) for cause in run.failures if not run.has_seen(cause)):
        parts.append(f"{counted(earlier, 'test')} failed earlier and did not run again")
    if run.left_out:
        parts.append(f"{counted(len(run.left_out), 'test')} left out")
    return "; ".join(parts)


def _fitted(passages: Sequence[_Passage], room: int) -> Iterator[str]:
    """Spare room goes to the passages in turn, a line at a time. One that is cut short says so."""
    shown = [min(passage.least, len(passage.lines)) for passage in passages]
    spare = room - sum(shown)
    while spare > 0 and (short := [i for i, passage in enumerate(passages) if shown[i] < len(passage.lines)]):
        for index in short[:spare]:
            shown[index] += 1
            spare -= 1
    for passage, count in zip(passages, shown, strict=True):
        kept, cut = list(passage.lines[:count]), len(passage.lines) - count
        if passage.is_diff:
            kept[1:] = map(_diff_line, excerpt(passage.lines[1:], count - 1, DIFF_WIDTH))
        if kept and cut:
            kept[-1] += f"  [and {counted(cut, 'more line')}]"
        yield from kept


def _cause(cause: LikelyCause, run: LastRun, details: Details) -> Iterator[_Passage]:
    """The lines that are always shown number at most 7, so that `MAX_CAUSES` causes fit."""
    others = f", and {len(cause.tests) - 1} more" if len(cause.tests) > 1 else ""
    label = "cleared" if cause.basis == "order" else "failed" if cause.new else "still failing"
    label = label if run.has_seen(cause) else "failed earlier"
    place = f"{printable(cause.site)}: " if cause.site else ""
    yield _Passage([f"{place}{label}: {first_line(cause.read_first)}{others}"], 1)
    message = [line for line in cause.message.splitlines() if line.strip()]
    yield _Passage([INDENT + first_line(line) for line in message[:MAX_MESSAGE_LINES]], 1)
    proof = details.proofs.get(cause.read_first)
    if proof and proof.verdict == "proven":
        yield _proven(proof, cause)
    else:
        if proof:
            yield _Passage([f"{INDENT}{proof.verdict}: {first_line(proof.note)}"], 1)
        if not proof or proof.verdict == "undecided":
            yield from _suspicion(cause, details)
    if cause.read_first in run.outcomes or not cause.new:
        # A name with a control character cannot be typed, and the whole order holds that test too.
        name = f" {shlex.quote(cause.read_first)}" if cause.read_first.isprintable() and cause.basis != "order" else ""
        yield _Passage([f"{INDENT}rerun: redfirst replay{name}"], 1)
    else:
        yield _Passage([f"{INDENT}rerun: the same test command, since this did not load"], 1)


def _proven(proof: Proof, cause: LikelyCause) -> _Passage:
    names = ", ".join(map(short_name, proof.edits[:MAX_EDITS]))
    if len(proof.edits) > MAX_EDITS:
        names += f" and {len(proof.edits) - MAX_EDITS} more"
    suspect = next((suspect for suspect in cause.suspects if suspect.name in proof.edits), None)
    place = f"{printable(proof.place)}: " if proof.place else _place(suspect) if suspect else ""
    head = f"{place}proven: it passes with this edit to {first_line(names)} undone"
    return _Passage([head, *changed_lines(proof.patch)], 3, is_diff=True)


def _suspicion(cause: LikelyCause, details: Details) -> Iterator[_Passage]:
    if cause.basis == "order":
        others = first_line(", ".join(cause.other_tests)) or "other tests"
        yield _Passage([f"{INDENT}order: it depends on whether it runs before or after {others}"], 1)
    elif cause.unexplained:
        yield _Passage([f"{INDENT}unexplained: no change was linked to it; try redfirst recheck"], 1)
    elif cause.suspects:
        suspect = details.placed(cause.suspects[0])
        label = "suspect" if suspect.placed else "a guess, as no change is linked to it"
        label = "a place to look" if suspect.status == "unchanged" else label
        head = f"{_place(suspect)}{label}: {first_line(short_name(suspect.name))}, {suspect.status}"
        yield _Passage([head, *details.diffs.get(suspect.name, ())], 3, is_diff=True)


def _place(suspect: Suspect) -> str:
    """Nothing for a suspect that is no file of the project, such as a package."""
    if not suspect.path or keys.IMPORTED.has(suspect.path) or keys.PACKAGE.has(suspect.path):
        return ""
    return f"{printable(suspect.path)}:{suspect.line or 1}: "


def _diff_line(line: str) -> str:
    return INDENT + first_line(line.expandtabs(4))
