"""What still has to run once the affected tests have: the readers of values that these now leave altered."""

from collections.abc import Sequence
from itertools import pairwise

import pytest

from redfirst.report.headline import newly_altered
from redfirst.runners.pytest.collect.ordering import Ordering
from redfirst.runners.python.handler import MessageHandler


def readers_to_run(
    handler: MessageHandler, session: pytest.Session, ordering: Ordering, has_lasted: bool
) -> list[pytest.Item] | None:
    """None if it is not enough that they run now. Unless it `has_lasted`, a value went with its fixture."""
    run, ran = handler.run, handler.ran_by.get(None, [])
    if not (readers := run.readers_of_altered(ran)):
        return []
    if not has_lasted or not set(ran).isdisjoint(readers):
        return None
    run.workspace.notify(newly_altered(run.newly_altered, len(readers)))
    run.take_up(readers)
    return ordering.take_up(session, readers)


def run_items(session: pytest.Session, items: Sequence[pytest.Item]) -> None:
    for item, following in pairwise([*items, None]):
        if item and not (session.shouldfail or session.shouldstop):
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
