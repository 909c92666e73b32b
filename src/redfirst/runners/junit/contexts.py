"""Spring's shared contexts, as scopes with a price."""

from collections.abc import Sequence

from redfirst.engine import events
from redfirst.runners.junit.ordering.discovery import CONTEXT, qualified, top_level
from redfirst.runners.junit.peer import Jvm
from redfirst.runners.junit.session import Session


def take_contexts(session: Session, jvms: Sequence[Jvm]) -> dict[str, str]:
    """Price each context that was started. Returns the scope of each test that used one."""
    state = session.workspace.state
    scopes: dict[str, str] = {}
    for jvm in jvms:
        users: dict[int, list[str]] = {}
        for key, probes in jvm.crediting.contexts.items():
            if probes:
                users.setdefault(probes.min(), []).append(qualified(*key))
        entered = {top_level(qualified(*key)) for key in jvm.crediting.contexts}
        # Whichever starts first also loads Spring itself, so the time of all is shared out by their beans.
        seconds, beans = (sum(figures[i] for figures in jvm.starts.values()) for i in (0, 1))
        is_partial = any(s.removesuffix(CONTEXT) not in entered for s in state.setup_seconds if s.endswith(CONTEXT))
        for probe, tests in users.items():
            earlier = (s for name in tests if name in state.records for s in state.records[name].placement.scopes)
            # It keeps the name of a class that did not run, since that class still shares it.
            kept = (
                scope for scope in earlier if scope.endswith(CONTEXT) and scope.removesuffix(CONTEXT) not in entered
            )
            scope = next(kept, top_level(min(tests)) + CONTEXT)
            scopes.update(dict.fromkeys(tests, scope))
            if probe in jvm.starts and not (is_partial and scope in state.setup_seconds):
                session.run.handle(events.SetupMeasured(scope, seconds * jvm.starts[probe][1] / beans))
    return scopes
