"""The reasons for a test's place, in words."""

from redfirst.core.model.reasons import Reason, Why

SENTENCES = {
    Why.OWN_ORDER: "the suite's own order",
    Why.GIVEN: "the order was given",
    Why.RANDOM: "a random order",
    Why.DURATION: "takes about {0:.3g} s",
    Why.COVERS_METHODS: "covers {0} methods",
    Why.COVERS_BLOCKS: "covers {0} blocks",
    Why.COVERS_CHANGED: "covers {0} changed of {1} methods",
    Why.FAILED_LAST: "failed last time",
    Why.FAILED_RECENTLY: "failed recently",
    Why.NOT_FAILED: "has not failed recently",
    Why.FLAKY: "has been flaky",
    Why.EDITED: "was edited",
    Why.NEW: "is new, or has no record",
    Why.RUNS_BLOCK: "runs a changed block of {edit}",
    Why.RUNS: "runs {status} {edit}",
    Why.OPENS: "uses {status} {edit}",
    Why.RUNS_USER: "runs {via}, which depends on {status} {edit}",
    Why.DEPENDS: "depends on {status} {edit}",
    Why.DECLARED: "is declared to depend on {status} {edit}",
    Why.MIGHT_TOUCH: "might be touched by {status} {edit}, though no link leads to it",
    Why.WITH_HOME: "keeps its place in a file or class whose tests reach the change",
    Why.BROAD: "adds the most uncovered code per second",
    Why.OUT_OF_REACH: "reaches no change; keeps the suite's own order",
    Why.KEEPS_PLACE: "keeps the suite's own order",
    Why.NAME_POINTS: "has no record; its name or its code points to {edit}",
    Why.NO_RECORD: "has no record; keeps the suite's own order",
    Why.AS_STORED: "{edit}",
}


def worded(reason: Reason) -> str:
    return SENTENCES[reason.why].format(*reason.figures, edit=reason.edit, status=reason.status, via=reason.via)
