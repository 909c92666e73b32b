"""The report: one HTML file. Its data is JSON, which the page's script shows only ever as text."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from itertools import accumulate
from typing import Any

import jinja2

from redfirst.core.metrics import apfdc
from redfirst.core.model.findings import LastRun
from redfirst.core.model.suite import FAILED
from redfirst.core.model.view import StateView
from redfirst.core.ordering.ranking import OVERHEAD, costs
from redfirst.core.planning.plan import Plan
from redfirst.report import drawings, terminal
from redfirst.report.reasons import worded
from redfirst.report.survey import Survey, figures
from redfirst.report.text import short_name

MAX_DRAWN_CAUSES = 50
SCRIPTS = ("parts.js", "graph.js", "causes.js", "order.js", "hierarchy.js", "main.js")


def render(project: str, state: StateView, survey: Survey, plan: Plan | None) -> str:
    """`plan` is the order to show where the last run was not ordered by redfirst."""
    last = state.last_run or LastRun()
    built = survey.hierarchy
    planned, reasons = (plan.tests, plan.reasons) if plan else (last.planned, last.reasons)
    planned = [name for name in planned if name in survey.unit_of]
    outcomes = "".join(last.outcomes.get(name) or "-" for name in survey.names)
    texts: dict[str, int] = {}
    data = {
        "stamp": last.stamp,
        "names": survey.names,
        "seconds": [seconds and round(seconds, 5) for seconds in survey.seconds],
        "outcomes": outcomes,
        "changed": terminal.changed(last.edits) if last.edits else "",
        "causes": _causes(state, last, survey),
        "order": {
            "name": last.order,
            "next": plan is not None,
            "tests": [survey.unit_of[name] for name in planned],
            "why": [texts.setdefault(worded(reasons[name]) if name in reasons else "", len(texts)) for name in planned],
            "reasons": list(texts),
            "leftOut": len(last.left_out),
        },
        "timeline": _timeline(state, last),
        "level": survey.level,
        "figures": figures(survey),
        "nodes": built.nodes,
        "sizes": [len(elements) for elements in built.sets],
        "below": built.below,
        "map": drawings.comparable_part(survey, {test for test, letter in enumerate(outcomes) if letter == FAILED}),
    }
    script = "\n".join(map(_asset, SCRIPTS))
    template = jinja2.Environment(autoescape=True).from_string(_asset("page.html"))
    return template.render(
        project=project,
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text("utf-8")


def _causes(state: StateView, last: LastRun, survey: Survey) -> list[dict[str, Any]]:
    causes = []
    for place, cause in enumerate(last.causes):
        record = state.records.get(cause.read_first)
        is_drawn = place < MAX_DRAWN_CAUSES
        causes.append(
            cause._asdict()
            | {
                "site": record.failure.site if record and record.failure else "",
                "suspects": [suspect._asdict() | {"name": short_name(suspect.name)} for suspect in cause.suspects],
                "graph": drawings.failing_part(survey, cause) if is_drawn else None,
            }
        )
    return causes


def _timeline(state: StateView, last: LastRun) -> dict[str, Any] | None:
    """When each failure came, and when it would have had the same tests run in the suite's own order."""
    own = [name for name in state.records if name in last.outcomes]
    failing = {name for name in own if last.outcomes[name] == FAILED}
    if not failing:
        return None
    records = [state.records[name] for name in own]
    is_timed = any(record.duration for record in records)
    seconds = {name: cost - OVERHEAD if is_timed else 1 for name, cost in zip(own, costs(records), strict=True)}

    def course(order: Sequence[str]) -> dict[str, Any]:
        ends = enumerate(zip(order, accumulate(seconds[name] for name in order), strict=True), 1)
        return {
            "failures": [(place, round(end, 5)) for place, (name, end) in ends if name in failing],
            "apfdc": apfdc(order, [cause.tests for cause in last.causes], seconds),
        }

    return {
        "timed": is_timed,
        "total": sum(seconds.values()),
        "tests": len(own),
        "run": course([name for name in last.outcomes if name in seconds]),
        "own": course(own),
    }
