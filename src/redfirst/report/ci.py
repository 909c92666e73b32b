"""The causes for a CI system: a Markdown job summary, and GitHub's annotations."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from redfirst.core.model.findings import LastRun
from redfirst.report import terminal
from redfirst.report.text import counted, first_line, printable

# GitHub shows ten annotations of a kind for each step, and refuses a summary over 1 MiB.
MAX_ANNOTATIONS = 10
MAX_CAUSES = 20
MAX_TESTS = 30
LONGEST_TEXT = 500


def markdown(run: LastRun) -> Iterator[str]:
    yield (
        f"### {terminal.title(run)}"
        if run.causes
        else f"### redfirst: no failure in {counted(len(run.outcomes), 'test')}"
    )
    for cause in run.causes[:MAX_CAUSES]:
        yield from ("", f"**Read first:** {_code(cause.read_first)}", "")
        if cause.message:
            yield f"- Message: {_code(first_line(cause.message))}"
        for rank, suspect in enumerate(cause.suspects[: terminal.MAX_SUSPECTS]):
            line = f", line {suspect.line}" if suspect.line else ""
            yield f"- {'Or' if rank else 'Suspect'}: {_code(suspect.name)}{line} ({terminal.evidence(suspect, run)})"
        if cause.unexplained:
            yield "- It reaches no change, so it is possibly flaky or order-dependent: `redfirst recheck`"
        if others := [test for test in cause.tests if test != cause.read_first]:
            yield from ("", f"<details><summary>{counted(len(others), 'more failing test')}</summary>", "")
            yield from (f"- {_code(test)}" for test in others[:MAX_TESTS])
            yield from [f"- and {len(others) - MAX_TESTS} more"] if len(others) > MAX_TESTS else []
            yield from ("", "</details>")
    if len(run.causes) > MAX_CAUSES:
        yield from ("", f"`redfirst triage` lists {counted(len(run.causes) - MAX_CAUSES, 'more likely cause')}.")
    if run.left_out:
        yield from ("", f"The budget left out {counted(len(run.left_out), 'test')}.")


def annotations(run: LastRun, root: Path) -> Iterator[str]:
    """An error where each test to read failed, and a warning at its first suspect."""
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

    for cause in run.causes[:MAX_ANNOTATIONS]:
        path, _, line = cause.site.rpartition(":")
        suspect = cause.suspects[0] if cause.suspects else None
        lines = [first_line(cause.message), f"{counted(len(cause.tests), 'failing test')} with this likely cause."]
        lines += [f"Suspect: {printable(suspect.name)}"] if suspect else []
        yield annotation("error", path, line, f"read first: {printable(cause.read_first)}", "\n".join(lines))
        if suspect and cause.basis == "change":
            message = f"{terminal.evidence(suspect, run)}\nRead first: {printable(cause.read_first)}"
            yield annotation("warning", suspect.path, suspect.line, f"suspect: {printable(suspect.name)}", message)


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
