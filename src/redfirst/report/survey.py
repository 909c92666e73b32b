"""A suite's hierarchy with its tests' names and times, as text and as JSON."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pyroaring import BitMap, FrozenBitMap

from redfirst.core import hierarchy
from redfirst.core.change.language import Language
from redfirst.core.direct import direct_sets
from redfirst.core.model.view import StateView
from redfirst.core.progress import Progress, silent
from redfirst.core.rank.orders import grouped
from redfirst.report.text import counted, printable

MAX_LISTED = 10
DIRECT = "direct"


@dataclass(frozen=True)
class Survey:
    names: list[str]
    """Of the tests, or of their classes or modules. The hierarchy's tests are indexes into these."""
    seconds: list[float | None]
    unit_of: dict[str, int]
    """For each test, the index of itself or of its class or module."""
    hierarchy: hierarchy.InclusionGraph
    level: str
    stats: dict[str, Any]

    @property
    def element(self) -> str:
        return "directly called method" if self.level == DIRECT else self.level

    @property
    def sameness(self) -> str:
        return "call the same methods" if self.level == DIRECT else f"run the same {self.level}s"

    @property
    def emptiness(self) -> str:
        return "call no code under test directly" if self.level == DIRECT else "run no code under test"

    def time_of(self, node: int) -> float | None:
        return _total(self.seconds[test] for test in self.hierarchy.nodes[node])

    def equivalent(self) -> list[int]:
        """The nodes with several tests: those that take longest first, then the largest."""
        nodes = self.hierarchy.nodes
        shared = (node for node, tests in enumerate(nodes) if len(tests) > 1)
        return sorted(shared, key=lambda node: (-(self.time_of(node) or 0), -len(nodes[node])))

    def names_in(self, nodes: Iterable[int]) -> list[str]:
        return [self.names[test] for node in nodes for test in self.hierarchy.nodes[node]]


def survey(
    state: StateView, language: Language, level: str, granularity: str = "method", progress: Progress = silent
) -> Survey:
    suite = state.suite()
    tests, sets = suite.tests, direct_sets(state, language) if level == DIRECT else suite.coverage(level)
    if granularity == "method":
        names, seconds = [test.name for test in tests], [test.duration for test in tests]
        unit_of = {name: index for index, name in enumerate(names)}
    else:
        groups = grouped(tests, granularity)
        firsts = [tests[group[0]] for group in groups]
        names = [(granularity == "class" and t.placement.cls) or t.placement.module or t.name for t in firsts]
        seconds = [_total(tests[test].duration for test in group) for group in groups]
        unit_of = {tests[test].name: index for index, group in enumerate(groups) for test in group}
        sets = [FrozenBitMap(BitMap().union(*(sets[test] for test in group))) for group in groups]
    built = hierarchy.build(sets, progress)
    present = [source for source in state.files(state.latest).values() if source.under_test]
    known = BitMap().union(*(source.blocks if level == "block" else source.functions for source in present))
    covered = known.intersection_cardinality(BitMap().union(*built.sets))
    coverage = {
        "elements": len(known),
        "elements_covered": covered,
        "share_covered": covered / len(known) if known else 0.0,
    }
    return Survey(names, seconds, unit_of, built, level, built.stats() | coverage)


def figures(survey: Survey) -> list[tuple[str, str, str]]:
    """The paper's figures: a label, a value and what it means."""
    stats = survey.stats
    rows = [
        ("tests", stats["tests"], ""),
        ("empty", stats["empty"], f"{survey.emptiness}, and are left out"),
        ("nodes", stats["nodes"], f"distinct sets of {survey.element}s"),
        ("edges", stats["edges"], "one node covers another directly"),
        ("equivalent groups", stats["equivalent_groups"], f"hold {stats['equivalent_tests']:,} tests"),
        ("incomparable", stats["incomparable"], "nodes with no edge"),
        ("covered by another", stats["covered_by_another"], "nodes"),
        ("covered by none", stats["covered_by_none"], "nodes"),
        ("longest chain", stats["longest_chain"], "nodes"),
    ]
    share = f"{stats['elements_covered']:,} of the {stats['elements']:,} that the store knows"
    return [
        *((label, f"{value:,}", meaning) for label, value, meaning in rows),
        (
            "called directly" if survey.level == DIRECT else f"{survey.level}s covered",
            f"{stats['share_covered']:.1%}",
            share,
        ),
    ]


