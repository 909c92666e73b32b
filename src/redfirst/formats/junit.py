"""JUnit XML reports, as pytest, Surefire, Gradle, Ant and the runners of other languages write them."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from redfirst.core.model.suite import FAILED, FLAKY, SKIPPED, Failure, Outcome, Record
from redfirst.core.progress import Progress, silent
from redfirst.errors import UserError
from redfirst.formats import tables
from redfirst.formats.tables import refuse, shown

ROOTS = ("testsuites", "testsuite")
MAX_DEPTH = 200
CHUNK = 2**20

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PYTEST_SITE = re.compile(r"^(\S[^:\n]*:\d+): \w+\Z", re.MULTILINE)
_JAVA_FRAME = re.compile(r"^[ \t]*at ([\w.$/<>]+)\(([\w$]+\.\w+:\d+)\)", re.MULTILINE)
_JAVA_LIBRARY = re.compile(r"(java|jdk|sun|junit|kotlin|org\.(junit|opentest4j|assertj|hamcrest|mockito|testng))\.")
_NODE_FRAME = re.compile(
    r"^[ \t]*(?:at|\u276f) (?:.*[( ])?(?:file://)?([^\s(]+\.[cm]?[jt]sx?:\d+):\d+\)?$", re.MULTILINE
)
_GO_FRAME = re.compile(r"^\t(\S+\.go:\d+)(?: \+0x\w+)?$", re.MULTILINE)
_GO_LOG = re.compile(r"^[ \t]*([\w./-]+\.go:\d+):", re.MULTILINE)
_GO_PANIC = re.compile(r"^(panic|fatal error): .*", re.MULTILINE | re.DOTALL)
_OTHER_LIBRARY = re.compile(r"node_modules|^node:|^internal/|/src/(runtime|testing|reflect)/")
_GO_PROGRESS = re.compile(r"^[ \t]*(=== (RUN|PAUSE|CONT|NAME)|--- FAIL:) .*\n?", re.MULTILINE)
# Go's reporters, among others, give every failure one of these, and put what happened in the element's text.
_STOCK_MESSAGE = re.compile(
    r"((test|build|runtime) )?(failed|failure|error)\.?|no test result found|exited with error code \d+", re.IGNORECASE
)
_PLAYWRIGHT_TITLE = re.compile(r"\s*(\[.*\] \u203a )?\S+:\d+:\d+ \u203a .*\n")
_BAZEL_LOG = re.compile(r"\s*Generated test\.log.*\n")
_TELLING_LINE = re.compile(
    r"^(E +)?[ \t]*([\w.$]*(Error|Exception)\b.*|(?i:error|fatal|assertion failed)\b.*)", re.MULTILINE
)
LOG_LINES = 12
ATTEMPT_MARKS = ("repetition", "attempt", "retry", "rerun")
"""A property or an attribute of such a name says that a case is one of several tries."""
BAZEL_ATTEMPTS = "test_attempts"
UNTITLED = "(untitled)"


@dataclass(slots=True)
class ReportedCase:
    classname: str
    name: str
    by_pytest: bool = False
    outcome: Outcome = "passed"
    duration: float | None = None
    failure: Failure | None = None
    is_attempt: bool = False
    xfailed: bool = False


class NotAReportError(UserError):
    """XML of another kind."""


def read_reports(paths: Sequence[Path], progress: Progress = silent) -> list[ReportedCase]:
    """The cases in these files, and in the reports anywhere under these folders."""
    cases: list[ReportedCase] = []
    seen = set()
    for path in paths:
        for file in sorted(path.rglob("*.xml"), key=_attempts_first) if path.is_dir() else [path]:
            try:
                if file.resolve() not in seen:
                    seen.add(file.resolve())
                    cases += _Reader(file).read(progress)
            except NotAReportError:
                if file == path:
                    raise
    if not cases:
        raise UserError(f"no <testcase> in {', '.join(map(str, paths))}; give JUnit XML reports or their folder")
    return _last_attempts(cases)


def _attempts_first(file: Path) -> Path:
    """Bazel keeps a test's earlier tries in a folder beside its last."""
    return file.parent.with_name(f" {file.name}") if file.parent.name == BAZEL_ATTEMPTS else file


def _last_attempts(cases: list[ReportedCase]) -> list[ReportedCase]:
    """A case that passes on a marked retry is flaky. Namesakes with no such mark may be other tests, and all count."""
    marked = {(case.classname, case.name) for case in cases if case.is_attempt}
    found: dict[object, ReportedCase] = {}
    for place, case in enumerate(cases):
        key = (case.classname, case.name) if (case.classname, case.name) in marked else place
        if key in found and found[key].outcome in ("failed", "flaky") and case.outcome == "passed":
            case.outcome = "flaky"
        found[key] = case
    return list(found.values())


