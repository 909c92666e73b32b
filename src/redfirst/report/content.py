"""What the HTML report shows, as JSON for its script. A number that stands for a test is an index into `names`."""

from collections.abc import Container, Iterable, Sequence
from itertools import accumulate
from typing import Any

from redfirst.core.model import keys
from redfirst.core.model.details import Details, Proof
from redfirst.core.model.edit import Edit
from redfirst.core.model.findings import LastRun, LikelyCause, Suspect
from redfirst.core.model.suite import FAILED, SKIPPED, Record
from redfirst.core.model.view import StateView
from redfirst.core.planning.plan import Plan
from redfirst.core.rank.ranking import OVERHEAD, costs
from redfirst.core.triage.outcomes import LONGEST_MESSAGE
from redfirst.report import because, drawings, endings, proofs
from redfirst.report.diffs import excerpt
from redfirst.report.headline import changed
from redfirst.report.reasons import worded
from redfirst.report.survey import Survey, figures
from redfirst.report.text import short_name

MAX_DRAWN_CAUSES = 50
MAX_DIFF_LINES = 400
MAX_LINE_LENGTH = 400
BRIEF_DIFF_LINES, BRIEF_LINE_LENGTH = 6, 160
EXPECTED_FAILURE = "x"
# Each message gets an equal share of this, so that a run in which everything fails still opens quickly.
MAX_MESSAGE_TEXT = 10_000_000
MIN_MESSAGE_LENGTH = 100


