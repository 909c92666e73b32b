"""What still has to run once the affected tests have: the readers of values that these now leave altered."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import pytest

from redfirst.report.headline import newly_altered
from redfirst.runners.pytest.collect.ordering import Ordering
from redfirst.runners.python.handler import MessageHandler


class Sequel:
    def __init__(self, handler: MessageHandler, notify: Callable[[str], None]) -> None:
        self._handler, self._run, self._notify = handler, handler.run, notify
        self.to_run_again: Sequence[str] = ()
        """The tests for a second pytest, in their own order."""

    def in_this_process(self, session: pytest.Session, ordering: Ordering, has_lasted: bool) -> list[pytest.Item]:
        """The readers, if it is enough that they run now. Unless it `has_lasted`, a value went with its fixture."""
        ran = self._handler.ran_by.get(None, [])
        readers = self._run.readers_of_altered(ran)
        if not readers or not has_lasted or not set(ran).isdisjoint(readers):
            self.in_another_process(ran)
            return []
        self._notify(newly_altered(self._run.newly_altered, len(readers)))
        self._run.take_up(readers)
        return ordering.take_up(session, readers)

    def in_another_process(self, ran: Sequence[str]) -> None:
        if readers := self._run.readers_of_altered(ran):
            due = {*ran, *readers}
            self.to_run_again = [name for name in self._run.own_order() if name in due]
            self._notify(
                f"{newly_altered(self._run.newly_altered, len(readers))}, in a second run in the suite's own order"
            )

    def leave_due(self) -> None:
        """Until they have run together, none of them can be left out."""
        workspace = self._run.workspace
        for name in self.to_run_again:
            workspace.set_record(workspace.record(name)._replace(incomplete=True))


def run_items(session: pytest.Session, items: Sequence[pytest.Item]) -> None:
    for item, following in pairwise([*items, None]):
        if item and not (session.shouldfail or session.shouldstop):
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