def overview(survey: Survey, whole: bool) -> Iterator[str]:
    most = None if whole else MAX_LISTED
    for label, value, meaning in figures(survey):
        yield f"{label:<19}{value:>8}  {meaning}".rstrip()
    if groups := survey.equivalent():
        yield ""
        yield f"Equivalent tests {survey.sameness}. They may be duplicates, or check different things."
        for node in groups[:most]:
            tests, size = survey.hierarchy.nodes[node], len(survey.hierarchy.sets[node])
            time = _timed(survey.time_of(node), ", ")
            yield f"  {counted(len(tests), 'test')}, {counted(size, survey.element)}{time}"
            yield from _listed([survey.names[t] + _timed(survey.seconds[t], "  ") for t in tests], most, "    ")
        if most and len(groups) > most:
            yield f"  and {counted(len(groups) - most, 'more group')} (--all lists them)"
    if survey.hierarchy.empty:
        yield ""
        yield f"Empty tests {survey.emptiness}, or have no record."
        yield from _listed([survey.names[test] for test in survey.hierarchy.empty], most, "  ")


def neighbours(survey: Survey, test: int) -> dict[str, Any]:
    """What one test covers and what covers it, nearest first."""
    built = survey.hierarchy
    node = built.node_of.get(test)
    related: dict[str, Sequence[int]] = dict.fromkeys(
        ("equivalent", "covers_directly", "covers", "covered_directly_by", "covered_by"), ()
    )
    if node is not None:
        nodes = [node], built.below[node], built.covered(node), built.above[node], built.covering(node)
        related = dict(zip(related, nodes, strict=True))
    name = survey.names[test]
    return {
        "name": name,
        "node": node,
        "size": 0 if node is None else len(built.sets[node]),
        **{key: [other for other in survey.names_in(nodes) if other != name] for key, nodes in related.items()},
    }


def focus(survey: Survey, test: int, whole: bool) -> Iterator[str]:
    found = neighbours(survey, test)
    time = _timed(survey.seconds[test], " in ")
    yield f"{printable(found['name'])}  runs {counted(found['size'], survey.element)}{time}"
    if found["node"] is None:
        yield "It is empty, so it has no place in the hierarchy."
        return
    for title, key, direct in (
        ("is equivalent to", "equivalent", "equivalent"),
        ("covers", "covers", "covers_directly"),
        ("is covered by", "covered_by", "covered_directly_by"),
    ):
        near = len(found[direct])
        names = [*found[key][:near], *(f"{name}  (indirectly)" for name in found[key][near:])]
        yield ""
        yield f"{title} {counted(len(names), 'test') if names else 'no other test'}"
        yield from _listed(names, None if whole else 2 * MAX_LISTED, "  ")


def as_json(survey: Survey, nodes: Sequence[int], edges: Sequence[tuple[int, int]]) -> dict[str, Any]:
    built = survey.hierarchy
    return {
        "level": survey.level,
        "stats": survey.stats,
        "nodes": [
            {
                "id": node,
                "tests": survey.names_in([node]),
                "size": len(built.sets[node]),
                "seconds": survey.time_of(node),
            }
            for node in nodes
        ],
        "edges": edges,
        "empty": [survey.names[test] for test in built.empty],
    }


def _listed(names: Sequence[str], most: int | None, indent: str) -> Iterator[str]:
    yield from (indent + printable(name) for name in names[:most])
    if most and len(names) > most:
        yield f"{indent}and {len(names) - most} more (--all lists them)"


def _timed(seconds: float | None, lead: str) -> str:
    return "" if seconds is None else f"{lead}{seconds:.3f} s"


def _total(seconds: Iterable[float | None]) -> float | None:
    known = [value for value in seconds if value is not None]
    return sum(known) if known else None
