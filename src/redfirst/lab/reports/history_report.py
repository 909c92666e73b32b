"""The results of `lab history` as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from redfirst.lab.document import Table, as_text
from redfirst.lab.history.scores import CaseResult
from redfirst.report.text import counted, printable

MAX_NAMED_TESTS = 10
COLUMNS = ("Tests", "Source", "New failures", "redfirst", "Own order", "Affected", "Missed", "False")


def lines(results: Sequence[CaseResult], totals: Mapping[str, Any], proved: bool) -> Iterator[str]:
    rows = [
        (
            *(result.tests[:8], result.source[:8], len(result.failures)),
            *map(_percent, (result.first_failure, result.own_first_failure, result.selected)),
            *(len(result.missed), len(result.false_failures)),
        )
        for result in results
        if result.state != "skipped"
    ]
    if rows:
        caption = "Shares of the suite's time: to the first new failure in each order, and of the affected tests"
        yield from [*as_text(Table(caption, COLUMNS, rows, text_columns=2)), ""]
    yield f"{counted(len(results), 'case')}: {totals['red']} red, {totals['green']} green, {totals['skipped']} skipped"
    if rows:
        yield from (f"{title:<19}{text}" for title, text in _findings(results, totals, proved))


def _findings(results: Sequence[CaseResult], totals: Mapping[str, Any], proved: bool) -> Iterator[tuple[str, str]]:
    if totals["red"]:
        yield "first new failure", f"after {_averages(totals['first_failure'])}"
        yield "in its own order", f"after {_averages(totals['own_first_failure'])}"
    else:
        yield "first new failure", "not measured, as no case was red; try more with --commits"
    yield "--affected", f"would have run {_averages(totals['selected'])}"
    if totals["red"]:
        yield "", f"and missed {totals['missed']} of {counted(totals['failures'], 'new failure')}"
        yield from _named([test for result in results for test in result.missed])
        right = f"right for {totals['first_suspect_right']} of {counted(totals['proven'], 'proven cause')}"
        unproven = f"; {totals['proofs'] - totals['proven']} not proven"
        yield "first suspect", right + unproven if proved else "not checked; add --prove"
        yield from _hierarchy(totals["respected"], totals["nearest"])
    ran = totals["red"] + totals["green"]
    yield "false failures", f"in {totals['cases_with_false_failures']} of {counted(ran, 'run')}"
    if false := totals["false_failures"]:
        yield "", f"{totals['named']} of {false} named as the order's, {totals['gone']} gone the next time"
        yield from _named([test for result in results for test in result.false_failures])


def _hierarchy(respected: Mapping[str, Mapping[str, int]], nearest: Mapping[str, float]) -> Iterator[tuple[str, str]]:
    if respected["method"]["cases"]:
        held = ", ".join(f"{counts['held']} of {counts['cases']} by {level}" for level, counts in respected.items())
        yield "hierarchy", f"all covering tests failed with a failing one in {held}"
    if causes := int(nearest["causes"]):
        shares = {name: f"{count / causes:.0%}" for name, count in nearest.items()}
        chances = "{method} by method, {direct} by direct, {any} by chance".format(**shares)
        yield "most specific test", f"nearest the proven edit in {chances}, of {counted(causes, 'cause')}"


def _named(tests: Sequence[str]) -> Iterator[tuple[str, str]]:
    distinct = list(dict.fromkeys(tests))
    yield from (("", f"  {printable(test)}") for test in distinct[:MAX_NAMED_TESTS])
    if len(distinct) > MAX_NAMED_TESTS:
        yield "", f"  and {len(distinct) - MAX_NAMED_TESTS} more; see --json"


def _averages(shares: Mapping[str, float]) -> str:
    return f"{_percent(shares['mean'])} of the suite's time on average (median {_percent(shares['median'])})"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1f}%"