def content(state: StateView, last: LastRun, details: Details, survey: Survey, plan: Plan | None) -> dict[str, Any]:
    """`plan` is the order to show where the last run was not ordered by redfirst."""
    planned, reasons = (plan.tests, plan.reasons) if plan else (last.planned, last.reasons)
    # A test that a run listed and never reached may have no record yet.
    names = list(dict.fromkeys([*survey.names, *planned, *last.left_out]))
    index_of = {name: index for index, name in enumerate(names)}
    records = [state.records.get(name) or Record(name) for name in names]
    outcomes = "".join(_letter(record, last) for record in records)
    affected, in_order, over_budget = because.by_test(last.because), set(last.planned), set(last.left_out)
    failures = {test: record.failure for test, record in enumerate(records) if record.failure}
    share = max(MAX_MESSAGE_TEXT // (len(failures) + len(last.causes) + 1), MIN_MESSAGE_LENGTH)
    causes = sorted(last.causes, key=lambda cause: not cause.new)
    unplaced = set(last.unplaced)
    edits = sorted(last.edits, key=lambda edit: edit.name not in unplaced)
    return {
        "stamp": last.stamp,
        "unfinished": endings.unfinished(last),
        "names": names,
        "ids": {test: record.number for test, record in enumerate(records) if not _can_be_typed(record.name)},
        "seconds": [(seconds := _seconds(record, last)) and round(seconds, 5) for record in records],
        "outcomes": outcomes,
        "histories": _pooled(record.history for record in records),
        "failures": {test: _failure(failure.message, failure.site, share) for test, failure in failures.items()},
        "causes": [
            _cause(cause, details, share)
            | {"graph": drawings.failing_part(survey, cause) if place < MAX_DRAWN_CAUSES else None}
            for place, cause in enumerate(causes)
        ],
        "changed": changed(last.edits) if last.edits else "",
        "edits": [_change(edit) | {"kind": edit.kind, "unplaced": edit.name in unplaced} for edit in edits],
        "reaching": [index_of[name] for name in last.reaching if name in index_of],
        "untested": [[path, proofs.stretches(lines)] for path, lines in details.untested.items() if lines],
        "order": {"name": last.order, "next": plan is not None, "tests": [index_of[name] for name in planned]},
        "reasons": _pooled(worded(reasons[name]) if name in reasons else "" for name in names),
        "affected": _pooled(affected.get(name, "") for name in names),
        "absences": _pooled(_absence(record, last, in_order, over_budget) for record in records),
        "whyUnaffected": because.UNAFFECTED,
        "slowest": [[index_of[name], round(last.seconds[name], 5)] for name in last.seconds if name in index_of],
        "shards": list(last.shards),
        "timeline": _timeline(state, last),
        "level": survey.level,
        "figures": figures(survey),
        "nodes": survey.hierarchy.nodes,
        "sizes": [len(elements) for elements in survey.hierarchy.sets],
        "below": survey.hierarchy.below,
        "map": drawings.comparable_part(survey, {test for test, letter in enumerate(outcomes) if letter == FAILED}),
    }


def _letter(record: Record, last: LastRun) -> str:
    letter = last.outcomes.get(record.name) or "-"
    return (
        EXPECTED_FAILURE
        if letter == SKIPPED and record.history.endswith(SKIPPED) and not record.was_skipped
        else letter
    )


def _absence(record: Record, last: LastRun, in_order: Container[str], over_budget: Container[str]) -> str:
    """Why a test has no outcome, as the name of the page's filter."""
    if record.name in last.outcomes:
        return ""
    if record.name in over_budget:
        return "over-budget"
    if record.number in last.unaffected:
        return "unaffected"
    if record.name in in_order or last.ending in ("start-up", "collection", "build") or (last.ending and not in_order):
        return "not-reached"
    # A run of an earlier release knows only how many tests it left out.
    return "deselected" if (in_order or last.skipped) and last.skipped == len(last.unaffected) else "not-run"


def _can_be_typed(name: str) -> bool:
    """A command names any other test by its numeric id, since a terminal or an option parser would act on the name."""
    return name.isprintable() and not name.startswith("-")


def _seconds(record: Record, last: LastRun) -> float | None:
    """A record's duration comes from passing runs, so it says nothing of a failure."""
    return last.seconds.get(record.name) if last.outcomes.get(record.name) == FAILED else record.duration


def _pooled(texts: Iterable[str]) -> dict[str, Any]:
    """A text for each test, with each distinct text written once."""
    pool: dict[str, int] = {}
    return {"of": [pool.setdefault(text, len(pool)) for text in texts], "texts": list(pool)}


def _failure(message: str, site: str, length: int) -> dict[str, Any]:
    return {"message": message[:length], "cut": len(message) > length or len(message) == LONGEST_MESSAGE, "site": site}


def _cause(cause: LikelyCause, details: Details, message_length: int) -> dict[str, Any]:
    proof = details.proofs.get(cause.read_first)
    return {
        "first": cause.read_first,
        "tests": cause.tests,
        "specific": cause.most_specific,
        "others": cause.other_tests,
        "basis": cause.basis,
        "new": cause.new,
        "unexplained": cause.unexplained,
        "failure": _failure(cause.message, cause.site, message_length),
        "proof": proof and _proof(proof),
        "suspects": [_suspect(suspect, details) for suspect in cause.suspects if suspect.status != "unchanged"],
        "places": [_suspect(suspect, Details()) for suspect in cause.suspects if suspect.status == "unchanged"],
    }


def _proof(proof: Proof) -> dict[str, Any]:
    return {
        "verdict": proof.verdict,
        "label": proofs.LABELS[proof.verdict],
        "sentence": proofs.sentence(proof),
        "note": proof.note if proof.verdict == "proven" else "",
        "commit": proof.commit,
        "diff": _diff(proofs.changed_lines(proof.patch)),
    }


def _suspect(suspect: Suspect, details: Details) -> dict[str, Any]:
    return _change(details.placed(suspect)) | {
        "failing": suspect.failing,
        "passing": suspect.passing,
        "direct": suspect.direct and bool(suspect.line),
        "diff": _diff(details.diffs.get(suspect.name, ())),
    }


def _change(unit: Edit | Suspect) -> dict[str, Any]:
    name, place = short_name(unit.name), f"{unit.path}:{unit.line}" if unit.line else unit.path
    if keys.IMPORTED.has(unit.path):
        name = place = unit.name
    return {"name": name, "place": "" if place == name else place, "status": unit.status}


def _diff(lines: Sequence[str]) -> dict[str, Any] | None:
    kept, brief = excerpt(lines, MAX_DIFF_LINES, MAX_LINE_LENGTH), excerpt(lines, BRIEF_DIFF_LINES, BRIEF_LINE_LENGTH)
    return {"lines": kept, "brief": brief, "omitted": len(lines) - len(kept)} if lines else None


def _timeline(state: StateView, last: LastRun) -> dict[str, Any] | None:
    """When each failure came, and when it would have had the same tests run in the suite's own order."""
    own = [name for name in state.records if name in last.outcomes]
    failing = {name for name in own if last.outcomes[name] == FAILED}
    if not failing:
        return None
    records = [state.records[name] for name in own]
    expected = {name: cost - OVERHEAD for name, cost in zip(own, costs(records), strict=True)}
    is_timed = any(record.duration for record in records)
    seconds = {name: last.seconds.get(name, expected[name]) if is_timed else 1 for name in own}

    def failures_in(order: Sequence[str]) -> list[tuple[int, float]]:
        ends = enumerate(zip(order, accumulate(seconds[name] for name in order), strict=True), 1)
        return [(place, round(end, 5)) for place, (name, end) in ends if name in failing]

    return {
        "timed": is_timed,
        "total": sum(seconds.values()),
        "tests": len(own),
        "run": failures_in([name for name in last.outcomes if name in seconds]),
        "own": failures_in(own),
    }
