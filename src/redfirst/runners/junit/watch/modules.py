"""What one run of the build showed of how it tests, so that later runs can do the same without it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from redfirst.core.model.suite import Placement
from redfirst.languages.jvm.classes import Class
from redfirst.runners.junit.build.launch import Launch
from redfirst.runners.junit.ordering.discovery import Discovery, split, top_level
from redfirst.runners.junit.runner import Built

FILTERED_BY = ("org.junit.jupiter.api.Tag", "org.junit.experimental.categories.Category")


class BuiltModule(NamedTuple):
    launch: Launch
    offered: Sequence[str]
    """The tests that the build's filters let through."""
    kept_out: Sequence[str]

    @classmethod
    def from_json(cls, row: Sequence[Any]) -> "BuiltModule":
        return cls(Launch(*row[0]), row[1], row[2])

    def tests(self, classes: Mapping[str, Class]) -> set[str] | None:
        """The tests that the build would run now, or None if only the build can tell."""
        known = {*self.offered, *self.kept_out}
        unfiltered = set(map(top_level, self.offered)) - set(map(top_level, self.kept_out))
        new = {name: place for name, place in _found(self.launch, classes).items() if name not in known}
        if all(top_level(name) in unfiltered and _is_plain(place, classes) for name, place in new.items()):
            return {*self.offered, *new}
        return None


def learned(built: Built) -> list[BuiltModule]:
    """Nothing unless the build reached every module, and tested each in one JVM."""
    session, last = built.session, built.last
    if not session or not last or session.interrupted:
        return []
    launches = list(session.launches.values())
    forks = Counter(jvm.events.module for jvm in built.jvms if jvm.events.tests)
    if len({launch.module for launch in launches}) < len(launches) or max(forks.values(), default=0) > 1:
        return []
    # After a failure, a build leaves out the modules that follow.
    is_alone = not any(split(name)[0] for name in session.workspace.state.records)
    if built.status and not (is_alone and last.state == "failed" and last.outcomes.keys() >= set(last.planned)):
        return []
    modules = []
    for launch in launches:
        offered = session.ranks[launch.module].offered
        found = _found(launch, session.visible(launch.class_path))
        modules.append(BuiltModule(launch, list(offered), [name for name in found if name not in offered]))
    return modules


def _found(launch: Launch, classes: Mapping[str, Class]) -> dict[str, Placement]:
    return Discovery(launch.module, classes, launch.parameters).tests()


def _is_plain(test: Placement, classes: Mapping[str, Class]) -> bool:
    """Whether a test has no annotation by which a build might filter it."""
    owner, _, method = test.unit.partition("#")
    annotations = classes[owner].marked[method]
    return all(name.startswith("org.junit.") and not name.startswith(FILTERED_BY) for name in annotations)
