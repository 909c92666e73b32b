"""The causes for a CI system: a Markdown job summary, and GitHub's annotations."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from redfirst.core.model.details import Details
from redfirst.core.model.findings import LastRun, LikelyCause
from redfirst.core.model.view import Notes
from redfirst.report import proofs, terminal
from redfirst.report.endings import unfinished
from redfirst.report.jvm_names import readable
from redfirst.report.text import counted, gist, printable

# GitHub shows ten annotations of a kind for each step, and refuses a summary over 1 MiB.
MAX_ANNOTATIONS = 10
MAX_CAUSES = 20
MAX_TESTS = 30
LONGEST_TEXT = 500


def markdown(run: LastRun, details: Details = terminal.NO_DETAILS, notes: Notes | None = None) -> Iterator[str]:
    """With `notes`, it ends with the audit's count."""
    yield f"### {terminal.title(run)}"
    if run.ending:
        yield from ("", f"**{unfinished(replace(run, running=[])).capitalize()}.**")
        yield from (f"- Running at the time: {_code(test)}" for test in run.running[:MAX_TESTS])
    for cause in run.causes[:MAX_CAUSES]:
        yield from ("", f"**{terminal.label_of(cause).capitalize()}:** {_code(cause.read_first)}", "")
        if cause.message:
            yield f"- Message: {_code(gist(cause.message))}"
        yield from _explanation(cause, run, details)
        if others := [test for test in cause.tests if test != cause.read_first]:
            yield from ("", f"<details><summary>{counted(len(others), 'more failing test')}</summary>", "")
            yield from (f"- {_code(test)}" for test in others[:MAX_TESTS])
            yield from [f"- and {len(others) - MAX_TESTS} more"] if len(others) > MAX_TESTS else []
            yield from ("", "</details>")
    if len(run.causes) > MAX_CAUSES:
        yield from ("", f"`redfirst triage` lists {counted(len(run.causes) - MAX_CAUSES, 'more likely cause')}.")
    if run.left_out:
        yield from ("", f"The budget left out {counted(len(run.left_out), 'test')}.")
    if run.skipped:
        yield from ("", f"`--affected` left out {counted(run.skipped, 'test')}.")
    if run.missed:
        yield from ("", f"`--affected` would have missed {counted(len(run.missed), 'new failure')}.")
    for line in proofs.untested_lines(details.untested):
        count, _, places = line.partition(": ")
        yield from ("", f"{count}: {_code(places)}")
    if notes:
        yield from ("", " ".join(_audit(run, notes)))


def _audit(run: LastRun, notes: Notes) -> Iterator[str]:
    if run.edits and run.because and not (run.skipped or run.ending or run.left_out or run.shards):
        selected = sum(each.tests for each in run.because)
        yield f"`--affected` selects {selected} of these {counted(len(run.outcomes), 'test')}."
    if notes.checked:
        checked = counted(notes.checked, "new failure")
        yield f"Audit: of {checked} in full runs on this record, `--affected` would have missed {notes.missed}."
    else:
        yield "Audit: no full run on this record has had a new failure yet, so the count of misses is 0."


def _explanation(cause: LikelyCause, run: LastRun, details: Details) -> Iterator[str]:
    proof = details.proofs.get(cause.read_first)
    changed = proofs.changed_lines(proof.patch) if proof else []
    if proof:
        yield f"- {proofs.LABELS[proof.verdict].capitalize()}: {_code(proofs.sentence(proof))}"
        yield from [f"- Commit: {_code(proof.commit)}"] if proof.commit else []
    if cause.basis == "order":
        yield f"- The order: {_code(terminal.order_sentence(cause))}"
    elif not proof or proof.verdict == "undecided":
        for rank, suspect in enumerate(map(details.placed, cause.suspects[: terminal.MAX_SUSPECTS])):
            label = "Or" if rank else "Look at" if suspect.status == "unchanged" else "Suspect"
            line = f", line {suspect.line}" if suspect.line else ""
            told = terminal.evidence(suspect, cause, run)
            yield f"- {label}: {_code(readable(suspect.name))}{line} ({_code(told) if suspect.versions else told})"
            changed = changed or ([] if rank else list(details.diffs.get(suspect.name, ())))
        if cause.unexplained:
            yield f"- Unexplained: {terminal.unexplained_sentence(cause)}: `redfirst recheck`"
    if changed:
        shown = [line.removeprefix(proofs.INDENT) for line in proofs.diff_lines(changed)]
        fence = "`" * max(3, *(len(ticks) + 1 for line in shown for ticks in re.findall("`*", line)))
        yield from ("", f"{fence}diff", *shown, fence)