def write_report(records: Iterable[Record], out: TextIO) -> None:
    """Each test's latest outcome. The whole id is the name, so that an import matches it exactly."""
    ran = [record for record in records if record.history]
    errors = sum(record.failure.error for record in ran if record.failure)
    failures = sum(record.history.endswith(FAILED) for record in ran) - errors
    skipped = sum(record.history.endswith(SKIPPED) for record in ran)
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    out.write(
        f'<testsuite name="redfirst" tests="{len(ran)}" failures="{failures}" errors="{errors}" skipped="{skipped}">\n'
    )
    for record in ran:
        time = "" if record.duration is None else f' time="{record.duration:.6f}"'
        out.write(f"  <testcase name={quoteattr(xml_safe(record.name))}{time}>{_outcome(record)}</testcase>\n")
    out.write("</testsuite>\n")


def xml_safe(text: str) -> str:
    """Spell out the characters that XML cannot hold."""
    return _NOT_XML.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _outcome(record: Record) -> str:
    if not record.history.endswith(FAILED):
        return {SKIPPED: "<skipped/>", FLAKY: "<flakyFailure/>"}.get(record.history[-1], "")
    failure = record.failure or Failure()
    tag = "error" if failure.error else "failure"
    site = escape(xml_safe(f"{failure.site}: {tag}")) if failure.site else ""
    return f"<{tag} message={quoteattr(xml_safe(failure.message))}>{site}</{tag}>"


@dataclass
class _Reader:
    """A streaming reader, because errors must name their line and reports with captured output can be huge."""

    path: Path
    cases: list[ReportedCase] = field(default_factory=list)
    times: list[tuple[ReportedCase, str, int]] = field(default_factory=list)
    open_elements: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    suite: str = ""
    suite_start: int = 0
    unexplained: list[ReportedCase] = field(default_factory=list)
    """The failed cases of the open suite that have only a stock message."""
    text: list[str] = field(default_factory=list)

    def read(self, progress: Progress) -> list[ReportedCase]:
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = lambda *_: refuse(
            self.path, parser.CurrentLineNumber, "a report may not declare entities; remove its DOCTYPE"
        )
        with tables.open_bytes(self.path) as (data, report):
            try:
                while chunk := data.read(CHUNK):
                    parser.Parse(chunk, False)
                    report(progress)
                parser.Parse(b"", True)
            except expat.ExpatError as error:
                cause = f"malformed XML ({expat.ErrorString(error.code)}); was the report cut short or edited?"
                refuse(self.path, error.lineno, cause)
            except (LookupError, ValueError) as error:
                refuse(self.path, 1, f"its encoding cannot be read ({error}); save it as UTF-8")
        has_points = any("." in time for _, time, _ in self.times)
        for case, time, line in self.times:
            case.duration = _seconds(time, has_points)
            if case.duration is None:
                refuse(self.path, line, f"time={shown(time)} is not a duration; give seconds, such as 0.25")
        return self.cases

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, line = tag.rpartition(":")[2].lower(), self.parser.CurrentLineNumber
        attributes = {key.lower(): value for key, value in attributes.items()}
        if not self.open_elements and tag not in ROOTS:
            raise NotAReportError(
                f"{self.path}, line {line}: it starts with <{tag}>, not <testsuite>; give a JUnit XML report"
            )
        if len(self.open_elements) >= MAX_DEPTH:
            refuse(self.path, line, f"elements are nested deeper than the limit of {MAX_DEPTH}")
        in_case = self._in_case()
        self.open_elements.append((tag, attributes))
        if tag == "testsuite":
            self.suite, self.suite_start = attributes.get("name", ""), len(self.cases)
        elif tag == "testcase":
            self._start_case(attributes, line)
        elif tag == "property" and self.open_elements[-3:][0][0] == "testcase":
            self.cases[-1].is_attempt |= attributes.get("name", "").lower() in ATTEMPT_MARKS
        elif (tag in ("failure", "error")) if in_case else (tag == "system-out" and self.unexplained):
            self.text = []
            self.parser.CharacterDataHandler = self.text.append
        elif in_case and self.cases[-1].outcome == "passed":
            if tag == "skipped":
                self.cases[-1].outcome, self.cases[-1].xfailed = "skipped", attributes.get("type") == "pytest.xfail"
            elif tag in ("flakyfailure", "flakyerror"):
                self.cases[-1].outcome = "flaky"

    def _start_case(self, attributes: dict[str, str], line: int) -> None:
        name, classname = attributes.get("name", ""), attributes.get("classname", attributes.get("class", ""))
        if not name.strip() and not classname.strip():
            if "name" not in attributes:
                refuse(self.path, line, "a <testcase> has no name; give it a name attribute")
            name, classname = UNTITLED, attributes.get("file") or self.suite.removeprefix("undefined")
        case = ReportedCase(classname.strip(), name, self.suite == "pytest")
        if attributes.get("status", "").lower() in ("notrun", "disabled", "skipped"):
            case.outcome = "skipped"
        case.is_attempt = self.path.parent.name == BAZEL_ATTEMPTS or not attributes.keys().isdisjoint(ATTEMPT_MARKS)
        self.cases.append(case)
        if time := attributes.get("time", "").strip():
            self.times.append((case, time, line))

    def _end(self, _: str) -> None:
        tag, attributes = self.open_elements.pop()
        if tag in ("failure", "error") and self._in_case():
            self.parser.CharacterDataHandler = None
            case, text = self.cases[-1], "".join(self.text).strip()
            message, kind = attributes.get("message", ""), attributes.get("type", "")
            if title := _PLAYWRIGHT_TITLE.match(text):  # The attribute only repeats that title.
                message, kind = textwrap.dedent(text[title.end() :]).strip() or message, ""
            elif not message or _STOCK_MESSAGE.fullmatch(message):
                message = _GO_PROGRESS.sub("", text).strip() or message
            if kind and kind.rpartition(".")[2] not in message:
                message = f"{kind}: {message}" if message else kind
            case.outcome = "failed"
            case.failure = case.failure or Failure(message, next(_sites(text), ""), error=tag == "error")
            if _STOCK_MESSAGE.fullmatch(case.failure.message):
                self.unexplained.append(case)
        elif tag == "system-out" and self.unexplained and not self._in_case():
            self.parser.CharacterDataHandler = None
            if panic := _GO_PANIC.search("".join(self.text)):  # It ends the whole package, so it is the suite's output.
                self.unexplained.pop().failure = Failure(panic[0].strip(), next(_sites(panic[0]), ""))
            elif head := _BAZEL_LOG.match("".join(self.text)):
                case, log = self.unexplained.pop(), "".join(self.text)[head.end() :].strip()
                case.failure = Failure(_error_in(log), next(_sites(log), ""), error=True) if log else case.failure
        elif tag == "testsuite" and self.unexplained:
            _explain_parents(self.unexplained, self.cases[self.suite_start :])
            self.unexplained = []

    def _in_case(self) -> bool:
        return bool(self.open_elements) and self.open_elements[-1][0] == "testcase"


