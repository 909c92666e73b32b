"""Why tests are affected, in words."""

import sys
from collections.abc import Iterator, Sequence

from redfirst.core.model.rules import Because, Rule
from redfirst.report.text import counted, printable, short_name

MAX_LINES = 6
UNAFFECTED = "no edit affects it, since it has passed and all that it used is the same"
# After a number of tests.
WORDS = {
    Rule.EDITED: "edited: {edit}",
    Rule.RUNS: "run {edit}",
    Rule.READS: "read {edit}",
    Rule.DECLARED: "depend on {edit} by the setting `depends`",
    Rule.IMPORTS: "import or use the module of {edit}",
    Rule.VALUE: "use a value that changed with {edit}",
    Rule.CLASS: "use a class that changed with {edit}",
    Rule.MENTIONS: "run code that mentions {edit}",
    Rule.CACHE: "may use a result that was computed once with {edit}",
    Rule.PACKAGE: "use {edit}, or a package that does",
    Rule.LIBRARY: "enter library code that may use {edit}",
    Rule.PROGRAM: "start a program that may look for {edit}",
    Rule.UNSEEN_FILE: "may open {edit} unseen",
    Rule.SCANNED: "may have a framework find {edit}",
    Rule.PROCESS: "run under hooks or library settings that changed with {edit}",
    Rule.START_UP: "come after a start-up that uses {edit}",
    Rule.SETTINGS: "last ran with another {edit}",
    Rule.NOT_COMPARED: "may use {edit}, whose values could not be compared",
    Rule.ENVIRONMENT: "last ran in an environment that cannot be compared",
    Rule.ALTERED: "read a value that other tests now leave altered",
    Rule.FAILING: "failed last time",
    Rule.NEW: "have no record",
    Rule.SKIPPED: "were skipped last time, which is no pass",
    Rule.INCOMPLETE: "have a record that may lack some inputs",
    Rule.TOGETHER: "must run together with an affected test",
}
ONE_FULL_RUN = "one full run is needed before they can be left out"
NARROWED_BY = {
    Rule.LIBRARY: "Python 3.12 and later can tell which tests do" if sys.version_info < (3, 12) else "",
    Rule.PROGRAM: "start it in another folder, or `exclude` the file",
    Rule.UNSEEN_FILE: "`exclude` the file if no test reads it",
    Rule.SCANNED: "a class with no annotations affects only its users",
    Rule.PROCESS: "a fixture that does the same affects only its users",
    Rule.START_UP: "a fixture that does the same affects only its users",
    Rule.NOT_COMPARED: "a run that collects the whole suite stores them",
    Rule.ENVIRONMENT: ONE_FULL_RUN,
    Rule.INCOMPLETE: ONE_FULL_RUN,
}


def lines(because: Sequence[Because]) -> Iterator[str]:
    """One line for each of the largest reasons."""
    shown = because if len(because) <= MAX_LINES else because[: MAX_LINES - 1]
    for reason in shown:
        narrower = NARROWED_BY.get(Rule(reason.rule))
        yield f"{reason.tests:>6}  {_words(reason)}" + (f"; {narrower}" if narrower else "")
    if rest := because[len(shown) :]:
        tests = sum(reason.tests for reason in rest)
        yield f"{tests:>6}  for {counted(len(rest), 'other reason')}: redfirst triage --json"


def _words(reason: Because) -> str:
    place = f" ({printable(reason.place)})" if reason.place else ""
    return WORDS[Rule(reason.rule)].format(edit=short_name(reason.edit) + place)


def by_test(because: Sequence[Because]) -> dict[str, str]:
    """Why each test is affected."""
    found: dict[str, str] = {}
    for reason in because:
        sentence = "it was edited" if reason.rule == Rule.EDITED else f"it is among the tests that {_words(reason)}"
        found |= dict.fromkeys(reason.names, sentence)
    return found


def as_json(because: Sequence[Because]) -> list[dict[str, object]]:
    return [
        {"edit": reason.edit or None, "rule": reason.rule, "tests": reason.tests, "seconds": reason.seconds}
        for reason in because
    ]