def annotations(run: LastRun, root: Path, details: Details = terminal.NO_DETAILS) -> Iterator[str]:
    """An error where each test to read failed, and a warning at its first suspect. Untested lines get notices."""
    workspace = os.environ.get("GITHUB_WORKSPACE", root)

    def annotation(level: str, path: str, line: object, title: str, message: str) -> str:
        properties = {"title": title}
        if file := _file(root, path):
            properties = {
                "file": Path(os.path.relpath(file, workspace)).as_posix(),
                "line": str(line or 1),
                **properties,
            }
        listed = ",".join(
            f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items()
        )
        return f"::{level} {listed}::{_escaped(message)}"

    if run.ending:
        yield annotation("error", "", 0, "redfirst", unfinished(run))
    for cause in run.causes[:MAX_ANNOTATIONS]:
        path, _, line = cause.site.rpartition(":")
        if cause.basis == "order":
            title = f"cleared: {printable(cause.read_first)}"
            yield annotation("notice", path, line, title, f"The order: {terminal.order_sentence(cause)}")
            continue
        suspect = details.placed(cause.suspects[0]) if cause.suspects and cause.basis == "change" else None
        proof = details.proofs.get(cause.read_first)
        lines = [gist(cause.message), f"{counted(len(cause.tests), 'failing test')} with this likely cause."]
        if proof and proof.verdict != "undecided":
            suspect = None
            lines.append(f"{proofs.LABELS[proof.verdict].capitalize()}: {proofs.sentence(proof)}")
            if proof.verdict == "proven":
                file, _, at = proof.place.rpartition(":")
                yield annotation("warning", file or at, at if file else 1, "proven cause", proofs.sentence(proof))
        lines += [f"Suspect: {printable(readable(suspect.name))}"] if suspect else []
        yield annotation("error", path, line, f"read first: {printable(cause.read_first)}", "\n".join(lines))
        if suspect:
            message = f"{terminal.evidence(suspect, cause, run)}\nRead first: {printable(cause.read_first)}"
            yield annotation(
                "warning", suspect.path, suspect.line, f"suspect: {printable(readable(suspect.name))}", message
            )
    untested = [(path, *span) for path, numbers in details.untested.items() for span in proofs.stretches(numbers)]
    for path, first, last in untested[:MAX_ANNOTATIONS]:
        yield annotation(
            "notice", path, first, "not tested", f"No test ran {counted(last - first + 1, 'changed line')} here."
        )


def _file(root: Path, path: str) -> Path | None:
    """The source file at a path. A JVM path names a class, whose source is looked for where builds keep it."""
    module, _, inside = path.rpartition(":")
    stem = inside.removesuffix(".class").removesuffix(".java")
    places = [root / path, *(root / module / "src" / kind / "java" / f"{stem}.java" for kind in ("main", "test"))]
    return next((place for place in places if os.path.isfile(place)), None)


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _code(text: str) -> str:
    """A code span, in which Markdown and HTML stay text."""
    shown = printable(text)[:LONGEST_TEXT]
    fence = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    return f"{fence} {shown} {fence}" if "`" in shown else f"`{shown}`"