def _error_in(log: str) -> str:
    """The last line that names an error, or else the very last, and then the end of the log."""
    lines = log.splitlines()
    telling = [found[2] for found in _TELLING_LINE.finditer(log)] or lines
    return "\n".join([telling[-1].strip(), "", *lines[-LOG_LINES:]] if len(lines) > 1 else lines)


def _explain_parents(unexplained: list[ReportedCase], cases: list[ReportedCase]) -> None:
    """In Go, `TestA` fails with no text of its own when its subtest `TestA/b` does. Give it that one's failure."""
    parents = {case.name: case for case in unexplained}
    for case in cases:
        if case.failure and not _STOCK_MESSAGE.fullmatch(case.failure.message):
            name = case.name
            while name := name.rpartition("/")[0]:
                if parent := parents.pop(name, None):
                    parent.failure = case.failure


def _seconds(time: str, file_has_points: bool) -> float | None:
    """Writers follow their locale: a comma groups thousands where the file has points, and else is the point."""
    if "," in time:
        grouped = file_has_points and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", time)
        time = time.replace(",", "" if grouped else ".")
    try:
        seconds = float(time.removesuffix("s"))
    except ValueError:
        return None
    return seconds if math.isfinite(seconds) and seconds >= 0 else None


def _sites(traceback: str) -> Iterator[str]:
    """Where a failure was raised, if the traceback is from pytest, Java, Node or Go."""
    yield from _PYTEST_SITE.findall(traceback)
    yield from (site for method, site in _JAVA_FRAME.findall(traceback) if not _JAVA_LIBRARY.match(method))
    for frames in (_NODE_FRAME, _GO_FRAME):
        yield from (site for site in frames.findall(traceback) if not _OTHER_LIBRARY.search(site))
    yield from reversed(_GO_LOG.findall(traceback))  # What a test logs looks the same, and mostly comes earlier.
