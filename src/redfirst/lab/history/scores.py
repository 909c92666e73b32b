"""What a case showed, and the figures over many cases. Shares are percentages of the suite's time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import mean, median
from typing import Any, NamedTuple

from redfirst.lab.history.specificity import LEVELS


class CaseResult(NamedTuple):
    tests: str
    source: str
    state: str
    """red, green or skipped."""
    problem: str | None = None
    failures: Sequence[str] = ()
    """The new failures in the suite's own order."""
    first_failure: float | None = None
    own_first_failure: float | None = None
    selected: float | None = None
    missed: Sequence[str] = ()
    false_failures: Sequence[str] = ()
    named: Sequence[str] = ()
    """The false failures that triage put down to the order."""
    gone: Sequence[str] = ()
    """The false failures that did not come back when the same edit was made again."""
    proofs: Sequence[Mapping[str, Any]] = ()
    respected: Mapping[str, Mapping[str, int]] = {}
    """By the level of the hierarchy, what `Hierarchy.respected` counts."""


def time_share(tests: Iterable[str], seconds: Mapping[str, float]) -> float:
    return 100 * sum(seconds.get(test, 0) for test in tests) / (sum(seconds.values()) or 1)


def share_to_first(order: Iterable[str], failures: Collection[str], seconds: Mapping[str, float]) -> float:
    """The share up to and including the first of the failures, or all of it if none of them is in the order."""
    tests = list(order)
    place = next((place for place, test in enumerate(tests) if test in failures), None)
    return 100.0 if place is None else time_share(tests[: place + 1], seconds)


def totals(results: Sequence[CaseResult]) -> dict[str, Any]:
    ran = [result for result in results if result.state != "skipped"]
    proofs = [proof for result in ran for proof in result.proofs]
    choices = [proof["nearest"] for proof in proofs if proof.get("nearest")]
    return {
        **{state: sum(result.state == state for result in results) for state in ("red", "green", "skipped")},
        "first_failure": averages(result.first_failure for result in ran),
        "own_first_failure": averages(result.own_first_failure for result in ran),
        "selected": averages(result.selected for result in ran),
        "failures": sum(len(result.failures) for result in ran),
        "missed": sum(len(result.missed) for result in ran),
        "red_cases_missed": sum(len(result.missed) == len(result.failures) > 0 for result in ran),
        "cases_with_false_failures": sum(bool(result.false_failures) for result in ran),
        "false_failures": sum(len(result.false_failures) for result in ran),
        "named": sum(len(result.named) for result in ran),
        "gone": sum(len(result.gone) for result in ran),
        "proofs": len(proofs),
        "proven": sum(proof["verdict"] == "proven" for proof in proofs),
        "first_suspect_right": sum(proof["first_suspect_right"] is True for proof in proofs),
        "respected": {
            level: {key: sum(r.respected[level][key] for r in ran if r.respected) for key in ("cases", "held")}
            for level in LEVELS
        },
        "nearest": {"causes": len(choices)} | {name: sum(c[name] for c in choices) for name in (*LEVELS, "any")},
    }


def averages(shares: Iterable[float | None]) -> dict[str, float] | None:
    known = [share for share in shares if share is not None]
    return {"mean": mean(known), "median": median(known)} if known else None
