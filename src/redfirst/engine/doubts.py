"""Which outcomes of a run may be our order's doing. Most runs have none, and then load no more of the order check."""

from collections.abc import Sequence

from redfirst.core.model import history
from redfirst.core.model.records import module_of
from redfirst.core.triage.outcomes import is_same_failure
from redfirst.core.triage.turns import Turns
from redfirst.engine.run import Run

MAX_REMEMBERED = 2000


class Doubts:
    """The tests whose outcome is news, and may be our order's doing. What is beyond doubt is noted at once."""

    def __init__(self, run: Run, processes: Sequence[Sequence[str]] = ()) -> None:
        """If several processes shared the tests, `processes` has those of each, in the order in which it ran them."""
        self.processes = processes
        workspace, results, notes = run.workspace, run.results, run.workspace.state.notes
        own_order = run.own_order(with_unimported=bool(run.failed or notes.real_failures))  # Else no trial needs them.
        self.turns = turns = Turns(own_order, processes or [list(results)], run.is_all_loaded)
        self.passed = passed = {name: r.outcome != "failed" for name, r in results.items() if r.outcome != "skipped"}
        failed = run.failed
        real = set(notes.real_failures).difference(
            name for name in failed if not is_same_failure(run.earlier[name].failure, results[name].failure)
        )
        real.update(name for name in failed if name in turns.place and name not in turns.disturbed)
        doubtful = set(failed) - real
        if len(processes) <= 1:  # Otherwise a plain run has no one order either.
            doubtful.update(name for name in real if passed.get(name))
        doubtful = {t for t in doubtful & turns.disturbed if not history.is_flaky(run.earlier[t].history)}
        doubtful.difference_update(run.amended)
        groups = [[t for t in cause.tests if t in doubtful and not passed[t]] for cause in run.last.failures]
        for cause in run.earlier_causes:
            if set(recovered := [t for t in cause.tests if t in doubtful and passed[t]]).isdisjoint(notes.fail_alone):
                groups.append(recovered)
        self.groups = list(filter(None, groups)) if workspace.settings.order_check else []
        records, edited = workspace.state.records, {edit.path for edit in run.last.edits}
        packed = {summary.module for summary in records.summaries if edited.isdisjoint(summary.paths)}

        def is_unedited(test: str) -> bool:
            return module_of(test) in packed or (
                test in records and module_of(records[test].placement.unit) not in edited
            )

        firsts = [name for name in passed if turns.is_first(name) and name not in run.amended]
        unedited = (t for t in notes.pass_alone if is_unedited(t))
        workspace.set_notes(
            notes._replace(
                real_failures=sorted(real),
                fail_alone=sorted({*real.intersection(notes.fail_alone), *(t for t in firsts if not passed[t])}),
                pass_alone=list(dict.fromkeys([*unedited, *(t for t in firsts if passed[t])]))[-MAX_REMEMBERED:],
            )
        )
