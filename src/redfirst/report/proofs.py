"""The words for proofs, for the changed lines of a suspect, and for changed lines that no test ran."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby, takewhile

from redfirst.core.model.details import Proof
from redfirst.core.proof.patch import file_patches
from redfirst.report.diffs import excerpt
from redfirst.report.text import counted, first_line, printable, short_name

MAX_DIFF_LINES = 8
MAX_WHOLE_DIFF_LINES = 400
DIFF_WIDTH = 180
MAX_NAMES = 4
MAX_PLACES = 6
INDENT = " " * 12
LABELS = {
    "proven": "proven",
    "order": "the order",
    "flaky": "flaky",
    "not-the-edits": "not an edit",
    "undecided": "undecided",
}


def lines(proof: Proof, whole: bool = False) -> list[str]:
    """One proof, labelled like the other lines of a cause. Only a `whole` one shows a long diff in full."""
    told = [f"{LABELS[proof.verdict]:<12}{sentence(proof)}"]
    if proof.verdict == "proven" and proof.note:
        told.append(INDENT + printable(proof.note))
    hunks = _hunks(proof.patch)
    if whole and len(hunks) > 1:
        told += [line for place, changed in hunks for line in (INDENT + printable(place), *diff_lines(changed, whole))]
    else:
        told += diff_lines(changed_lines(proof.patch), whole)
    if proof.commit:
        told.append(f"commit      {printable(proof.commit)}")
    return told


def sentence(proof: Proof) -> str:
    """What the proof found, in one line."""
    if proof.verdict != "proven":
        return printable(proof.note)
    names = [short_name(name) for name in proof.edits]
    listed = ", ".join(names[:MAX_NAMES]) + (f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else "")
    where = "" if proof.place.rpartition(":")[0] == listed else f"{listed}  "
    count = len(proof.edits)
    if proof.candidates > count:
        which = f"{'this one' if count == 1 else f'these {count}'} of your {proof.candidates} edits"
    else:
        which = "this edit" if count == 1 else f"these {count} edits"
    passing = {0: "it passes", 1: "it passes", 2: "both pass"}.get(len(proof.mended), f"all {len(proof.mended)} pass")
    return f"{where}{printable(proof.place)}".rstrip() + f": with {which} undone, {passing}"


def changed_lines(patch: str) -> list[str]:
    """The edit that a mending patch undoes, as the user made it: `-` for the old lines and `+` for the new."""
    return [line for _, changed in _hunks(patch) for line in changed]


def _hunks(patch: str) -> list[tuple[str, list[str]]]:
    """Where each hunk of a patch lies, and its changed lines. Blank lines are shown only if nothing else changed."""
    found = []
    for path, file in file_patches(patch).items():
        parts = re.split(r"^@@(?: -(\d+))?.*\n", file, flags=re.MULTILINE)[1:]
        for start, body in zip(parts[::2], parts[1::2], strict=True):
            changed: list[str] = []
            for _, stretch in groupby(body.split("\n"), lambda line: line.startswith(("-", "+", "\\"))):
                texts = [line.rstrip("\r") for line in stretch]
                changed += [f"-{line[1:]}" for line in texts if line.startswith("+")]
                changed += [f"+{line[1:]}" for line in texts if line.startswith("-")]
            above = len(list(takewhile(lambda line: line.startswith(" "), body.split("\n"))))
            found.append(
                (f"{path}:{max(int(start or 1), 1) + above}", [c for c in changed if c[1:].strip()] or changed)
            )
    return found


def diff_lines(changed: Sequence[str], whole: bool = False) -> list[str]:
    """Changed lines, indented to stand under a suspect or a proof."""
    most = MAX_WHOLE_DIFF_LINES if whole else MAX_DIFF_LINES
    shown = excerpt(changed, most + (len(changed) == most + 1), DIFF_WIDTH)
    told = [INDENT + line[0] + first_line(f"|{line[1:].expandtabs(4)}")[1:] for line in shown]
    return told + [f"{INDENT}and {counted(len(changed) - len(shown), 'more line')}"] * (len(shown) < len(changed))


def stretches(numbers: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive line numbers."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return [(run[0], run[-1]) for run in runs]


def untested_lines(untested: Mapping[str, Sequence[int]], whole: bool = False) -> list[str]:
    """One line that names the changed lines which no test ran, or nothing if there are none."""
    places = [
        f"{printable(path)}:{first}" + (f"-{last}" if last > first else "")
        for path, numbers in untested.items()
        for first, last in stretches(numbers)
    ]
    if not whole and len(places) > MAX_PLACES:
        places[MAX_PLACES:] = ["and more: redfirst changes"]
    count = sum(map(len, untested.values()))
    return [f"{counted(count, 'changed line')} that no test ran: {', '.join(places)}"] if count else []
